"""Clips with their labels and groups, and the ways of splitting them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from engage_cli.evaluation import folds
from engage_cli.evaluation.folds import Fold
from engage_cli.evaluation.groups import Groups, choose_groups, footage_groups
from engage_cli.evaluation.overlap import recover_groups
from engage_cli.formats.common import Json
from engage_cli.formats.labels import LabelSource
from engage_cli.labels.assign import Labels, assign_labels, report_notes
from engage_cli.labels.cameras import Camera, read_lessons
from engage_cli.learning.in_view import Sight
from engage_cli.runtime.arrays import Rows
from engage_cli.runtime.errors import EngageError, UsageError, count, some
from engage_cli.runtime.reporter import Reporter

SPLITS = ("grouped", "random", "subject-out", "official")


@dataclass(frozen=True)
class Design:
    """How clips are labelled, grouped and split."""

    labels: LabelSource = LabelSource()  # noqa: RUF009
    group: str | None = None
    recordings: Path | None = None
    split: str = "grouped"
    folds: int = 5

    def __post_init__(self) -> None:
        if self.split not in SPLITS:
            raise UsageError(f"--split must be one of {some(SPLITS)}, not {self.split!r}.")
        if self.folds < 2:
            raise UsageError("--folds must be at least 2.")


def with_lessons(
    headers: Mapping[str, Json], design: Design, reporter: Reporter
) -> tuple[dict[str, Json], dict[str, Camera]]:
    """Add `lesson`, `lesson_camera` and `lesson_start`, given a table of recordings."""
    if design.recordings is None:
        return dict(headers), {}
    cameras, placed = read_lessons(design.recordings, headers, reporter), {}
    for clip, header in headers.items():
        own = cameras[header["recording"]]
        start = round(header["start"] + own.offset, 3)
        placed[clip] = {
            **header,
            "lesson": own.lesson,
            "lesson_camera": own.camera,
            "lesson_start": start,
        }
    return placed, cameras


def _without_unseen(labels: Labels, sight: Sight, design: Design, reporter: Reporter) -> Labels:
    """Leave out what `predict` would give no label."""
    notes: dict[str, list[str]] = defaultdict(list)
    headers = {}
    for key, header in labels.headers.items():
        if reason := sight.why_unseen(header):
            notes[f"labelled {reason}, left out"].append(key)
        else:
            headers[key] = header
    report_notes(notes, design.labels.tables, reporter)
    if not headers:
        raise EngageError(
            f"Every labelled clip, such as {some(labels.headers, 2)}, is frozen or has nobody in "
            "view. See with `engage render` whether the students are found."
        )
    by_clip = {key: labels.by_clip[key] for key in headers}
    remaining = set(by_clip.values())
    return replace(
        labels,
        by_clip=by_clip,
        headers=headers,
        classes=[name for name in labels.classes if name in remaining],
        notes={**labels.notes, **notes},
        uncertain=labels.uncertain.intersection(headers),
    )


class Study:
    """The labelled clips, in order of id. Every array has a row for each.

    With `by_track` a row is one student in a clip: `clips` holds keys such as lesson@000120#3, and
    each header has the `track`. With a `sight`, clips that show nothing are left out.
    """

    def __init__(
        self,
        headers: Mapping[str, Json],
        design: Design,
        reporter: Reporter,
        sight: Sight | None = None,
    ) -> None:
        self.design, self.reporter = design, reporter
        placed, cameras = with_lessons(headers, design, reporter)
        self.everything = [placed[clip] for clip in sorted(placed)]
        columns = [design.group] if design.group else []
        self.labels: Labels = assign_labels(placed, design.labels, reporter, columns, cameras)
        if sight:
            self.labels = _without_unseen(self.labels, sight, design, reporter)
        self.clips, self.classes = list(self.labels.by_clip), self.labels.classes
        self.headers, self.by_track = list(self.labels.headers.values()), self.labels.by_track
        self.scored = np.array([clip not in self.labels.uncertain for clip in self.clips])
        self.targets = np.array([self.classes.index(c) for c in self.labels.by_clip.values()])

    @property
    def levels(self) -> list[float]:
        """Each class's place on the scale. There are none if the classes have no order."""
        return [self.labels.scale[name] for name in self.classes] if self.labels.scale else []

    def require_classes(self) -> None:
        if len(self.classes) < 2:
            raise EngageError(
                f"Every labelled clip is {self.classes[0]!r}, and training needs two classes. "
                "Check --labels."
            )

    @cached_property
    def all_footage(self) -> Groups:
        """Of the unlabelled clips too, since one may be the link between two labelled ones."""
        return footage_groups(self.everything, *recover_groups(self.everything))

    @cached_property
    def footage(self) -> Groups:
        """The groups that the footage and the lessons give, whatever the user chose."""
        found = self.all_footage
        place = {header["clip"]: n for n, header in enumerate(self.everything)}
        own = replace(found, of=found.of[[place[header["clip"]] for header in self.headers]])
        return choose_groups(self.headers, {}, own)

    @cached_property
    def groups(self) -> Groups:
        given = self.design.group or ("subject" if self.design.split == "subject-out" else None)
        if given is None:
            return self.footage
        # The students of a clip share its scene, so they stay together whatever the column says.
        clips = {header["clip"]: header for header in self.headers}
        fields: dict[str, dict[str, set[str]]] = {clip: {} for clip in clips}
        for key, header in self.labels.headers.items():
            for column, values in self.labels.fields[key].items():
                fields[header["clip"]].setdefault(column, set()).update(values)
        found = choose_groups(list(clips.values()), fields, given)
        group = dict(zip(clips, found.of, strict=True))
        return replace(found, of=np.array([group[header["clip"]] for header in self.headers]))

    @property
    def kept_apart(self) -> Rows:
        """The groups for validation inside training. The paper's protocol has none."""
        return np.arange(len(self.clips)) if self.design.split == "random" else self.groups.of

    def folds(self, seed: int) -> list[Fold]:
        """Rows that a model chose for labelling are trained on, and never tested."""
        split, rows = self.design.split, np.flatnonzero(self.scored)
        if not len(rows):
            raise EngageError(
                f"Every label in {some(self.design.labels.tables)} was offered by uncertainty, "
                "and those are never scored. Label a random sample too."
            )
        if split == "official":
            return [self.official(for_scoring=True)]
        have = len(np.unique(self.kept_apart[rows]))
        needed = 2 if split == "subject-out" else self.design.folds
        if have < needed:
            what = count(have, "clip" if split == "random" else "group")
            fewer = f"Use --folds {have}, or add" if have > 1 else "Add"
            raise EngageError(
                f"Too few groups: {needed} folds cannot be made of {what}, resting on "
                f"{self.groups.basis}. {fewer} recordings, or name the groups with --group."
            )
        if split == "subject-out":
            own = folds.leave_one_out(self.groups.of[rows])
        else:
            own = folds.stratified_folds(self.targets[rows], self.kept_apart[rows], needed, seed)
        return [folds.testing(rows[fold.test], self.kept_apart) for fold in own]

    def parts(self) -> dict[str, Rows]:
        """Give the rows of each official split. A clip is in one at most."""
        parts: dict[str, list[int]] = {}
        for row, clip in enumerate(self.clips):
            own = self.labels.fields[clip].get("split", {""})
            if len(own) > 1:
                raise EngageError(f"{clip} is in the splits {some(sorted(own))}. Keep it in one.")
            parts.setdefault(next(iter(own)), []).append(row)
        return {name: np.array(rows) for name, rows in parts.items()}

    def official(self, for_scoring: bool) -> Fold:
        """Without a test split, validation is what is scored, and then it steers nothing."""
        parts = self.parts()
        train, validation, test = (parts.pop(n, None) for n in ("train", "validation", "test"))
        if for_scoring and test is None:
            validation, test = None, validation
        if for_scoring and test is not None:
            test = test[self.scored[test]] if self.scored[test].any() else None
        if train is None or (for_scoring and test is None):
            raise EngageError(
                "--split official needs clips for train, and for test or validation. Name them in "
                "a split column, in the label files' names, or by folder."
            )
        if rest := [self.clips[row] for rows in parts.values() for row in rows]:
            self.reporter.warn(f"clips in no official split ({len(rest)}): {some(rest)}")
        return Fold(train, np.empty(0, np.int64) if test is None else test, validation)
