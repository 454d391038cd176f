"""Telling clips that have no tracks because they are damaged from those whose tracks never came."""

from collections.abc import Sequence
from itertools import groupby

from engage_cli.formats.schema.header import Header
from engage_cli.formats.schema.settings import Settings
from engage_cli.runtime.errors import InputError
from engage_cli.video.clips import Clip, cut
from engage_cli.video.container import blaming
from engage_cli.video.find import recorded_source
from engage_cli.video.recording import open_recording
from engage_cli.video.sample import is_sound


def all_damaged(headers: Sequence[Header], settings: Settings) -> bool:
    """Say whether the video shows each of some clips to be damaged.

    Steps decode different frames, so `detect` can meet damage that `flow` passed over.

    Args:
        headers: The clips, with those of a recording together.
        settings: The preset and the window by which they were cut.

    Returns:
        False if any clip is sound, or if its video has changed or cannot be opened.
    """
    for _, recording_headers in groupby(headers, key=lambda header: header["recording"]):
        try:
            if not _are_damaged(list(recording_headers), settings):
                return False
        except InputError:
            return False
    return True


def _are_damaged(headers: list[Header], settings: Settings) -> bool:
    """Look at some clips of one recording."""
    source = recorded_source(headers[0])
    clip_ids = {header["clip"] for header in headers}
    with blaming(source.path):
        recording = open_recording(source)
        if recording.footage != headers[0]["footage"]:
            return False
        for clip in cut(recording, settings["preset"], settings["window"]):
            if isinstance(clip, Clip) and clip.id in clip_ids and is_sound(clip):
                return False
    return True
