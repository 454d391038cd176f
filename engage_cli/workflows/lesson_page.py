"""From timelines to the file of the lesson report."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from engage_cli.formats import timeline
from engage_cli.formats.common import Json
from engage_cli.formats.lines import read_lines, write_text
from engage_cli.report.lesson import Lesson
from engage_cli.report.lesson_report import MARK, render_lessons
from engage_cli.report.pages import check_page_output
from engage_cli.runtime.errors import EngageError, some
from engage_cli.runtime.files import StrPath, absolute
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
    return [
        Lesson(
            f"{name} ({Path(source).parent.name})" if names[name] > 1 else name,
            [windows[start] for start in sorted(windows)],
        )
        for (name, source), windows in found.items()
    ]


def write_page(lessons: list[Lesson], output: Path | None, videos: Mapping[str, Path]) -> None:
    """`videos` are by source. Links are relative, so the page does not tell where it was made."""
    home = absolute(output.parent if output else ".").resolve()
    links = []
    for first in (lesson.lines[0] for lesson in lessons):
        path = videos.get(first["source"])
        links.append(quote(os.fsencode(os.path.relpath(path.resolve(), home))) if path else None)
    write_text([render_lessons(lessons, links)], output)


def report(
    timelines: Sequence[StrPath],
    output: StrPath | None = None,
    videos: Sequence[StrPath] = (),
    reporter: Reporter | None = None,
) -> None:
    """Write the page of timelines, or of the folders that hold them. None of them means stdin."""
    reporter, target = reporter or Reporter(), None if output in (None, "-") else Path(str(output))
    if target:
        check_page_output(target, MARK)
    paths = [Path(p, timeline.FILE) if Path(p).is_dir() else p for p in timelines or ["-"]]
    lessons = lessons_of(read_lines([path], "timeline") for path in paths)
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
