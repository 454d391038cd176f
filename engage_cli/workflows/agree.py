"""How far raters agree, and the labels that most of them gave."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import TypedDict

import numpy as np

from engage_cli.evaluation.agreement import WEIGHTS, cohen_kappa, fleiss_kappa
from engage_cli.evaluation.metrics import confusion, json_number
from engage_cli.formats.labels import LabelSource
from engage_cli.formats.schema.values import Notes, Scale
from engage_cli.formats.versions import format_name
from engage_cli.labels.assign import report_notes
from engage_cli.labels.classes import DROPPED, distinct_classes, order_classes, scale_of
from engage_cli.labels.majority_table import majority_table
from engage_cli.labels.rated import Rated, read_rated
from engage_cli.labels.votes import CANNOT_CODE, Vote
from engage_cli.report.score_text import figure
from engage_cli.runtime.errors import EngageError, UsageError
from engage_cli.runtime.files import Paths
from engage_cli.runtime.memory import without_collection
from engage_cli.runtime.wording import count, some
from engage_cli.steps.options import RunOptions
from engage_cli.steps.settings import resolve

_CLASSES_SHOWN = 12

_Ratings = dict[str, int]
"""The number of the class that each rater gave one window."""


class RaterCounts(TypedDict):
    """How much one rater coded."""

    windows: int
    cannot_code: int
    """How many of those they marked as not codable."""


class PairAgreement(TypedDict):
    """How far two raters agree, on the windows to which both gave a class."""

    raters: list[str]
    windows: int
    same: float | None
    """The share of the windows with the same class."""
    kappa: float | None
    """Cohen's, with the findings' weights."""
    confusion: list[list[int]]
    """The first rater's classes are the rows."""


class FleissAgreement(TypedDict):
    """How far all raters agree, on the windows to which several gave a class."""

    windows: int
    kappa: float | None


class AgreementFindings(TypedDict):
    """What `agree` writes as JSON. A kappa that the labels cannot give is None."""

    format: str
    classes: list[str]
    scale: Scale | None
    weights: str
    raters: dict[str, RaterCounts]
    pairs: list[PairAgreement]
    fleiss: FleissAgreement
    labels: int
    """How many windows have a majority label."""
    ties: int
    notes: Notes


@dataclass(frozen=True)
class Agreement:
    """What `agree` found."""

    findings: AgreementFindings
    windows: list[Rated] = field(repr=False)

    @property
    def table(self) -> list[list[object]]:
        """The majority labels, with the header first. They are laid out only when asked for."""
        return majority_table(self.windows)


@without_collection()
def agree(
    source: LabelSource | Paths,
    weights: str | None = None,
    window: int | None = None,
    options: RunOptions | None = None,
) -> Agreement:
    """Measure how far raters agree, and find the majority labels.

    The kappas leave out labels that settled a tie, and windows that a model chose for labelling.

    Args:
        source: One table or many, or a `LabelSource` that also says how to read them. A table
            without a rater column is one rater's.
        weights: "quadratic", "linear" or "none". By default quadratic, or none if the classes
            have no order.
        window: The seconds by which to compare raters whose intervals differ. By default, 10.
        options: Its reporter is told of everything that is left out.

    Returns:
        The kappas, and each window's votes and label.

    Raises:
        UsageError: `weights` is unknown, or needs an order that the classes lack.
        EngageError: A table cannot be read without doubt, or there are fewer than two raters.
    """
    if not isinstance(source, LabelSource):
        source = LabelSource(source)
    reporter = (options or RunOptions()).reporter
    table_names = some(source.tables)
    if weights is not None and weights not in WEIGHTS:
        raise UsageError(f"--weights must be one of {some(WEIGHTS)}, not {weights!r}.")

    # Read the votes.
    notes: Notes = {}
    windows = read_rated(source, resolve({"window": window})["window"], notes)
    report_notes(notes, source.tables, reporter)
    votes = []
    for rated in windows:
        votes += rated.verdict.votes
    raters = _count_by_rater(votes)
    if len(raters) < 2:
        raise EngageError(
            f"{table_names} has labels of {count(len(raters), 'rater')}, and agreement needs two. "
            "Name them in a rater column, or give a table for each."
        )

    # Settle the classes, and what a disagreement costs.
    used_classes = {vote.label for vote in votes} - {CANNOT_CODE, DROPPED}
    classes, ordinal = order_classes(used_classes, source.classes)
    if source.classes:  # A step of the scale that nobody used still lies between its neighbours.
        classes = distinct_classes(source.classes)
    scale = scale_of(used_classes, source.classes)
    levels = [scale[name] for name in classes] if ordinal else []
    if not ordinal and weights not in (None, "none"):
        raise UsageError(f"--weights needs an order for {some(classes)}. Give it by --classes.")
    if weights is None:
        weights = "quadratic" if ordinal else "none"

    # Compare the raters.
    shared = _shared_ratings(windows, {name: classes.index(name) for name in used_classes})
    if not shared:
        reporter.warn(f"No window of {table_names} has labels of two raters, so there is no kappa.")
    findings = AgreementFindings(
        format=format_name("agreement"),
        classes=classes,
        scale=scale or None,
        weights=weights,
        raters=raters,
        pairs=[
            _compare_pair(pair, shared, len(classes), weights, levels)
            for pair in combinations(raters, 2)
        ],
        fleiss=_compare_all(shared, len(classes)),
        labels=sum(1 for rated in windows if rated.verdict.label is not None),
        ties=sum(1 for rated in windows if rated.verdict.tied),
        notes=notes,
    )
    return Agreement(findings, windows)


