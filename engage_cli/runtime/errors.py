"""Errors that a user can act on. Each is shown as one sentence, without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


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
