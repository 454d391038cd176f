"""The page of a cross-validation: one file, with no script and nothing to fetch."""

import json
from collections import defaultdict

import numpy as np

from engage_cli.evaluation.expectation import level_in, probability_tables, scale_in
from engage_cli.evaluation.metrics import Scorer
from engage_cli.formats.common import Json
from engage_cli.report import charts, tables
from engage_cli.report.charts import Chart
from engage_cli.report.pages import TEMPLATES

_MOST_ROWS = 20
_MOST_CURVES = len(charts.COLOURS)


def _roc(scorer: Scorer, classes: list[str]) -> Chart:
    title = "ROC, each class against the rest" + " (first 8)" * (len(classes) > _MOST_CURVES)
    chart = Chart(title, "false positive rate", "true positive rate", diagonal=True)
    for number, name in enumerate(classes[:_MOST_CURVES]):
        if curve := scorer.roc(number):
            chart.line(*curve, f"{name} ({scorer.auc(number):.2f})", number)
    return chart


def _calibration(scorer: Scorer) -> Chart:
    chart = Chart(
        "Calibration", "adjusted probability of the likeliest class", "share correct", diagonal=True
    )
    total, said, right = scorer.reliability()
    used = total > 0
    chart.line(said[used] / total[used], right[used] / total[used], "", 0, dots=True)
    return chart


def _learning(fits: list[Json]) -> list[Chart]:
    if not (curves := [fit["history"] for fit in fits if fit["history"]]):
        return []
    epochs = charts.round_up(max(4, *map(len, curves)))
    top = charts.round_up(
        float(np.quantile([e["validation_loss"] for c in curves for e in c], 0.95))
    )
    loss = Chart("Loss of the networks, a line a fold", "epoch", "loss", epochs, top)
    f1 = Chart("Inner validation of the networks", "epoch", "macro F1", epochs)
    for number, curve in enumerate(curves):
        x = [epoch["epoch"] for epoch in curve]
        for colour, name in enumerate(("train", "validation")):
            loss.line(x, [e[f"{name}_loss"] for e in curve], "" if number else name, colour)
        f1.line(x, [e["validation_macro_f1"] for e in curve], "", 1)
    return [loss, f1]


def _weights(lines: list[Json]) -> list[Chart]:
    if "gate" not in lines[0]:
        return []
    gate = [line["gate"]["motion"] for line in lines]
    found = [charts.histogram("Gate", "weight of the motion stream", gate)]
    crowds = [
        [s["weight"] for s in line["students"]] for line in lines if len(line["students"]) > 1
    ]
    if crowds:
        title = "Attention, in clips with several students"
        found.append(
            charts.histogram(title, "weight of the most attended student", [max(c) for c in crowds])
        )
    return found


def _class_averages(lines: list[Json], classes: list[str]) -> list[Chart]:
    """The class's mean level over each lesson, as labelled and as predicted."""
    scale, found = scale_in(lines[0]), []
    recordings: dict[str, dict[float, list[Json]]] = defaultdict(lambda: defaultdict(list))
    for line in (line for line in lines if "track" in line):
        recordings[line["recording"]][line["start"] / 60].append(line)
    for name, windows in [pair for pair in recordings.items() if len(pair[1]) > 1][:_MOST_CURVES]:
        minutes = sorted(windows)
        top = f"share {classes[-1]}" if list(scale.values()) == [0, 1] else "mean level"
        found.append(Chart(name, "minutes", top, charts.round_up(minutes[-1])))
        labelled = [np.mean([scale[line["truth"]] for line in windows[at]]) for at in minutes]
        predicted = [np.mean([level_in(line, scale) for line in windows[at]]) for at in minutes]
        found[-1].line(minutes, labelled, "labelled", 0)
        found[-1].line(minutes, predicted, "predicted", 1)
    return found


def _histograms(lines: list[Json]) -> list[Json]:
    """For each class the surest prediction, and the worst errors."""
    ranked = sorted(
        (x for x in lines if "histogram" in x), key=lambda x: x["probabilities"][x["truth"]]
    )
    surest = {line["truth"]: line for line in ranked if line["label"] == line["truth"]}
    return [*surest.values(), *[x for x in ranked if x["label"] != x["truth"]][:4]]


def render_report(metrics: Json, lines: list[Json], made: dict[str, tables.Table]) -> str:
    classes = metrics["classes"]
    truth = np.array([classes.index(line["truth"]) for line in lines])
    scorer = Scorer(truth, *probability_tables(lines, classes))
    groups = sorted(made["groups"][1:], key=lambda row: (row[2], -row[1]))
    chosen = [
        {key: fit[key] for key in ("recipe", "calibration", "training")} for fit in metrics["fits"]
    ]
    return TEMPLATES.get_template("cv.html").render(
        metrics=metrics,
        names=tables.METRICS,
        contenders=tables.contenders(metrics),
        split=tables.describe_split(metrics["split"]),
        tables=made,
        groups=[made["groups"][0], *groups[:_MOST_ROWS]],
        errors=made["errors"][: _MOST_ROWS + 1],
        curves=[_roc(scorer, classes), _calibration(scorer)],
        learning=_learning(metrics["fits"]),
        weights=_weights(lines),
        averages=_class_averages(lines, classes) if metrics["ordinal"] or len(classes) == 2 else [],
        histograms=_histograms(lines),
        size=(charts.WIDTH, charts.HEIGHT),
        settings={
            name: json.dumps(value)
            for name, value in {**metrics["settings"], "method": metrics["method"]}.items()
        },
        chosen=[json.dumps(one) for one in chosen],
    )
