"""Taking values as a person would write them in Python, or type them after a flag."""

import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from engage_cli.library.keywords import Names, Renaming
from engage_cli.runtime.errors import UsageError
from engage_cli.runtime.files import StrPath
from engage_cli.runtime.wording import some
from engage_cli.steps.settings import FURTHER

if TYPE_CHECKING:
    from numpy.typing import NDArray

STANDARD_STREAM = Path("-")
"""Stands for stdin among inputs, and for stdout as an output."""

_REGION_NUMBERS = 4

Exclusions = str | int | Iterable[str | int | Iterable[float]]
"""One or many of a student's id, "unseated", or a region as "0,0,0.3,1" or four numbers."""

Point = str | Iterable[float]
"""A word, or X, Y and Z as text or as numbers."""


@runtime_checkable
class Array(Protocol):
    """An array of numpy's, or a tensor."""

    def __array__(self) -> "NDArray[Any]": ...


def one_or_many(given: object) -> list[Any]:
    """List one value or many.

    Args:
        given: A value, or any iterable of them. Text, a path and a dict are each one value.

    Returns:
        The values, whose types are yet to be checked. There are none for None.
    """
    if given is None:
        return []
    is_table = hasattr(given, "columns")  # Iterating a DataFrame would give its columns' names.
    if isinstance(given, str | bytes | Mapping) or is_table or not isinstance(given, Iterable):
        return [given]
    return list(given)


def are_arrays(items: Sequence[object]) -> bool:
    """Tell pictures or boxes from paths and lines.

    Args:
        items: An argument, as `one_or_many` lists it.

    Returns:
        Whether there are items, and none is a path or a line.
    """
    return bool(items) and not any(isinstance(item, str | os.PathLike | Mapping) for item in items)


def path_of(given: object, name: str) -> Path:
    """Take one path. A ~ at the start of text is the home folder, as it is in the shell.

    Args:
        given: Text or a `Path`.
        name: The argument's name, for messages.

    Returns:
        The path.

    Raises:
        UsageError: It is no path.
    """
    if isinstance(given, os.PathLike):
        return Path(given)
    if not isinstance(given, str):
        raise UsageError(f"{name} takes a path, and was given a {type(given).__name__}.")
    if not given:
        raise UsageError(f"{name} takes a path, and was given an empty one.")
    return Path(os.path.expanduser(given))  # noqa: PTH111, since pathlib fails on ~$labels.xlsx.


def optional_path(given: StrPath | None, name: str) -> Path | None:
    """Take a path that may be left out.

    Args:
        given: Text, a `Path` or None.
        name: The argument's name, for messages.

    Returns:
        The path, or None.

    Raises:
        UsageError: It is no path.
    """
    return None if given is None else path_of(given, name)


def paths_of(given: object, name: str) -> list[Path]:
    """Take one path or many.

    Args:
        given: A path, or any iterable of them.
        name: The argument's name, for messages.

    Returns:
        At least one path.

    Raises:
        UsageError: One is no path, or there are none, as when a glob matches nothing.
    """
    paths = [path_of(path, name) for path in one_or_many(given)]
    if not paths:
        raise UsageError(f"{name} is empty. If it is from a glob, that matched nothing.")
    return paths


def optional_paths(given: object, name: str) -> list[Path]:
    """Take one path or many that may be left out.

    Args:
        given: A path, any iterable of them, or None.
        name: The argument's name, for messages.

    Returns:
        The paths. There are none only for None.

    Raises:
        UsageError: One is no path, or an iterable is empty.
    """
    return [] if given is None else paths_of(given, name)


def names_of(given: Names | None) -> list[str]:
    """Take names, which may hold spaces. Those of a list may hold commas too.

    Args:
        given: A list, or text with commas.

    Returns:
        The names that are not blank.
    """
    names = given.split(",") if isinstance(given, str) else map(str, one_or_many(given))
    return [name for name in names if name.strip()]


def words_of(given: Names | None) -> list[str]:
    """Take words of engage's own, in any case.

    Args:
        given: One text or many, with commas or spaces between the words.

    Returns:
        The words in lower case.
    """
    text = " ".join(map(str, one_or_many(given)))
    return text.casefold().replace(",", " ").split()


def further_steps(given: Names | None) -> list[str]:
    """Take the steps of `--with`.

    Args:
        given: Their names.

    Returns:
        The names as the settings have them.

    Raises:
        UsageError: There is no such step.
    """
    steps = words_of(given)
    if unknown := set(steps) - set(FURTHER):
        raise UsageError(f"--with takes {some(FURTHER)}, not {some(sorted(unknown))}.")
    return steps


def renaming_of(given: Renaming | None) -> dict[str, str]:
    """Take the pairs of `--map`.

    Args:
        given: A dict, or one text or many of OLD=NEW pairs.

    Returns:
        Each new name by the old one. An empty one drops the class.

    Raises:
        UsageError: A text is no pair.
    """
    from engage_cli.labels.classes import parse_mapping

    if isinstance(given, Mapping):
        return {str(old): "" if new is None else str(new) for old, new in given.items()}
    return parse_mapping([str(text) for text in one_or_many(given)])


def with_commas(given: object) -> str:
    """Write values as they would be typed after one flag.

    Args:
        given: One value or many.

    Returns:
        Them with commas between.
    """
    return ",".join(map(str, one_or_many(given)))


def exclusions_of(given: Exclusions | None) -> list[str]:
    """Take what `--exclude` leaves out.

    Args:
        given: One or many. A region of four numbers is an item of the list.

    Returns:
        Each as it would be typed after the flag.

    Raises:
        UsageError: Four bare numbers could be a region as well as four ids.
    """
    items = one_or_many(given)
    numbers = [float(item) for item in items if isinstance(item, Real)]
    if len(numbers) == len(items) == _REGION_NUMBERS:
        x1, y1, x2, y2 = numbers
        if x1 < x2 and y1 < y2:
            raise UsageError(
                f"exclude is four numbers, which may be a region or four students. Write "
                f"{with_commas(items)!r} for a region, or {list(map(str, items))} for students."
            )
    return [with_commas(item) for item in items]


def target_of(given: Point | None) -> str | None:
    """Take what students should face.

    Args:
        given: camera, auto, or X, Y and Z in metres.

    Returns:
        It as it would be typed after `--target`, or None.
    """
    return None if given is None else with_commas(given)
