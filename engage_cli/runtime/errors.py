"""Errors that a user can act on. Each is shown as one sentence, without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


class EngageError(Exception):
    """The command failed."""


class UsageError(EngageError):
    """The command was called wrongly."""


class InputError(EngageError):
    """One input is unusable or damaged. Commands report it and go on with the others."""

    def __init__(self, name: str | Path, cause: str) -> None:
        super().__init__(f"{name}: {cause}")
        self._parts = name, cause

    def __reduce__(self) -> tuple[type["InputError"], tuple[str | Path, str]]:
        """Let it travel between a cluster's processes."""
        return type(self), self._parts


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Name the extra that an import belongs to, if it is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise EngageError(
            f"This needs {error.name}, from the extra `{name}`. In engage's checkout, run "
            f"`bin/install {name}` or `pip install '.[{name}]'`."
        ) from error


def some(names: Iterable[object], most: int = 5) -> str:
    """Join names for a message, cutting a long list short."""
    shown = [str(name) for name in names]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def count(number: int, noun: str) -> str:
    """Say "1 clip" or "2 clips"."""
    return f"{number} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def duration(seconds: float) -> str:
    """Say how long something takes, no more exactly than an estimate deserves."""
    if seconds < 90:
        return f"{max(5, round(seconds / 5) * 5)} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} hours"


def clock(seconds: float) -> str:
    """Write a time in a recording as h:mm:ss.s, the way a player shows it."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes // 60}:{minutes % 60:02d}:{tenths / 10:04.1f}"
