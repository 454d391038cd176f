"""The whole job from Python: python library.py VIDEOS LABELS GROUP OUTPUT NEW_VIDEO"""

import sys
from pathlib import Path

import engage_cli as engage


def main(videos, labels, group, output, new_video):
    """Score a model on labelled clips, train it, and follow a new lesson with it."""
    features = engage.extract(videos, Path(output, "features"))

    metrics = engage.cv(features, Path(output, "cv"), labels=labels, group=group)
    print("balanced accuracy", metrics["balanced_accuracy"]["pooled"])

    model = engage.train(features, Path(output, "model.engage"), labels=labels, group=group)
    timeline = engage.run(new_video, Path(output, "lesson"), model=model)

    windows = engage.read_timeline(timeline)
    print(windows[["clip", "people", "label", "level"]])

    students = engage.read_timeline(timeline, by="student")
    print(students.groupby("student")[["movement", "stillness"]].mean())


if __name__ == "__main__":
    main(*sys.argv[1:])
