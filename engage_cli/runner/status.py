"""What the runner tells the user of a job's length and speed."""

import time
from collections.abc import Mapping, Set

from engage_cli.runner.items import Item, Result
from engage_cli.runtime.parallel import cores
from engage_cli.runtime.wording import clock, count, duration

_USUAL_SPEED = {"cpu": 1.5, "mps": 4.0, "cuda": 15.0}
"""Seconds of video a second on one core, for a first guess. It grows with the root of the cores."""
_MOST_USEFUL_CORES = 16
_START_SECONDS = 8.0
"""For loading the networks."""
_PICTURE_COST = 3.0
"""A picture takes about as long as so many seconds of video."""


def forecast(
    lengths: Mapping[str, float], pictures: Set[str], done: Mapping[str, float], device: str
) -> str:
    """Guess how long a job will take, before anything is measured.

    Args:
        lengths: The seconds of each recording, by id.
        pictures: The ids of those that are pictures.
        done: The seconds of each that are done already.
        device: The type of device: cpu, mps or cuda.

    Returns:
        The text for the user.
    """
    videos = {name: length for name, length in lengths.items() if name not in pictures}
    seconds_left = sum(max(0.0, length - done.get(name, 0.0)) for name, length in videos.items())
    seconds_left += _PICTURE_COST * len(pictures - done.keys())
    amounts = [count(len(pictures), "picture")] if pictures else []
    if videos or not pictures:
        amounts.append(f"{count(len(videos), 'recording')}, {clock(sum(videos.values()))} of video")
    speed = _USUAL_SPEED[device] * min(cores(), _MOST_USEFUL_CORES) ** 0.5
    return (
        f"{' and '.join(amounts)}. "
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
        self._pictures = 0

    def add(self, item: Item[object]) -> None:
        """Count an item, and bring `status` up to date.

        Args:
            item: One that the caller has dealt with.
        """
        self._skipped += item.portion.skipped
        self._pictures += item.portion.pictures
        if not item.portion.pictures:
            self._seconds += item.portion.seconds
        if isinstance(item, Result) and not item.portion.skipped:
            self._done += 1
        elapsed = time.monotonic() - self._began
        if self._seconds:
            speed = self._seconds / elapsed
            self.status = (
                f"{count(self._done, self._noun)}, {clock(self._seconds)} of video, "
                f"{speed:.1f}x real time"
            )
        elif self._pictures:
            self.status = (
                f"{count(self._pictures, 'picture')}, {elapsed / self._pictures:.2f} s each"
            )

    @property
    def summary(self) -> str:
        """The status with the number that was skipped, for the end of the job."""
        if self._skipped:
            return f"{self.status}; {self._skipped} already done"
        return self.status
