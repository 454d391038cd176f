"""Finding the clips that belong together, whatever their names.

If two clips overlap, or one follows the other, then the first or last frame of one is nearly a
frame of the other. So only those two frames of a clip are looked for, among all frames of all.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from engage_cli.formats import fingerprint
from engage_cli.formats.schema.header import ClipHeader
from engage_cli.runtime.arrays import Floats, Indices, Rows

# These four are in grey levels, as root mean squares over a thumbnail.
_BLANK_CONTRAST = 3.0
"""A frame with less contrast, such as a fade to black, is like any other."""
_RICH_CONTRAST = 20
"""A dimmer or plainer picture must match more closely, in proportion."""
_NEAR_DIFFERENCE = 22.0
"""Frames that differ by more are never the same."""
_SAME_DIFFERENCE = 4.0
"""The difference that may remain once the clips' own motion is allowed for."""

_STRICTEST_TOLERANCE = 0.4
"""The share of `_SAME_DIFFERENCE` that even the plainest picture is allowed."""
_MOTION_ALLOWED = 0.75
"""The share of a pixel's change towards the next thumbnail that explains a difference."""
_PRINCIPAL_AXES = 24
_FRAMES_FOR_AXES = 4000
_CANDIDATE_CLIPS = 12
"""How many of the nearest clips a frame is compared with in full."""

# These two bound the memory.
_FRAMES_AT_ONCE = 50_000
_SCORES_AT_ONCE = 2**25


def recover_groups(headers: Sequence[ClipHeader]) -> tuple[Rows, dict[str, int]]:
    """Join the clips that come from one file, from identical files, or share frames.

    Args:
        headers: The clips. Frames are compared among those with a fingerprint.

    Returns:
        Each clip's group number, and how many joins rest on each kind of evidence.
    """
    joined = DisjointSet(range(len(headers)))
    joins = {
        "windows of one recording": _join_equal([header["source"] for header in headers], joined),
        "identical files": _join_equal([header["footage"] for header in headers], joined),
        "shared or adjoining frames": _join_by_frames(headers, joined),
    }
    evidence = {reason: number for reason, number in joins.items() if number}
    return group_numbers(joined), evidence


def group_numbers(joined: DisjointSet) -> Rows:
    """Number the groups in the order of their first members.

    Args:
        joined: Sets of the rows from 0 up.

    Returns:
        Each row's group number.
    """
    number_of_root: dict[int, int] = {}
    groups = []
    for row in range(len(joined)):
        groups.append(number_of_root.setdefault(joined[row], len(number_of_root)))
    return np.array(groups)


