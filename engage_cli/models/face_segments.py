"""EngageNet's features: the mean and the deviation of a face's cues in each segment of a clip."""

import numpy as np

from engage_cli.formats import cues
from engage_cli.formats.store import Entry
from engage_cli.runtime.arrays import Floats, Mask
from engage_cli.runtime.errors import UsageError
from engage_cli.runtime.wording import some

_SURE = 0.95
"""The confidence above which the paper uses a frame."""
_ROUNDING = 1e-6
"""In segments. A frame on a border belongs to the later segment, whatever its time's rounding."""


def segment_features(face: Entry, names: list[str], segments: int) -> Floats:
    """Summarise the first student's face in equal segments of the clip.

    A segment uses its frames of confidence above 0.95, or if it has none, those that did not fail.

    Args:
        face: A clip of a face store.
        names: The cues to read, out of `cues.FACE_CUES`.
        segments: How many to make.

    Returns:
        float32 (segments, 2 x channels): the means, then the deviations. NaN where unseen.

    Raises:
        UsageError: A name is no cue of a face.
    """
    unknown = sorted(set(names) - set(cues.FACE_CUES))
    if unknown:
        raise UsageError(f"--cues takes {some(cues.FACE_CUES)} here, not {some(unknown)}.")
    values = np.concatenate([cues.face_cue(face, name)[0] for name in names], 1)

    in_segment = _frames_of_segments(face, segments)
    is_sure = cues.is_found(face)[0] & (cues.confidence(face)[0] > _SURE)
    sure_in_segment = in_segment & is_sure
    has_sure_frames = sure_in_segment.any(1, keepdims=True)
    used = np.where(has_sure_frames, sure_in_segment, in_segment).astype(float)

    counts = used @ np.isfinite(values)
    values = np.nan_to_num(values).astype(float)
    with np.errstate(invalid="ignore"):  # A channel that a segment never has becomes NaN.
        mean = used @ values / counts
        mean_square = used @ values**2 / counts
    deviation = np.sqrt((mean_square - mean**2).clip(0))
    return np.concatenate([mean, deviation], 1).astype(np.float32)


def _frames_of_segments(face: Entry, segments: int) -> Mask:
    """Give (segments, frames), true where the frame lies in the segment."""
    seconds = max(face.attrs["seconds"], face.attrs["times"][-1])
    shares_of_clip = np.array(face.attrs["times"]) / seconds
    segment_numbers = np.arange(segments)
    segment_of_frame = np.minimum(shares_of_clip * segments + _ROUNDING, segments - 1).astype(int)
    in_segment: Mask = segment_of_frame == segment_numbers[:, None]
    # A short or slow clip has fewer frames than segments, and then the nearest stands in.
    middles = (segment_numbers + 0.5) / segments
    nearest_frames = np.abs(shares_of_clip - middles[:, None]).argmin(1)
    in_segment[segment_numbers, nearest_frames] |= ~in_segment.any(1)
    return in_segment
