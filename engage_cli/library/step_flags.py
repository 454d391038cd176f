"""Which flag, or keyword, stands for which setting of a step."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from engage_cli.formats.schema.settings import GivenSettings
from engage_cli.runtime.errors import UsageError
from engage_cli.steps.settings import EXTRACT, FURTHER, defaults_of

_WITHOUT_FLAG = ("crowd_size", "confirm_after")
"""These follow from other settings, and are given only by `settings`."""

_NEVER_PREFIXED = ("detect score", "track", "tubes")
"""Settings, and whole steps, whose names clash with no other in `extract`."""
_ALWAYS_PREFIXED = ("track method",)
"""The exceptions within those steps."""


class Setting(NamedTuple):
    """A place in the settings."""

    step: str
    key: str


@dataclass(frozen=True)
class StepFlags:
    """The flags by which a command changes its settings."""

    general: tuple[str, ...] = ()
    """Which of preset and window it takes."""
    steps: tuple[str, ...] = ()
    prefixed: bool = False
    """Whether names begin with their step's, as `flow_rate` does."""

    def of_steps(self) -> dict[str, Setting]:
        """Map the steps' flags to their settings.

        Returns:
            Each flag's setting by the flag's name, which has underscores for hyphens.
        """
        flags = {}
        for step in self.steps:
            for key in defaults_of(step, "default"):
                if key in _WITHOUT_FLAG:
                    continue
                is_unique = step in _NEVER_PREFIXED or f"{step} {key}" in _NEVER_PREFIXED
                is_unique &= f"{step} {key}" not in _ALWAYS_PREFIXED
                name = f"{step}_{key}" if self.prefixed and not is_unique else key
                flags[name] = Setting(step, key)
        return flags

    @property
    def names(self) -> list[str]:
        """The name of every flag."""
        return [*self.general, *self.of_steps()]

    def settings(
        self, values: Mapping[str, Any], given: GivenSettings | None = None
    ) -> GivenSettings:
        """Put the flags' values into the shape of settings.

        Args:
            values: By the flags' names. None is a flag that was not given.
            given: Settings to start from, which are left as they are.

        Returns:
            What differs from the preset, not yet checked.

        Raises:
            UsageError: A step's part of `given` is no dict.
        """
        settings = dict(given or {})
        for name in self.general:
            if values.get(name) is not None:
                settings[name] = values[name]
        for name, (step, key) in self.of_steps().items():
            value = values.get(name)
            if value is None:
                continue
            of_step = settings.get(step, {})
            if not isinstance(of_step, Mapping):
                raise UsageError(f"The settings of {step} must be a dict, not {of_step!r}.")
            plain = os.fspath(value) if isinstance(value, os.PathLike) else value
            settings[step] = {**of_step, key: plain}
        return settings


_PRESET_AND_WINDOW = ("preset", "window")

NO_FLAGS = StepFlags()
WINDOW_FLAG = StepFlags(("window",))
NORMALIZE_FLAGS = StepFlags(("preset",), ("normalize",))
DETECT_FLAGS = StepFlags(_PRESET_AND_WINDOW, ("detect",))
TRACK_FLAGS = StepFlags(("preset",), ("track",))
FLOW_FLAGS = StepFlags(_PRESET_AND_WINDOW, ("flow",))
TUBES_FLAGS = StepFlags(("preset",), ("tubes",))
SCENE_FLAGS = StepFlags(_PRESET_AND_WINDOW, ("scene",))
POSE_FLAGS = StepFlags(steps=("pose",))
FACE_FLAGS = StepFlags(steps=("face",))
CROPS_FLAGS = StepFlags(steps=("crops",))
EXTRACT_FLAGS = StepFlags(_PRESET_AND_WINDOW, (*EXTRACT, *FURTHER), prefixed=True)
