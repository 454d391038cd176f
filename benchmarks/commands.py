"""Seconds for a 10 s clip, by command, with the default preset.

    python benchmarks/commands.py [--clips 4] [--height 720] [--only COMMAND ...]

The clips are people/classroom.mp4, scaled up, looped at 30 fps and given sensor noise.
Each command runs on one clip and on all, which parts its start-up from the cost of a further clip.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from footage import film
from timing import timed

COMMANDS = {
    "normalize": "engage normalize ../clips -o normal {flags}",
    "flow": "engage flow ../clips -o flow.zarr {flags}",
    "detect": "engage detect ../clips -o detections.jsonl {flags}",
    "track": "engage track detections.jsonl -o tracks.jsonl {flags}",
    "tubes": "engage tubes tracks.jsonl --flow flow.zarr -o tubes.zarr {flags}",
    "embed-scene": "engage embed-scene ../clips -o scene.zarr {flags}",
    "extract": "engage extract ../clips -o features {flags}",
    "pose": "engage pose tracks.jsonl -o pose.zarr {flags}",
    "face": "engage face tracks.jsonl -o face.zarr {flags}",
    "crops": "engage crops tracks.jsonl -o crops.zarr {flags}",
    "measure": "engage measure features -o timeline.jsonl {flags}",
    "report": "engage report timeline.jsonl -o report.html {flags}",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--clips", type=int, default=4)
    parser.add_argument("--height", type=int, default=720)
    parser.add_argument("--only", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    flags, results = f"--quiet --device {arguments.device}", {}
    with tempfile.TemporaryDirectory() as scratch:
        clip = film(Path(scratch, "clips/0.mp4"), (arguments.height * 16 // 9, arguments.height))
        for number in (1, arguments.clips):
            for n in range(1, number):
                shutil.copy(clip, clip.with_stem(str(n)))
            (folder := Path(scratch, f"run{number}")).mkdir()
            for name in arguments.only:
                command = COMMANDS[name].format(flags=flags)
                results.setdefault(name, []).append(timed(command, folder))
        print(
            "| command | one clip, s | each further clip, s | peak memory, MB |\n"
            "| --- | --- | --- | --- |"
        )
        for name, ((one, _), (all, memory)) in results.items():
            further = max(0, all - one) / (arguments.clips - 1)
            print(f"| `{name}` | {one:.1f} | {further:.2f} | {memory:.0f} |")
        for name in {"features", "flow.zarr"} & {path.name for path in folder.iterdir()}:
            size = sum(path.stat().st_size for path in (folder / name).rglob("*") if path.is_file())
            print(f"{name}: {size / arguments.clips / 1e6:.2f} MB a clip")


if __name__ == "__main__":
    main()
