"""The page of a cross-validation: one file, with no script and nothing to fetch."""

import json
from collections import defaultdict

import numpy as np

from engage_cli.evaluation.expectation import level_in, probability_tables, scale_in
from engage_cli.evaluation.metrics import Scorer
from engage_cli.evaluation.results import CvMetrics, Fit
from engage_cli.formats.schema.lines import PredictionsLine
from engage_cli.formats.schema.values import Scale
from engage_cli.report import charts, score_text, tables
from engage_cli.report.charts import Chart
from engage_cli.report.pages import TEMPLATES

_MOST_ROWS = 20
"""Of the tables of errors and of groups. Their CSV files have every row."""
_MOST_CURVES = len(charts.COLOURS)
_MOST_LESSON_CHARTS = 8
_MOST_WRONG_HISTOGRAMS = 4
_LOSS_AXIS_QUANTILE = 0.95
"""The axis shows this share of the validation losses, so that a spike flattens no curve."""
_SECONDS_A_MINUTE = 60

_LinesByMinute = dict[float, list[PredictionsLine]]
"""The predictions for the students of one recording, by the start of their window."""


def render_report(
    metrics: CvMetrics, lines: list[PredictionsLine], csv_tables: dict[str, tables.Table]
) -> str:
    """Make the page.

    Args:
        metrics: Of a cross-validation.
        lines: Its predictions for the test clips.
        csv_tables: What `make_tables` made of both.

    Returns:
        The HTML.
    """
    classes = metrics["classes"]
    truth = np.array([classes.index(line["truth"]) for line in lines])
    scorer = Scorer(truth, *probability_tables(lines, classes))
    has_levels = metrics["ordinal"] or len(classes) == 2
    settings = {**metrics["settings"], "method": metrics["method"]}
    return TEMPLATES.get_template("cv.html").render(
        metrics=metrics,
        names=tables.METRICS,
        contenders=tables.contenders(metrics),
        split=score_text.describe_split(metrics["split"]),
        tables=csv_tables,
        groups=_worst_groups(csv_tables["groups"]),
        errors=csv_tables["errors"][: 1 + _MOST_ROWS],
        curves=[_roc_chart(scorer, classes), _calibration_chart(scorer)],
        learning=_learning_charts(metrics["fits"]),
        weights=_weight_charts(lines),
        averages=_average_charts(lines, classes) if has_levels else [],
        histograms=_telling_histograms(lines),
        size=(charts.WIDTH, charts.HEIGHT),
        settings={name: json.dumps(value) for name, value in settings.items()},
        choices=[_choices_text(fit) for fit in metrics["fits"]],
    )


def _worst_groups(groups: tables.Table) -> tables.Table:
    """Keep the groups of the lowest accuracy. Among equals, the larger come first."""

    def rank(row: list[tables.Cell]) -> tuple[float, int]:
        _, clips, accuracy = row
        assert isinstance(clips, int) and isinstance(accuracy, float)
        return accuracy, -clips

    header, *rows = groups
    return [header, *sorted(rows, key=rank)[:_MOST_ROWS]]


def _choices_text(fit: Fit) -> str:
    return json.dumps(
        {"recipe": fit["recipe"], "calibration": fit["calibration"], "training": fit["training"]}
    )


def _roc_chart(scorer: Scorer, classes: list[str]) -> Chart:
    title = "ROC, each class against the rest"
    if len(classes) > _MOST_CURVES:
        title += f" (first {_MOST_CURVES})"
    chart = Chart(title, "false positive rate", "true positive rate", diagonal=True)
    for number, name in enumerate(classes[:_MOST_CURVES]):
        curve = scorer.roc(number)
        if curve is not None:
            legend = f"{name} ({scorer.auc(number):.2f})"
            chart.add_series(curve.false_positive_rate, curve.true_positive_rate, legend, number)
    return chart


def _calibration_chart(scorer: Scorer) -> Chart:
    bins = scorer.reliability()
    filled = bins.weight > 0
    mean_confidence = bins.confidence[filled] / bins.weight[filled]
    share_correct = bins.right[filled] / bins.weight[filled]
    chart = Chart(
        "Calibration", "adjusted probability of the likeliest class", "share correct", diagonal=True
    )
    chart.add_series(mean_confidence, share_correct, dots=True)
    return chart


