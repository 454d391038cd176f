"""What `cv`, `score` and `adapt` return. The first two also write it as JSON."""

from typing import Any, Literal, NotRequired, TypedDict

from engage_cli.evaluation.metrics import MetricSummary
from engage_cli.formats.schema.lines import PredictionsLine
from engage_cli.formats.schema.model import Calibration, Training
from engage_cli.formats.schema.settings import Settings
from engage_cli.formats.schema.values import Notes, Scale
from engage_cli.runtime.arrays import Floats

MetricName = Literal[
    "accuracy",
    "balanced_accuracy",
    "macro_precision",
    "macro_recall",
    "macro_f1",
    "quadratic_kappa",
    "roc_auc",
    "calibration_error",
]
"""The keys of `Scores`."""


class Scores(TypedDict, total=False):
    """One model's `MetricSummaries` as part of a result, which has all of them or none."""

    accuracy: MetricSummary
    balanced_accuracy: MetricSummary
    macro_precision: MetricSummary
    macro_recall: MetricSummary
    macro_f1: MetricSummary
    quadratic_kappa: MetricSummary
    roc_auc: MetricSummary
    calibration_error: MetricSummary


class LevelErrors(TypedDict, total=False):
    """How far the levels, from 0 to 1, are off. Only classes in an order have levels."""

    mse: MetricSummary
    mse_of_mean: float | None
    """The error of always saying the mean level."""


class Rival(Scores):
    """A baseline or another method, scored on the main model's folds."""

    difference: Scores
    """Its scores minus the main model's."""


class AblationRow(Rival):
    """A variant of the main model."""

    flags: str
    """What `train` needs to make it."""


class ClassFigures(TypedDict):
    """One class against all others, over every test clip."""

    precision: float | None
    recall: float | None
    f1: float | None
    support: float | None
    roc_auc: float | None


class Confusion(TypedDict):
    """Counts of clips. Rows are true classes, and columns predicted ones."""

    pooled: list[list[int]]
    folds: list[list[list[int]]]


class Split(TypedDict):
    """How the clips were dealt into folds."""

    kind: str
    folds: int
    groups: int
    rests_on: str
    """What the groups rest on, in words."""
    leak: float
    """The share of test clips with a clip of their group or their footage in training."""
    footage_leak: float
    """The same for footage alone."""
    test_clips: list[int]
    """How many each fold has."""


class LabelCounts(TypedDict):
    """What became of the labels."""

    clips: int
    unscored: int
    """Trained on but never tested, since a model chose them for labelling."""
    notes: Notes


class Epoch(TypedDict):
    """A point of a learning curve. The validation is inside the training clips."""

    epoch: int
    train_loss: float
    validation_loss: float
    validation_macro_f1: float


class Fit(TypedDict):
    """How training went on one fold, and what it chose."""

    history: list[Epoch]
    """Empty for a model without networks."""
    recipe: dict[str, Any]
    calibration: Calibration
    training: Training


class FoldResult(Fit):
    """All that is kept of a finished fold."""

    lines: list[PredictionsLine]
    """In the order of the fold's test rows."""


class MethodRecord(TypedDict):
    """The fields of the `Method` that was scored."""

    arch: str
    preset: str | None
    choices: dict[str, Any]
    seed: int


class FurtherMethods(TypedDict, total=False):
    """What `cv` was asked to score beside the main model, by name."""

    compared: dict[str, Rival]
    ablation: dict[str, AblationRow]


class CvMetrics(Scores, LevelErrors, FurtherMethods):
    """The content of metrics.json. The scores at its top level are the main model's."""

    format: str
    classes: list[str]
    ordinal: bool
    scale: Scale | None
    per_class: dict[str, ClassFigures]
    confusion: Confusion
    baselines: dict[str, Rival]
    """`majority`, and `probe` if the features hold an embedding of a frame."""
    split: Split
    warnings: list[str]
    labels: LabelCounts
    settings: Settings
    fits: list[Fit]
    method: MethodRecord
    command: str
    version: str


class ScoreMetrics(Scores, LevelErrors):
    """What `score` gives. Labels in other classes than the model's get only the level errors."""

    format: str
    clips: int
    classes: list[str]
    baselines: NotRequired[dict[str, Scores]]
    """Only `majority`."""


class AdaptFindings(TypedDict):
    """What the report of `adapt` says. Its two stages are named "before" and "after"."""

    method: str
    arch: str
    source: int
    """The number of labelled examples."""
    target: int
    """The number of unlabelled examples."""
    classes: list[str]
    scores: dict[str, ScoreMetrics]
    """On the target, by stage. Empty without labels of the target."""
    points: dict[str, Floats]
    """By stage, (examples, features) of a sample of the source and then of the target."""
    shares: dict[str, list[float | None]]
    """Of each class: expected in the target by stage, and under "source" in the labels."""
    groups: str | None
    """What the groups of the intervals rest on, in words."""
