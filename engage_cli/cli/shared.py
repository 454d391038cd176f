"""What every command has: the shared flags, one-sentence errors and the exit status."""

import functools
import inspect
import shlex
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from engage_cli.runtime.errors import EngageError, UsageError, count
from engage_cli.runtime.reporter import Reporter, printable, say
from engage_cli.runtime.shard import Shard
from engage_cli.steps.options import RunOptions

Handler = Callable[..., None]


def option(*names: str, help: str, metavar: str | None = None, **more: Any) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False, **more)


def argument(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help, show_default=False)


def output(metavar: str, help: str) -> Any:
    return option("-o", "--output", metavar=metavar, help=help)


def print_rows(rows: Iterable[str]) -> None:
    from engage_cli.formats.lines import write_text

    write_text((printable(row) + "\n" for row in rows), None)


def command_line() -> str:
    return shlex.join(["engage", *sys.argv[1:]])


Videos = Annotated[
    list[Path], argument("VIDEO...", "Video files, folders of them, or the output of normalize.")
]
LinesIn = Annotated[
    list[Path] | None, argument("[FILE]...", "Files of lines. With none, or -, stdin is read.")
]
LinesOut = Annotated[Path | None, output("FILE", "Write here, once whole, and not to stdout.")]
StoreOut = Annotated[Path, output("STORE", "The zarr store to write or to continue.")]
Preset = Annotated[
    str | None,
    option(metavar="NAME", help="default or paper. If left out, that of the input is taken."),
]
Window = Annotated[
    int | None,
    option(metavar="SECONDS", help="Cut videos over 15 s into windows this long. Default: 10."),
]
Target = Annotated[
    str | None,
    option(
        metavar="WHERE",
        help="What students should face: camera, or X,Y,Z in metres right of, below and ahead of "
        "it. Default: that of an earlier run, or `auto`, the point that their heads agree on.",
    ),
]
Ray = Annotated[
    str | None,
    option(
        metavar="ADDRESS",
        help="Work on the Ray cluster at HOST:PORT, or with local on all GPUs of this machine.",
    ),
]
Partial = Annotated[
    bool, option("--partial", help="The lines are meant to be only a part, as after head or grep.")
]
ModelFile = Annotated[Path | None, option("--model", metavar="MODEL", help="A model from train.")]
Exclude = Annotated[
    list[str] | None,
    option(
        metavar="WHAT",
        help="Leave out a student's id, a region X1,Y1,X2,Y2 in pixels or shares of the frame, or "
        "everyone `unseated`. May be repeated, and may begin with RECORDING:. It adds to what an "
        "earlier run left out, which `none` drops.",
    ),
]

_SHARED: dict[str, tuple[Any, Any, str | None, str]] = {
    "device": (str | None, None, "NAME", "cpu, cuda, cuda:N or mps. Default: the best there is."),
    "shard": (str | None, None, "I/N", "Do part I of N, counted from 0, split by recording."),
    "overwrite": (bool, False, None, "Replace what was made with other settings or footage."),
    "fps": (float | None, None, "FPS", "The frame rate of raw streams that state none."),
    "seed": (int, 0, "N", "Has no effect, since nothing here is random."),
    "skip_bad": (bool, False, None, "Exit with 0, not 3, when inputs were rejected or damaged."),
    "quiet": (bool, False, None, "Show no progress, only warnings and errors."),
    "debug": (bool, False, None, "Show the traceback of an error."),
}
# Every command takes these, so that a script can pass the same flags to each step.
_ALWAYS = {"device", "seed", "skip_bad", "quiet", "debug"}


def command(*shown: str, **bundles: Callable[..., Any]) -> Callable[[Handler], Handler]:
    """Add the shared flags to a handler, which gets them as its first parameter, a `RunOptions`.

    `shown` names those that matter to it, besides --quiet and --debug. Each of `bundles` is a
    function whose parameters become flags, and whose result the handler gets under that name.
    """

    def decorate(handler: Handler) -> Handler:
        inner = {name: inspect.signature(bundle).parameters for name, bundle in bundles.items()}
        own = [
            parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for outer in list(inspect.signature(handler).parameters.values())[1:]
            for parameter in (inner[outer.name].values() if outer.name in inner else [outer])
        ]
        added = [
            _parameter(name, hidden=name not in (*shown, "quiet", "debug"))
            for name in _SHARED
            if name in {*shown, *_ALWAYS} and name not in [p.name for p in own]
        ]
        context = inspect.Parameter("ctx", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context)

        @functools.wraps(handler)
        def run(ctx: typer.Context, **values: Any) -> None:
            flags = {p.name: values.pop(p.name) for p in added}
            flags["debug"] = flags["debug"] or ctx.find_root().params.get("debug")

            def call(options: RunOptions) -> None:
                for name, bundle in bundles.items():
                    values[name] = bundle(**{key: values.pop(key) for key in inner[name]})
                handler(options, **values)

            raise typer.Exit(_status(call, flags))

        parameters = [*own, context, *added]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in parameters}
        return run

    return decorate


def _parameter(name: str, hidden: bool) -> inspect.Parameter:
    kind, default, metavar, help = _SHARED[name]
    names = ["-q"] * (name == "quiet") + ["--" + name.replace("_", "-")]
    flag = option(*names, help=help, metavar=metavar, hidden=hidden)
    annotation = Annotated[kind, flag]  # type: ignore[valid-type]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def _status(call: Callable[[RunOptions], None], flags: dict[str, Any]) -> int:
    reporter = Reporter(flags["quiet"])
    try:
        shard = Shard.parse(flags["shard"]) if flags.get("shard") else None
        overwrite = bool(flags.get("overwrite"))
        call(RunOptions(flags["device"], shard, overwrite, reporter, fps=flags.get("fps")))
    except BrokenPipeError:
        pass  # The reader has what it wants, as with `| head`.
    except KeyboardInterrupt:
        say("Interrupted. Run the same command again to finish.")
        return 130
    except Exception as error:
        if flags["debug"]:
            raise
        say(_sentence(error))
        return 2 if isinstance(error, UsageError) else 1
    if reporter.problems and not flags["skip_bad"]:
        say(f"{count(len(reporter.problems), 'problem')} above. Everything sound was written.")
        return 3
    return 0


def _sentence(error: Exception) -> str:
    if isinstance(error, EngageError):
        return str(error)
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, MemoryError):
        return (
            "Out of memory. Use a shorter --window or a smaller size, or split the job by --shard."
        )
    cause = str(error).strip().partition("\n")[0]
    return f"Unexpected {type(error).__name__}: {cause}. Run with --debug for the traceback."
