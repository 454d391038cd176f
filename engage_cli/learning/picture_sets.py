"""Folders of images and video clips for training from pixels, read when they are needed."""

import math
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image

from engage_cli.formats.extensions import IMAGE_EXTENSIONS
from engage_cli.formats.schema.header import ClipAttributes, start_attributes
from engage_cli.formats.schema.settings import GivenSettings
from engage_cli.formats.store import Entry, Reel, square
from engage_cli.runner.fingerprint import FingerprintStep
from engage_cli.runner.runner import Runner
from engage_cli.runtime.arrays import Indices, Pictures
from engage_cli.runtime.errors import InputError
from engage_cli.runtime.files import Paths, as_paths, digest
from engage_cli.runtime.reporter import Reporter
from engage_cli.steps.settings import resolve
from engage_cli.video.clips import Clip
from engage_cli.video.container import blaming
from engage_cli.video.find import find_files
from engage_cli.video.picture import View
from engage_cli.video.sample import Sample, read_clips
from engage_cli.video.stills import PICTURE_SECONDS, picture_size, read_picture

_DECORD_SIDE_MULTIPLE = 16
"""decord's scaler wants rows of a multiple of 16 bytes."""


def _read_image(path: Path, frames: Indices, side: int) -> Pictures:
    """Give (frames, side, side, 3), with the same picture in each."""
    picture = square(read_picture(path, least_side=side), side)
    return np.stack([picture] * len(frames))


class ImageFolder:
    """Images that are read like a store, each as a clip of one frame.

    Args:
        paths: One or more images or folders of them.
        reporter: Is told of the images that are damaged, and left out.

    Raises:
        UsageError: A path does not exist.
        EngageError: A path holds no images.
    """

    kind = "images"

    def __init__(self, paths: Paths, reporter: Reporter) -> None:
        given = as_paths(paths)
        self.path = given[0]
        self.settings = resolve(None)
        self._clips: dict[str, ClipAttributes] = {}
        for source in find_files(given, reporter, IMAGE_EXTENSIONS, "images"):
            with reporter.catching():
                read_picture(source.path, least_side=1)  # Damage must show before training does.
                self._clips[source.id] = ClipAttributes(
                    clip=source.id,
                    recording=source.id,
                    source=str(source.path),
                    footage=digest(source.path),
                    size=list(picture_size(source.path)),
                    start=0.0,
                    seconds=PICTURE_SECONDS,
                )

    def clips(self) -> dict[str, ClipAttributes]:
        """List the images.

        Returns:
            Each one's header, by id.
        """
        return self._clips

    def read(self, clip: str, attrs: ClipAttributes) -> Entry:
        """Give an image, which is decoded only when its reel is read.

        Args:
            clip: Its id.
            attrs: What `clips` gave for it.

        Returns:
            An entry with one reel of one frame.
        """
        reel = Reel(1, partial(_read_image, Path(attrs["source"])))
        return Entry(attrs, np.empty(0), reels=[reel])


def _read_clip(clip: Clip, positions: Indices, side: int) -> Pictures:
    """Give (positions, side, side, 3) of a clip's frames."""
    if _suits_decord(clip):
        return _read_with_decord(clip, positions, side)
    sample = Sample(View((side, side)), positions)
    with blaming(clip.recording.source.path):
        (decoded,) = read_clips([clip], [lambda _: sample])
    if isinstance(decoded, InputError):
        raise decoded
    (frames,) = decoded
    return np.stack(frames.pictures)[frames.which]


def _suits_decord(clip: Clip) -> bool:
    """decord seeks in the MP4s of `normalize`, fails on much else, and has no wheel everywhere."""
    source = clip.recording.source
    is_normalised_mp4 = bool(source.origin) and not source.store
    has_even_sides = all(side % 2 == 0 for side in clip.size)
    return is_normalised_mp4 and has_even_sides and find_spec("decord") is not None


def _read_with_decord(clip: Clip, positions: Indices, side: int) -> Pictures:
    import decord

    decoded_side = math.ceil(side / _DECORD_SIDE_MULTIPLE) * _DECORD_SIDE_MULTIPLE
    reader = decord.VideoReader(
        str(clip.recording.source.path), width=decoded_side, height=decoded_side, num_threads=1
    )
    frames, frame_of_position = np.unique(clip.frames[positions], return_inverse=True)
    pictures = reader.get_batch(frames.tolist()).asnumpy()
    squares = np.stack([square(Image.fromarray(picture), side) for picture in pictures])
    return squares[frame_of_position]


class VideoClips:
    """Videos that are read like a store.

    Everything is decoded once at the start, to find damage and for the fingerprints that keep
    folds apart.

    Args:
        runner: Has the recordings, and the reporter that is told of damaged ones.
        settings: The preset and the window by which they are cut.

    Raises:
        UsageError: A setting is unknown or invalid.
    """

    kind = "video"

    def __init__(self, runner: Runner, settings: GivenSettings) -> None:
        self.path = runner.inputs[0]
        self.settings = runner.settings(settings)
        self._clips: dict[str, Clip] = {}
        self._attributes: dict[str, ClipAttributes] = {}
        for clip, results in runner.run([FingerprintStep()], self.settings):
            self._clips[clip.id] = clip
            self._attributes[clip.id] = start_attributes(clip.header)
            self._attributes[clip.id]["fingerprint"] = results[FingerprintStep.name]

    def clips(self) -> dict[str, ClipAttributes]:
        """List the sound clips.

        Returns:
            Each one's header and fingerprint, by id.
        """
        return dict(self._attributes)

    def read(self, clip: str, attrs: ClipAttributes) -> Entry:
        """Give a clip, whose frames are decoded only when its reel is read.

        Args:
            clip: Its id.
            attrs: What `clips` gave for it.

        Returns:
            An entry with one reel of all its frames.
        """
        video_clip = self._clips[clip]
        reel = Reel(len(video_clip.frames), partial(_read_clip, video_clip))
        return Entry(attrs, np.empty(0), reels=[reel])