def _count_by_rater(votes: list[Vote]) -> dict[str, RaterCounts]:
    """Count each rater's votes, but for those that settled a tie. The raters come sorted."""
    independent = [vote for vote in votes if not vote.resolves]
    windows = Counter(vote.rater for vote in independent)
    cannot_code = Counter(vote.rater for vote in independent if vote.label == CANNOT_CODE)
    return {
        rater: RaterCounts(windows=windows[rater], cannot_code=cannot_code[rater])
        for rater in sorted(windows)
    }


def _shared_ratings(windows: list[Rated], class_numbers: dict[str, int]) -> list[_Ratings]:
    """Give the ratings of each fairly sampled window to which several raters gave a class."""
    shared = []
    for rated in windows:
        if rated.uncertain:
            continue
        ratings = {
            vote.rater: class_numbers[vote.label]
            for vote in rated.verdict.votes
            if not vote.resolves and vote.label in class_numbers
        }
        if len(ratings) > 1:
            shared.append(ratings)
    return shared


def _compare_pair(
    pair: tuple[str, str],
    shared: list[_Ratings],
    classes: int,
    weights: str,
    levels: Sequence[float],
) -> PairAgreement:
    first, second = pair
    by_both = [ratings for ratings in shared if first in ratings and second in ratings]
    matrix = confusion(
        np.array([ratings[first] for ratings in by_both], np.int64),
        np.array([ratings[second] for ratings in by_both], np.int64),
        classes,
    )
    return PairAgreement(
        raters=[first, second],
        windows=len(by_both),
        same=json_number(matrix.trace() / len(by_both)) if by_both else None,
        kappa=json_number(cohen_kappa(matrix, weights, levels)),
        confusion=matrix.tolist(),
    )


def _compare_all(shared: list[_Ratings], classes: int) -> FleissAgreement:
    counts = [np.bincount(list(ratings.values()), minlength=classes) for ratings in shared]
    return FleissAgreement(windows=len(shared), kappa=json_number(fleiss_kappa(np.array(counts))))


def describe_agreement(findings: AgreementFindings) -> Iterator[str]:
    """Put the findings into words.

    Args:
        findings: Those of an `Agreement`.

    Yields:
        The lines that `engage agree` prints.
    """
    for rater, counts in findings["raters"].items():
        yield f"{rater}: {count(counts['windows'], 'window')}, {counts['cannot_code']} not codable"
    if findings["weights"] == "none":
        yield "Cohen's kappa, unweighted:"
    else:
        scale = some(findings["scale"] or {}, _CLASSES_SHOWN)
        yield f"Cohen's kappa, with {findings['weights']} weights on {scale}:"
    for pair in findings["pairs"]:
        same = "" if pair["same"] is None else f", {pair['same']:.0%} the same"
        names = " and ".join(pair["raters"])
        yield f"  {figure(pair['kappa']):>6}  {names} ({count(pair['windows'], 'window')}{same})"
    fleiss = findings["fleiss"]
    yield f"Fleiss' kappa, unweighted, on {count(fleiss['windows'], 'window')} with several labels:"
    yield f"  {figure(fleiss['kappa']):>6}"
    yield f"{count(findings['labels'], 'majority label')}, {count(findings['ties'], 'tie')}"