def _learning_charts(fits: list[Fit]) -> list[Chart]:
    """Chart each fold's loss and macro F1 by epoch. A model without networks has neither."""
    histories = [fit["history"] for fit in fits if fit["history"]]
    if not histories:
        return []

    last_epoch = charts.round_up(max(charts.AXIS_STEPS, *map(len, histories)))
    all_losses = [epoch["validation_loss"] for history in histories for epoch in history]
    top_loss = charts.round_up(float(np.quantile(all_losses, _LOSS_AXIS_QUANTILE)))
    loss_chart = Chart("Loss of the networks, a line a fold", "epoch", "loss", last_epoch, top_loss)
    f1_chart = Chart("Inner validation of the networks", "epoch", "macro F1", last_epoch)

    for fold, history in enumerate(histories):
        epochs = [epoch["epoch"] for epoch in history]
        losses = {
            "train": [epoch["train_loss"] for epoch in history],
            "validation": [epoch["validation_loss"] for epoch in history],
        }
        for colour, (name, values) in enumerate(losses.items()):
            legend = name if fold == 0 else ""  # Every fold has the same two colours.
            loss_chart.add_series(epochs, values, legend, colour)
        f1_chart.add_series(epochs, [epoch["validation_macro_f1"] for epoch in history], colour=1)
    return [loss_chart, f1_chart]


def _weight_charts(lines: list[PredictionsLine]) -> list[Chart]:
    """Chart how DualEngage weighed its two streams, and the students of each clip."""
    if "gate" not in lines[0]:
        return []

    motion_weights = []
    largest_student_weights = []
    for line in lines:
        if line["gate"] is not None:
            motion_weights.append(line["gate"]["motion"])
        if len(line["students"]) > 1:
            weights = [student["weight"] or 0.0 for student in line["students"]]
            largest_student_weights.append(max(weights))

    histograms = [charts.histogram("Gate", "weight of the motion stream", motion_weights)]
    if largest_student_weights:
        title = "Weights, in clips with several students"
        x_label = "largest weight of a student"
        histograms.append(charts.histogram(title, x_label, largest_student_weights))
    return histograms


def _average_charts(lines: list[PredictionsLine], classes: list[str]) -> list[Chart]:
    """Chart the mean level of each lesson's students, where single students were labelled."""
    recordings: dict[str, _LinesByMinute] = defaultdict(lambda: defaultdict(list))
    for line in lines:
        if "track" in line:
            recordings[line["recording"]][line["start"] / _SECONDS_A_MINUTE].append(line)

    scale = scale_in(lines[0])
    # With two classes at 0 and 1, the mean level is the share of students in the higher one.
    y_label = f"share {classes[-1]}" if list(scale.values()) == [0, 1] else "mean level"
    lessons = [name for name, windows in recordings.items() if len(windows) > 1]
    return [
        _average_chart(name, recordings[name], scale, y_label)
        for name in lessons[:_MOST_LESSON_CHARTS]
    ]


def _average_chart(recording: str, windows: _LinesByMinute, scale: Scale, y_label: str) -> Chart:
    minutes = sorted(windows)
    labelled = []
    predicted = []
    for minute in minutes:
        labelled.append(np.mean([scale[line["truth"]] for line in windows[minute]]))
        predicted.append(np.mean([level_in(line, scale) for line in windows[minute]]))

    chart = Chart(recording, "minutes", y_label, charts.round_up(minutes[-1]))
    chart.add_series(minutes, labelled, "labelled", colour=0)
    chart.add_series(minutes, predicted, "predicted", colour=1)
    return chart


def _telling_histograms(lines: list[PredictionsLine]) -> list[PredictionsLine]:
    """Pick, of the lines with a histogram, each class's surest right one and the worst errors."""
    with_histogram = [line for line in lines if "histogram" in line]
    surest_by_class = {}
    errors = []
    for line in sorted(with_histogram, key=tables.probability_of_truth):
        if line["label"] == line["truth"]:
            surest_by_class[line["truth"]] = line  # It replaces one that was less sure.
        else:
            errors.append(line)
    return [*surest_by_class.values(), *errors[:_MOST_WRONG_HISTOGRAMS]]
