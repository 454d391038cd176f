"""Folders of images and video clips for training from pixels, read when they are needed."""

import math
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from engage_cli.formats.extensions import IMAGE_EXTENSIONS, VIDEO_EXTENSIONS
from engage_cli.formats.schema.header import ClipAttributes, start_attributes
from engage_cli.formats.schema.settings import GivenSettings
from engage_cli.formats.store import Entry, Reel, square
from engage_cli.runner.fingerprint import FingerprintStep
from engage_cli.runner.runner import Runner
from engage_cli.runtime import limits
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

_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF")
_LONGEST_SIDE = 2 * limits.FRAME_SIDE
"""In pixels. Photographs are larger than frames of video."""
_IMAGE_SECONDS = 1.0
"""An image has no length, but every header needs one."""
_EXTRA_BITS = 8
"""What 16-bit grey has over 8-bit."""
_DECORD_SIDE_MULTIPLE = 16
"""decord's scaler wants rows of a multiple of 16 bytes."""


def raw_kind(path: Path) -> str:
    """Say whether a file or folder is of images or of video.

    Args:
        path: One that holds no features.

    Returns:
        "images" if it has images and no video, and otherwise "video".
    """
    has_images = False
    for file in path.rglob("[!.]*") if path.is_dir() else [path]:
        extension = file.suffix.casefold()
        if extension in VIDEO_EXTENSIONS:
            return "video"
        if extension in IMAGE_EXTENSIONS:
            has_images = True
    return "images" if has_images else "video"


class _OpenedImage(NamedTuple):
    picture: Image.Image
    """Upright and RGB. A JPEG may have been decoded at less than its full size."""
    full_size: tuple[int, int]
    """The upright width and height."""


def _open_image(path: Path, least_side: int) -> _OpenedImage:
    """Decode an image, no smaller than `least_side` pixels a side unless the file is."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            width, height = image.size
            if max(width, height) > _LONGEST_SIDE:
                raise InputError(path, f"is over the limit of {_LONGEST_SIDE} pixels a side")
            image.draft("RGB", (least_side, least_side))
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith("I"):  # 16-bit grey, which a conversion would clip.
                upright = Image.fromarray((np.asarray(upright) >> _EXTRA_BITS).astype(np.uint8))
            is_turned = upright.size != image.size
            full_size = (height, width) if is_turned else (width, height)
            return _OpenedImage(upright.convert("RGB"), full_size)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(path, f"is not a whole image ({error})") from error


def _read_image(path: Path, frames: Indices, side: int) -> Pictures:
    """Give (frames, side, side, 3), with the same picture in each."""
    picture = square(_open_image(path, side).picture, side)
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
                size = _open_image(source.path, least_side=1).full_size
                self._clips[source.id] = ClipAttributes(
                    clip=source.id,
                    recording=source.id,
                    source=str(source.path),
                    footage=digest(source.path),
                    size=list(size),
                    start=0.0,
                    seconds=_IMAGE_SECONDS,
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
