"""Bringing what an earlier release wrote to today's format, in memory. No file is changed."""

from collections.abc import Mapping

from engage_cli.formats.schema.values import Json
from engage_cli.formats.versions import format_name

_STUDENTS_WITH_ATTENTION = {"engage.predictions/1": "students", "engage.timeline/1": "tracks"}
"""For each format that has `attention`, the field that lists its students."""
_SETTINGS_OF_0_1_0 = {"detect": {"faces": "none"}, "track": {"method": "deep-sort"}}
"""What 0.1.0 did without recording it, having no choice."""


def upgrade_settings(recorded: Mapping[str, object]) -> Json:
    """Complete the settings that a line, store or model records.

    Args:
        recorded: From any release. They are left as they are.

    Returns:
        A copy that says the same in today's terms.
    """
    settings: Json = {**recorded}
    for step, implied in _SETTINGS_OF_0_1_0.items():
        if isinstance(settings.get(step), dict):
            settings[step] = {**implied, **settings[step]}
    return settings


def upgrade_line(record: Json, kind: str) -> None:
    """Change a parsed line in place. It is not checked yet, so it may have any shape.

    Version 2 of predictions and timelines calls a student's `attention` their `weight`.

    Args:
        record: A line whose format this release reads.
        kind: The kind that its format names.
    """
    if field := _STUDENTS_WITH_ATTENTION.get(record["format"]):
        _rename_attention(record.get(field))
    record["format"] = format_name(kind)


def _rename_attention(students: object) -> None:
    if not isinstance(students, list):
        return
    for student in students:
        if isinstance(student, dict) and "attention" in student:
            student["weight"] = student.pop("attention")
