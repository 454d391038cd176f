"""A recording's windows as `measure` sees them: who is where, how fast, and the camera's part."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from engage_cli.formats import cues, fingerprint
from engage_cli.formats.channels import BOX
from engage_cli.formats.common import Json
from engage_cli.formats.schema.header import header_of
from engage_cli.formats.store import Entry
from engage_cli.measures.posture import hand_up, head_sunk
from engage_cli.runtime.arrays import Floats, Mask

STILL = 0.02
"""In box heights a second: about a centimetre and a half for someone seated."""
_LOST = 0.01
"""In frame sides a second. A background that no camera motion explains so well has been cut."""
_COARSE_SECONDS = 0.45
"""Between pictures further apart, fidgets cancel out: a class reads stiller than it is."""
_SHARED_SECONDS = 0.3
_SHARED_SHARE = 0.2
_NO_FLOW = 3e-4
"""In box heights a second. The stillest pupil in a live picture has several times as much."""
_FROZEN_SHARE = 0.5
_MOST_GAIN = 2.0
_TREMOR = 0.01
_OTHER_PICTURE = 0.1
_BLUR = 0.1
"""The share of the camera's speed by which the flow under a box may be wrong."""


@dataclass(frozen=True, eq=False)
class Window:
    header: Json
    rate: float
    ids: list[int]
    boxes: Floats
    """(tracks, steps, 4), in pixels."""
    present: Mask
    speed: Floats
    """(tracks, steps), in box heights a second. NaN where it cannot be told from the camera's."""
    camera: Floats
    """(steps, 3, 3): takes (x, y, 1) at the start of each step to its end."""
    lost: Mask
    """The steps of a cut, or of a swing too fast to follow."""
    shown: Mask
    """The steps of which there is a live picture. In the others nobody is present."""
    frozen: bool
    coarse: Mask
    """The steps whose pictures are too far apart to show how people move."""
    in_step: bool
    """Whether nearly every step has a picture of its own. If not, all speeds pulse alike."""
    ends: Floats | None
    """The first and the last thumbnail."""
    heads: Floats | None
    """(tracks, steps, 6): position and rotation, or NaN without a face. None without a store."""
    posture: dict[str, Floats]

    @property
    def moving(self) -> Mask:
        return np.asarray((self.camera != np.eye(3)).any((1, 2)))

    @property
    def pans(self) -> bool:
        """Whether the picture shifts by more than a tripod's tremor."""
        width, height = self.header["size"]
        corners = np.array([(0, 0, 1), (width, height, 1)])
        reach = np.abs((corners @ (self.camera - np.eye(3))).cumsum(0)).max()
        return bool(reach > _TREMOR * max(width, height))


def make_window(entries: Mapping[str, Entry]) -> Window:
    tubes = entries["tubes"]
    attrs, tokens = tubes.attrs, tubes.data
    channels, steps, side = attrs["channels"], tokens.shape[1], max(attrs["size"])
    boxes = tokens[..., [channels.index(name) for name in BOX]] * np.tile(attrs["size"], 2)
    present = tokens[..., -1] > 0
    speed = tokens[..., [name.startswith("speed") for name in channels]].mean(2)
    frozen = attrs.get("fingerprint", {}).get("frozen", False) or _nobody_stirs(speed, present)
    shown = ~np.isin(np.arange(steps), attrs.get("gaps", [])) & (not frozen)
    spans = np.array(attrs.get("spans", np.zeros(steps)))
    coarse = spans > _COARSE_SECONDS
    in_step = bool((spans[~coarse] > _SHARED_SECONDS).sum() <= _SHARED_SHARE * steps)
    present &= shown
    motion, left = np.zeros((steps, 3, 3)), np.zeros(steps)
    for one in attrs.get("camera", []):
        motion[one["step"], :, :2], left[one["step"]] = one["motion"], one["left"]
    swing = np.linalg.norm(np.array([*np.divide(attrs["size"], 2), 1]) @ motion, axis=1)
    heights = np.maximum(boxes[..., 3] - boxes[..., 1], 1)
    doubt = np.maximum(left, _BLUR * swing) / heights
    lost = left > _LOST * side
    motion[lost] = 0
    # What the camera's motion leaves of the background's, it leaves of everyone's.
    speed = np.where(present, np.maximum(speed - left / heights, 0), np.nan)
    speed[(doubt > STILL) | lost | coarse | _jumps(speed)] = np.nan
    ends = None
    if "fingerprint" in attrs:
        ends = fingerprint.unpack(attrs["fingerprint"]["thumbnails"])[[0, -1]].astype(float)
    camera = np.eye(3) + motion / attrs["rate"]
    moments, heads, posture = (np.arange(steps) + 0.5) / attrs["rate"], None, {}
    if face := entries.get("face"):
        heads = cues.at_times(face, cues.face_cue(face, "head"), moments)
    if pose := entries.get("pose"):
        points = cues.at_times(pose, cues.keypoints(pose), moments)
        posture = {"head_down": head_sunk(points), "hand_up": hand_up(points)}
    return Window(
        header_of(attrs),
        attrs["rate"],
        attrs["students"],
        boxes,
        present,
        speed,
        camera,
        lost,
        shown,
        frozen,
        coarse,
        in_step,
        ends,
        heads,
        posture,
    )


def _nobody_stirs(speed: Floats, present: Mask) -> bool:
    """Find a frozen picture in which something else goes on, such as the recorder's clock."""
    speeds = speed[present]
    return bool(len(speeds) and speeds.max() < STILL and (speeds < _NO_FLOW).mean() > _FROZEN_SHARE)


def _jumps(speed: Floats) -> Mask:
    """Find cuts that leave the camera where it was: most students leap, for that step alone."""
    around = np.pad(np.nan_to_num(speed), ((0, 0), (1, 1)))
    leaps = (speed > 4 * np.maximum(around[:, :-2], around[:, 2:]) + 2 * STILL).sum(0)
    return np.asarray((leaps >= 3) & (leaps > 2 / 3 * np.isfinite(speed).sum(0)))


def is_cut_between(before: Window, after: Window) -> bool:
    """No flow spans the border of two windows, so their thumbnails must tell."""
    if before.ends is None or after.ends is None:
        return False
    a, b = (picture - np.median(picture) for picture in (before.ends[1], after.ends[0]))
    # Flickering light changes the contrast, and under a rolling shutter whole rows.
    gain = np.clip((a.std() + 1) / (b.std() + 1), 1 / _MOST_GAIN, _MOST_GAIN)
    change = (a - gain * b).reshape(fingerprint.SIZE[::-1])
    change -= np.median(change, axis=1, keepdims=True)
    # By the median, since people change only part of the picture.
    return bool(np.median(np.abs(change)) > max(1.0, _OTHER_PICTURE * a.std()))
