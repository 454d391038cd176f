"""Scores as text, for the terminal and for pages."""

from collections.abc import Iterator, Sequence
from typing import Final

from engage_cli.evaluation.metrics import MetricSummary
from engage_cli.evaluation.results import CvMetrics, Scores, Split
from engage_cli.report.tables import FULL_MODEL, METRICS, PAPER_METRICS, change_of, contenders

HEADLINE_METRICS: Final = ("balanced_accuracy", "accuracy", "macro_f1")
"""Those that a summary shows."""
_SPLIT_SENTENCES = {
    "grouped": "{folds} folds that keep {groups} groups apart",
    "random": "{folds} random folds, the paper's protocol, that ignore {groups} groups",
    "subject-out": "{folds} folds, each leaving out one of {groups} groups",
    "official": "The official split, over {groups} groups",
}
_COLUMN_GAP = "  "


def figure(value: float | None, sign: str = "") -> str:
    """Write a score for readers.

    Args:
        value: None if it is unknown.
        sign: "+" shows the sign of a positive value too.

    Returns:
        The value with three decimals, or "n/a".
    """
    return "n/a" if value is None else f"{value:{sign}.3f}"


def with_interval(score: MetricSummary, sign: str = "") -> str:
    """Write a pooled score with its 95% interval, if it has one.

    Args:
        score: One metric of one model.
        sign: As for `figure`.

    Returns:
        Text such as "0.760 [0.640, 0.880]".
    """
    pooled = figure(score["pooled"], sign)
    if not score["interval"]:
        return pooled
    low, high = score["interval"]
    return f"{pooled} [{figure(low, sign)}, {figure(high, sign)}]"


def describe_split(split: Split) -> str:
    """Say how the clips were dealt into folds.

    Args:
        split: From the metrics of a cross-validation.

    Returns:
        Three sentences: the folds, what the groups rest on, and how much leaks.
    """
    folds = _SPLIT_SENTENCES[split["kind"]].format(folds=split["folds"], groups=split["groups"])
    return (
        f"{folds}. The groups rest on {split['rests_on']}. "
        f"Test clips that leak: {split['leak']:.1%}."
    )


def aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Lay out a table for the terminal.

    Args:
        rows: All have the same number of cells.

    Yields:
        Each row, with its cells padded to the width of their columns.
    """
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        padded = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        yield _COLUMN_GAP.join(padded).rstrip()


def headline_rows(corner: str, scores_by_name: dict[str, Scores]) -> list[list[str]]:
    """Write the headline metrics of several models, with their intervals.

    Args:
        corner: The heading of the column of names.
        scores_by_name: A row is made for each.

    Returns:
        The header, and then the rows.
    """
    rows = [[corner, *(METRICS[metric] for metric in HEADLINE_METRICS)]]
    for name, scores in scores_by_name.items():
        rows.append([name, *(with_interval(scores[metric]) for metric in HEADLINE_METRICS)])
    return rows


def summary_text(metrics: CvMetrics) -> Iterator[str]:
    """Summarise a cross-validation for the terminal.

    Args:
        metrics: What `cross_validate` returned.

    Yields:
        The rows of the summary, without newlines.
    """
    yield describe_split(metrics["split"])
    yield "Scores over all test clips, with 95% intervals over groups:"
    yield from aligned(headline_rows("", contenders(metrics)))
    if "mse" in metrics:
        yield (
            f"Mean squared error of the level from 0 to 1: {figure(metrics['mse']['pooled'])}; "
            f"of always saying the mean: {figure(metrics['mse_of_mean'])}"
        )
    if "ablation" in metrics:
        yield "Ablation: means over the same folds, and the paired change from the full model:"
        yield from aligned(_ablation_rows(metrics))


def _ablation_rows(metrics: CvMetrics) -> list[list[str]]:
    def means_of(scores: Scores) -> list[str]:
        return [figure(scores[metric]["mean"]) for metric in PAPER_METRICS]

    rows = [["", *(METRICS[metric] for metric in PAPER_METRICS), "balanced accuracy change"]]
    for name, variant in metrics["ablation"].items():
        rows.append([name, *means_of(variant), with_interval(change_of(variant), "+")])
    rows.append([FULL_MODEL, *means_of(metrics), ""])
    return rows
