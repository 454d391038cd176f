"""Messages and progress on stderr."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from engage_cli.runtime.errors import InputError

_LOG_EVERY = 30.0

Advance = Callable[[float, str], None]
"""Takes the work just done, in the unit of the total, and a status such as the rate."""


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
        if self.quiet or not sys.stderr.isatty():
            yield self._log_progress(title, total)
            return
        from rich import progress
        from rich.console import Console

        with progress.Progress(
            progress.TextColumn(title),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.TimeRemainingColumn(),
            progress.TextColumn("left"),
            console=Console(file=sys.stderr),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
            speed_estimate_period=300,
        ) as bar:
            task = bar.add_task("", total=total)
            yield lambda done, status: bar.update(task, advance=done, description=status)

    def _log_progress(self, title: str, total: float) -> Advance:
        began = shown = time.monotonic()
        finished = 0.0

        def advance(done: float, status: str) -> None:
            nonlocal finished, shown
            finished += done
            now = time.monotonic()
            if now - shown >= _LOG_EVERY and 0 < finished < total:
                shown = now
                left = timedelta(seconds=round((now - began) * (total / finished - 1)))
                self.note(f"{title}: {finished / total:.0%}, {status}, {left} left")

        return advance
