"""Saying how the settings of two records differ."""

import json
from collections.abc import Iterator, Mapping

from engage_cli.formats.migrations import upgrade_settings
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.wording import some

_DIFFERENCES_SHOWN = 3


def differences(found: Mapping[str, object], wanted: Mapping[str, object]) -> str:
    """Describe how two sets of settings differ. A missing setting counts as null.

    Args:
        found: The settings of what is there.
        wanted: The settings that it should have.

    Returns:
        Such as "flow size is 64, not 128", or "" if they do not differ.
    """
    each = _each_difference(upgrade_settings(found), upgrade_settings(wanted), "")
    return some(each, most=_DIFFERENCES_SHOWN)


def _each_difference(found: object, wanted: object, name: str) -> Iterator[str]:
    if isinstance(found, dict) and isinstance(wanted, dict):
        for key in found | wanted:
            yield from _each_difference(found.get(key), wanted.get(key), f"{name} {key}".strip())
    elif found != wanted:
        yield f"{name} is {json.dumps(found)}, not {json.dumps(wanted)}"


def shared_differences(found: Mapping[str, object], wanted: Mapping[str, object]) -> str:
    """Describe how two sets of settings differ in the steps that both have.

    Args:
        found: The settings of what is there.
        wanted: The settings that it should have.

    Returns:
        As `differences` does.
    """
    shared = [key for key in found if key in wanted]
    return differences({key: found[key] for key in shared}, {key: wanted[key] for key in shared})


def other_settings(output: object, change: str) -> EngageError:
    """Word the refusal to continue an output with other settings than it has.

    Args:
        output: Its path.
        change: From `differences`.

    Returns:
        The error to raise.
    """
    return EngageError(
        f"{output} was made with other settings ({change}). "
        "Choose another output, or replace it with --overwrite."
    )


def unlike_settings(name: object, reference: object, change: str) -> EngageError:
    """Word the refusal to combine two inputs whose settings differ.

    Args:
        name: The input to make again.
        reference: What it was compared with.
        change: From `differences`.

    Returns:
        The error to raise.
    """
    return EngageError(
        f"{name} was made with other settings than {reference} ({change}). "
        "Make it again with the same ones."
    )
