"""One rater's sitting: what to show next, and what each key does to the table."""

import threading
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from engage_cli.formats.common import Json
from engage_cli.formats.table import comparable
from engage_cli.labels.assign import name_tracks, report_notes
from engage_cli.labels.classes import class_of
from engage_cli.labels.matching import match_rows
from engage_cli.labels.raters_table import LabelTable
from engage_cli.labels.rows import Row, footage_cell, plain_row
from engage_cli.labels.verdicts import Verdict, decide
from engage_cli.labels.votes import CANNOT_CODE, RANDOM, RESOLVE
from engage_cli.learning.examples import make_examples
from engage_cli.learning.labelling_order import Order, stacked
from engage_cli.learning.linear import Blocks
from engage_cli.report.label_page import KEYS, LEVELS
from engage_cli.runtime.errors import EngageError, InputError, UsageError, clock, count, some
from engage_cli.runtime.files import StrPath
from engage_cli.steps.options import RunOptions
from engage_cli.workflows.label_windows import Windows

_KEPT_FOR_UNDO = 3


@dataclass(frozen=True)
class Plan:
    """Who codes what. Raters with the same inputs, `sample` and `seed` get the same sample."""

    rater: str
    classes: Sequence[str] = LEVELS
    tracks: bool = False
    sample: int = 100
    seed: int = 0
    resolve: bool = False
    window: int | None = None

    def __post_init__(self) -> None:
        if not self.rater.strip() or not self.rater.isprintable():
            raise UsageError("--rater needs a name, such as rater1.")
        if not 2 <= len(set(map(comparable, self.classes))) == len(self.classes) <= len(KEYS):
            raise UsageError(f"--classes needs 2 to {len(KEYS)} different names, as low,mid,high.")
        for name in self.classes:
            if class_of(plain_row("", name), {}) in (None, "", CANNOT_CODE):
                raise UsageError(f"--classes: a table reads {name!r} as no class. Rename it.")


@dataclass(frozen=True)
class _Offer:
    key: str
    reason: str
    video: bytes = field(repr=False)
    has_sound: bool


@dataclass(frozen=True)
class _Progress:
    """What the table says, whoever wrote it."""

    verdicts: dict[str, Verdict]
    own: dict[str, Row]
    """This rater's rows of this kind of sitting, in the table's order."""
    notes: Json


