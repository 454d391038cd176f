"""A real seated class, with one thing pasted in or changed whose right result is known."""

import av
import numpy as np
from footage import real_rooms, write_video
from PIL import Image, ImageDraw, ImageFilter, ImageOps

RATE = 10
SECONDS = 30
PUPIL = (120, 170, 305, 345)
"""Where a pupil sits in hands.mp4, once the hands are down."""
LEAVES_AT = 15


def frames_of(name, seconds, start=0.0):
    frames = []
    with av.open(str(real_rooms() / f"videos/{name}.mp4")) as container:
        first = None
        for frame in container.decode(video=0):
            first = frame.time if first is None else first
            while len(frames) < seconds * RATE and frame.time - first - start >= len(frames) / RATE:
                frames.append(frame.to_image())
    return frames


def with_leaver(picture, pupil, seconds, start, velocity, side):
    """Paste a pupil who sits at `start`, and then gets up and walks off."""
    outline = Image.new("L", (side, side))
    drawing = ImageDraw.Draw(outline)
    drawing.ellipse(np.multiply(side, (0.3, 0, 0.75, 0.5)).tolist(), fill=255)
    drawing.rounded_rectangle(np.multiply(side, (0.05, 0.4, 0.9, 1)).tolist(), side // 5, fill=255)
    walked = max(0, seconds - LEAVES_AT)
    rise = 0.3 * side * min(walked, 1)
    x, y = np.add(start, np.multiply(velocity, walked)) - (0, rise)
    picture = picture.copy()
    soft_outline = outline.filter(ImageFilter.GaussianBlur(1))
    picture.paste(pupil.resize((side, side)), (int(x), int(y)), soft_outline)
    return picture


def with_mirror(picture):
    """Show the right half of the room again beside it, mirrored, smaller and darker."""
    wide = Image.new("RGB", (900, 360))
    wide.paste(picture)
    reflection = ImageOps.mirror(picture.crop((330, 0, 640, 360))).resize((260, 302))
    wide.paste(reflection.point(lambda level: 0.85 * level), (640, 30))
    return wide


def with_poster(picture, poster, is_dim):
    picture = picture.copy()
    picture.paste(poster.resize((72, 70)), (90, 60))
    return picture.point(lambda level: 0.45 * level) if is_dim else picture


def write_composed(folder):
    room = frames_of("highschool", SECONDS)
    other_room = [frame.resize(room[0].size) for frame in frames_of("moving-camera", 7)]
    pupil = [frame.crop(PUPIL) for frame in frames_of("hands", 3.5, start=5.2)]
    pupil += pupil[-2:0:-1]

    def leaving(*path):
        return lambda n: with_leaver(room[n], pupil[n % len(pupil)], n / RATE, *path)

    cut = range(13 * RATE, 20 * RATE)
    variants = {
        "unchanged": lambda n: room[n],
        "leaving-in-front": leaving((140, 255), (-45, 0), 90),
        "leaving-at-the-back": leaving((165, 205), (30, -14), 55),
        "poster-and-dimming": lambda n: with_poster(room[n], pupil[0], n >= 14 * RATE),
        "mirror": lambda n: with_mirror(room[n]),
        "cut-and-back": lambda n: other_room[n - cut.start] if n in cut else room[n],
    }
    for name, picture_at in variants.items():
        pictures = (np.asarray(picture_at(number)) for number in range(len(room)))
        write_video(folder / f"{name}.mp4", pictures, RATE)
