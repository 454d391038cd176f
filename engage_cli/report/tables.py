"""The tables of a cross-validation: as CSV rows, and as text for the terminal."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Final

from engage_cli.evaluation.metrics import MetricSummary
from engage_cli.evaluation.results import AblationRow, CvMetrics, MetricName, Scores, Split
from engage_cli.formats.schema.lines import PredictionsLine
from engage_cli.labels.matching import track_key
from engage_cli.runtime.weights import weights_of

Cell = str | float | None
Table = list[list[Cell]]
"""Its first row is the header."""

TABLES = ("scores", "folds", "classes", "confusion", "groups", "errors", "ablation")
"""The names of the tables that `make_tables` may give."""
METRICS: dict[MetricName, str] = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "macro_precision": "macro precision",
    "macro_recall": "macro recall",
    "macro_f1": "macro F1",
    "quadratic_kappa": "quadratic kappa",
    "roc_auc": "ROC AUC",
    "calibration_error": "calibration error",
}
"""Each metric's name for readers."""
HEADLINE_METRICS: Final = ("balanced_accuracy", "accuracy", "macro_f1")
"""Those that a summary shows."""

_PAPER_METRICS: Final = ("accuracy", "macro_precision", "macro_recall", "macro_f1")
"""The columns of DualEngage's table of ablations."""
_FULL_MODEL = "full model"
_SPLIT_SENTENCES = {
    "grouped": "{folds} folds that keep {groups} groups apart",
    "random": "{folds} random folds, the paper's protocol, that ignore {groups} groups",
    "subject-out": "{folds} folds, each leaving out one of {groups} groups",
    "official": "The official split, over {groups} groups",
}
_ACCURACY_DECIMALS = 6
_COLUMN_GAP = "  "


def contenders(metrics: CvMetrics) -> dict[str, Scores]:
    """Collect everything that was scored on the same folds, but for the ablation.

    Args:
        metrics: Of a cross-validation.

    Returns:
        Scores by a name for readers: the main model's, other methods' and then the baselines'.
    """
    scores: dict[str, Scores] = {metrics["method"]["arch"]: metrics}
    scores.update(metrics.get("compared", {}))
    baseline_names = {"probe": _probe_name(metrics), "majority": "majority class"}
    for key, name in baseline_names.items():
        if key in metrics["baselines"]:
            scores[name] = metrics["baselines"][key]
    return scores


def _probe_name(metrics: CvMetrics) -> str:
    settings = metrics["settings"]
    if "scene" in settings and weights_of(settings["scene"]["model"]).video:
        return "scene probe"  # A video backbone has no embedding of one frame.
    return "single-frame probe"


def make_tables(metrics: CvMetrics, lines: list[PredictionsLine]) -> dict[str, Table]:
    """Lay out the results as the tables that `cv` writes as CSV.

    Args:
        metrics: Of a cross-validation.
        lines: Its predictions for the test clips.

    Returns:
        The tables by their names in `TABLES`. There is an "ablation" only if one was run.
    """
    tables = {
        "scores": _scores_table(metrics),
        "folds": _folds_table(metrics),
        "classes": _classes_table(metrics),
        "confusion": _confusion_table(metrics),
        "groups": _groups_table(lines),
        "errors": _errors_table(lines),
    }
    if "ablation" in metrics:
        tables["ablation"] = _ablation_table(metrics)
    return tables


def _scores_table(metrics: CvMetrics) -> Table:
    table: Table = [["model", "metric", "pooled", "low", "high", "fold_mean", "fold_std"]]
    for name, scores in contenders(metrics).items():
        for metric in METRICS:
            score = scores[metric]
            table.append([name, metric, *_interval_cells(score), score["mean"], score["std"]])
    return table


def _interval_cells(score: MetricSummary) -> list[Cell]:
    """Give the pooled value, and the low and the high end of its interval."""
    low, high = score["interval"] or (None, None)
    return [score["pooled"], low, high]


