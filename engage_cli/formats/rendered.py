"""The mark at the end of what `render` writes, which players and viewers skip.

A file with it is never taken for a recording in a folder. One without it is never replaced.
"""

from pathlib import Path

_MARK = b"\0\0\0\x15freeengage.render"
"""In an MP4, this is a box of free space."""


def mark_as_rendered(path: Path) -> None:
    """Add the mark to a file.

    Args:
        path: A finished MP4 or PNG.
    """
    with path.open("ab") as file:
        file.write(_MARK)


def is_rendered(path: Path) -> bool:
    """Say whether `render` wrote a file.

    Args:
        path: Any path.

    Returns:
        Whether it is a file that can be read, and ends in the mark.
    """
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - len(_MARK)))
            return file.read() == _MARK
    except OSError:
        return False
