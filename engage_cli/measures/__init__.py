"""Observable behaviour for each window and student. docs/lessons.md defines it. Needs no torch."""
