"""From recordings to a timeline: extract, measure, predict and report."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from engage_cli.formats import results, run_record, timeline_table
from engage_cli.formats.common import Json
from engage_cli.formats.csv_out import csv_text
from engage_cli.formats.derived import MODEL_FEATURES
from engage_cli.formats.extensions import FOLDER, TIMELINE, check_extension
from engage_cli.formats.features import kinds_in
from engage_cli.formats.footage import OtherFootageError
from engage_cli.formats.lines import first_kind, read_lines, refuse_foreign, write_lines, write_text
from engage_cli.formats.model_file import read_description
from engage_cli.measures.exclusion import Exclusion
from engage_cli.measures.target import parse_target
from engage_cli.report.lesson_report import MARK
from engage_cli.report.pages import check_page_output
from engage_cli.runtime import files
from engage_cli.runtime.errors import EngageError, UsageError, some
from engage_cli.runtime.files import StrPath
from engage_cli.runtime.reporter import Reporter
from engage_cli.steps.measure import can_measure, measure
from engage_cli.steps.options import RunOptions
from engage_cli.steps.settings import EXTRACT, FURTHER
from engage_cli.workflows import kept_flags as kept
from engage_cli.workflows import lesson_page
from engage_cli.workflows.features_of import are_features, extraction_for, features_of
from engage_cli.workflows.levels import suits_measures, with_levels

NO_LEVEL = "These are observable measures, and no engagement level. For that, give --model."


def _check_flags(exclude: Sequence[str], target: str | None) -> None:
    """A typing error should not wait for the extraction."""
    Exclusion(kept.given_exclusions(exclude))
    parse_target(target)


def measure_inputs(
    inputs: Sequence[StrPath],
    exclude: Sequence[str] = (),
    options: RunOptions | None = None,
    target: str | None = None,
    further: Sequence[str] = (),
) -> Iterator[Json]:
    """Yield the measures of features, or of video with the `further` steps.

    A folder from `run` brings the exclusions and the target that it was run with.
    """
    _check_flags(exclude, target)
    options = options or RunOptions()
    stored = map(Path, inputs) if are_features(inputs) else ()
    folders = [path for path in stored if (path / "tubes.zarr").is_dir()]
    alone = sum("tubes" in kinds_in([path]) for path in inputs) == 1
    exclude = kept.kept_exclusions(folders, exclude, options.reporter, alone)
    target = kept.kept_target(folders, target, options.reporter)
    with features_of(inputs, None, ("tubes", *further), options) as paths:
        yield from _counted(measure(paths, exclude, options, target))


def _counted(lines: Iterable[Json]) -> Iterator[Json]:
    """Say in each line how many its recording has, so that a part cannot pass for the whole."""
    for _, group in groupby(lines, key=lambda line: line["recording"]):
        windows = list(group)
        yield from ({**line, "windows": len(windows)} for line in windows)


def write_timeline(lines: Iterable[Json], output: Path | None) -> None:
    """Write lines, or under a name that ends in .csv their table."""
    check_extension(output, TIMELINE)
    if output is None or output.suffix.casefold() != ".csv":
        write_lines(lines, output, "timeline")
        return
    refuse_foreign(output, timeline_table.is_table, "a timeline")
    write_text([csv_text(timeline_table.table(list(lines)))], output)


def _check_folder(folder: Path) -> None:
    check_extension(folder, FOLDER)
    refuse_foreign(
        folder / timeline_table.FILE, lambda p: first_kind(p) == "timeline", "a timeline"
    )
    refuse_foreign(folder / results.TABLE, timeline_table.is_table, "a timeline")
    refuse_foreign(folder / run_record.FILE, run_record.is_record, "the record of a run")
    check_page_output(folder / results.PAGE, MARK)


def _has_levels(folder: Path) -> bool:
    path = folder / timeline_table.FILE
    lines = read_lines([path], "timeline", allow_empty=True) if path.is_file() else ()
    return any(line.get("label") is not None for line in lines)


def run_lessons(
    videos: Sequence[StrPath],
    output: StrPath,
    model: StrPath | None = None,
    exclude: Sequence[str] = (),
    settings: Json | None = None,
    options: RunOptions | None = None,
    target: str | None = None,
    further: Sequence[str] = (),
) -> list[Json]:
    """Write the features, timeline.jsonl, timeline.csv and report.html, and return the lines.

    The model, exclusions and target of the folder's last run hold, unless others are given.
    """
    from engage_cli.steps.extract import extract

    folder, options = Path(output), options or RunOptions()
    reporter = options.reporter
    _check_flags(exclude, target)
    _check_folder(folder)
    told_of_model = model is not None
    model = kept.kept_model(folder, model, reporter)
    if model is None and not told_of_model and _has_levels(folder):
        reporter.warn(f"{folder} does not record whose levels it has. To keep them, give --model.")
    target = kept.kept_target([folder], target, reporter)
    settings = {**(settings or {}), "preset": "default"}
    held = kinds_in([folder])
    # Steps that the folder has are kept up, or new recordings would lack them.
    for kind in held:
        if kind in FURTHER and "imported" not in held[kind][kind]:
            settings, further = {kind: held[kind][kind], **settings}, [*further, kind]
    # So are its settings, which may be an earlier model's. Others would cost it all its features.
    for stored in (held.get("tubes", {}), held.get("scene", {})):
        if stored and can_measure({"tubes": {"tokens": "grid"}, **stored}):
            settings = {**{step: stored[step] for step in EXTRACT if step in stored}, **settings}
    needed: Json = {}
    kinds: list[str] = []
    shares_features = True
    if model is not None:
        description = read_description(Path(model))
        needed, kinds = extraction_for(description, model)
        if settings.get("window") not in (None, needed["window"]):
            raise UsageError(f"{model} was trained on windows of {needed['window']} s. Use those.")
        settings["window"] = needed["window"]
        if shares_features := suits_measures(description):
            settings.update(needed)
            further = [*further, *kinds]
    settings["window"] = settings.get("window") or held.get("tubes", {}).get("window")
    extract(videos, folder, settings, options, ["tubes", "scene", *further], announce=True)
    files.backdate(folder)
    refused = {error.source for error in reporter.problems if isinstance(error, OtherFootageError)}
    read: Sequence[StrPath] = [folder]
    if not shares_features:
        if refused:  # Its levels would be joined to the measures of the stored footage.
            raise EngageError(f"{model} cannot be run until {some(sorted(refused))} is settled.")
        read = [folder / MODEL_FEATURES] if kinds else videos
        if kinds:
            extract(videos, read[0], needed, options, kinds)
    exclude = kept.kept_exclusions([folder], exclude, reporter)
    lines = list(_counted(measure([folder], exclude, options, target)))
    if not lines:
        return lines
    if model is not None:
        lines = with_levels(lines, model, read, options)
        if not shares_features:
            _name_unlevelled(lines, reporter)
    run_record.write_record(folder, kept.record_of(folder, exclude, target, model))
    _write_results(lines, folder, refused)
    reporter.note(f"run: the report is {folder / results.PAGE}")
    if model is None:
        reporter.note(f"run: {NO_LEVEL}")
    return lines


def _name_unlevelled(lines: list[Json], reporter: Reporter) -> None:
    """A model that needs features of its own sees only the videos that it was run with."""
    levelled = {line["recording"] for line in lines if line.get("label") is not None}
    if rest := {line["recording"] for line in lines if line["tracks"]} - levelled:
        reporter.warn(f"{some(sorted(rest))} got no level. Give run those videos too.")


def _write_results(lines: list[Json], folder: Path, replaced: Collection[str]) -> None:
    """`replaced` are the paths at which another video now lies, which the page must not play."""
    for name in (results.PAGE, results.TABLE):  # A kill must not leave them beside new lines.
        (folder / name).unlink(missing_ok=True)
    write_timeline(lines, folder / timeline_table.FILE)
    write_timeline(lines, folder / results.TABLE)
    sources = {x["source"]: Path(x["source"]) for x in lines if x["source"] not in replaced}
    lesson_page.write_page(lesson_page.lessons_of([lines]), folder / results.PAGE, sources)
