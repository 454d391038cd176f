"""Obscuring a whole picture, and drawing what the pipeline found on it."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from engage_cli.formats.common import Json
from engage_cli.report.charts import COLOURS
from engage_cli.runtime.errors import clock
from engage_cli.video.picture import Size

STYLES = ("pixelate", "edges")
BLOCKS = 56
"""The most along the longer side."""
BLOCKS_A_PERSON = 10
"""The most across anyone's box, which leaves a face about four."""
_ARROW_SECONDS = 1.0


def obscure(picture: Image.Image, blocks: Size, size: Size, style: str) -> Image.Image:
    """Both styles are made from the mean colours of the blocks, and so show no more than those."""
    coarse = picture.resize(blocks, Image.Resampling.BOX)
    if style == "pixelate":
        return coarse.resize(size, Image.Resampling.NEAREST)
    grey = np.asarray(coarse.convert("L").convert("F").resize(size, Image.Resampling.BICUBIC))
    steps = Image.fromarray((np.sqrt(grey.clip(0, 255)) // 3 * 50).astype(np.uint8))
    return steps.filter(ImageFilter.FIND_EDGES).point(lambda v: 170 * (v > 0)).convert("RGB")


@cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)


def _tag(
    draw: ImageDraw.ImageDraw, at: tuple[float, float], text: str, fill: str, size: int
) -> None:
    text = " ".join(text.split())
    left, top, right, bottom = draw.textbbox(at, text, _font(size))
    draw.rectangle((left - 2, top - 2, right + 2, bottom + 2), fill)
    draw.text(at, text, "white", _font(size))


def draw_student(
    picture: Image.Image, box: NDArray[Any], flow: NDArray[Any], student: Json | None
) -> None:
    """`flow` is (2, rows, columns) in box heights a second. No `student` means an excluded one."""
    draw, (x1, y1, x2, y2) = ImageDraw.Draw(picture), box.tolist()
    if student is None:
        draw.rectangle((x1, y1, x2, y2), outline="#999999")
        return
    colour, attention = COLOURS[student["id"] % 6], student.get("weight")
    draw.rectangle((x1, y1, x2, y2), outline=colour, width=2 + round(5 * (attention or 0)))
    _, rows, columns = flow.shape
    for row, column in np.ndindex(rows, columns):
        x, y = x1 + (x2 - x1) * (column + 0.5) / columns, y1 + (y2 - y1) * (row + 0.5) / rows
        u, v = (flow[:, row, column].clip(-0.5, 0.5) * (y2 - y1) * _ARROW_SECONDS).tolist()
        draw.line((x, y, x + u, y + v), "#ffff00", 2)
        draw.ellipse((x - 1.5, y - 1.5, x + 1.5, y + 1.5), "#ffff00")
    words = [str(student["id"]), student.get("label") or ""]
    words += [] if attention is None else [f"{attention:.0%}"]
    _tag(draw, (x1 + 2, max(y1 - 16, 0)), " ".join(words), colour, 13)


def draw_caption(picture: Image.Image, time: float, line: Json) -> None:
    words = [clock(time), f"{line['people']} seen"]
    words += [f"camera {line['camera']}"] * (line["camera"] != "still")
    if line.get("label") is not None:
        words.append(f"{line['label']} {line['probabilities'][line['label']]:.0%}")
        words += [] if line["level"] is None else [f"level {line['level']:.2f}"]
        words += ["unfamiliar"] * line["unfamiliar"]
    _tag(ImageDraw.Draw(picture), (8, picture.height - 28), " | ".join(words), "black", 17)
