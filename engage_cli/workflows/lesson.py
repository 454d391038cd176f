"""From recordings to a timeline: extract, measure, predict and report."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from engage_cli.formats import results, run_record, timeline_table
from engage_cli.formats.csv_out import csv_text
from engage_cli.formats.derived import MODEL_FEATURES
from engage_cli.formats.extensions import FOLDER, TIMELINE, check_extension
from engage_cli.formats.features import kinds_in
from engage_cli.formats.footage import OtherFootageError
from engage_cli.formats.lines import first_kind, read_lines, write_lines
from engage_cli.formats.output import refuse_foreign, write_text
from engage_cli.formats.schema.lines import TimelineLine
from engage_cli.formats.schema.settings import GivenSettings
from engage_cli.measures.exclusion import Exclusion
from engage_cli.measures.target import parse_target
from engage_cli.report.lesson_report import MARK
from engage_cli.report.pages import check_page_output
from engage_cli.runtime import files
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.files import Paths, StrPath, as_paths
from engage_cli.runtime.reporter import Reporter
from engage_cli.runtime.wording import some
from engage_cli.steps.measure import measure
from engage_cli.steps.options import RunOptions
from engage_cli.workflows import kept_flags, lesson_page
from engage_cli.workflows.features_of import are_features, features_of
from engage_cli.workflows.lesson_plan import Extraction, plan_lesson
from engage_cli.workflows.levels import with_levels

NO_LEVEL = "These are observable measures, and no engagement level. For that, give --model."


def measure_inputs(
    inputs: Paths,
    exclude: str | Sequence[str] = (),
    options: RunOptions | None = None,
    target: str | None = None,
    further: str | Sequence[str] = (),
) -> Iterator[TimelineLine]:
    """Measure observable behaviour in features or in video.

    A folder from `run` brings the exclusions and the target that it was run with.

    Args:
        inputs: Folders of features and stores, or else videos and folders of them.
        exclude: Who is left out, each as `--exclude` takes it.
        options: The device, the shard and the reporter.
        target: What students face, as `--target` takes it.
        further: For video, the steps to run beside tubes, such as pose and face.

    Yields:
        A line for each window, in order of recording and time.

    Raises:
        UsageError: An exclusion or the target is wrong, or features are given along with video.
        EngageError: The features cannot be read or measured.
    """
    exclude = _as_list(exclude)
    _check_flags(exclude, target)
    options = options or RunOptions()
    paths = as_paths(inputs)
    folders = []
    if are_features(paths):
        folders = [path for path in paths if (path / "tubes.zarr").is_dir()]
    with_tubes = [path for path in paths if "tubes" in kinds_in([path])]
    exclude = kept_flags.kept_exclusions(
        folders, exclude, options.reporter, alone=len(with_tubes) == 1
    )
    target = kept_flags.kept_target(folders, target, options.reporter)
    with features_of(paths, None, ("tubes", *_as_list(further)), options) as features:
        yield from _with_window_counts(measure(features, exclude, options, target))


def run_lessons(
    videos: Paths,
    output: StrPath,
    model: StrPath | None = None,
    exclude: str | Sequence[str] = (),
    settings: GivenSettings | None = None,
    options: RunOptions | None = None,
    target: str | None = None,
    further: str | Sequence[str] = (),
) -> list[TimelineLine]:
    """Turn recordings into a folder with features, timeline.jsonl, timeline.csv and report.html.

    The model, exclusions and target of the folder's last run hold, unless others are given.

    Args:
        videos: Recordings, or folders of them.
        output: The folder to write or to continue.
        model: A trained model's file, which adds levels. The word none drops the earlier one.
        exclude: Who is left out, each as `--exclude` takes it.
        settings: What differs from the default preset, or from what the folder has.
        options: The device, the shard and the reporter.
        target: What students face, as `--target` takes it.
        further: The steps to run beside tubes and scene, such as pose and face.

    Returns:
        The timeline of every recording in the folder: a line for each window.

    Raises:
        UsageError: A flag is wrong, or does not fit the model.
        EngageError: The folder holds something else, or cannot be written.
    """
    from engage_cli.steps.extract import extract  # Measuring stored features needs no torch.

    video_paths = as_paths(videos)
    folder = Path(output)
    exclude = _as_list(exclude)
    options = options or RunOptions()
    reporter = options.reporter

    # Settle what can be settled before the hours of extraction.
    _check_flags(exclude, target)
    _check_folder(folder)
    model = _choose_model(folder, model, reporter)
    target = kept_flags.kept_target([folder], target, reporter)
    plan = plan_lesson(folder, settings or {}, _as_list(further), model)

    # Extract. The folder counts as unfinished until its results are written.
    wanted = plan.for_measures
    extract(video_paths, folder, wanted.settings, options, wanted.kinds, announce=True)
    files.backdate(folder)
    replaced = {error.source for error in reporter.problems if isinstance(error, OtherFootageError)}
    model_inputs = [folder]
    if plan.for_model is not None:
        if replaced:  # Its levels would be joined to the measures of the stored footage.
            raise EngageError(f"{model} cannot be run until {some(sorted(replaced))} is settled.")
        model_inputs = _extract_for_model(video_paths, folder, plan.for_model, options)

    # Measure and predict.
    exclude = kept_flags.kept_exclusions([folder], exclude, reporter)
    lines = list(_with_window_counts(measure([folder], exclude, options, target)))
    if not lines:
        return lines
    if model is not None:
        lines = with_levels(lines, model, model_inputs, options)
        if plan.for_model is not None:
            _warn_of_unlevelled(lines, reporter)

    # Write.
    run_record.write_record(folder, kept_flags.record_of(folder, exclude, target, model))
    _write_results(lines, folder, replaced)
    reporter.note(f"run: the report is {folder / results.PAGE}")
    if model is None:
        reporter.note(f"run: {NO_LEVEL}")
    return lines


def write_timeline(lines: Iterable[TimelineLine], output: Path | None) -> None:
    """Write a timeline as lines, or as their table.

    Args:
        lines: The timeline.
        output: A name that ends in .csv gets the table. None is stdout.

    Raises:
        EngageError: The name has another format's extension, or the file holds something else.
    """
    check_extension(output, TIMELINE)
    if output is None or output.suffix.casefold() != ".csv":
        write_lines(lines, output, "timeline")
        return
    refuse_foreign(output, timeline_table.is_table, "a timeline")
    write_text([csv_text(timeline_table.table(list(lines)))], output)


def _as_list(texts: str | Sequence[str]) -> list[str]:
    """A bare "12" is student 12, and must not be read as students 1 and 2."""
    return [texts] if isinstance(texts, str) else list(texts)


def _check_flags(exclude: Sequence[str], target: str | None) -> None:
    """A typing error should not wait for the extraction."""
    Exclusion(kept_flags.given_exclusions(exclude))
    parse_target(target)


def _check_folder(folder: Path) -> None:
    """Refuse a folder in which a result would replace something that engage did not write."""
    check_extension(folder, FOLDER)
    refuse_foreign(
        folder / timeline_table.FILE, lambda path: first_kind(path) == "timeline", "a timeline"
    )
    refuse_foreign(folder / results.TABLE, timeline_table.is_table, "a timeline")
    refuse_foreign(folder / run_record.FILE, run_record.is_record, "the record of a run")
    check_page_output(folder / results.PAGE, MARK)


def _choose_model(folder: Path, given: StrPath | None, reporter: Reporter) -> StrPath | None:
    model = kept_flags.kept_model(folder, given, reporter)
    if model is None and given is None and _has_levels(folder):
        reporter.warn(f"{folder} does not record whose levels it has. To keep them, give --model.")
    return model


def _has_levels(folder: Path) -> bool:
    path = folder / timeline_table.FILE
    if not path.is_file():
        return False
    lines = read_lines([path], "timeline", allow_empty=True)
    return any(line.get("label") is not None for line in lines)


def _extract_for_model(
    videos: list[Path], folder: Path, wanted: Extraction, options: RunOptions
) -> list[Path]:
    """Make the features of a model that needs its own, and give what it is to read."""
    from engage_cli.steps.extract import extract

    if not wanted.kinds:
        return videos
    extract(videos, folder / MODEL_FEATURES, wanted.settings, options, wanted.kinds)
    return [folder / MODEL_FEATURES]


def _with_window_counts(lines: Iterable[TimelineLine]) -> Iterator[TimelineLine]:
    """Say in each line how many its recording has, so that a part cannot pass for the whole."""
    for _, group in groupby(lines, key=lambda line: line["recording"]):
        recording_lines = list(group)
        for line in recording_lines:
            yield {**line, "windows": len(recording_lines)}


def _warn_of_unlevelled(lines: list[TimelineLine], reporter: Reporter) -> None:
    """A model that needs features of its own sees only the videos that it was run with."""
    with_people = {line["recording"] for line in lines if line["tracks"]}
    with_level = {line["recording"] for line in lines if line.get("label") is not None}
    if unlevelled := with_people - with_level:
        reporter.warn(f"{some(sorted(unlevelled))} got no level. Give run those videos too.")


def _write_results(lines: list[TimelineLine], folder: Path, replaced: Collection[str]) -> None:
    """`replaced` are the paths at which another video now lies, which the page must not play."""
    for name in (results.PAGE, results.TABLE):  # A kill must not leave them beside new lines.
        (folder / name).unlink(missing_ok=True)
    write_timeline(lines, folder / timeline_table.FILE)
    write_timeline(lines, folder / results.TABLE)
    sources = {line["source"] for line in lines}.difference(replaced)
    videos = {source: Path(source) for source in sources}
    lesson_page.write_page(lesson_page.lessons_of([lines]), folder / results.PAGE, videos)
