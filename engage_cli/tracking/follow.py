"""Running the tracker over a clip's frames, and filling the gaps in its tracks."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TypedDict

import numpy as np

from engage_cli.formats.schema.lines import DetectedFrame, Track
from engage_cli.formats.schema.values import Box
from engage_cli.tracking.deep_sort import DeepSort, LiveTrack

_MOST_MISSES = 30
"""So many frames in a row without a detection mean that the person was not there."""


class ClipTracks(TypedDict):
    """The fields that tracking gives a line."""

    times: list[float]
    tracks: list[Track]


def follow(tracker: DeepSort, frames: Iterable[DetectedFrame], offset: float = 0.0) -> ClipTracks:
    """Run the tracker over a clip's frames.

    Args:
        tracker: A new one, or the one that followed the window before.
        frames: The clip's detections, in order of time.
        offset: The clip's start on the tracker's clock, in seconds.

    Returns:
        The time of each frame, and the confirmed tracks in order of id, with short gaps filled.
    """
    max_gap = tracker.settings["max_gap"]
    times: list[float] = []
    boxes_by_frame: dict[LiveTrack, dict[int, Box]] = defaultdict(dict)
    for frame_number, frame in enumerate(frames):
        times.append(frame["t"])
        boxes = np.array(frame["boxes"], float).reshape(-1, 4)
        scores = np.array(frame["scores"], float)
        appearances = np.array(frame["appearance"], float) if frame.get("appearance") else None
        for track, index in tracker.update(offset + frame["t"], boxes, scores, appearances):
            # Without gap filling, as in the paper, a track begins when it is confirmed.
            if track.id is not None or max_gap > 0:
                boxes_by_frame[track][frame_number] = frame["boxes"][index]

    tracks = [
        _filled_track(track.id, sightings, times, max_gap)
        for track, sightings in boxes_by_frame.items()
        if track.id is not None
    ]
    return {"times": times, "tracks": sorted(tracks, key=lambda track: track["id"])}


def _filled_track(
    track_id: int, boxes_by_frame: dict[int, Box], times: list[float], max_gap: float
) -> Track:
    """Interpolate between sightings only, so that no box outlives its person."""
    observed_flags: list[bool] = []
    track: Track = {"id": track_id, "t": [], "boxes": [], "observed": observed_flags}

    def append(time: float, box: Box, observed: bool) -> None:
        track["t"].append(time)
        track["boxes"].append(box)
        observed_flags.append(observed)

    last_frame = min(boxes_by_frame)
    for frame, box in boxes_by_frame.items():
        missed_times = times[last_frame + 1 : frame]
        gap_seconds = times[frame] - times[last_frame]
        if gap_seconds <= max_gap and len(missed_times) <= _MOST_MISSES:
            for time in missed_times:
                share = (time - times[last_frame]) / gap_seconds
                append(time, box_between(boxes_by_frame[last_frame], box, share), observed=False)
        append(times[frame], box, observed=True)
        last_frame = frame
    return track


def box_between(before: Box, after: Box, share: float) -> Box:
    """Interpolate two boxes.

    Args:
        before: The box at a share of 0.
        after: The box at 1.
        share: From 0 to 1.

    Returns:
        The box between them, rounded as in a line.
    """
    return [round(old + (new - old) * share, 2) for old, new in zip(before, after, strict=True)]
