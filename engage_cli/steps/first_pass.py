"""Every feature from one decode: the same steps that the separate commands run."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from engage_cli.formats.common import Json
from engage_cli.formats.lines import make_line
from engage_cli.formats.store import Entry
from engage_cli.runner.fingerprint import FingerprintStep
from engage_cli.runner.runner import Runner
from engage_cli.steps import tubes
from engage_cli.steps.detect import DetectStep
from engage_cli.steps.flow import FlowStep
from engage_cli.steps.scene import SceneStep
from engage_cli.steps.settings import EXTRACT, part
from engage_cli.steps.step import Step
from engage_cli.steps.track import LineTracker
from engage_cli.video.clips import Clip


@dataclass(frozen=True)
class ClipFeatures:
    header: Json
    entries: dict[str, Entry]
    """By kind of store."""
    tracks: Json | None = None
    detections: Json | None = None


class FirstPass:
    """Makes the features of the given `kinds` of store, in memory."""

    def __init__(self, runner: Runner, settings: Json | None, kinds: Collection[str]) -> None:
        self.runner, self.kinds = runner, kinds
        self.settings = runner.settings(settings, *EXTRACT)
        device = runner.options.device
        self.steps: list[Step] = []
        if "tubes" in kinds:
            self.steps.append(DetectStep(self.settings["detect"], device))
            self.steps.append(FlowStep(self.settings["flow"], device))
        if "scene" in kinds:
            self.steps.append(SceneStep(self.settings["scene"], device))
        self.settings.update({step.name: step.settings for step in self.steps})
        self.tracker = LineTracker(self.settings)
        self.given: dict[str, list[Json]] = {}
        """By clip, the detections of the done windows that lead up to it."""

    def results(self) -> Iterator[tuple[Clip, Json]]:
        return self.runner.run([*self.steps, FingerprintStep()], self.settings)

    def finish(self, clip: Clip, results: Json) -> ClipFeatures:
        """Give a clip's features, once the tracker has caught up with it."""
        for detections in self.given.pop(clip.id):
            self.tracker(detections)
        return self.features(clip, results)

    def features(self, clip: Clip, results: Json) -> ClipFeatures:
        """Finish a clip's results. Clips must come in order, for the tracker."""
        entries = {"scene": results["scene"]} if "scene" in results else {}
        if "detect" not in results:
            return ClipFeatures(clip.header, entries)
        settings = part(self.settings, "detect")
        detections = make_line("detections", clip.header, settings, frames=results["detect"])
        tracks = self.tracker(detections)
        entries["tubes"] = tubes.tubes_entry(tracks, results["flow"], self.settings["tubes"])
        return ClipFeatures(clip.header, entries, tracks, detections)
