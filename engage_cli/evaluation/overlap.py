"""Finding the clips that belong together, whatever their names.

If two clips overlap, or one follows the other, then the first or last frame of one is nearly a
frame of the other. So only those two frames of a clip are looked for, among all frames of all.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet

from engage_cli.formats import fingerprint
from engage_cli.formats.common import Json
from engage_cli.runtime.arrays import Floats

# All in grey levels, as root mean squares over a thumbnail.
_BLANK = 3.0
"""A frame with less contrast, such as a fade to black, is like any other."""
_NEAR = 22.0
_SAME = 4.0
"""The difference that may remain once the clips' own motion is allowed for."""
_AXES = 24
_CANDIDATES = 12
_SCORES_AT_ONCE = 2**25


class _Frames:
    """Every thumbnail in one array, less its mean, which re-encoding may shift."""

    def __init__(self, prints: Sequence[str]) -> None:
        clips = [fingerprint.unpack(text) for text in prints]
        self.raw = np.concatenate(clips)
        self.stops = np.cumsum([len(clip) for clip in clips])
        self.starts = np.r_[0, self.stops[:-1]]
        self.owner = np.repeat(np.arange(len(clips)), self.stops - self.starts)

    def at(self, rows: NDArray[np.int64] | slice) -> Floats:
        values = self.raw[rows].astype(np.float32)
        return np.asarray(values - values.mean(-1, keepdims=True))

    def motion(self, rows: NDArray[np.int64]) -> Floats:
        """Give how much each pixel changes towards the neighbouring thumbnails."""
        clip = self.owner[rows]
        around = np.clip(np.stack([rows - 1, rows + 1]), self.starts[clip], self.stops[clip] - 1)
        return np.asarray(np.abs(self.at(around) - self.at(rows)).max(0))

    def unexplained(self, query: int, rows: NDArray[np.int64]) -> Floats:
        """Compare frames that may be up to a tenth of a second apart."""
        own = np.array([query])
        difference = np.abs(self.at(rows) - self.at(own))
        allowed = 0.75 * np.maximum(self.motion(rows), self.motion(own))
        left = _rms(np.maximum(difference - allowed, 0))
        # A dim or plain picture must match more closely than a rich one.
        left = left / np.clip(_rms(self.at(own))[0] / 20, 0.4, 1)
        return np.asarray(np.where(_rms(difference) <= _NEAR, left, np.inf))


def _rms(values: Floats) -> Floats:
    return np.asarray(np.sqrt((values**2).mean(-1)))


def _join_by_frames(prints: Sequence[str], joined: DisjointSet, names: list[int]) -> Iterator[str]:
    frames = _Frames(prints)
    queries = np.unique(np.r_[frames.starts, frames.stops - 1])
    queries = queries[_rms(frames.at(queries)) >= _BLANK]
    if not len(queries):
        return
    # Distances along a few principal axes never exceed the true ones, so they only shortlist.
    sample = frames.at(slice(None, None, len(frames.raw) // 4000 + 1))
    axes = np.linalg.svd(sample, full_matrices=False)[2][:_AXES].T
    pieces = np.array_split(np.arange(len(frames.raw)), len(frames.raw) // 50_000 + 1)
    points = np.concatenate([frames.at(piece) @ axes for piece in pieces])
    squares = (points**2).sum(1)
    table = np.ascontiguousarray(np.c_[-2 * points, squares].T)
    roots = np.unique([joined[name] for name in names], return_inverse=True)[1]
    for batch in np.array_split(queries, len(queries) * len(points) // _SCORES_AT_ONCE + 1):
        scores = np.c_[points[batch], np.ones(len(batch), np.float32)] @ table
        nearest = np.minimum.reduceat(scores, frames.starts, axis=1) + squares[batch, None]
        for query, own, distance in zip(batch.tolist(), scores, nearest, strict=True):
            clip = frames.owner[query]
            near = np.flatnonzero(
                (distance <= _NEAR**2 * frames.raw.shape[1]) & (roots != roots[clip])
            )
            near = near[np.argsort(distance[near], kind="stable")[:_CANDIDATES]]
            if not len(near):
                continue
            rows = [
                frames.starts[c] + own[frames.starts[c] : frames.stops[c]].argmin() for c in near
            ]
            for other in near[frames.unexplained(query, np.array(rows)) <= _SAME]:
                if joined.merge(names[clip], names[other]):
                    roots[roots == roots[other]] = roots[clip]
                    yield "shared or adjoining frames"


def recover_groups(headers: Sequence[Json]) -> tuple[NDArray[np.int64], dict[str, int]]:
    """Give each clip's group, and how many joins rest on each kind of evidence."""
    joined = DisjointSet(range(len(headers)))
    evidence: Counter[str] = Counter()
    for key, reason in (("source", "windows of one recording"), ("footage", "identical files")):
        first: dict[str, int] = {}
        for number, header in enumerate(headers):
            if header[key] and joined.merge(first.setdefault(header[key], number), number):
                evidence[reason] += 1
    if names := [number for number, header in enumerate(headers) if "fingerprint" in header]:
        prints = [headers[number]["fingerprint"]["thumbnails"] for number in names]
        evidence.update(_join_by_frames(prints, joined, names))
    return numbered(joined), dict(evidence)


def numbered(joined: DisjointSet) -> NDArray[np.int64]:
    """Number the groups in the order of their first members."""
    numbers: dict[int, int] = {}
    return np.array([numbers.setdefault(joined[n], len(numbers)) for n in range(len(joined))])
