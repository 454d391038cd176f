"""How many of 30 small, partly hidden people `engage run` finds, and how long their ids last.

    python benchmarks/crowd.py OUTPUT [--minutes 20] [--seed 0]

The scene is composed: the four people of people/classroom.mp4, mirrored, tinted and moving as they
do there, in five rows behind desks and behind each other. A figure walks past the front row, and
each person is out of view twice, for 15 to 40 s, which is longer than the tracker waits.
"""

import argparse
import json
from collections import Counter
from itertools import compress
from pathlib import Path

import numpy as np
from footage import SEATS, first_frame, read_video, shared_data, write_video
from PIL import Image, ImageDraw, ImageFilter
from scipy.optimize import linear_sum_assignment
from timing import timed

from engage_cli.tracking.boxes import overlaps

SIZE, RATE, ROWS, COLUMNS = (1280, 720), 5, 5, 6


def _outline(size):
    """A head and shoulders, to cut a person out with."""
    mask = Image.new("L", (100, 100))
    draw = ImageDraw.Draw(mask)
    draw.ellipse((30, -2, 68, 36), 255)
    draw.rounded_rectangle((5, 29, 95, 125), 26, 255)
    return mask.filter(ImageFilter.GaussianBlur(1.5)).resize(size)


class Crowd:
    def __init__(self, data, seconds, seed):
        self.random = random = np.random.default_rng(seed)
        frames = read_video(data / "people/classroom.mp4", SIZE)[0][::3]
        frames += frames[-2:0:-1]
        self.room = Image.fromarray(first_frame(data / "people/one-by-one.mp4", SIZE))
        self.grain = random.normal(0, 2, (7, *SIZE[::-1], 1)).round().astype(np.int16)
        self.boxes, self.pictures = [], []
        for row in range(ROWS):
            height, gap = 64 + 14 * row, 120 + 16 * row
            for column in range(COLUMNS):
                x = 640 + (column - 2.5 + 0.3 * (row % 2)) * gap + random.uniform(-10, 10)
                y = 330 + 30 * row + 5 * row**2 + random.uniform(-4, 4)
                size = round(0.8 * height), height
                self.boxes.append((round(x), round(y), round(x) + size[0], round(y) + size[1]))
                self.pictures.append(self._person(frames, size))
        self.walker = self._person(frames, (150, 260))
        self.phases = random.integers(len(frames), size=len(self.boxes))
        begins = random.uniform(0, seconds, (len(self.boxes), 2))
        self.hidden = np.stack([begins, begins + random.uniform(15, 40, begins.shape)], 2)

    def _person(self, frames, size):
        x1, y1, x2, y2 = SEATS[self.random.integers(len(SEATS))]
        step, tint = self.random.choice([1, -1]), self.random.uniform(0.9, 1.5, 3)
        pictures = []
        for frame in frames:
            crop = (frame[y1:y2, x1:x2][:, ::step] * tint).clip(0, 255).astype(np.uint8)
            pictures.append(Image.fromarray(crop).resize(size, Image.LANCZOS))
            pictures[-1].putalpha(_outline(size))
        return pictures

    def is_hidden(self, t):
        return ((self.hidden[..., 0] <= t) & (t < self.hidden[..., 1])).any(1)

    def frame(self, number):
        picture, t = self.room.copy(), number / RATE
        draw = ImageDraw.Draw(picture)
        people = zip(self.boxes, self.pictures, self.phases, self.is_hidden(t), strict=True)
        for (x1, y1, x2, y2), pictures, phase, hidden in people:
            if not hidden:
                person = pictures[(number + phase) % len(pictures)]
                picture.paste(person, (x1, y1), person)
            top = y2 - (y2 - y1) // 6
            draw.rectangle((x1 - 18, top, x2 + 18, y2 + 8), (168, 140, 104), (110, 90, 66))
        walker = self.walker[number % len(self.walker)]
        picture.paste(walker, (round(560 + 520 * np.sin(t / 14)), 460), walker)
        return (np.asarray(picture) + self.grain[number % 7]).clip(0, 255).astype(np.uint8)


def score(crowd, lines):
    """Match each window's students to the seats by their boxes."""
    ids = [Counter() for _ in crowd.boxes]
    seen, visible = np.zeros((2, len(crowd.boxes)))
    for line in lines:
        there = ~crowd.is_hidden(line["start"] + line["seconds"] / 2)
        boxes = np.array([track["box"] for track in line["tracks"]], float).reshape(-1, 4)
        overlap = overlaps(np.array(crowd.boxes, float), boxes)
        visible += there
        for person, track in zip(*linear_sum_assignment(-overlap), strict=True):
            if overlap[person, track] >= 0.3:
                ids[person][line["tracks"][track]["id"]] += 1
                seen[person] += there[person]
    found = seen >= visible / 2
    everyone = {track["id"] for line in lines for track in line["tracks"]}
    joined = {n for line in lines for track in line["tracks"] for n in track["joined"]}
    print(f"found in at least half of their windows: {found.sum()} of {len(found)}")
    print(f"found in a window, on average: {seen.sum() / visible.sum():.1%}")
    print(f"ids a found person: {np.mean(list(map(len, compress(ids, found)))):.2f}")
    print(f"all ids, with the walker's and false ones: {len(everyone)}, from {len(joined)} tracks")
    seated = {ids_of_person.most_common(1)[0][0] for ids_of_person in ids if ids_of_person}
    away = [
        any(t["id"] in seated and (t["away"] or 0) * t["seen"] >= 0.1 for t in line["tracks"])
        for line in lines
    ]
    print(f"windows with one of the seated away: {sum(away)} of {len(away)}")
    print(f"windows with anyone away, the walker too: {sum(line['away'] > 0 for line in lines)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output", type=Path)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    crowd = Crowd(shared_data(), 60 * arguments.minutes, arguments.seed)
    if not (video := arguments.output / "crowd.mp4").exists():
        frames = map(crowd.frame, range(round(60 * arguments.minutes * RATE)))
        write_video(video, frames, RATE, options={"crf": "23", "g": "25"})
    seconds, memory = timed("engage run crowd.mp4 -o run", arguments.output)
    print(f"run: {seconds:.0f} s, {memory:.0f} MB")
    score(crowd, [json.loads(row) for row in (arguments.output / "run/timeline.jsonl").open()])


if __name__ == "__main__":
    main()