class _Frames:
    """Every clip's thumbnails in one array, a row of pixels each."""

    def __init__(self, packed: Sequence[str]) -> None:
        clips = [fingerprint.unpack(text) for text in packed]
        self.pixels = np.concatenate(clips)
        self.stops = np.cumsum([len(clip) for clip in clips])
        self.starts = np.r_[0, self.stops[:-1]]
        self.clip_of = np.repeat(np.arange(len(clips)), self.stops - self.starts)

    def centred(self, rows: Indices | slice) -> Floats:
        """Give thumbnails less their means, which re-encoding may shift."""
        values = self.pixels[rows].astype(np.float32)
        return np.asarray(values - values.mean(-1, keepdims=True))

    def telling_ends(self) -> Indices:
        """Give the rows of the clips' first and last frames, unless they are blank."""
        ends = np.unique(np.r_[self.starts, self.stops - 1])
        return np.asarray(ends[_rms(self.centred(ends)) >= _BLANK_CONTRAST])

    def projected(self) -> Floats:
        """Give (frames, axes). Distances along principal axes never exceed the true ones."""
        frame_count = len(self.pixels)
        sample = self.centred(slice(None, None, frame_count // _FRAMES_FOR_AXES + 1))
        axes = np.linalg.svd(sample, full_matrices=False).Vh[:_PRINCIPAL_AXES].T
        pieces = np.array_split(np.arange(frame_count), frame_count // _FRAMES_AT_ONCE + 1)
        return np.concatenate([self.centred(piece) @ axes for piece in pieces])

    def least_in(self, clip: int, scores: Floats) -> int:
        """Give the row of the clip's frame with the least score."""
        start = self.starts[clip]
        return int(start + scores[start : self.stops[clip]].argmin())

    def motion(self, rows: Indices) -> Floats:
        """Give how much each pixel changes towards the neighbouring thumbnails."""
        clips = self.clip_of[rows]
        around = np.clip(np.stack([rows - 1, rows + 1]), self.starts[clips], self.stops[clips] - 1)
        return np.asarray(np.abs(self.centred(around) - self.centred(rows)).max(0))

    def unexplained(self, query: int, rows: Indices) -> Floats:
        """Give how far frames differ from `query`, allowing for a tenth of a second's motion."""
        query_row = np.array([query])
        difference = np.abs(self.centred(rows) - self.centred(query_row))
        allowed = _MOTION_ALLOWED * np.maximum(self.motion(rows), self.motion(query_row))
        remaining = _rms(np.maximum(difference - allowed, 0))
        contrast = _rms(self.centred(query_row))[0]
        tolerance = np.clip(contrast / _RICH_CONTRAST, _STRICTEST_TOLERANCE, 1)
        is_near = _rms(difference) <= _NEAR_DIFFERENCE
        return np.asarray(np.where(is_near, remaining / tolerance, np.inf))


def _rms(values: Floats) -> Floats:
    return np.asarray(np.sqrt((values**2).mean(-1)))


def _join_equal(values: Sequence[str | None], joined: DisjointSet) -> int:
    """Join the rows that have the same value, and count the joins."""
    first_rows: dict[str, int] = {}
    joins = 0
    for row, value in enumerate(values):
        if value and joined.merge(first_rows.setdefault(value, row), row):
            joins += 1
    return joins


def _join_by_frames(headers: Sequence[ClipHeader], joined: DisjointSet) -> int:
    """Join each clip to those that show its first or last frame, and count the joins."""
    header_rows = [row for row, header in enumerate(headers) if "fingerprint" in header]
    if not header_rows:
        return 0
    frames = _Frames([headers[row]["fingerprint"]["thumbnails"] for row in header_rows])
    _, group_of = np.unique([joined[row] for row in header_rows], return_inverse=True)
    near_squared = _NEAR_DIFFERENCE**2 * frames.pixels.shape[1]
    joins = 0
    for query, frame_scores, squared_distances in _search(frames):
        clip = frames.clip_of[query]
        # Shortlist the nearest clips of other groups.
        near = np.flatnonzero((squared_distances <= near_squared) & (group_of != group_of[clip]))
        near = near[np.argsort(squared_distances[near], kind="stable")[:_CANDIDATE_CLIPS]]
        if not len(near):
            continue
        # Compare the nearest frame of each in full.
        nearest_frames = np.array([frames.least_in(int(other), frame_scores) for other in near])
        for other in near[frames.unexplained(query, nearest_frames) <= _SAME_DIFFERENCE]:
            if joined.merge(header_rows[clip], header_rows[other]):
                group_of[group_of == group_of[other]] = group_of[clip]
                joins += 1
    return joins


def _search(frames: _Frames) -> Iterator[tuple[int, Floats, Floats]]:
    """Compare each clip's first and last frame with all frames, along the principal axes.

    Yields:
        The row of the frame that is looked for; a score for every frame, which is least for the
        nearest; and for every clip, the squared distance to its nearest frame.
    """
    queries = frames.telling_ends()
    if not len(queries):
        return
    points = frames.projected()
    squares = (points**2).sum(1)
    # |q - p|² is [q, 1] · [-2p, |p|²] + |q|², so one product scores a whole batch.
    table = np.ascontiguousarray(np.c_[-2 * points, squares].T)
    for batch in np.array_split(queries, len(queries) * len(points) // _SCORES_AT_ONCE + 1):
        scores = np.c_[points[batch], np.ones(len(batch), np.float32)] @ table
        nearest = np.minimum.reduceat(scores, frames.starts, axis=1) + squares[batch, None]
        yield from zip(batch.tolist(), scores, nearest, strict=True)
