"""Observable measures for each window and student. docs/lessons.md defines them. Needs no torch."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from engage_cli.formats.common import Json
from engage_cli.formats.features import Features, kinds_in
from engage_cli.formats.lines import make_line
from engage_cli.measures.definitions import posture_cues, window_measures
from engage_cli.measures.exclusion import Exclusion
from engage_cli.measures.seats import seat_students
from engage_cli.measures.target import parse_target
from engage_cli.measures.windows import make_window
from engage_cli.runtime.errors import EngageError, UsageError, count, some
from engage_cli.runtime.files import StrPath
from engage_cli.steps.options import RunOptions


def can_measure(settings: Json) -> bool:
    return bool(
        settings["preset"] == "default" and settings.get("tubes", {}).get("tokens") == "grid"
    )


def measure(
    paths: Sequence[StrPath],
    exclude: Sequence[str] = (),
    options: RunOptions | None = None,
    target: str | None = None,
) -> Iterator[Json]:
    """Yield a line of measures for each window of the features, a recording after another."""
    options, exclusion = options or RunOptions(), Exclusion(exclude)
    point = parse_target(target)
    # Imported faces are not those of the tracks.
    kinds = {kind for kind, own in kinds_in(paths).items() if "imported" not in own.get(kind, {})}
    features = Features(paths, options.reporter, {"tubes"} | (kinds & {"pose", "face"}))
    if target and "face" not in features.kinds:
        raise UsageError(f"--target needs faces, and {some(paths)} has none. Add --with face.")
    if not can_measure(features.settings):
        raise EngageError(
            f"{some(paths)} has the paper's looped clips or mean tokens, which cannot be measured. "
            "Give the video, or features in the default preset."
        )
    recordings = defaultdict(list)
    for header in sorted(features.headers.values(), key=lambda h: (h["recording"], h["start"])):
        recordings[header["recording"]].append(header["clip"])
    exclusion.check(recordings)
    settings = {
        **features.settings,
        "measure": {"exclude": exclusion.texts, "target": target or "auto"},
    }
    for name, clips in recordings.items():
        if not options.holds(name):
            continue
        windows = []
        for clip in clips:
            with options.reporter.catching():
                windows.append(make_window(features.read(clip)))
        if slow := [w for w in windows if w.coarse.mean() > 0.5 and w.present.any()]:
            options.reporter.warn(
                f"{name} has under three new pictures a second in {count(len(slow), 'window')}. "
                "That is too few to measure movement, which is null there."
            )
        seatings = seat_students(windows)
        kept = [w.present & ~exclusion.mask(w, s) for w, s in zip(windows, seatings, strict=True)]
        # Where the front lies in the picture holds only until the camera moves.
        moves = [n for n, own in enumerate(windows) if own.pans or seatings[n].cut]
        shots = map(slice, [0, *moves], [*moves, len(windows)])
        cues = (own for shot in shots for own in posture_cues(windows[shot], kept[shot], point))
        found = map(window_measures, windows, seatings, kept, cues)
        for window, fields in zip(windows, found, strict=True):
            yield make_line("timeline", window.header, settings, **fields)
    if exclusion.unused and not options.shard:
        options.reporter.warn(f"--exclude {some(exclusion.unused)} left nobody out.")
