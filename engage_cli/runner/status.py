"""What the runner tells the user of a job's length and speed."""

import time
from collections.abc import Mapping

from engage_cli.runner.items import Item, Result
from engage_cli.runtime.parallel import cores
from engage_cli.runtime.wording import clock, count, duration

_USUAL_SPEED = {"cpu": 1.5, "mps": 4.0, "cuda": 15.0}
"""Seconds of video a second on one core, for a first guess. It grows with the root of the cores."""
_MOST_USEFUL_CORES = 16
_START_SECONDS = 8.0
"""For loading the networks."""


def forecast(lengths: Mapping[str, float], done: Mapping[str, float], device: str) -> str:
    """Guess how long a job will take, before anything is measured.

    Args:
        lengths: The seconds of each recording, by id.
        done: The seconds of each that are done already.
        device: The type of device: cpu, mps or cuda.

    Returns:
        The text for the user.
    """
    seconds_left = sum(max(0.0, length - done.get(name, 0.0)) for name, length in lengths.items())
    speed = _USUAL_SPEED[device] * min(cores(), _MOST_USEFUL_CORES) ** 0.5
    return (
        f"{count(len(lengths), 'recording')}, {clock(sum(lengths.values()))} of video. "
        f"That should take roughly {duration(_START_SECONDS + seconds_left / speed)}; "
        "the time left follows, as measured."
    )


class Tally:
    """Counts what a job has done since this was made.

    Args:
        noun: What a result is of, such as "clip".

    Attributes:
        status: The text beside the progress bar.
    """

    def __init__(self, noun: str) -> None:
        self.status = "nothing new"
        self._noun = noun
        self._began = time.monotonic()
        self._done = 0
        self._skipped = 0
        self._seconds = 0.0

    def add(self, item: Item[object]) -> None:
        """Count an item, and bring `status` up to date.

        Args:
            item: One that the caller has dealt with.
        """
        self._skipped += item.portion.skipped
        self._seconds += item.portion.seconds
        if isinstance(item, Result) and not item.portion.skipped:
            self._done += 1
        if self._seconds:
            speed = self._seconds / (time.monotonic() - self._began)
            self.status = (
                f"{count(self._done, self._noun)}, {clock(self._seconds)} of video, "
                f"{speed:.1f}x real time"
            )

    @property
    def summary(self) -> str:
        """The status with the number that was skipped, for the end of the job."""
        if self._skipped:
            return f"{self.status}; {self._skipped} already done"
        return self.status
