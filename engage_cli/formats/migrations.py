"""Bringing what an earlier release wrote to today's format, in memory. No file is changed."""

from engage_cli.formats.common import Json, format_name

_STUDENTS_FIELD = {"engage.predictions/1": "students", "engage.timeline/1": "tracks"}


def upgrade_line(record: Json, kind: str) -> None:
    """Change a parsed line in place. It is not checked yet, so it may have any shape.

    Version 2 of predictions and timelines calls a student's `attention` their `weight`.

    Args:
        record: A line whose format this release reads.
        kind: The kind that its format names.
    """
    field = _STUDENTS_FIELD.get(record["format"])
    students = record.get(field) if field else None
    for student in students if isinstance(students, list) else ():
        if isinstance(student, dict) and "attention" in student:
            student["weight"] = student.pop("attention")
    record["format"] = format_name(kind)