class Sitting:
    def __init__(
        self,
        inputs: Sequence[StrPath],
        output: StrPath,
        plan: Plan,
        options: RunOptions | None = None,
    ) -> None:
        options = options or RunOptions()
        self.plan, self.reporter = plan, options.reporter
        self.table = LabelTable(Path(output), self.reporter)
        self._check(self.table.rows())
        self.windows = Windows(inputs, plan.tracks, plan.window, options)
        self.order = Order(self.windows.headers, plan.sample, plan.seed, self._summaries())
        self._progress = self._read()
        report_notes(self._progress.notes, [self.table.path], self.reporter)
        self._offered: set[str] = set()
        self._unplayable: set[str] = set()
        self._recent: deque[_Offer] = deque(maxlen=_KEPT_FOR_UNDO)
        # Requests take turns, and one worker reads all the footage.
        self._lock, self._worker, self._turn = threading.Lock(), ThreadPoolExecutor(1), 0
        self._queue: deque[Future[_Offer | None]] = deque()
        """The window on show, and those that follow it."""
        self._fill()

    def _check(self, rows: list[Row]) -> None:
        path, plan = self.table.path, self.plan
        found = {class_of(row, {}) or CANNOT_CODE for row in rows} - {CANNOT_CODE}
        if plan.resolve and not rows:
            raise UsageError(f"{path} has no labels to resolve. Give the raters' table as -o.")
        if rows and name_tracks(rows) != plan.tracks:
            kind, remedy = ("whole clips", "Drop") if plan.tracks else ("tracks", "Add")
            raise UsageError(f"{path} labels {kind}. {remedy} --tracks, or choose another output.")
        if others := sorted(found - set(map(comparable, plan.classes))):
            raise UsageError(
                f"{path} has other classes than {some(plan.classes, 12)}: {some(others)}. "
                "Give them all in --classes, or choose another output."
            )

    def _summaries(self) -> Blocks | None:
        features, headers = self.windows.features, self.windows.headers
        if features is None or self.plan.resolve or len(headers) <= self.plan.sample:
            return None
        found = []
        with self.reporter.progress("loading", len(headers)) as advance:
            for example in make_examples(features, headers.values()):
                found.append(example.summary)
                advance(1, count(len(found), "window"))
        return stacked(found)

    def _read(self) -> _Progress:
        self.table.restore()
        rows, headers = self.table.rows(), self.windows.headers
        notes: Json = defaultdict(list)
        found = match_rows(rows, self.windows.clips, {}, notes)
        found = {key: own for key, own in found.items() if key in headers}
        # Ties are not named to a rater, who is to stay blind to the others.
        verdicts = {k: decide(k, headers[k], own, defaultdict(list)) for k, own in found.items()}
        me, keys = (comparable(self.plan.rater), self.plan.resolve), defaultdict(list)
        for key, own in found.items():
            for _, row in own:
                keys[row.where].append(key)
        mine = {k: r for r in rows if (r.rater, r.resolves) == me for k in keys[r.where]}
        return _Progress(verdicts, mine, notes)

    def _ties(self, progress: _Progress) -> list[str]:
        tied = {key for key, one in progress.verdicts.items() if one.tied} - set(progress.own)
        return [key for key in self.order.shuffled if key in tied and key not in self._unplayable]

    def _choose(self) -> tuple[str, str] | None:
        progress, waiting = self._progress, self._offered
        if self.plan.resolve:
            return next(((k, RESOLVE) for k in self._ties(progress) if k not in waiting), None)
        labels = {key: one.label for key, one in progress.verdicts.items() if one.label}
        return self.order.next({*progress.own, *waiting}, labels, progress.verdicts.keys())

    def _prepare(self) -> _Offer | None:
        while chosen := self._choose():
            self._offered.add(chosen[0])
            try:
                return _Offer(*chosen, *self.windows.preview(chosen[0]))
            except InputError as error:
                self._unplayable.add(chosen[0])
                self.reporter.problem(error)
        return None

    def _fill(self) -> None:
        """The next window is chosen before the present one has its label, so that it is ready."""
        while len(self._queue) < 2:
            self._queue.append(self._worker.submit(self._prepare))

    def _advance(self) -> None:
        self._turn += 1
        self._fill()

    def state(self) -> Json:
        """Say what the page is to show. That holds nothing of other raters, or of the model."""
        with self._lock:
            offer, progress = self._queue[0].result(), self._progress
            state = {"turn": self._turn, "labelled": len(progress.own), "window": None}
            if offer is None:
                return {**state, "stage": "Nothing is left to label."}
            header, sample = self.windows.headers[offer.key], self.order.sample
            times = f"{clock(header['start'])} to {clock(header['start'] + header['seconds'])}"
            if offer.reason == RESOLVE:
                votes = Counter(vote.label for vote in progress.verdicts[offer.key].votes)
                given = ", ".join(f"{label} ({n})" for label, n in sorted(votes.items()))
                stage = f"{count(len(self._ties(progress)), 'tie')} left. The raters said: {given}"
            elif offer.key in sample:
                done = sum(key in progress.own or key in self._unplayable for key in sample)
                stage = f"Shared sample: {done + 1} of {len(sample)}"
            else:
                kind = "random" if offer.reason == RANDOM else "most uncertain"
                stage = f"The shared sample is done. Further windows: {kind}"
            window = {"name": f"{offer.key}, {times}", "sound": offer.has_sound}
            return {**state, "stage": stage, "window": window}

    def video(self, turn: int) -> bytes | None:
        with self._lock:
            offer = self._queue[0].result()
            return offer.video if offer and turn == self._turn else None

    def label(self, turn: int, label: str) -> bool:
        """Write the label of the window on show. A page that shows another one is refused."""
        if label not in (*self.plan.classes, CANNOT_CODE):
            raise EngageError(f"{label!r} is none of the classes {some(self.plan.classes, 12)}.")
        with self._lock:
            offer = self._queue[0].result()
            if offer is None or turn != self._turn:
                return False
            header = self.windows.headers[offer.key]
            cells: Json = {key: str(header[key]) for key in ("clip", "track") if key in header}
            # Two decimals, since a spreadsheet's 2,953 could be thousands.
            end = max(header["start"] + header["seconds"], 0.01)
            cells.update(start=f"{header['start']:.2f}", end=f"{end:.2f}", label=label)
            cells.update(rater=self.plan.rater.strip(), offered=offer.reason)
            self.table.add({**cells, "footage": footage_cell(header)})
            self._progress = self._read()
            self._recent.append(offer)
            self._queue.popleft()
            self._advance()
            return True

    def undo(self, turn: int) -> bool:
        """Take this rater's last row out of the table, and show its window again."""
        with self._lock:
            own = self._read().own
            if turn != self._turn or not own:
                return False
            if self._recent and self._recent[-1].key in own:
                offer = self._recent.pop()
            else:
                key = next(reversed(own))
                reason = comparable(own[key].fields.get("offered", RANDOM))
                offer = _Offer(
                    key, reason, *self._worker.submit(self.windows.preview, key).result()
                )
            self._offered.add(offer.key)
            self.table.remove(own[offer.key].fields)
            self._progress = self._read()
            self._queue.appendleft(Future())
            self._queue[0].set_result(offer)
            self._advance()
            return True

    def summary(self) -> str:
        with self._lock:
            self._progress = self._read()
        labels = count(len(self._progress.own), "label")
        return f"label: {self.table.path} has {labels} of {self.plan.rater}."

    def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)
        self.table.restore()
