"""Lists, counts and times as messages word them."""

from collections.abc import Collection, Iterable

_ESTIMATE_STEP_SECONDS = 5
_MINUTES_FROM_SECONDS = 90
_HOURS_FROM_SECONDS = 90 * 60
"""An estimate changes to the next unit at one and a half of it."""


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


def from_to(numbers: Collection[float], number_format: str = "g") -> str:
    """Give the range of some numbers.

    Args:
        numbers: At least one.
        number_format: As `format` takes it.

    Returns:
        Such as "14 to 16", or "16" if both ends read the same.
    """
    least = format(min(numbers), number_format)
    most = format(max(numbers), number_format)
    return least if least == most else f"{least} to {most}"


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
