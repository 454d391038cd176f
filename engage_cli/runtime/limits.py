"""Input beyond these limits is refused. Each is well above real use; docs/formats.md lists them."""

FRAME_SIDE = 8192
RECORDING_HOURS = 48
GAP_SECONDS = 3600
WINDOW_SECONDS = 120
STUDENTS = 500
LINE_BYTES = 64 * 2**20
TABLE_BYTES = 100 * 2**20
CLASSES = 1000
