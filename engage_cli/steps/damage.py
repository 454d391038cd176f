"""Telling clips that have no tracks because they are damaged from those whose tracks never came."""

from collections.abc import Sequence
from itertools import groupby

from engage_cli.formats.common import Json
from engage_cli.runtime.errors import InputError
from engage_cli.video.clips import Clip, cut
from engage_cli.video.container import blaming
from engage_cli.video.find import recorded_source
from engage_cli.video.recording import open_recording
from engage_cli.video.sample import is_sound


def all_damaged(headers: Sequence[Json], settings: Json) -> bool:
    """Say whether the video shows each of these clips to be damaged.

    Steps decode different frames, so `detect` can meet damage that `flow` passed over.
    """
    for _, group in groupby(headers, key=lambda header: header["recording"]):
        of_recording = list(group)
        source = recorded_source(of_recording[0])
        try:
            with blaming(source.path):
                recording = open_recording(source)
                if recording.footage != of_recording[0]["footage"]:
                    return False
                ids = {header["clip"] for header in of_recording}
                clips = cut(recording, settings["preset"], settings["window"])
                if any(isinstance(c, Clip) and c.id in ids and is_sound(c) for c in clips):
                    return False
        except InputError:
            return False
    return True
