"""What makes a function a command: the shared flags, one-sentence errors and the exit status."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from inspect import Parameter
from typing import Annotated, Any

import typer

from engage_cli.cli.shared import option
from engage_cli.library.calling import naming_files
from engage_cli.runtime.errors import EngageError, UsageError
from engage_cli.runtime.reporter import Reporter, say
from engage_cli.runtime.shard import Shard
from engage_cli.runtime.wording import count
from engage_cli.steps.options import RunOptions

Handler = Callable[..., None]

_DONE = 0
_FAILED = 1
_WRONG_USAGE = 2
_INPUTS_REJECTED = 3
_INTERRUPTED = 130
"""What a shell gives for Ctrl-C."""


def flag(name: str, annotation: object, default: object = None) -> Parameter:
    """Make a flag that no function's signature spells out.

    Args:
        name: With underscores for hyphens.
        annotation: Its type and its `option`, as a handler's parameter has them.
        default: Its value where it is not given.

    Returns:
        The parameter that typer reads.
    """
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


@dataclass(frozen=True)
class Bundle:
    """Flags that a handler gets as one value."""

    flags: Sequence[Parameter]
    combine: Callable[[Mapping[str, Any]], object] = dict
    """Makes that value of the flags' values, which are by name."""


@dataclass(frozen=True)
class _SharedFlag:
    kind: Any
    default: object
    help: str
    metavar: str | None = None
    short_names: tuple[str, ...] = ()

    def parameter(self, name: str, hidden: bool) -> Parameter:
        names = (*self.short_names, "--" + name.replace("_", "-"))
        described = option(*names, help=self.help, metavar=self.metavar, hidden=hidden)
        return flag(name, Annotated[self.kind, described], self.default)


_SHARED = {
    "device": _SharedFlag(
        str | None, None, "cpu, cuda, cuda:N or mps. Default: the best there is.", "NAME"
    ),
    "shard": _SharedFlag(
        str | None, None, "Do part I of N, counted from 0, split by recording.", "I/N"
    ),
    "overwrite": _SharedFlag(bool, False, "Replace what was made with other settings or footage."),
    "fps": _SharedFlag(float | None, None, "The frame rate of raw streams that state none.", "FPS"),
    "seed": _SharedFlag(int, 0, "Has no effect, since nothing here is random.", "N"),
    "skip_bad": _SharedFlag(
        bool, False, "Exit with 0, not 3, when inputs were rejected or damaged."
    ),
    "quiet": _SharedFlag(
        bool, False, "Show no progress, only warnings and errors.", short_names=("-q",)
    ),
    "debug": _SharedFlag(bool, False, "Show the traceback of an error."),
}
_ALWAYS_SHOWN = ("quiet", "debug")
_ALWAYS_TAKEN = ("device", "seed", "skip_bad", *_ALWAYS_SHOWN)
"""Every command takes these, so that a script can pass the same flags to each step."""


def command(*shown: str, **bundles: Bundle) -> Callable[[Handler], Handler]:
    """Add the shared flags to a handler, which gets them as its first parameter, a `RunOptions`.

    Args:
        *shown: The shared flags that matter to it, besides --quiet and --debug.
        **bundles: Each takes the place of the handler's parameter of that name.

    Returns:
        The decorator.
    """

    def decorate(handler: Handler) -> Handler:
        declared = _declared_parameters(handler, bundles)
        shared = _shared_parameters(shown, declared)

        @functools.wraps(handler)
        def run(ctx: typer.Context, **values: Any) -> None:
            shared_values = {parameter.name: values.pop(parameter.name) for parameter in shared}
            if ctx.find_root().params.get("debug"):
                shared_values["debug"] = True

            def call(options: RunOptions) -> None:
                for name, bundle in bundles.items():
                    bundled = {each.name: values.pop(each.name) for each in bundle.flags}
                    values[name] = bundle.combine(bundled)
                handler(options, **values)

            raise typer.Exit(_exit_status(call, shared_values))

        context = Parameter("ctx", Parameter.KEYWORD_ONLY, annotation=typer.Context)
        parameters = [*declared, context, *shared]
        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _declared_parameters(handler: Handler, bundles: Mapping[str, Bundle]) -> list[Parameter]:
    _, *after_options = inspect.signature(handler).parameters.values()
    parameters: list[Parameter] = []
    for parameter in after_options:
        if parameter.name in bundles:
            parameters += bundles[parameter.name].flags
        else:
            parameters.append(parameter.replace(kind=Parameter.KEYWORD_ONLY))
    return parameters


def _shared_parameters(shown: Sequence[str], declared: Sequence[Parameter]) -> list[Parameter]:
    """A handler that declares a --seed or --overwrite of its own keeps that."""
    taken = {*shown, *_ALWAYS_TAKEN} - {parameter.name for parameter in declared}
    return [
        shared_flag.parameter(name, hidden=name not in (*shown, *_ALWAYS_SHOWN))
        for name, shared_flag in _SHARED.items()
        if name in taken
    ]


def _exit_status(call: Callable[[RunOptions], None], shared_values: Mapping[str, Any]) -> int:
    reporter = Reporter(shared_values["quiet"])
    shard = shared_values.get("shard")
    try:
        options = RunOptions(
            device=shared_values["device"],
            shard=Shard.parse(shard) if shard else None,
            overwrite=shared_values.get("overwrite", False),
            reporter=reporter,
            fps=shared_values.get("fps"),
        )
        with naming_files():
            call(options)
    except BrokenPipeError:
        pass  # The reader has what it wants, as with `| head`.
    except KeyboardInterrupt:
        say("Interrupted. Run the same command again to finish.")
        return _INTERRUPTED
    except Exception as error:
        if shared_values["debug"]:
            raise
        say(_sentence(error))
        return _WRONG_USAGE if isinstance(error, UsageError) else _FAILED
    if reporter.problems and not shared_values["skip_bad"]:
        say(f"{count(len(reporter.problems), 'problem')} above. Everything sound was written.")
        return _INPUTS_REJECTED
    return _DONE


def _sentence(error: Exception) -> str:
    if isinstance(error, EngageError):
        return str(error)
    if isinstance(error, MemoryError):
        return (
            "Out of memory. Use a shorter --window or a smaller size, or split the job by --shard."
        )
    cause = str(error).strip().partition("\n")[0]
    return f"Unexpected {type(error).__name__}: {cause}. Run with --debug for the traceback."
