"""Messages and progress on stderr.

Progress is passed on by two kinds of function, which differ in their unit and in who calls them:

- `Advance` moves one bar. `Reporter.progress` gives it to the code that opened the bar, which
  counts in the unit of the bar's total, such as bytes or folds, and may mark work as skipped.
- `Progress` is for code that knows of no bar, such as the trainer. It counts in shares of its own
  task, which add up to 1. Its caller turns those into calls of an `Advance`, or ignores them.
"""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from engage_cli.runtime.errors import InputError
from engage_cli.runtime.wording import duration

_LOG_SECONDS = 30.0
"""The time between two lines of progress where there is no terminal."""
_METER_SECONDS = 0.25
"""The least time between two reports of a `Meter`."""


class Advance(Protocol):
    """Moves a progress bar, in the unit of that bar's total."""

    def __call__(self, done: float, status: str, worked: bool = True) -> None:
        """Move the bar.

        Args:
            done: How much was finished since the last call.
            status: The text beside the bar, such as the rate.
            worked: False if that part was skipped, and so says nothing of the time left.
        """


Progress = Callable[[float, str], None]
"""Takes the share of one task, from 0 to 1, that was done since the last call, and a status."""


def printable(text: str) -> str:
    """Escape control characters, so that a file's name cannot drive the terminal.

    Args:
        text: Any text.

    Returns:
        The text with Python's escapes for all that cannot be printed, except newlines.
    """
    return "".join(map(_escaped, text))


def _escaped(character: str) -> str:
    if character.isprintable() or character == "\n":
        return character
    return ascii(character)[1:-1]  # Without the quotes.


def say(message: str) -> None:
    """Write a message to stderr, after the program's name.

    Args:
        message: The text, without a final newline.
    """
    sys.stderr.write(f"engage: {printable(message)}\n")


class Reporter:
    """Shows what a job is doing, and keeps the inputs that it had to leave out.

    Args:
        quiet: Show only warnings and problems.

    Attributes:
        problems: The error of each input that was left out.
    """

    def __init__(self, quiet: bool = False) -> None:
        self.quiet = quiet
        self.problems: list[InputError] = []

    def note(self, message: str) -> None:
        """Say something, unless quiet.

        Args:
            message: The text.
        """
        if not self.quiet:
            say(message)

    def warn(self, message: str) -> None:
        """Say something that bears on the result, even when quiet.

        Args:
            message: The text.
        """
        say(message)

    def problem(self, error: InputError) -> None:
        """Name an input that is left out, and add it to `problems`.

        Args:
            error: Which input, and why.
        """
        self.problems.append(error)
        say(str(error))

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Report an `InputError` from the `with` block as a problem, and go on after the block."""
        try:
            yield
        except InputError as error:
            self.problem(error)

    @contextmanager
    def progress(self, title: str, total: float) -> Iterator[Advance]:
        """Show a bar on a terminal, and an occasional line in a log.

        Args:
            title: The job's name.
            total: The size of the job, in any unit.

        Yields:
            The function that moves the bar.
        """
        if self.quiet or not sys.stderr.isatty():
            yield self._log(title, total)
        else:
            with _bar(title, total) as advance:
                yield advance

    def _log(self, title: str, total: float) -> Advance:
        pace = _Pace(total)
        last_shown = time.monotonic()

        def advance(done: float, status: str, worked: bool = True) -> None:
            nonlocal last_shown
            pace.add(done, worked)
            time_left = pace.time_left()
            if time_left and time.monotonic() - last_shown >= _LOG_SECONDS:
                last_shown = time.monotonic()
                self.note(f"{title}: {pace.finished / total:.0%}, {status}{time_left}")

        return advance


@contextmanager
def _bar(title: str, total: float) -> Iterator[Advance]:
    from rich import progress
    from rich.console import Console

    pace = _Pace(total)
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

        def advance(done: float, status: str, worked: bool = True) -> None:
            pace.add(done, worked)
            bar.update(task, advance=done, description=status + pace.time_left())

        yield advance


class _Pace:
    """Estimates the time left. Skipped parts, and the wait for the first result, do not count."""

    def __init__(self, total: float) -> None:
        self.total = total
        self.finished = 0.0
        self._first_result_at: float | None = None
        self._worked_since = 0.0

    def add(self, done: float, worked: bool) -> None:
        self.finished += done
        if not worked or not done:
            return
        if self._first_result_at is None:
            self._first_result_at = time.monotonic()
        else:
            self._worked_since += done

    def time_left(self) -> str:
        """Give the end of a status, such as ", 5 min left", or "" while that is unknown."""
        if self._first_result_at is None or not self._worked_since or self.finished >= self.total:
            return ""
        spent = time.monotonic() - self._first_result_at
        return f", {duration(spent * (self.total - self.finished) / self._worked_since)} left"


class Meter:
    """Passes progress on a few times a second, since a step may take a millisecond or a minute.

    Args:
        progress: Takes the shares.
        total: The size of the task, in the unit of `add`.

    Attributes:
        status: The text that goes with the next report.
    """

    def __init__(self, progress: Progress, total: float) -> None:
        self.status = ""
        self._progress = progress
        self._total = total
        self._done_share = 0.0
        self._reported_share = 0.0
        self._reported_at = 0.0

    def add(self, part: float) -> None:
        """Count work that is done.

        Args:
            part: How much, in the unit of the total.
        """
        self._done_share += part / self._total
        if time.monotonic() - self._reported_at > _METER_SECONDS:
            self._progress(self._done_share - self._reported_share, self.status)
            self._reported_share = self._done_share
            self._reported_at = time.monotonic()

    def finish(self) -> None:
        """Report all that is left of the task, also if it ended early."""
        self._progress(1 - self._reported_share, self.status)


def silent(share: float, status: str) -> None:
    """Show nothing. This is the `Progress` for a caller who wants none.

    Args:
        share: Ignored.
        status: Ignored.
    """


def part_of(progress: Progress, parts: int) -> Progress:
    """Divide a task into equal parts.

    Args:
        progress: That of the whole task.
        parts: How many there are.

    Returns:
        The `Progress` for each part, whose shares add up to 1 within that part.
    """
    return lambda share, status: progress(share / parts, status)
