"""The fingerprint that goes into a clip's attributes, so that `cv` can group without the video."""

from collections.abc import Sequence

import numpy as np

from engage_cli.formats import fingerprint
from engage_cli.formats.common import Json
from engage_cli.video.clips import Clip
from engage_cli.video.picture import View
from engage_cli.video.repeats import find_repeats
from engage_cli.video.sample import Frames, Sample

_DETAIL_SIDE = 256
"""A thumbnail is too coarse to tell a still class from a frozen one. The default flow has pictures
of this size made anyway."""


class FingerprintStep:
    name = "fingerprint"
    network = None

    def __init__(self) -> None:
        self.settings: Json = {}

    def sample(self, clip: Clip) -> Sample:
        """The first and last frame, and between them those that the default flow decodes too."""
        moments = np.r_[np.arange(0, clip.length, 1 / fingerprint.RATE), clip.length]
        ends = [clip.frames.argmin(), clip.frames.argmax()]
        positions = np.r_[clip.nearest(moments), ends]
        detailed = Sample(clip.view(_DETAIL_SIDE, 2, "gray"), positions)
        return Sample(View(fingerprint.SIZE, "gray"), positions, other=detailed)

    def compute(self, batch: Sequence[Frames]) -> list[Json]:
        return [
            {
                "thumbnails": fingerprint.pack(np.stack(frames.pictures)),
                "rate": frames.clip.recording.rate,
                "codec": frames.clip.recording.codec,
                "size": list(frames.clip.recording.original_size),
                "frozen": frames.other is not None and _is_frozen(frames.other),
            }
            for frames in batch
        ]


def _is_frozen(frames: Frames) -> bool:
    """Say whether the picture stands for most of the clip."""
    seconds = np.diff(frames.picture_times)
    frozen = find_repeats(frames.pictures, seconds).frozen
    return bool(seconds[frozen].sum() > seconds.sum() / 2)
