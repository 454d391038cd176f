"""Bringing what an earlier release wrote to today's format, in memory. No file is changed."""

from engage_cli.formats.schema.values import Json
from engage_cli.formats.versions import format_name

_STUDENTS_WITH_ATTENTION = {"engage.predictions/1": "students", "engage.timeline/1": "tracks"}
"""For each format that has `attention`, the field that lists its students."""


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
