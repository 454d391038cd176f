"""Errors that a user can act on. Each is shown as one sentence, without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

_ESTIMATE_STEP_SECONDS = 5
_MINUTES_FROM_SECONDS = 90
_HOURS_FROM_SECONDS = 90 * 60
"""An estimate changes to the next unit at one and a half of it."""


class EngageError(Exception):
    """The command failed."""


class UsageError(EngageError):
    """The command was called wrongly."""


class InputError(EngageError):
    """One input is unusable or damaged. Commands report it and go on with the others.

    Args:
        name: The input's path or id.
        cause: What is wrong, worded to follow the name, as in "is cut short".
    """

    def __init__(self, name: str | Path, cause: str) -> None:
        super().__init__(f"{name}: {cause}")
        self._name = name
        self._cause = cause

    def __reduce__(self) -> tuple[type["InputError"], tuple[str | Path, str]]:
        """Let it travel between a cluster's processes."""
        return type(self), (self._name, self._cause)


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Guard imports that need one of the package's extras.

    Args:
        name: The extra that installs them.

    Raises:
        EngageError: A module is missing. The message says how to install it.
    """
    try:
        yield
    except ModuleNotFoundError as error:
        raise EngageError(
            f"This needs {error.name}, from the extra `{name}`. In engage's checkout, run "
            f"`bin/install {name}` or `pip install '.[{name}]'`."
        ) from error


def some(names: Iterable[object], most: int = 5) -> str:
    """Join names for a message, cutting a long list short.

    Args:
        names: Anything that prints.
        most: How many to show.

    Returns:
        Such as "a, b and 3 more", or "" for no names.
    """
    texts = [str(name) for name in names]
    shown = ", ".join(texts[:most])
    if len(texts) > most:
        return f"{shown} and {len(texts) - most} more"
    return shown


def count(number: int, noun: str) -> str:
    """Put a number before a noun.

    Args:
        number: How many there are.
        noun: In the singular.

    Returns:
        Such as "1 clip", "2 clips" or "3 classes".
    """
    if number == 1:
        return f"{number} {noun}"
    plural_ending = "es" if noun.endswith("s") else "s"
    return f"{number} {noun}{plural_ending}"


def duration(seconds: float) -> str:
    """Say how long something takes, no more exactly than an estimate deserves.

    Args:
        seconds: The estimate.

    Returns:
        Such as "35 s", "12 min" or "2.5 hours".
    """
    if seconds < _MINUTES_FROM_SECONDS:
        steps = max(1, round(seconds / _ESTIMATE_STEP_SECONDS))
        return f"{steps * _ESTIMATE_STEP_SECONDS} s"
    if seconds < _HOURS_FROM_SECONDS:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} hours"


def clock(seconds: float) -> str:
    """Write a time in a recording the way a player shows it.

    Args:
        seconds: From the recording's start.

    Returns:
        The time as h:mm:ss.s.
    """
    # Rounded first, so that 59.96 s carries into the minutes.
    all_minutes, tenths = divmod(round(seconds * 10), 60 * 10)
    hours, minutes = divmod(all_minutes, 60)
    return f"{hours}:{minutes:02d}:{tenths / 10:04.1f}"
