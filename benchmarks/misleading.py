"""How a low frame rate, padding and changing light move the measures of real classrooms.

The first 10 s of each video are filtered by ffmpeg. Every variant is measured with the tracks of
the unfiltered one, so that only the flow differs. Needs $ENGAGE_ROOMS.
"""

import json
import subprocess
import tempfile
from pathlib import Path

from footage import real_rooms

VIDEOS = ("highschool", "seated")
VARIANTS = {
    "as filmed": "null",
    "2 fps padded to 25": "fps=2,fps=25",
    "3 fps padded to 25": "fps=3,fps=25",
    "8 fps padded to 25": "fps=8,fps=25",
    "a stall of 1.5 s": "select='not(between(t,1,2.5))',fps=25",
    "flicker of 12%": "eq=eval=frame:contrast=1+.12*sin(n*2.1):brightness=.06*sin(n*2.1)",
    "light dimmed by 40%": r"eq=eval=frame:contrast=1-.4*gt(t\,2):brightness=-.2*gt(t\,2)",
}
SHOWN = ("movement", "stillness", "synchrony", "camera", "measured")


def engage(*words, given=None):
    command = ["engage", *map(str, words), "--quiet"]
    return subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True).stdout


def main(videos, scratch):
    for name in VIDEOS:
        tracks = None
        for number, (title, filters) in enumerate(VARIANTS.items()):
            folder = scratch / f"{name}-{number}"
            folder.mkdir()
            video = folder / f"{name}.mp4"
            source = ["-i", videos / f"{name}.mp4", "-t", "10", "-an"]
            encoding = ["-vf", f"setpts=PTS-STARTPTS,{filters}", "-crf", "21", video]
            subprocess.run(["ffmpeg", "-v", "error", *source, *encoding], check=True)
            tracks = tracks or json.loads(engage("track", given=engage("detect", video)))
            engage("flow", video, "-o", folder / "flow.zarr")
            any_footage = json.dumps({**tracks, "footage": None}).encode()
            stores = ["--flow", folder / "flow.zarr", "-o", folder / "tubes.zarr"]
            engage("tubes", *stores, given=any_footage)
            line = json.loads(engage("measure", folder / "tubes.zarr"))
            print(name, title, *(f"{key} {line[key]}" for key in SHOWN), sep=" | ", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(real_rooms() / "videos", Path(temporary))
