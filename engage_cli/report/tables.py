"""The tables of a cross-validation: as CSV rows, and as text for the terminal."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from engage_cli.formats.common import Json
from engage_cli.labels.matching import track_key
from engage_cli.runtime.weights import weights_of

Table = list[list[Any]]

TABLES = ("scores", "folds", "classes", "confusion", "groups", "errors", "ablation")
METRICS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "macro_precision": "macro precision",
    "macro_recall": "macro recall",
    "macro_f1": "macro F1",
    "quadratic_kappa": "quadratic kappa",
    "roc_auc": "ROC AUC",
    "calibration_error": "calibration error",
}
_BASELINES = {"probe": "single-frame probe", "majority": "majority class"}
_PAPERS = ("accuracy", "macro_precision", "macro_recall", "macro_f1")


def contenders(metrics: Json) -> dict[str, Json]:
    """Give the model's and the baselines' scores by name."""
    names = dict(_BASELINES)
    if "scene" in metrics["settings"] and weights_of(metrics["settings"]["scene"]["model"]).video:
        names["probe"] = "scene probe"  # A video backbone has no embedding of one frame.
    found = {names[key]: metrics["baselines"][key] for key in names if key in metrics["baselines"]}
    return {metrics["method"]["arch"]: metrics, **metrics.get("compared", {}), **found}


def _figures(score: Json) -> list[float | None]:
    return [score["pooled"], *(score["interval"] or (None, None)), score["mean"], score["std"]]


def make_tables(metrics: Json, lines: list[Json]) -> dict[str, Table]:
    """Give each table with its header as the first row."""
    classes, figures = metrics["classes"], ["pooled", "low", "high", "fold_mean", "fold_std"]
    keys = ["support", "precision", "recall", "f1", "roc_auc"]
    meaningful = [m for m in METRICS if m != "quadratic_kappa" or metrics["ordinal"]]
    wrong = [line for line in lines if line["label"] != line["truth"]]
    wrong.sort(key=lambda line: (line["probabilities"][line["truth"]], line["clip"]))
    groups = defaultdict(list)
    for line in lines:
        groups[line.get("lesson", line["group"])].append(line["label"] == line["truth"])
    tables: dict[str, Table] = {
        "scores": [["model", "metric", *figures]]
        + [
            [name, m, *_figures(own[m])]
            for name, own in contenders(metrics).items()
            for m in METRICS
        ],
        "folds": [["fold", "clips", *meaningful]]
        + [
            [number, clips, *(metrics[m]["folds"][number] for m in meaningful)]
            for number, clips in enumerate(metrics["split"]["test_clips"])
        ],
        "classes": [["class", *keys]]
        + [
            [name, int(own["support"]), *(own[key] for key in keys[1:])]
            for name, own in metrics["per_class"].items()
        ],
        "confusion": [["true \\ predicted", *classes]]
        + [[name, *row] for name, row in zip(classes, metrics["confusion"]["pooled"], strict=True)],
        "groups": [["lesson" if "lesson" in lines[0] else "group", "clips", "accuracy"]]
        + [[name, len(own), round(sum(own) / len(own), 6)] for name, own in sorted(groups.items())],
        "errors": [["clip", "start", "truth", "predicted", "p_truth", "p_predicted"]]
        + [
            [
                track_key(line["clip"], line.get("track")),
                round(line["start"]),
                line["truth"],
                line["label"],
            ]
            + [line["probabilities"][line[key]] for key in ("truth", "label")]
            for line in wrong
        ],
    }
    if "ablation" in metrics:
        change = ["balanced_accuracy_change", "change_low", "change_high"]
        tables["ablation"] = [["variant", *_PAPERS, "balanced_accuracy", *change, "flags"]] + [
            [name, *(own[m]["mean"] for m in (*_PAPERS, "balanced_accuracy"))]
            + (
                _figures(own["difference"]["balanced_accuracy"])[:3]
                if "difference" in own
                else [None] * 3
            )
            + [own.get("flags", "")]
            for name, own in {**metrics["ablation"], "full model": metrics}.items()
        ]
    return tables


def figure(value: float | None, sign: str = "") -> str:
    return "n/a" if value is None else f"{value:{sign}.3f}"


def with_interval(score: Json, sign: str = "") -> str:
    text = figure(score["pooled"], sign)
    if score["interval"]:
        text += " [{}, {}]".format(*(figure(value, sign) for value in score["interval"]))
    return text


def describe_split(split: Json) -> str:
    kinds = {
        "grouped": "{folds} folds that keep {groups} groups apart",
        "random": "{folds} random folds, the paper's protocol, that ignore {groups} groups",
        "subject-out": "{folds} folds, each leaving out one of {groups} groups",
        "official": "The official split, over {groups} groups",
    }
    return (
        f"{kinds[split['kind']].format(**split)}. The groups rest on {split['rests_on']}. "
        f"Test clips that leak: {split['leak']:.1%}."
    )


def aligned(rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def summary_text(metrics: Json) -> Iterator[str]:
    shown = ("balanced_accuracy", "accuracy", "macro_f1")
    yield describe_split(metrics["split"])
    yield "Scores over all test clips, with 95% intervals over groups:"
    rows = [
        [name, *(with_interval(own[m]) for m in shown)] for name, own in contenders(metrics).items()
    ]
    yield from aligned([["", *(METRICS[m] for m in shown)], *rows])
    if "mse" in metrics:
        yield (
            f"Mean squared error of the level from 0 to 1: {figure(metrics['mse']['pooled'])}; "
            f"of always saying the mean: {figure(metrics['mse_of_mean'])}"
        )
    if "ablation" in metrics:
        yield "Ablation: means over the same folds, and the paired change from the full model:"
        rows = [["", *(METRICS[m] for m in _PAPERS), "balanced accuracy change"]]
        for name, own in {**metrics["ablation"], "full model": metrics}.items():
            change = own.get("difference", {}).get("balanced_accuracy")
            means = (figure(own[m]["mean"]) for m in _PAPERS)
            rows.append([name, *means, with_interval(change, "+") if change else ""])
        yield from aligned(rows)
