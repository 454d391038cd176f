"""Each kind of JSONL line. docs/formats.md and docs/lessons.md say what the fields mean."""

from typing import Annotated, Any, NotRequired, TypedDict

from msgspec import Meta

from engage_cli.formats.schema.header import Fingerprint, Header, RecordedSettings
from engage_cli.formats.schema.values import Box, FrameSize, Number, Probabilities, Scale
from engage_cli.runtime import limits

_A_ROOMFUL = Meta(max_length=limits.STUDENTS)


class Line(Header):
    format: str
    settings: RecordedSettings


class Original(TypedDict):
    """A recording as it was before `normalize`."""

    seconds: float
    rate: float
    size: FrameSize
    codec: str


class ManifestLine(Line, total=False):
    output: str
    rate: float
    frames: int
    original: Original
    changed: dict[str, Any]


class DetectedFrame(TypedDict):
    t: Number
    boxes: Annotated[list[Box], _A_ROOMFUL]
    scores: list[Number]
    appearance: NotRequired[list[list[Number]] | None]


class DetectionsLine(Line):
    frames: list[DetectedFrame]


class Track(TypedDict):
    id: int
    t: Annotated[list[Number], Meta(min_length=1)]
    boxes: list[Box]
    observed: NotRequired[list[bool]]
    """False where a box was filled in between two detections."""


class TracksLine(Line):
    tracks: Annotated[list[Track], _A_ROOMFUL]
    times: NotRequired[list[Number]]
    """The frames that the detector saw."""


class Guess(TypedDict, total=False):
    """What a model says of a clip or of one student. With nothing to see, `label` is None."""

    label: str | None
    probabilities: Probabilities
    """With every class weighing alike."""
    adjusted_probabilities: Probabilities
    """With each class as common as it was in training."""
    value: Number
    """Of a regression."""
    histogram: dict[str, Number]


class Segment(TypedDict):
    t: NotRequired[Number]
    seconds: Number
    label: str


class StudentPrediction(Guess):
    id: int
    weight: NotRequired[Number | None]
    """The student's share in the clip's prediction. It says nothing of how attentive they are."""
    segments: NotRequired[list[Segment]]


class Gate(TypedDict):
    motion: Number
    scene: Number


class PredictionsLine(Line, Guess):
    students: list[StudentPrediction]
    scale: NotRequired[Scale]
    gate: NotRequired[Gate | None]
    novelty: NotRequired[Number | None]
    unfamiliar: NotRequired[bool | None]
    # The rest is from cv.
    fold: NotRequired[int]
    truth: NotRequired[str]
    group: NotRequired[str]
    track: NotRequired[int]
    lesson: NotRequired[str]
    camera: NotRequired[Any]
    """The name from a table of recordings."""
    lesson_start: NotRequired[Number]


class Measures(TypedDict, total=False):
    """Of a student or of the class. None is unknown."""

    movement: Number | None
    stillness: Number | None
    synchrony: Number | None
    away: Number | None
    facing: Number | None
    face_seen: Number | None
    head_down: Number | None
    hand_up: Number | None


class Level(TypedDict, total=False):
    """What a model adds to the measures."""

    label: str | None
    probabilities: Probabilities
    level: Number | None
    uncertainty: Number | None


class TimelineStudent(Measures, Level):
    id: int
    joined: NotRequired[list[int]]
    """The student's tracks in this window."""
    box: NotRequired[Box]
    view: NotRequired[int | None]
    seat: NotRequired[Box | None]
    seen: NotRequired[Number | None]
    weight: NotRequired[Number | None]


class TimelineLine(Line, Measures, Level):
    tracks: Annotated[list[TimelineStudent], _A_ROOMFUL]
    windows: NotRequired[int]
    """How many lines the recording has, so that a reader can tell a part from the whole."""
    people: NotRequired[Number | None]
    camera: NotRequired[str]
    """still, moving, cut or frozen."""
    measured: NotRequired[Number | None]
    scale: NotRequired[Scale]
    gate: NotRequired[Gate | None]
    unfamiliar: NotRequired[bool | None]


class StudentHistogram(TypedDict):
    id: int
    seconds: Number
    actions: dict[str, Number]
    gaze: NotRequired[dict[str, Number]]


class HistogramLine(Line):
    students: list[StudentHistogram]
    fingerprint: NotRequired[Fingerprint]


LINES: dict[str, type[Line]] = {
    "manifest": ManifestLine,
    "detections": DetectionsLine,
    "tracks": TracksLine,
    "predictions": PredictionsLine,
    "timeline": TimelineLine,
    "histogram": HistogramLine,
}
"""By the kind in a line's `format`."""
