"""Checking a caller's settings against their declaration in `formats/schema/settings.py`."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from functools import cache
from typing import Any, NotRequired, get_args, get_origin, get_type_hints, is_typeddict

import msgspec.inspect as kinds

from engage_cli.formats.schema.settings import GivenSettings, Settings, TrackStepSettings
from engage_cli.formats.schema.validation import SchemaError, validate
from engage_cli.formats.schema.values import Json
from engage_cli.runtime.errors import UsageError
from engage_cli.runtime.wording import some

_Annotations = dict[str, Any]
"""The declared type of each setting, by name."""

_NOT_STEPS = ("preset", "window")
_MOST_NAMED = 20
"""How many known names a message lists."""
_IN_WORDS: dict[type[kinds.Type], str] = {
    kinds.BoolType: "True or False",
    kinds.FloatType: "a number",
    kinds.IntType: "a whole number",
    kinds.StrType: "text",
}


def checked_settings(
    given: GivenSettings, preset: str, defaults: Mapping[str, Json], to_run: Collection[str]
) -> Json:
    """Check all that a caller gave.

    Args:
        given: Any part of `Settings`.
        preset: The preset to use if `given` names none.
        defaults: The settings of each step that can be run. They stand in for a declaration that
            a step lacks.
        to_run: The steps that will be run. These take only the settings that `defaults` has for
            them, while the others may also have what only a record has, as an import's does.

    Returns:
        A copy that has a preset, no None, and Python's scalars in the place of numpy's.

    Raises:
        UsageError: A setting is unknown, of the wrong type or out of range.
    """
    declared = _fields_of(Settings)
    chosen: Json = {}
    for name, value in {**given, "preset": given.get("preset") or preset}.items():
        if name not in declared and name not in defaults:
            raise _unknown_name(name, defaults)
        if value is None:
            continue
        if name in _NOT_STEPS:
            chosen[name] = _checked_value(name, value, declared[name])
        else:
            chosen[name] = _checked_step(name, value, defaults.get(name, {}), name in to_run)
    return chosen


def _checked_step(step: str, given: object, defaults: Json, will_run: bool) -> Json:
    if not isinstance(given, Mapping):
        raise UsageError(
            f"The settings of {step} must be a dict, not {given!r}. "
            f"It has {some(defaults or _step_fields(step, defaults), _MOST_NAMED)}."
        )
    fields = _step_fields(step, defaults)
    known = (
        [*defaults, *(key for key in fields if key.endswith("weights"))]
        if will_run
        else list(fields)
    )
    choices = {key: value for key, value in given.items() if value is not None}
    if unknown := [key for key in choices if key not in known]:
        raise UsageError(
            f"{step} has no setting {some(unknown)}.{_near_match(unknown[0], known)} "
            f"It has {some(defaults or fields, _MOST_NAMED)}."
        )
    return {
        key: _checked_value(f"{step} {key}", value, fields[key]) for key, value in choices.items()
    }


def _step_fields(step: str, defaults: Json) -> _Annotations:
    """Give a step's declaration, in which a setting that it lacks has the type of its default."""
    fields: _Annotations = {"weights": str}
    for key, default in defaults.items():
        fields[key] = Any if default is None else type(default)
    # A step that is only a line in `FURTHER` is taken to look at each track, at some rate.
    declaration = _fields_of(Settings).get(step, TrackStepSettings)
    alternatives = [declaration] if is_typeddict(declaration) else get_args(declaration)
    for alternative in alternatives:
        fields.update(_fields_of(alternative))
    return fields


@cache
def _fields_of(typed_dict: type) -> _Annotations:
    fields = {}
    for name, annotation in get_type_hints(typed_dict, include_extras=True).items():
        is_optional = get_origin(annotation) is NotRequired
        fields[name] = get_args(annotation)[0] if is_optional else annotation
    return fields


def _checked_value(name: str, value: Any, annotation: Any) -> object:
    if getattr(value, "shape", None) == ():  # A numpy scalar, told without importing numpy.
        value = value.item()
    try:
        validate(value, annotation)
    except SchemaError:
        allowed = _describe(kinds.type_info(annotation), value)
        raise UsageError(f"The {name} must be {allowed}, not {value!r}.") from None
    return value


def _describe(kind: kinds.Type, refused: object) -> str:
    """Say in words what a declaration allows."""
    if isinstance(kind, kinds.UnionType):  # With None, which means "not given".
        return _describe(kind.types[0], refused)
    if isinstance(kind, kinds.LiteralType):
        return f"one of {some(kind.values, _MOST_NAMED)}"
    in_words = _IN_WORDS.get(type(kind), "of the declared type")
    if isinstance(kind, kinds.IntType | kinds.FloatType) and None not in (kind.ge, kind.le):
        bounds = f"from {kind.ge:g} to {kind.le:g}"
        right_types = (int,) if isinstance(kind, kinds.IntType) else (int, float)
        return bounds if type(refused) in right_types else f"{in_words} {bounds}"
    return in_words


def _unknown_name(name: str, defaults: Mapping[str, Json]) -> UsageError:
    if owners := [step for step, settings in defaults.items() if name in settings]:
        return UsageError(
            f"{name} is a setting of {some(owners, _MOST_NAMED)}. "
            f"Give it as in {{{owners[0]!r}: {{{name!r}: ...}}}}."
        )
    known = [*_NOT_STEPS, *defaults]
    return UsageError(
        f"There is no setting or step {name}.{_near_match(name, known)} "
        f"There are {some(known, _MOST_NAMED)}."
    )


def _near_match(name: object, known: Collection[str]) -> str:
    """Give a sentence that suggests the likeliest name, after a space, or "" if none is near."""
    matches = get_close_matches(str(name).casefold(), known, n=1)
    return f" Did you mean {matches[0]}?" if matches else ""
