"""Observable behaviour for each window and student. docs/lessons.md defines it. Needs no torch.

In the order in which `steps/measure.py` uses them:

- `windows`: a clip's features as arrays by track and step.
- `places`, `occupants` and `seats`: which tracks are one student, by where they sit.
- `exclusion`: who is left out.
- `students`: the arrays by student.
- `definitions`: a function for each measure. `target`, `head_pose` and `posture` serve it.
- `summary`: their means, as the fields of a line.
"""
