"""Writing text to a file or to stdout, and never over what is a user's."""

import sys
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from pathlib import Path

from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.files import replacing, writing

STANDARD_STREAM = "-"
"""As a path, it means stdin or stdout."""


def refuse_foreign(path: Path, is_ours: Callable[[Path], bool], what: str) -> None:
    """Stop before any work if an output would replace something that engage did not write.

    Args:
        path: The output. An empty file or a device may be there.
        is_ours: Says whether a file is an earlier output of the same kind.
        what: That kind, for messages, such as "a model".

    Raises:
        EngageError: A folder or a foreign file is there.
    """
    has_content = path.is_file() and path.stat().st_size > 0
    if path.is_dir() or (has_content and not is_ours(path)):
        raise EngageError(f"{path} exists and is not {what}. Choose another output, or move it.")


def write_text(chunks: Iterable[str], output: Path | None) -> int:
    """Write text to stdout as it comes, or to a file that appears only once it is whole.

    Args:
        chunks: The text, in pieces.
        output: The file, or None or "-" for stdout.

    Returns:
        The number of chunks.

    Raises:
        EngageError: The output cannot be written.
    """
    written = 0
    if output is None or str(output) == STANDARD_STREAM:
        for chunk in chunks:
            write_to_stdout(chunk)
            written += 1
        return written
    # A device or a named pipe must be written to, not replaced.
    is_special = output.exists() and not output.is_file()
    with (
        nullcontext(output) if is_special else replacing(output) as path,
        path.open("w", encoding="utf-8", errors="backslashreplace") as file,
    ):
        for chunk in chunks:
            file.write(chunk)
            written += 1
    return written


def write_to_stdout(text: str) -> None:
    """Write text to stdout, and let its reader have it at once.

    Args:
        text: What to write.

    Raises:
        EngageError: It cannot be written.
    """
    with writing(Path("stdout")):
        sys.stdout.write(text)
        sys.stdout.flush()
