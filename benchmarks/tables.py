"""Time and memory of `score` and `agree` on large synthetic label tables.

python benchmarks/tables.py [ROWS...]    # default: 250000 1000000
"""

import json
import sys
import tempfile
from pathlib import Path

from timing import timed

CLASSES = ("low", "mid", "high")
WINDOW, WINDOWS = 10, 270
"""The predictions are of one lesson of 45 minutes."""
COMMANDS = {
    "score": "engage score predictions.jsonl --labels labels.csv",
    "agree": "engage agree labels.csv",
}


def write_predictions(path):
    with path.open("w") as file:
        for start in range(0, WINDOW * WINDOWS, WINDOW):
            line = {
                "format": "engage.predictions/1",
                "clip": f"lesson0@{start:06d}",
                "recording": "lesson0",
                "source": "/videos/lesson0.mp4",
                "footage": "0" * 16,
                "start": start,
                "seconds": WINDOW,
                "size": [640, 360],
                "settings": {"preset": "default", "window": WINDOW},
                "label": "low",
                "probabilities": dict(zip(CLASSES, (0.5, 0.3, 0.2), strict=True)),
                "students": [],
            }
            file.write(json.dumps(line) + "\n")


def many_lessons(intervals):
    for n in range(intervals):
        lesson, window = divmod(n, WINDOWS)
        yield f"lesson{lesson}.mp4,{window * WINDOW},{(window + 1) * WINDOW},{CLASSES[n % 3]}"


def crowded(seconds):
    """Give a maker of tables whose intervals all lie in the first `seconds` of one lesson."""

    def make(intervals):
        step = seconds / intervals
        for n in range(intervals):
            label = CLASSES[n * 3 // intervals]
            yield f"lesson0.mp4,{n * step:.6f},{(n + 1) * step:.6f},{label}"

    return make


SHAPES = {
    "many lessons": many_lessons,
    "one lesson": crowded(WINDOW * WINDOWS),
    "two windows": crowded(2 * WINDOW),
}


def main(sizes):
    print("| table | rows | command | seconds | MB |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_predictions(folder / "predictions.jsonl")
        for shape, make in SHAPES.items():
            for rows in sizes:
                with (folder / "labels.csv").open("w") as file:
                    file.write("video,start_s,end_s,label,rater\n")
                    file.writelines(f"{row},{r}\n" for r in "ab" for row in make(rows // 2))
                for command, words in COMMANDS.items():
                    seconds, memory = timed(f"{words} 2>/dev/null", folder)
                    print(f"| {shape} | {rows:,} | {command} | {seconds:.1f} | {memory:.0f} |")


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or [250_000, 1_000_000])
