"""From recordings to a timeline: extract, measure, predict and report."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from engage_cli.formats import timeline
from engage_cli.formats.common import Json
from engage_cli.formats.csv_out import csv_text
from engage_cli.formats.features import kinds_in
from engage_cli.formats.lines import first_kind, refuse_foreign, write_lines, write_text
from engage_cli.formats.model_file import read_description
from engage_cli.report.lesson_report import MARK
from engage_cli.report.pages import check_page_output
from engage_cli.runtime import files
from engage_cli.runtime.errors import UsageError
from engage_cli.runtime.files import StrPath
from engage_cli.steps.exclusion import Exclusion
from engage_cli.steps.measure import measure
from engage_cli.steps.options import RunOptions
from engage_cli.steps.settings import FURTHER
from engage_cli.steps.target import parse_target
from engage_cli.workflows import lesson_page
from engage_cli.workflows.features_of import extraction_for, features_of
from engage_cli.workflows.levels import suits_measures, with_levels

NO_LEVEL = "These are observable measures, and no engagement level. For that, give --model."


def _check_flags(exclude: Sequence[str], target: str | None) -> None:
    """A typing error should not wait for the extraction."""
    Exclusion(exclude)
    parse_target(target)


def measure_inputs(
    inputs: Sequence[StrPath],
    exclude: Sequence[str] = (),
    options: RunOptions | None = None,
    target: str | None = None,
    further: Sequence[str] = (),
) -> Iterator[Json]:
    """Yield the measures of features, or of video with the `further` steps."""
    _check_flags(exclude, target)
    with features_of(inputs, None, ("tubes", *further), options or RunOptions()) as paths:
        yield from measure(paths, exclude, options, target)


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
    """Write the features, timeline.jsonl, timeline.csv and report.html, and return the lines."""
    from engage_cli.steps.extract import extract

    folder, options = Path(output), options or RunOptions()
    _check_flags(exclude, target)
    refuse_foreign(folder / timeline.FILE, lambda p: first_kind(p) == "timeline", "a timeline")
    refuse_foreign(folder / "timeline.csv", timeline.is_table, "a timeline")
    check_page_output(folder / "report.html", MARK)
    settings = {**(settings or {}), "preset": "default"}
    read: Sequence[StrPath] = [folder]
    # Steps that the folder has are kept up, or new recordings would lack them.
    for kind, held in kinds_in([folder]).items():
        if kind in FURTHER and "imported" not in held[kind]:
            settings, further = {kind: held[kind], **settings}, [*further, kind]
    if model is not None:
        description = read_description(Path(model))
        needed, kinds = extraction_for(description, model)
        if settings.get("window") not in (None, needed["window"]):
            raise UsageError(f"{model} was trained on windows of {needed['window']} s. Use those.")
        settings["window"] = needed["window"]
        if suits_measures(description):
            settings.update(needed)
            further = [*further, *kinds]
        elif kinds:
            read = [folder / "model-features"]
            extract(videos, read[0], needed, options, kinds)
        else:
            read = videos
    extract(videos, folder, settings, options, ["tubes", "scene", *further], announce=True)
    files.backdate(folder)
    lines = list(measure([folder], exclude, options, target))
    if not lines:
        return lines
    if model is not None:
        lines = with_levels(lines, model, read, options)
    write_lines(lines, folder / timeline.FILE, "timeline")
    write_text([csv_text(timeline.table(lines))], folder / "timeline.csv")
    sources = {line["source"]: Path(line["source"]) for line in lines}
    lesson_page.write_page(lesson_page.lessons_of([lines]), folder / "report.html", sources)
    options.reporter.note(f"run: the report is {folder / 'report.html'}")
    if model is None:
        options.reporter.note(f"run: {NO_LEVEL}")
    return lines
