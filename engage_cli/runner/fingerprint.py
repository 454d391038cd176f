"""The fingerprint that goes into a clip's attributes, so that `cv` can group without the video."""

from collections.abc import Sequence

import numpy as np

from engage_cli.formats import fingerprint
from engage_cli.formats.schema.header import Fingerprint
from engage_cli.video.clips import Clip
from engage_cli.video.picture import View
from engage_cli.video.repeats import find_repeats
from engage_cli.video.sample import Frames, Sample

_DETAIL_SIDE = 256
"""In pixels. A thumbnail is too coarse to tell a still class from a frozen one. The default flow
has pictures of this size made anyway."""
_SIDE_MULTIPLE = 2
"""As for the default flow, so that both steps share one view."""


class FingerprintStep:
    """The `Step` that describes a clip's footage. It has no settings and no network."""

    name = "fingerprint"
    network = None

    def __init__(self) -> None:
        self.settings: dict[str, object] = {}

    def sample(self, clip: Clip) -> Sample:
        """Ask for the first and last frame, and between them for some that the default flow reads.

        Args:
            clip: The clip to describe.

        Returns:
            Grey thumbnails, with larger pictures of the same frames as `other`.
        """
        moments = np.r_[np.arange(0, clip.length, 1 / fingerprint.RATE), clip.length]
        first_and_last = [clip.frames.argmin(), clip.frames.argmax()]
        positions = np.r_[clip.nearest(moments), first_and_last]
        detailed = Sample(clip.view(_DETAIL_SIDE, _SIDE_MULTIPLE, "gray"), positions)
        return Sample(View(fingerprint.SIZE, "gray"), positions, other=detailed)

    def compute(self, batch: Sequence[Frames]) -> list[Fingerprint]:
        """Describe each clip.

        Args:
            batch: For each clip, the frames that `sample` asked for.

        Returns:
            A fingerprint for each clip.
        """
        return [_fingerprint_of(frames) for frames in batch]


def _fingerprint_of(frames: Frames) -> Fingerprint:
    recording = frames.clip.recording
    return Fingerprint(
        thumbnails=fingerprint.pack(np.stack(frames.pictures)),
        rate=recording.rate,
        codec=recording.codec,
        size=list(recording.original_size),
        frozen=frames.other is not None and _is_frozen(frames.other),
    )


def _is_frozen(frames: Frames) -> bool:
    """Say whether the picture stands still for most of the clip."""
    step_seconds = np.diff(frames.picture_times)
    frozen = find_repeats(frames.pictures, step_seconds).frozen
    return bool(step_seconds[frozen].sum() > step_seconds.sum() / 2)