def _folds_table(metrics: CvMetrics) -> Table:
    shown = list(METRICS)
    if not metrics["ordinal"]:
        shown.remove("quadratic_kappa")  # It needs distances between the classes.
    table: Table = [["fold", "clips", *shown]]
    for fold, clips in enumerate(metrics["split"]["test_clips"]):
        values = [metrics[metric]["folds"][fold] for metric in shown]
        table.append([fold, clips, *values])
    return table


def _classes_table(metrics: CvMetrics) -> Table:
    columns: Final = ("precision", "recall", "f1", "roc_auc")
    table: Table = [["class", "support", *columns]]
    for name, figures in metrics["per_class"].items():
        values = [figures[column] for column in columns]
        table.append([name, int(figures["support"] or 0), *values])
    return table


def _confusion_table(metrics: CvMetrics) -> Table:
    table: Table = [["true \\ predicted", *metrics["classes"]]]
    for name, counts in zip(metrics["classes"], metrics["confusion"]["pooled"], strict=True):
        table.append([name, *counts])
    return table


def _groups_table(lines: list[PredictionsLine]) -> Table:
    """Give the accuracy in each group, or in each lesson where a table names lessons."""
    outcomes_by_group = defaultdict(list)
    for line in lines:
        group = line.get("lesson", line["group"])
        outcomes_by_group[group].append(line["label"] == line["truth"])

    table: Table = [["lesson" if "lesson" in lines[0] else "group", "clips", "accuracy"]]
    for group, outcomes in sorted(outcomes_by_group.items()):
        accuracy = outcomes.count(True) / len(outcomes)
        table.append([group, len(outcomes), round(accuracy, _ACCURACY_DECIMALS)])
    return table


def probability_of_truth(line: PredictionsLine) -> float:
    """Say how right a prediction was.

    Args:
        line: A prediction of `cv`.

    Returns:
        The probability that the model gave to the true class.
    """
    return line["probabilities"][line["truth"]]


def _errors_table(lines: list[PredictionsLine]) -> Table:
    """List the wrong predictions, worst first."""
    errors = [line for line in lines if line["label"] != line["truth"]]
    errors.sort(key=lambda line: (probability_of_truth(line), line["clip"]))

    table: Table = [["clip", "start", "truth", "predicted", "p_truth", "p_predicted"]]
    for line in errors:
        predicted = line["label"]
        assert predicted is not None, "cv labels every clip that it tests"
        table.append(
            [
                track_key(line["clip"], line.get("track")),
                round(line["start"]),
                line["truth"],
                predicted,
                probability_of_truth(line),
                line["probabilities"][predicted],
            ]
        )
    return table


def _ablation_table(metrics: CvMetrics) -> Table:
    averaged: Final = (*_PAPER_METRICS, "balanced_accuracy")
    table: Table = [
        ["variant", *averaged, "balanced_accuracy_change", "change_low", "change_high", "flags"]
    ]
    for name, variant in metrics["ablation"].items():
        means = [variant[metric]["mean"] for metric in averaged]
        table.append([name, *means, *_interval_cells(_change_of(variant)), variant["flags"]])
    means = [metrics[metric]["mean"] for metric in averaged]
    table.append([_FULL_MODEL, *means, None, None, None, ""])
    return table


def _change_of(variant: AblationRow) -> MetricSummary:
    """Give a variant's balanced accuracy minus the full model's."""
    return variant["difference"]["balanced_accuracy"]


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
        return [figure(scores[metric]["mean"]) for metric in _PAPER_METRICS]

    rows = [["", *(METRICS[metric] for metric in _PAPER_METRICS), "balanced accuracy change"]]
    for name, variant in metrics["ablation"].items():
        rows.append([name, *means_of(variant), with_interval(_change_of(variant), "+")])
    rows.append([_FULL_MODEL, *means_of(metrics), ""])
    return rows
