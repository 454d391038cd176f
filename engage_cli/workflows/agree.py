"""How far raters agree, and the labels that most of them gave."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from engage_cli.evaluation.agreement import WEIGHTS, cohen_kappa, fleiss_kappa
from engage_cli.evaluation.metrics import confusion, number
from engage_cli.formats.common import Json, format_name
from engage_cli.formats.labels import LabelSource
from engage_cli.formats.table import comparable
from engage_cli.labels.assign import report_notes
from engage_cli.labels.classes import order_classes, scale_of
from engage_cli.labels.rated import Rated, read_rated
from engage_cli.labels.votes import CANNOT_CODE, UNCERTAIN
from engage_cli.report.tables import figure
from engage_cli.runtime.errors import EngageError, UsageError, count, some
from engage_cli.runtime.memory import without_collection
from engage_cli.steps.options import RunOptions
from engage_cli.steps.settings import resolve

_COLUMNS = ("clip", "track", "start", "end", "label", "offered", "votes", "raters")


@dataclass(frozen=True)
class Agreement:
    findings: Json
    windows: list[Rated]

    @property
    def table(self) -> list[list[object]]:
        """The majority labels, with the header first. Most calls never ask for them."""
        return _table(self.windows)


def is_majority_table(path: Path) -> bool:
    with path.open("rb") as file:
        return b",votes,raters" in file.readline(1000)


@without_collection()
def agree(
    source: LabelSource,
    weights: str | None = None,
    window: int | None = None,
    options: RunOptions | None = None,
) -> Agreement:
    """`weights` are quadratic by default, or none if the classes have no order."""
    reporter, tables = (options or RunOptions()).reporter, some(source.tables)
    if weights is not None and weights not in WEIGHTS:
        raise UsageError(f"--weights must be one of {some(WEIGHTS)}, not {weights!r}.")
    notes: Json = defaultdict(list)
    windows = read_rated(source, resolve({"window": window})["window"], notes)
    report_notes(notes, source.tables, reporter)
    votes = [vote for one in windows for vote in one.verdict.votes]
    raters = Counter(vote.rater for vote in votes if not vote.resolves)
    if len(raters) < 2:
        raise EngageError(
            f"{tables} has labels of {count(len(raters), 'rater')}, and agreement needs two. "
            "Name them in a rater column, or give a table for each."
        )
    found = {vote.label for vote in votes} - {CANNOT_CODE, ""}
    classes, ordinal = order_classes(found, source.classes)
    # A step of the scale that nobody used still lies between its neighbours.
    classes = list(dict.fromkeys(map(comparable, source.classes))) or classes
    scale = scale_of(found, source.classes)
    levels = [scale[name] for name in classes] if ordinal else []
    if not ordinal and weights not in (None, "none"):
        raise UsageError(f"--weights needs an order for {some(classes)}. Give it by --classes.")
    weights = weights or ("quadratic" if ordinal else "none")
    said = [
        {v.rater: classes.index(v.label) for v in own if not v.resolves and v.label in found}
        for own in (one.verdict.votes for one in windows if not one.uncertain)
    ]
    shared = [own for own in said if len(own) > 1]
    if not shared:
        reporter.warn(f"No window of {tables} has labels of two raters, so there is no kappa.")
    counts = [np.bincount(list(own.values()), minlength=len(classes)) for own in shared]
    unable = Counter(v.rater for v in votes if v.label == CANNOT_CODE and not v.resolves)
    findings = {
        "format": format_name("agreement"),
        "classes": classes,
        "scale": scale or None,
        "weights": weights,
        "raters": {r: {"windows": raters[r], "cannot_code": unable[r]} for r in sorted(raters)},
        "pairs": [
            _pair(pair, shared, len(classes), weights, levels)
            for pair in combinations(sorted(raters), 2)
        ],
        "fleiss": {"windows": len(shared), "kappa": number(fleiss_kappa(np.array(counts)))},
        "labels": sum(one.verdict.label is not None for one in windows),
        "ties": sum(one.verdict.tied for one in windows),
        "notes": dict(notes),
    }
    return Agreement(findings, windows)


def _pair(
    pair: tuple[str, str],
    said: list[dict[str, int]],
    classes: int,
    weights: str,
    levels: list[float],
) -> Json:
    both = [[own[rater] for rater in pair] for own in said if set(pair) <= set(own)]
    first, second = np.array(both, np.int64).reshape(-1, 2).T
    matrix = confusion(first, second, classes)
    return {
        "raters": list(pair),
        "windows": len(both),
        "same": number(matrix.trace() / len(both)) if both else None,
        "kappa": number(cohen_kappa(matrix, weights, levels)),
        "confusion": matrix.tolist(),
    }


def _table(windows: list[Rated]) -> list[list[object]]:
    rows = [_cells(one) for one in windows if one.verdict.label is not None]
    used = {key for row in rows for key, cell in row.items() if cell not in (None, "")}
    columns = [key for key in _COLUMNS if key in {*used, "clip", "label", "votes", "raters"}]
    columns += sorted(used - set(columns))
    return [[*columns], *([row.get(key) for key in columns] for row in rows)]


def _cells(window: Rated) -> Json:
    """Keep the other columns, such as subject and split, where the rows have one value."""
    verdict, others = window.verdict, defaultdict(set)
    for row in verdict.rows:
        for key in row.fields.keys() - (row.taken - {"subject", "split"}) - {"rater"}:
            others[key].add(row.fields[key])
    votes = [vote.label for vote in verdict.votes if not vote.resolves]
    own = (
        *(window.name, window.track, *(window.interval or (None, None)), verdict.label),
        *(UNCERTAIN * window.uncertain, votes.count(verdict.label or ""), len(votes)),
    )
    kept = {
        key: min(cells) for key, cells in others.items() if len(set(map(comparable, cells))) == 1
    }
    return {**kept, **dict(zip(_COLUMNS, own, strict=True))}


def describe_agreement(findings: Json) -> Iterator[str]:
    for rater, own in findings["raters"].items():
        yield f"{rater}: {count(own['windows'], 'window')}, {own['cannot_code']} not codable"
    if findings["weights"] == "none":
        yield "Cohen's kappa, unweighted:"
    else:
        scale = some(findings["scale"], 12)
        yield f"Cohen's kappa, with {findings['weights']} weights on {scale}:"
    for pair in findings["pairs"]:
        same = f", {pair['same']:.0%} the same" if pair["windows"] else ""
        names = " and ".join(pair["raters"])
        yield f"  {figure(pair['kappa']):>6}  {names} ({count(pair['windows'], 'window')}{same})"
    fleiss = findings["fleiss"]
    yield f"Fleiss' kappa, unweighted, on {count(fleiss['windows'], 'window')} with several labels:"
    yield f"  {figure(fleiss['kappa']):>6}"
    yield f"{count(findings['labels'], 'majority label')}, {count(findings['ties'], 'tie')}"
