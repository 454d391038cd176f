"""A frame's detections as arrays, with a head for each."""

from dataclasses import dataclass

import numpy as np

from engage_cli.formats import backdrop
from engage_cli.formats.schema.lines import DetectedFrame
from engage_cli.runtime.arrays import Floats, Mask
from engage_cli.tracking.boxes import centres
from engage_cli.tracking.gallery import unit_vectors
from engage_cli.tracking.heads import likely_faces, sides_of

_STIRRED_SHARE = 0.3
_REPLACED_SHARE = 0.7


@dataclass(frozen=True)
class Sightings:
    """The detections of one frame. Lengths are in the frame's pixels."""

    boxes: Floats
    """(N, 4)."""
    scores: Floats
    heads: Floats
    """(N, 3): x, y and side of the face. Where none was found, this is guessed from the box."""
    has_face: Mask
    lifeless: Mask
    stirred: Mask
    """Where the picture has changed enough for somebody to have just come there."""
    replaced: Mask
    """Where nearly all of the upper body has changed, as when another person is there."""
    stirs_next: Mask
    """Where it is about to change enough for somebody to have gone."""
    colours: Floats | None
    """(N, length): the appearances as unit vectors, if the detections have any."""
    backdrop: Floats | None
    camera_shift: Floats
    """x and y: how far the whole picture has moved since the frame before."""

    def __len__(self) -> int:
        return len(self.scores)


def sightings_of(frame: DetectedFrame) -> Sightings:
    """Read a frame of a line.

    Args:
        frame: From any detector, with or without faces and appearances.

    Returns:
        Its detections, in the same order.
    """
    boxes = np.array(frame["boxes"], float).reshape(-1, 4)
    faces = likely_faces(boxes)
    has_face = np.zeros(len(boxes), bool)
    for row, face in enumerate(frame.get("faces", [])):
        if face is not None:
            faces[row] = face
            has_face[row] = True
    lifeless = np.zeros(len(boxes), bool)
    lifeless[frame.get("lifeless", [])] = True

    colours = None
    if len(boxes) and frame.get("appearance"):
        colours = unit_vectors(np.array(frame["appearance"], float))
    heads = np.c_[centres(faces), sides_of(faces)]
    scores = np.array(frame["scores"], float)
    changed = np.reshape(frame.get("changed", np.ones((len(boxes), 2))), (-1, 2))
    stirred, stirs_next = changed.T >= _STIRRED_SHARE
    return Sightings(
        boxes=boxes,
        scores=scores,
        heads=heads,
        has_face=has_face,
        lifeless=lifeless,
        stirred=stirred,
        replaced=(changed[:, 0] >= _REPLACED_SHARE) & ("changed" in frame),
        stirs_next=stirs_next,
        colours=colours,
        backdrop=backdrop.unpack(frame["backdrop"]).astype(float) if "backdrop" in frame else None,
        camera_shift=np.array(frame.get("shift", (0, 0)), float),
    )


def head_distances(first: Floats, second: Floats) -> Floats:
    """Give how far apart every two heads are.

    Args:
        first: (N, 3): x, y and side.
        second: (M, 3).

    Returns:
        (N, M), in the mean of the two heads' sides.
    """
    across = first[:, None, 0] - second[:, 0]
    down = first[:, None, 1] - second[:, 1]
    return np.asarray(np.hypot(across, down) / np.sqrt(first[:, None, 2] * second[:, 2]))


def size_misfits(first: Floats, second: Floats) -> Floats:
    """Give how unlike in size every two heads are.

    Args:
        first: (N, 3): x, y and side.
        second: (M, 3).

    Returns:
        (N, M): the logarithm of the larger side over the smaller.
    """
    return np.asarray(np.abs(np.log(first[:, None, 2] / second[:, 2])))
