"""Checking a value against its declaration."""

import re
from typing import Any, TypeVar, cast

import msgspec

# The bounds of `Number` are there to keep NaN and infinity out, and would only puzzle a reader.
_OUTER_BOUND = re.compile(r"`float` [<>]= -?1e\+18")

_Record = TypeVar("_Record")


class SchemaError(ValueError):
    """A value does not fit. The caller knows which file or flag it is from, and says so."""


def validate(value: object, declaration: Any, name: str = "") -> None:
    """Check `value`, which may have further keys than are declared. Nothing is converted.

    Args:
        value: Plain data, as JSON has it.
        declaration: A TypedDict of this package, or the annotation of one field.
        name: What to call the value in a message.

    Raises:
        SchemaError: It does not fit. The message names the field and what was expected.
    """
    try:
        msgspec.convert(value, declaration)
    except msgspec.ValidationError as error:
        cause, _, path = str(error).partition(" - at `$")
        cause = _OUTER_BOUND.sub("a finite number", cause[0].lower() + cause[1:])
        field = (name + path.removesuffix("`")).lstrip(".")
        raise SchemaError(f"{field}: {cause}" if field else cause) from None


def validated(record: object, declaration: type[_Record]) -> _Record:
    """Check parsed JSON as `validate` does, and give it its declared type.

    Args:
        record: Plain data, as JSON has it.
        declaration: A TypedDict of this package.

    Returns:
        The same object, with any further keys that it has.

    Raises:
        SchemaError: It does not fit.
    """
    validate(record, declaration)
    return cast(_Record, record)
