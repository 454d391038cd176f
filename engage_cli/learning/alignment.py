"""Adapting without training: the source's features take on the target's statistics.

A model that is then trained on them is an ordinary one, and reads the target's as they are.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from engage_cli.learning.examples import Example
from engage_cli.learning.linear import moments
from engage_cli.runtime.arrays import Floats

Mover = Callable[[Floats], Floats]
_RIDGE = 1.0


def _trusted(change: Floats, noise: Floats) -> Floats:
    """James and Stein's shrinkage: what sampling alone would give is no shift."""
    return np.asarray(change * max(0.0, 1 - noise.sum() / max((change**2).sum(), 1e-12)))


def standardise(source: Floats, target: Floats, clips: tuple[int, int]) -> Mover:
    """Give each feature the target's mean and spread. `clips` counts the independent rows."""
    (mean, spread), (other_mean, other_spread) = moments(source), moments(target)
    known = np.isfinite(source).any(0) & np.isfinite(target).any(0)
    noise = np.asarray(known * (1 / clips[0] + 1 / clips[1]))
    shift = _trusted(known * (other_mean - mean) / spread, noise) * spread
    stretch = np.exp(_trusted(known * np.log(other_spread / spread), noise / 2))
    return lambda x: (x - mean) * stretch + mean + shift


def coral(source: Floats, target: Floats, clips: tuple[int, int]) -> Mover:
    """Sun, Feng and Saenko's correlation alignment, on standardised features."""

    def root(rows: Floats, power: float) -> Floats:
        mean, spread = moments(rows)
        scores = np.nan_to_num((rows - mean) / spread)
        values, vectors = np.linalg.eigh(scores.T @ scores / len(rows))
        return np.asarray(vectors * ((values + _RIDGE) / (1 + _RIDGE)) ** power @ vectors.T)

    (mean, spread), moved = moments(source), standardise(source, target, clips)
    matrix = root(source, -0.5) @ root(target, 0.5)

    def move(x: Floats) -> Floats:
        recoloured = np.nan_to_num((x - mean) / spread) @ matrix * spread + mean
        return moved(np.where(np.isnan(x), np.nan, recoloured))

    return move


METHODS = {"standardise": standardise, "coral": coral}


def _parts(example: Example) -> dict[tuple[str, str], Floats]:
    """Give the arrays that have features along their last axis."""
    found = {("summary", name): block for name, block in example.summary.items()}
    found.update({("", name): getattr(example, name) for name in ("scene", "looks")})
    own = ("embedding", "segments")
    return found | {
        ("arrays", name): example.arrays[name] for name in own if name in example.arrays
    }


def _rows(examples: Sequence[Example], key: tuple[str, str]) -> Floats:
    rows = np.concatenate([np.atleast_2d(_parts(example)[key]) for example in examples])
    return np.asarray(rows[rows.any(1)])  # Without the padding.


def align(source: Sequence[Example], target: Sequence[Example], method: str) -> list[Example]:
    movers, clips = {}, (len(source), len(target))
    for key in _parts(source[0]):
        own, other = _rows(source, key), _rows(target, key)
        if len(own) > 1 and len(other) > 1:
            movers[key] = METHODS[method](own, other, clips)
    moved = []
    for example in source:
        fields = {"": {}, "summary": dict(example.summary), "arrays": dict(example.arrays)}
        for key, array in _parts(example).items():
            if key in movers:
                fields[key[0]][key[1]] = movers[key](array).astype(np.float32)
        moved.append(replace(example, **fields.pop(""), **fields))  # type: ignore[arg-type]
    return moved
