"""From timelines to the file of the lesson report."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from engage_cli.formats import results, timeline_table
from engage_cli.formats.common import Json
from engage_cli.formats.extensions import PAGE, check_extension
from engage_cli.formats.lines import read_lines, write_text
from engage_cli.report.lesson import Lesson
from engage_cli.report.lesson_report import MARK, render_lessons
from engage_cli.report.pages import check_page_output
from engage_cli.runtime.errors import EngageError, some
from engage_cli.runtime.files import StrPath
from engage_cli.runtime.reporter import Reporter


def lessons_of(timelines: Iterable[Iterable[Json]]) -> list[Lesson]:
    """Two files that are both called lesson.mp4 stay two lessons."""
    found: dict[tuple[str, str], dict[float, Json]] = {}
    for line in (line for lines in timelines for line in lines):
        windows = found.setdefault((line["recording"], line["source"]), {})
        if windows.setdefault(line["start"], line) != line:
            raise EngageError(
                f"There are two different lines for {line['clip']}. Give one of them."
            )
    names = Counter(name for name, _ in found)
    lessons = []
    for (recording, source), windows in found.items():
        lines = [windows[start] for start in sorted(windows)]
        name = f"{recording} ({Path(source).parent.name})" if names[recording] > 1 else recording
        if _is_part(lines):
            name += f" (only {len(lines)} of {lines[0]['windows']} windows)"
        lessons.append(Lesson(name, lines))
    return lessons


def _is_part(lines: Sequence[Json]) -> bool:
    """Lines from other tools need not say how many there are."""
    windows = lines[0].get("windows")
    return isinstance(windows, int) and len(lines) < windows


def read_timeline(given: StrPath) -> list[Json]:
    """Read lines, or a folder's. Those that contradict the features beside them are refused."""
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


def write_page(lessons: list[Lesson], output: Path | None, videos: Mapping[str, Path]) -> None:
    """`videos` are by source. Links are relative, so the page does not tell where it was made."""
    home = output.parent if output else Path()
    links = []
    for first in (lesson.lines[0] for lesson in lessons):
        path = videos.get(first["source"])
        links.append(results.link_to(path, home) if path else None)
    write_text([render_lessons(lessons, links)], output)


def report(
    timelines: Sequence[StrPath],
    output: StrPath | None = None,
    videos: Sequence[StrPath] = (),
    reporter: Reporter | None = None,
    partial: bool = False,
) -> None:
    """Write the page of timelines, or of the folders that hold them. None of them means stdin.

    A lesson that lacks windows is refused, unless `partial`. The page then says so.
    """
    reporter, target = reporter or Reporter(), None if output in (None, "-") else Path(str(output))
    if target:
        check_page_output(target, MARK)
        check_extension(target, PAGE)
    lessons = lessons_of(map(read_timeline, timelines or ["-"]))
    if not partial and (parts := [one.name for one in lessons if _is_part(one.lines)]):
        raise EngageError(
            f"The timeline is cut short: {some(parts)}. Give all of it, or --partial if a part "
            "is meant."
        )
    for folder in (Path(given) for given in timelines if Path(given).is_dir()):
        shown = {lesson.lines[0]["recording"] for lesson in lessons}
        if not partial and (later := sorted(set(results.stored_footage(folder)) - shown)):
            raise EngageError(
                f"The timeline of {folder} lacks {some(later)}, whose features are there. "
                "Run `engage run` again, or give --partial."
            )
    linked: dict[str, Path] = {}
    if videos:
        from engage_cli.video.find import find_sources

        sources = [one for video in videos for one in find_sources([video], reporter)]
        for first in (lesson.lines[0] for lesson in lessons):
            named = [s for s in sources if s.path.stem == Path(first["source"]).stem]
            exact = [s for s in named if str(s.path) == first["source"]]
            exact = exact or [s for s in named if s.id == first["recording"]] or named
            if len(exact) == 1 or len(sources) == len(lessons) == 1:
                linked[first["source"]] = (exact or sources)[0].path
        if missing := [x.name for x in lessons if x.lines[0]["source"] not in linked]:
            reporter.warn(f"--video has no single recording for {some(missing)}.")
    write_page(lessons, target, linked)
