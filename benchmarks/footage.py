"""Reading and composing video, for the benchmarks and the tests."""

import os
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

# Where the four people of people/classroom.mp4 sit, in its first frame at 1280x720.
SEATS = [(140, 375, 315, 595), (298, 328, 420, 465), (578, 328, 700, 465), (768, 380, 935, 610)]


def shared_data():
    if "ENGAGE_TEST_DATA" not in os.environ:
        sys.exit("Skipped: $ENGAGE_TEST_DATA is not set. See docs/development.md.")
    return Path(os.environ["ENGAGE_TEST_DATA"])


def real_rooms():
    if "ENGAGE_ROOMS" not in os.environ:
        sys.exit("Skipped: $ENGAGE_ROOMS is not set. See docs/measurements.md.")
    return Path(os.environ["ENGAGE_ROOMS"])


def read_video(path, size=None):
    """Give the RGB frames and the rate."""
    scale = dict(zip(("width", "height"), size or (), strict=False))
    with av.open(str(path)) as container:
        frames = [frame.to_ndarray(format="rgb24", **scale) for frame in container.decode(video=0)]
        return frames, container.streams.video[0].average_rate


def first_frame(path, size):
    with av.open(str(path)) as container:
        return np.array(next(container.decode(video=0)).to_image().resize(size, Image.BICUBIC))


def write_video(
    path, frames, rate=30, codec="libx264", options=None, times=None, prepare=None, mux=None
):
    """Encode RGB arrays. `times` gives a variable rate, and `prepare` may change the stream."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    rate = Fraction(rate).limit_denominator(1001)
    base = 1 / rate if times is None else Fraction(1, 1000)
    defaults = {"crf": "16", "preset": "veryfast"} if codec == "libx264" else {}
    with av.open(f"file:{path}", "w", options=mux or {}) as container:
        stream = container.add_stream(codec, rate, {**defaults, **(options or {})})
        encoder = stream.codec_context
        encoder.time_base = base
        encoder.pix_fmt = {"mjpeg": "yuvj420p", "prores": "yuv422p10le"}.get(codec, "yuv420p")
        for number, picture in enumerate(frames):
            if number == 0:
                encoder.height, encoder.width = picture.shape[:2]
                if prepare:
                    prepare(stream)
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            frame.pts = number if times is None else round(times[number] * 1000)
            frame.time_base = base
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


class MovedPeople:
    """Four real people pasted on a real 720p room, each shifted its own way, with sensor noise."""

    directions = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])

    def __init__(self, data, noise=3.0):
        picture = first_frame(data / "people/classroom.mp4", (1280, 720))
        self.people = [picture[y1:y2, x1:x2] for x1, y1, x2, y2 in SEATS]
        self.room = first_frame(data / "people/one-by-one.mp4", (1280, 720))
        self.noise, self.random = noise, np.random.default_rng(0)

    def boxes(self, shift):
        corners = [(100 + 290 * n, 250) for n in range(4)] + self.directions * shift
        return np.c_[corners, corners + [person.shape[1::-1] for person in self.people]]

    def frame(self, shift):
        picture = self.room.astype(np.float32)
        for person, (x1, y1, x2, y2) in zip(self.people, self.boxes(shift), strict=True):
            picture[y1:y2, x1:x2] = person
        picture += self.noise * self.random.standard_normal((720, 1280, 1), np.float32)
        return picture.clip(0, 255).astype(np.uint8)


def film(path, size=(1280, 720), seconds=10):
    """people/classroom.mp4 as a camera would give it: 30 fps, sensor noise, 4 Mbit/s at 720p."""
    frames, _ = read_video(shared_data() / "people/classroom.mp4", size)
    frames += frames[-2:0:-1]
    grain = np.random.default_rng(0).integers(11, size=(13, *size[::-1], 1), dtype=np.uint8)
    frames = [frame.clip(5, 250) - 5 for frame in frames]
    noisy = (frames[n % len(frames)] + grain[n % len(grain)] for n in range(30 * seconds))
    rate = str(round(4e6 * (size[0] / 1280) ** 1.5))
    options = {"crf": "12", "maxrate": rate, "bufsize": rate, "g": "60"}
    return write_video(path, noisy, 30, options=options)
