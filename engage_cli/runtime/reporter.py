"""Messages and progress on stderr."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from engage_cli.runtime.errors import InputError, duration

_LOG_EVERY = 30.0


class Advance(Protocol):
    def __call__(self, done: float, status: str, worked: bool = True) -> None:
        """Take a part of the total, a status such as the rate, and whether that part took work."""


def printable(text: str) -> str:
    """Escape control characters, so that a file's name cannot drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def say(message: str) -> None:
    sys.stderr.write(f"engage: {printable(message)}\n")


class Reporter:
    """Shows what a job is doing, and keeps the inputs that it had to leave out in `problems`."""

    def __init__(self, quiet: bool = False) -> None:
        self.quiet = quiet
        self.problems: list[InputError] = []

    def note(self, message: str) -> None:
        if not self.quiet:
            say(message)

    def warn(self, message: str) -> None:
        """Say something that bears on the result, even when quiet."""
        say(message)

    def problem(self, error: InputError) -> None:
        self.problems.append(error)
        say(str(error))

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Report a bad input, and go on after the block."""
        try:
            yield
        except InputError as error:
            self.problem(error)

    @contextmanager
    def progress(self, title: str, total: float) -> Iterator[Advance]:
        """Show a bar on a terminal, and an occasional line in a log."""
        pace = _Pace(total)
        if self.quiet or not sys.stderr.isatty():
            shown = time.monotonic()

            def log(done: float, status: str, worked: bool = True) -> None:
                nonlocal shown
                left = pace.left(done, worked)
                if left and time.monotonic() - shown >= _LOG_EVERY:
                    shown = time.monotonic()
                    self.note(f"{title}: {pace.finished / total:.0%}, {status}{left}")

            yield log
            return
        from rich import progress
        from rich.console import Console

        with progress.Progress(
            progress.TextColumn(title, markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=Console(file=sys.stderr),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
        ) as bar:
            task = bar.add_task("", total=total)

            def draw(done: float, status: str, worked: bool = True) -> None:
                bar.update(task, advance=done, description=status + pace.left(done, worked))

            yield draw


class _Pace:
    """The time left. What was skipped, and the wait for the first result, say nothing of it."""

    def __init__(self, total: float) -> None:
        self.total, self.finished = total, 0.0
        self._began: float | None = None
        self._worked = 0.0

    def left(self, done: float, worked: bool) -> str:
        self.finished += done
        if self._began is None:
            self._began = time.monotonic() if worked and done else None
            return ""
        self._worked += done * worked
        if not self._worked or self.finished >= self.total:
            return ""
        spent = time.monotonic() - self._began
        return f", {duration(spent * (self.total - self.finished) / self._worked)} left"


Progress = Callable[[float, str], None]
"""Takes the share of the work that was done since the last call, and a status."""


class Meter:
    """Passes progress on a few times a second, since a step may take a millisecond or a minute."""

    def __init__(self, progress: Progress, total: float) -> None:
        self.status, self._progress, self._total = "", progress, total
        self._done = self._said = self._moment = 0.0

    def add(self, part: float) -> None:
        self._done += part / self._total
        if time.monotonic() - self._moment > 0.25:
            self._progress(self._done - self._said, self.status)
            self._said, self._moment = self._done, time.monotonic()

    def finish(self) -> None:
        self._progress(1 - self._said, self.status)


def silent(share: float, status: str) -> None:
    """The `Progress` that shows nothing."""


def part_of(progress: Progress, parts: int) -> Progress:
    return lambda share, status: progress(share / parts, status)
