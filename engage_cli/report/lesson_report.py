"""The lesson report: one offline page without frames or faces."""

import base64
import hashlib
from collections.abc import Sequence

import numpy as np

from engage_cli.formats.common import Json
from engage_cli.report import lesson_charts as charts
from engage_cli.report.charts import round_up
from engage_cli.report.lesson import Lesson
from engage_cli.report.pages import TEMPLATES

MARK = "engage lesson report"
_SUMMARY = {
    "people": ("people in view", "{:.1f}"),
    "level": ("mean level, 0 to 1", "{:.2f}"),
    "movement": ("movement", "{:.3f}"),
    "stillness": ("of the time still", "{:.0%}"),
    "synchrony": ("synchrony", "{:.2f}"),
    "facing": ("facing the target", "{:.0%}"),
    "head_down": ("heads down", "{:.0%}"),
    "hand_up": ("hands raised", "{:.1%}"),
}


def _summary(lesson: Lesson) -> dict[str, str]:
    found = {"long": charts.short_clock(float(lesson.ends.max()))}
    for key, (name, form) in _SUMMARY.items():
        if (mean := lesson.mean(key)) is not None:
            found[name] = form.format(mean)
    return found


def _section(lesson: Lesson, link: str | None) -> Json:
    axis, lines = charts.Axis(lesson), lesson.lines
    rows = [charts.measure_row(lesson, axis, key) for key in charts.ROWS if lesson.has(key)]
    cameras = [line.get("camera", "still") for line in lines]
    flags = {
        "the camera moves or cuts": np.isin(cameras, ("moving", "cut")),
        "the picture is frozen": np.isin(cameras, "frozen"),
        "unlike anything the model was trained on": lesson.series("unfamiliar") > 0,
    }
    return {
        "lesson": lesson,
        "link": link,
        "axis": axis,
        "summary": _summary(lesson),
        "rows": [charts.level_row(lesson, axis), *rows] if lesson.has("level") else rows,
        "areas": [] if lesson.has("level") else charts.class_areas(lesson, axis),
        "flags": [
            (name, float(own.mean()), axis.marks(axis.columns(1.0 * own) > 0, 0, 5))
            for name, own in flags.items()
            if own.any()
        ],
        "excluded": lines[0]["settings"].get("measure", {}).get("exclude", []),
        "heat": charts.heat_map(lesson, axis),
        "seats": charts.seat_map(lesson),
    }


def _comparison(lessons: Sequence[Lesson]) -> Json:
    """On one axis of time and one scale."""
    seconds = max(float(lesson.ends.max()) for lesson in lessons)
    axes = [charts.Axis(lesson, seconds) for lesson in lessons]
    pairs = list(zip(lessons, axes, strict=True))
    if by_level := all(lesson.has("level") for lesson in lessons):
        rows = [charts.level_row(lesson, axis, charts.HEIGHT) for lesson, axis in pairs]
    else:
        most = max(np.nanmax(a.columns(x.series("movement")), initial=0.02) for x, a in pairs)
        rows = [charts.measure_row(x, a, "movement", round_up(most)) for x, a in pairs]
    summaries = [_summary(lesson) for lesson in lessons]
    return {
        "of": "level" if by_level else "movement",
        "axis": axes[0],
        "rows": [{**r, "title": x.name, "note": ""} for r, x in zip(rows, lessons, strict=True)],
        "columns": list({name: None for summary in summaries for name in summary}),
        "summaries": summaries,
    }


def render_lessons(lessons: Sequence[Lesson], links: Sequence[str | None]) -> str:
    """`links` gives each lesson's recording as a relative URL."""
    script = TEMPLATES.get_template("lesson.js").render()
    return TEMPLATES.get_template("lesson.html").render(
        mark=MARK,
        sections=[_section(lesson, link) for lesson, link in zip(lessons, links, strict=True)],
        comparison=_comparison(lessons) if len(lessons) > 1 else None,
        width=charts.WIDTH,
        shades=charts.SHADES,
        clock=charts.short_clock,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
