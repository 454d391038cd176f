"""Input beyond these limits is refused. Each is well above real use; docs/formats.md lists them."""

from engage_cli.runtime.errors import UsageError

FPS = 1000
FRAME_SIDE = 8192
RECORDING_HOURS = 48
GAP_SECONDS = 3600
WINDOW_SECONDS = 120
STUDENTS = 500
LINE_BYTES = 64 * 2**20
TABLE_BYTES = 100 * 2**20
LABELLED_WINDOWS = 5_000_000
"""Summed over a table's rows, so a window counts once for each row that covers it."""
CLASSES = 1000


def check_fps(fps: float) -> None:
    if not 0 < fps <= FPS:
        raise UsageError(f"--fps must be above 0 and at most {FPS}, not {fps}.")
