"""From timelines to the file of the lesson report."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from engage_cli.formats import results, timeline_table
from engage_cli.formats.extensions import PAGE, check_extension
from engage_cli.formats.lines import read_lines
from engage_cli.formats.output import write_text
from engage_cli.formats.schema.header import Header
from engage_cli.formats.schema.lines import TimelineLine
from engage_cli.report.lesson import Lesson
from engage_cli.report.lesson_report import MARK, render_lessons
from engage_cli.report.pages import check_page_output
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.files import Paths, StrPath, as_paths
from engage_cli.runtime.reporter import Reporter
from engage_cli.runtime.wording import some

if TYPE_CHECKING:
    from engage_cli.video.source import Source


def report(
    timelines: Paths,
    output: StrPath | None = None,
    videos: Paths = (),
    reporter: Reporter | None = None,
    partial: bool = False,
) -> None:
    """Write the page of one or more lessons.

    Args:
        timelines: Files of timeline lines, or folders from `run`. An empty list is stdin.
        output: The HTML file. None is stdout.
        videos: The recordings that the page is to play, or folders of them.
        reporter: Is told of lessons whose recording is not among `videos`.
        partial: Accept a lesson that lacks windows. The page then says so.

    Raises:
        EngageError: A timeline is cut short, or older than its features, or `output` is some
            other file.
    """
    timeline_paths = as_paths(timelines)
    video_paths = as_paths(videos)
    page = None if output is None or output == "-" else Path(output)
    if page is not None:
        check_page_output(page, MARK)
        check_extension(page, PAGE)

    lessons = lessons_of(read_timeline_lines(path) for path in timeline_paths or [Path("-")])
    if not partial:
        _refuse_parts(lessons, [path for path in timeline_paths if path.is_dir()])
    videos_by_source = {}
    if video_paths:
        videos_by_source = _match_videos(lessons, video_paths, reporter or Reporter())
    write_page(lessons, page, videos_by_source)


def read_timeline_lines(given: StrPath) -> list[TimelineLine]:
    """Read a timeline, and check it against the features beside it.

    Args:
        given: A file of lines, a folder from `run`, or - for stdin.

    Returns:
        Its lines, in the file's order.

    Raises:
        EngageError: It is missing or malformed, or its folder's features have changed since.
    """
    path = Path(given, timeline_table.FILE) if Path(given).is_dir() else Path(given)
    if path.name != timeline_table.FILE:
        return list(read_lines([given], "timeline"))
    remedy = f"Run `engage run` again, or `engage measure {path.parent} | engage report`."
    if not path.exists() and results.stored_footage(path.parent):
        raise EngageError(f"{path.parent} has no timeline of its present features. {remedy}")
    lines = list(read_lines([path], "timeline"))
    if cause := results.staleness(lines, path.parent):
        raise EngageError(f"{path} is older than the features beside it, and {cause}. {remedy}")
    return lines


def lessons_of(timelines: Iterable[Iterable[TimelineLine]]) -> list[Lesson]:
    """Sort lines into lessons. Two files that are both called lesson.mp4 stay two lessons.

    Args:
        timelines: The lines of each timeline, in any order. A line may be repeated.

    Returns:
        The lessons, in the order in which they first come.

    Raises:
        EngageError: A window has two different lines.
    """
    lines_by_lesson: dict[tuple[str, str], dict[float, TimelineLine]] = defaultdict(dict)
    for line in chain.from_iterable(timelines):
        by_start = lines_by_lesson[line["recording"], line["source"]]
        if by_start.setdefault(line["start"], line) != line:
            raise EngageError(
                f"There are two different lines for {line['clip']}. Give one of them."
            )

    namesakes = Counter(recording for recording, _ in lines_by_lesson)
    lessons = []
    for (recording, source), by_start in lines_by_lesson.items():
        lines = [by_start[start] for start in sorted(by_start)]
        name = recording
        if namesakes[recording] > 1:
            name += f" ({Path(source).parent.name})"
        if _is_part(lines):
            name += f" (only {len(lines)} of {lines[0]['windows']} windows)"
        lessons.append(Lesson(name, lines))
    return lessons


def write_page(lessons: list[Lesson], output: Path | None, videos: Mapping[str, Path]) -> None:
    """Write the page. Its links are relative, so it does not tell where it was made.

    Args:
        lessons: What it shows.
        output: The HTML file. None is stdout.
        videos: By the `source` of a lesson's lines, the file that the page plays for it.

    Raises:
        EngageError: The file cannot be written.
    """
    page_folder = output.parent if output else Path()
    links = []
    for lesson in lessons:
        video = videos.get(lesson.lines[0]["source"])
        links.append(results.link_to(video, page_folder) if video else None)
    write_text([render_lessons(lessons, links)], output)


def _is_part(lines: Sequence[TimelineLine]) -> bool:
    """Lines from other tools need not say how many there are."""
    windows = lines[0].get("windows")
    return isinstance(windows, int) and len(lines) < windows


def _refuse_parts(lessons: list[Lesson], folders: list[Path]) -> None:
    """Refuse a lesson that lacks windows, and a folder whose timeline lacks recordings."""
    if cut_short := [lesson.name for lesson in lessons if _is_part(lesson.lines)]:
        raise EngageError(
            f"The timeline is cut short: {some(cut_short)}. Give all of it, or --partial if a part "
            "is meant."
        )
    shown = {lesson.lines[0]["recording"] for lesson in lessons}
    for folder in folders:
        if lacking := sorted(set(results.stored_footage(folder)) - shown):
            raise EngageError(
                f"The timeline of {folder} lacks {some(lacking)}, whose features are there. "
                "Run `engage run` again, or give --partial."
            )


def _match_videos(lessons: list[Lesson], videos: list[Path], reporter: Reporter) -> dict[str, Path]:
    """Find each lesson's recording among the videos, and give them by the lines' `source`."""
    from engage_cli.video.find import find_sources  # Only this needs a decoder.

    sources: list[Source] = []
    for video in videos:
        sources += find_sources([video], reporter)

    matched = {}
    for lesson in lessons:
        header = lesson.lines[0]
        # One video for one lesson is meant for it, whatever its name.
        candidates = sources if len(sources) == len(lessons) == 1 else _likeliest(header, sources)
        if len(candidates) == 1:
            matched[header["source"]] = candidates[0].path
    if unmatched := [lesson.name for lesson in lessons if lesson.lines[0]["source"] not in matched]:
        reporter.warn(f"--video has no single recording for {some(unmatched)}.")
    return matched


def _likeliest(header: Header, sources: "list[Source]") -> "list[Source]":
    """Of the videos with the recording's file name, prefer the same path, and then the same id."""
    same_name = [source for source in sources if source.path.stem == Path(header["source"]).stem]
    same_path = [source for source in same_name if str(source.path) == header["source"]]
    same_id = [source for source in same_name if source.id == header["recording"]]
    return same_path or same_id or same_name
