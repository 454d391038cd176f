"""The tables of a cross-validation, as CSV rows."""

from collections import defaultdict
from typing import Final

from engage_cli.evaluation.metrics import MetricSummary
from engage_cli.evaluation.results import AblationRow, CvMetrics, MetricName, Scores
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

PAPER_METRICS: Final = ("accuracy", "macro_precision", "macro_recall", "macro_f1")
"""The columns of DualEngage's table of ablations."""
FULL_MODEL = "full model"
_ACCURACY_DECIMALS = 6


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
    averaged: Final = (*PAPER_METRICS, "balanced_accuracy")
    table: Table = [
        ["variant", *averaged, "balanced_accuracy_change", "change_low", "change_high", "flags"]
    ]
    for name, variant in metrics["ablation"].items():
        means = [variant[metric]["mean"] for metric in averaged]
        table.append([name, *means, *_interval_cells(change_of(variant)), variant["flags"]])
    means = [metrics[metric]["mean"] for metric in averaged]
    table.append([FULL_MODEL, *means, None, None, None, ""])
    return table


def change_of(variant: AblationRow) -> MetricSummary:
    """Say what an ablation changed.

    Args:
        variant: One row of the ablation.

    Returns:
        Its balanced accuracy minus the full model's.
    """
    return variant["difference"]["balanced_accuracy"]
