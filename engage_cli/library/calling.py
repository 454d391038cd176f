"""What every command's function does around its work: check keywords, and own up to rejects."""

import functools
import inspect
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from types import NoneType, UnionType
from typing import Annotated, Any, ParamSpec, TypeVar, Union, get_args, get_origin

import msgspec

from engage_cli.library.step_flags import NO_FLAGS, StepFlags
from engage_cli.runtime.errors import EngageError, InputError, UsageError
from engage_cli.runtime.reporter import Reporter
from engage_cli.runtime.shard import Shard
from engage_cli.runtime.wording import count, some
from engage_cli.steps.options import RunOptions

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

_RUN_KEYWORDS = ("device", "overwrite", "ray", "fps")
"""The fields of `RunOptions` that are keywords just as they are."""


class RejectedInputsError(EngageError):
    """The job is done and everything sound is written, but inputs were rejected or damaged.

    It is what the exit status 3 is to the command line.

    Attributes:
        problems: An error for each, which names the file and the cause.
        result: What the function made of the rest, and would have returned.
    """

    def __init__(self, problems: Sequence[InputError], result: object) -> None:
        super().__init__(
            f"{count(len(problems), 'problem')} with the inputs: {some(problems, 3)}. Everything "
            "sound was done, and is this error's `result`. To go on with it, give skip_bad=True."
        )
        self.problems = list(problems)
        self.result = result

    def __reduce__(self) -> tuple[type["RejectedInputsError"], tuple[list[InputError], object]]:
        """Let it travel out of a pool of processes."""
        return type(self), (self.problems, self.result)


def command(
    flags: StepFlags = NO_FLAGS,
) -> Callable[[Callable[_Parameters, _Result]], Callable[_Parameters, _Result]]:
    """Make a function a command of the library.

    The function ends in `**keywords: Unpack[SomeTypedDict]`, which declares the shared keywords
    that it takes. It gets them checked and without those that are None. Those of the run are
    gathered in `keywords["options"]`, and those of the steps in `keywords["settings"]`.

    Args:
        flags: The keywords that stand for settings.

    Returns:
        The decorator.
    """

    def decorate(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
        *named, variadic = inspect.signature(function).parameters.values()
        (declaration,) = get_args(variadic.annotation)
        # A step that was added to `FURTHER` has keywords without being declared.
        shared = {**dict.fromkeys(flags.names, Any), **declaration.__annotations__}
        annotations = {**{parameter.name: parameter.annotation for parameter in named}, **shared}

        @functools.wraps(function)
        def call(*arguments: Any, **given: Any) -> _Result:
            _refuse_unknown(function.__name__, given, annotations)
            keywords: dict[str, Any] = {
                name: _checked(name, value, annotations[name])
                for name, value in given.items()
                if value is not None or name not in shared
            }
            rejects_are_allowed = keywords.pop("skip_bad", False) or "options" in keywords
            options = _take_options(keywords, shared)
            if "settings" in shared:
                keywords["settings"] = _take_settings(keywords, flags)
            keywords["options"] = options
            with naming_files():
                result = function(*arguments, **keywords)
            if options.reporter.problems and not rejects_are_allowed:
                raise RejectedInputsError(options.reporter.problems, result)
            return result

        # So that help() and a notebook's completion show each keyword.
        vars(call)["__signature__"] = _spelled_out(named, shared)
        return call

    return decorate


@contextmanager
def naming_files() -> Iterator[None]:
    """Make the system's refusal of a file an error of engage's.

    Raises:
        EngageError: With the file's name and the cause.
    """
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        if not error.filename:
            raise
        raise EngageError(f"{error.filename}: {error.strerror}.") from error


def _spelled_out(named: Sequence[inspect.Parameter], shared: Collection[str]) -> inspect.Signature:
    """Give the signature with every keyword, and without types that would fill the screen."""
    parameters = [parameter.replace(annotation=parameter.empty) for parameter in named]
    for name in shared:
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None))
    return inspect.Signature(parameters)


def _refuse_unknown(function_name: str, given: Collection[str], known: Collection[str]) -> None:
    for name in given:
        if name in known:
            continue
        from difflib import get_close_matches

        similar = get_close_matches(name, known, n=1)
        hint = f"Did you mean {similar[0]}?" if similar else f"It has {some(known, len(known))}."
        raise UsageError(f"{function_name} has no keyword {name}. {hint}")


def _is_scalar(annotation: object) -> bool:
    """Say whether only numbers, truth values, text and None fit the annotation."""
    origin = get_origin(annotation)
    if origin is Annotated:
        return _is_scalar(get_args(annotation)[0])
    if origin in (Union, UnionType):
        return all(map(_is_scalar, get_args(annotation)))
    return annotation in (bool, int, float, str, NoneType)


def _checked(name: str, value: object, annotation: object) -> object:
    """Check a value's type and range, as the command line's parser does."""
    is_numpy_scalar = getattr(value, "shape", None) == ()
    if is_numpy_scalar and hasattr(value, "item"):
        value = value.item()
    if not _is_scalar(annotation):
        return value
    try:
        return msgspec.convert(value, annotation)
    except msgspec.ValidationError as error:
        cause = str(error).replace(" | null", "")
        raise UsageError(f"{name} cannot be {value!r}. {cause}.") from None


def _take_options(keywords: dict[str, Any], shared: Collection[str]) -> RunOptions:
    """Move the keywords of the run out of `keywords`. A function's own `fps` is not among them."""
    reporter = Reporter(keywords.pop("quiet", False))
    options: RunOptions = keywords.pop("options", RunOptions(reporter=reporter))
    changes = {
        name: keywords.pop(name) for name in _RUN_KEYWORDS if name in shared and name in keywords
    }
    if "shard" in keywords:
        changes["shard"] = Shard.parse(keywords.pop("shard"))
    return replace(options, **changes)


def _take_settings(keywords: dict[str, Any], flags: StepFlags) -> object:
    """Move the keywords of the steps out of `keywords`."""
    given = keywords.pop("settings", {})
    if not isinstance(given, Mapping):
        raise UsageError(f'settings must be a dict, such as {{"window": 5}}, not {given!r}.')
    values = {name: keywords.pop(name) for name in flags.names if name in keywords}
    return flags.settings(values, given)
