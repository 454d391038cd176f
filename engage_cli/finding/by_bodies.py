"""The search without faces, as in the paper: the detector of bodies sees every frame."""

from collections.abc import Sequence

from engage_cli.backbones.detectors import Detector
from engage_cli.finding.crowds import is_crowd
from engage_cli.finding.found import Found, People
from engage_cli.finding.looking import Look, look_at
from engage_cli.runtime.device import Batcher
from engage_cli.video.sample import Frames

_Shot = tuple[Frames, int]
"""One picture of a clip, by its number."""


def find_by_bodies(
    batch: Sequence[Frames], detector: Detector, batcher: Batcher
) -> list[tuple[Frames, list[People]]]:
    """Run the detector. A clip's middle frame decides whether it is taken as a crowd.

    Args:
        batch: Each clip's frames, with larger ones for a crowd as their `other`, or without.
        detector: Of bodies.
        batcher: Has its device.

    Returns:
        For each clip, the frames that were chosen, and the people in each of their pictures.
    """

    def detect(shots: list[_Shot]) -> dict[_Shot, Found]:
        looks = [Look(frames.pictures[number], max(frames.view.size)) for frames, number in shots]
        results = look_at(looks, detector, batcher)
        return {shot: seen.found for shot, seen in zip(shots, results, strict=True)}

    found = detect([_middle(frames) for frames in batch if frames.other])
    chosen = []
    for frames in batch:
        if frames.other and is_crowd(found[_middle(frames)].boxes, max(frames.view.size)):
            chosen.append(frames.other)
        else:
            chosen.append(frames)
    found |= detect([shot for frames in chosen for shot in _shots(frames) if shot not in found])
    return [
        (frames, [People(found[shot].boxes, found[shot].scores) for shot in _shots(frames)])
        for frames in chosen
    ]


def _shots(frames: Frames) -> list[_Shot]:
    return [(frames, number) for number in range(len(frames.pictures))]


def _middle(frames: Frames) -> _Shot:
    return frames, len(frames.pictures) // 2
