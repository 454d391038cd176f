"""Folders of images and video clips for training from pixels, read when they are needed."""

from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from engage_cli.formats.common import IMAGE_EXTENSIONS, VIDEO_EXTENSIONS, Json
from engage_cli.formats.store import Entry, Reel, square
from engage_cli.runner.fingerprint import FingerprintStep
from engage_cli.runner.runner import Runner
from engage_cli.runtime import limits
from engage_cli.runtime.arrays import Indices, Pictures
from engage_cli.runtime.errors import InputError
from engage_cli.runtime.files import StrPath, digest
from engage_cli.runtime.reporter import Reporter
from engage_cli.steps.settings import resolve
from engage_cli.video.clips import Clip
from engage_cli.video.container import blaming
from engage_cli.video.find import find_files
from engage_cli.video.picture import View
from engage_cli.video.sample import Sample, read_clips

_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF")


def raw_kind(path: Path) -> str:
    """Say whether a file or folder is of images or of video. A folder with any video is video."""
    images = False
    for file in path.rglob("[!.]*") if path.is_dir() else [path]:
        if file.suffix.casefold() in VIDEO_EXTENSIONS:
            return "video"
        images = images or file.suffix.casefold() in IMAGE_EXTENSIONS
    return "images" if images else "video"


def open_image(path: Path, side: int) -> tuple[Image.Image, tuple[int, int]]:
    """Give an upright RGB picture of at least `side` if it has so much, and its full size."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            size = image.size
            if max(size) > 2 * limits.FRAME_SIDE:
                raise InputError(
                    path, f"is over the limit of {2 * limits.FRAME_SIDE} pixels a side"
                )
            image.draft("RGB", (side, side))
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith("I"):  # 16-bit grey, which a conversion would clip.
                upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            return upright.convert("RGB"), size if upright.size == image.size else size[::-1]
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(path, f"is not a whole image ({error})") from error


class ImageFolder:
    kind = "images"

    def __init__(self, paths: Sequence[StrPath], reporter: Reporter) -> None:
        self.path, self.settings, self._clips = Path(paths[0]), resolve(None), dict[str, Json]()
        for source in find_files(paths, reporter, IMAGE_EXTENSIONS, "images"):
            with reporter.catching():
                size = open_image(source.path, 1)[1]
                own = {
                    "source": str(source.path),
                    "footage": digest(source.path),
                    "size": list(size),
                }
                times = {"start": 0.0, "seconds": 1.0}
                self._clips[source.id] = {"clip": source.id, "recording": source.id, **own, **times}

    def clips(self) -> dict[str, Json]:
        return self._clips

    def read(self, clip: str, attrs: Json) -> Entry:
        def read(frames: Indices, side: int) -> Pictures:
            picture = square(open_image(Path(attrs["source"]), side)[0], side)
            return np.stack([picture] * len(frames))

        return Entry(attrs, np.empty(0), reels=[Reel(1, read)])


def read_clip(clip: Clip, positions: Indices, side: int) -> Pictures:
    """decord seeks in what `normalize` wrote. It fails on much else, so that goes the usual way.

    So does everything on a system for which decord has no wheel.
    """
    source = clip.recording.found
    has_even_sides = clip.size[0] % 2 == clip.size[1] % 2 == 0
    if source.origin and not source.store and has_even_sides and find_spec("decord"):
        import decord

        # Its scaler wants rows of a multiple of 16 bytes.
        wide = -(-side // 16) * 16
        reader = decord.VideoReader(str(source.path), width=wide, height=wide, num_threads=1)
        frames, which = np.unique(clip.frames[positions], return_inverse=True)
        pictures = reader.get_batch(frames.tolist()).asnumpy()
        return np.stack([square(Image.fromarray(picture), side) for picture in pictures])[which]
    with blaming(source.path):
        (found,) = read_clips([clip], [lambda _: Sample(View((side, side)), positions)])
    if isinstance(found, InputError):
        raise found
    return np.stack(found[0].pictures)[found[0].which]


class VideoClips:
    """Decodes everything once, for the fingerprints that keep folds apart and to find damage."""

    kind = "video"

    def __init__(self, runner: Runner, settings: Json) -> None:
        self.path, self.settings = Path(runner.inputs[0]), runner.settings(settings)
        found = runner.run([FingerprintStep()], self.settings)
        self._clips = {clip.id: (clip, {**clip.header, **results}) for clip, results in found}

    def clips(self) -> dict[str, Json]:
        return {id: attrs for id, (_, attrs) in self._clips.items()}

    def read(self, clip: str, attrs: Json) -> Entry:
        own = self._clips[clip][0]
        return Entry(attrs, np.empty(0), reels=[Reel(len(own.frames), partial(read_clip, own))])
