"""The histogram of actions: how often each student does what, and looks where, in two minutes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from engage_cli.formats.common import Json
from engage_cli.formats.features import Features
from engage_cli.formats.lines import make_line
from engage_cli.runtime.errors import EngageError, UsageError
from engage_cli.runtime.files import StrPath
from engage_cli.steps.measure import measure
from engage_cli.steps.options import RunOptions
from engage_cli.steps.settings import part
from engage_cli.video.clips import window_edges, window_id

SECONDS = 120
GAZE = ("off_target", "at_target")


def histogram(
    predictions: Iterable[Json],
    features: Sequence[StrPath] = (),
    target: str | None = None,
    seconds: int = SECONDS,
    options: RunOptions | None = None,
) -> Iterator[Json]:
    """Yield a line for each period. With `features`, students are by seat and have their gaze."""
    options, recordings = options or RunOptions(), defaultdict[str, dict[str, Json]](dict)
    actions: list[str] = []
    for line in (line for line in predictions if options.holds(line["recording"])):
        if "fold" in line and len(line["students"]) == 1:  # From cv, whose examples are not slid.
            whole = [{"label": line["label"], "seconds": line["seconds"]}]
            earlier = recordings[line["recording"]].get(line["clip"], {}).get("students", [])
            line = {**line, "students": [*earlier, {**line["students"][0], "segments": whole}]}
        if any("segments" not in student for student in _in_view(line)):
            raise EngageError(
                f"The prediction of {line['clip']} has no actions of single students. "
                "Give lines from a model of --arch posec3d."
            )
        classes = list(line["probabilities"]) or actions
        if actions not in ([], classes):
            raise EngageError(f"{line['clip']} has other actions than the lines before it.")
        actions, recordings[line["recording"]][line["clip"]] = classes, line
    if target and not features:
        raise UsageError("--target needs the faces of --features.")
    seen = (
        {line["clip"]: line for line in measure(features, (), options, target)} if features else {}
    )
    headers = Features(features, options.reporter, ("tubes",)).headers if features else {}
    gaze = any("facing" in line for line in seen.values())
    own = {"actions": actions, "gaze": list(GAZE) if gaze else []}
    for name, by_clip in recordings.items():
        lines = sorted(by_clip.values(), key=lambda line: line["start"])
        for line in lines if features else ():
            if seen.get(line["clip"], {}).get("footage") != line["footage"]:
                raise EngageError(f"--features lacks {line['clip']}. Give what predict read.")
        edges = window_edges(lines[-1]["start"] + lines[-1]["seconds"], seconds)
        middles = [line["start"] + line["seconds"] / 2 for line in lines]
        bounds = np.searchsorted(middles, edges)
        for start, end, first, stop in zip(edges, edges[1:], bounds, bounds[1:], strict=False):
            if not (inside := lines[first:stop]):
                continue
            clip = name if len(edges) == 2 else window_id(name, start)
            header = {**lines[0], "clip": clip, "start": start, "seconds": round(end - start, 3)}
            settings = {**part(lines[0]["settings"]), "window": seconds, "histogram": own}
            fields: Json = {"students": _students(inside, seen, actions, gaze)}
            if len(lines) == 1 and "fingerprint" in headers.get(clip, {}):
                fields["fingerprint"] = headers[clip]["fingerprint"]
            yield make_line("histogram", header, settings, **fields)


def _in_view(line: Json) -> list[Json]:
    """Give the students of whom the model saw something."""
    if line["label"] is None:
        return []
    return [student for student in line["students"] if student.get("probabilities") != {}]


def _students(
    lines: list[Json], seen: dict[str, Json], actions: list[str], gaze: bool
) -> list[Json]:
    done, looked = (defaultdict[int, Counter[str]](Counter) for _ in range(2))
    for line in (line for line in lines if line["label"] is not None):
        tracks = seen.get(line["clip"], {}).get("tracks", [])
        ids: dict[int, int] = {id: track["id"] for track in tracks for id in track["joined"]}
        for student in _in_view(line):
            track_id: int = student["id"]
            seat_id = ids.get(track_id, track_id)
            for segment in student["segments"]:
                done[seat_id][segment["label"]] += segment["seconds"]
        for track in tracks if gaze else ():
            own, time = looked[track["id"]], track["seen"] * line["seconds"]
            own["seen"] += time
            # A face that is not found is neither at the target nor off it.
            if track["facing"] is not None:
                for name, share in zip(GAZE, (1 - track["facing"], track["facing"]), strict=True):
                    own[name] += share * track["face_seen"] * time
    return [
        {
            "id": id,
            "seconds": round(own.total(), 2),
            "actions": {name: round(own[name] / own.total(), 4) for name in actions},
            "gaze": {k: round(looked[id][k] / (looked[id]["seen"] or 1), 4) for k in GAZE if gaze},
        }
        for id, own in sorted(done.items())
    ]
