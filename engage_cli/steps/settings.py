"""The two presets, and the settings that every line, store and model records.

Settings are plain JSON: {"preset": ..., "window": ..., "detect": {...}, ...}. A caller gives only
what differs from the preset, in the same shape.
"""

from engage_cli.formats.common import Json
from engage_cli.runtime import limits
from engage_cli.runtime.errors import EngageError, UsageError, some
from engage_cli.runtime.weights import KNOWN, lasting_name, weights_of

WINDOW = 10
PRESETS: dict[str, dict[str, Json]] = {
    "default": {
        "normalize": {"rate": None, "size": None},
        "detect": {
            "model": "facebook/detr-resnet-50",
            "rate": 1.0,
            "size": 640,
            "crowd_size": 960,
            "score": 0.5,
        },
        "track": {
            "start_score": 0.7,
            "n_init": 3,
            "confirm_after": 0.5,
            "max_age": 10.0,
            "max_gap": 4.5,
            "max_cosine": 0.12,
        },
        "flow": {"method": "lucas-kanade", "rate": 5.0, "size": 256},
        "tubes": {"tokens": "grid", "grid": 3, "full": False},
        "scene": {"model": "facebook/dinov2-small", "frames": 4, "size": 336},
    },
    "paper": {
        "normalize": {"rate": 30.0, "size": 224},
        "detect": {
            "model": "faster-rcnn",
            "rate": 30.0,
            "size": 224,
            "crowd_size": None,
            "score": 0.8,
        },
        "track": {
            "start_score": 0.8,
            "n_init": 3,
            "confirm_after": None,
            "max_age": 10.0,
            "max_gap": 0.0,
            "max_cosine": 0.12,
        },
        "flow": {"method": "raft", "rate": 30.0, "size": 128},
        "tubes": {"tokens": "mean", "grid": 3, "full": False},
        "scene": {"model": "r3d-18", "frames": 300, "size": 224},
    },
}
FURTHER: dict[str, Json] = {
    "pose": {"model": "blazepose", "rate": 5.0},
    "face": {"rate": 5.0},
    "crops": {"of": "person", "rate": 1.0, "size": 224},
}
"""The steps that `--with` takes, and their settings in both presets."""
EXTRACT = ("detect", "track", "flow", "tubes", "scene")

_CHOICES = {
    "preset": tuple(PRESETS),
    "method": ("lucas-kanade", "raft", "raft-small"),
    "tokens": ("grid", "mean"),
    "of": ("person", "face"),
}
_RANGES = {
    "window": (1, limits.WINDOW_SECONDS),
    "rate": (0.01, 240.0),
    "size": (32, limits.FRAME_SIDE),
    "crowd_size": (32, limits.FRAME_SIDE),
    "score": (0.0, 1.0),
    "n_init": (1, 1000),
    "confirm_after": (0.0, 3600.0),
    "max_age": (0.0, 3600.0),
    "max_gap": (0.0, 3600.0),
    "max_cosine": (0.0, 2.0),
    "grid": (1, 16),
    "frames": (1, 1000),
}


def _check(name: str, value: object) -> None:
    key = name.rpartition(" ")[2]
    if key in _CHOICES and value not in _CHOICES[key]:
        raise UsageError(f"The {name} must be one of {some(_CHOICES[key])}, not {value!r}.")
    if key in _RANGES and value is not None:
        low, high = _RANGES[key]
        if not isinstance(value, type(low) | int) or not low <= value <= high:
            raise UsageError(f"The {name} must be from {low:g} to {high:g}, not {value!r}.")


def defaults_of(step: str, preset: str) -> Json:
    return {**PRESETS[preset], **FURTHER}[step]


def resolve(given: Json | None, *steps: str, preset: str = "default") -> Json:
    """Complete the settings of `steps` from the preset. A value of None is one not given."""
    given = given or {}
    window = given.get("window")
    settings: Json = {
        "preset": given.get("preset") or preset,
        "window": WINDOW if window is None else window,
    }
    for name, value in settings.items():
        _check(name, value)
    for step in steps:
        defaults = defaults_of(step, settings["preset"])
        own = {key: value for key, value in given.get(step, {}).items() if value is not None}
        if "model" in own:
            own["model"] = lasting_name(own["model"])
        if unknown := set(own) - set(defaults) - {"weights"}:
            raise UsageError(f"{step} has no setting {some(unknown)}. It has {some(defaults, 9)}.")
        settings[step] = {**defaults, **_implied(step, own, settings["preset"]), **own}
        for key, value in settings[step].items():
            _check(f"{step} {key}", value)
    return settings


def _implied(step: str, own: Json, preset: str) -> Json:
    """Give the defaults that follow from another choice."""
    if step == "scene" and "model" in own:
        if not weights_of(own["model"]).video:
            return {"frames": 4}
        return {} if preset == "paper" else {"frames": 32, "size": 224}
    if step == "detect" and "size" in own:
        return {"crowd_size": None}
    if step == "track" and "n_init" in own:
        return {"confirm_after": None}
    return {}


def models_of(preset: str | None) -> list[str]:
    """Name the pretrained models that a preset runs."""
    settings = resolve({"preset": preset}, *EXTRACT)
    names = [settings[step].get("model") or settings[step].get("method") for step in EXTRACT]
    return [name for name in names if name in KNOWN]


def with_weights(step: Json, name: str) -> Json:
    """Record which weights a step runs with, fetching them before any work is done."""
    digest = weights_of(name).digest()
    if step.get("weights", digest) != digest:
        raise EngageError(
            f"The weights of {name} here ({weights_of(name).fetch()}) are not those that the "
            "model's features were made with. Put those in $ENGAGE_MODELS, or train again."
        )
    return {**step, "weights": digest}


def part(settings: Json, *steps: str) -> Json:
    """Keep the settings that a result of these steps depends on."""
    return {key: settings[key] for key in ("preset", "window", *steps) if key in settings}
