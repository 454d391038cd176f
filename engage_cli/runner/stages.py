"""From decoded frames to results, in stages that overlap.

While workers decode, one thread gathers groups of clips, one drives the device, another finishes
its results, and the caller's thread commits.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial

from threadpoolctl import threadpool_limits

from engage_cli.formats.store import Entry
from engage_cli.runner.fingerprint import FingerprintStep
from engage_cli.runner.items import ClipResults, Decoded, DecodeItem, Item, Result
from engage_cli.runtime.parallel import in_order
from engage_cli.steps.step import Step, StepResults
from engage_cli.video.clips import Clip
from engage_cli.video.picture import View
from engage_cli.video.sample import Frames

_GROUP_SECONDS = {"cpu": 8.0, "mps": 40.0, "cuda": 160.0}
"""How much footage is batched together. On a CPU more gains nothing, and delays each commit."""
_GROUP_BYTES = 512 * 2**20
"""A group ends early once its frames take this much memory."""
_UNFINISHED_ITEMS = 32
"""How far the device may run ahead of the thread that finishes its results."""
_UNREAD_ITEMS = 4
"""How far that thread may run ahead of the caller."""


@contextmanager
def computed(
    decoded: Iterable[DecodeItem], steps: Sequence[Step]
) -> Iterator[Iterator[Item[ClipResults]]]:
    """Run the steps on decoded clips, in threads that end with the `with` block.

    Args:
        decoded: What the workers give.
        steps: In the order of each clip's `frames`.

    Yields:
        The items in their order, with a `Result` in the place of each `Decoded`.
    """
    device = _device_of(steps)
    group_seconds = _GROUP_SECONDS[device] if device else 0.0
    groups = in_order([partial(_group, decoded, group_seconds)], workers=1, depth=0)
    unfinished = in_order([partial(_compute, groups, steps)], workers=1, depth=_UNFINISHED_ITEMS)
    finished = in_order([partial(_finish, unfinished)], workers=1, depth=_UNREAD_ITEMS)
    # The workers use every core already. A library's threads would only spin beside them.
    with closing(finished), threadpool_limits(1, "blas"), _one_torch_thread(device):
        yield finished


def _device_of(steps: Sequence[Step]) -> str | None:
    """Give the type of device that the steps run their batches on, if any of them does."""
    for step in steps:
        if hasattr(step, "batcher"):
            return str(step.batcher.device.type)
    return None


@contextmanager
def _one_torch_thread(device: str | None) -> Iterator[None]:
    """Keep torch to one thread of the CPU while an accelerator does its work."""
    if device in (None, "cpu"):
        yield
        return
    import torch

    threads_before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads_before)


def _group(items: Iterable[DecodeItem], most_seconds: float) -> Iterator[list[DecodeItem]]:
    """Gather items for a batch. Progress and problems with no frames before them do not wait."""
    group: list[DecodeItem] = []
    seconds = 0.0
    frame_bytes = 0
    for item in items:
        group.append(item)
        if isinstance(item, Decoded):
            seconds += item.portion.seconds
            frame_bytes += sum(frames.bytes for frames in item.frames)
        if not frame_bytes or seconds >= most_seconds or frame_bytes >= _GROUP_BYTES:
            yield group
            group = []
            seconds = 0.0
            frame_bytes = 0
    yield group


def _compute(
    groups: Iterable[list[DecodeItem]], steps: Sequence[Step]
) -> Iterator[Item[ClipResults]]:
    for group in groups:
        results = _run_steps([item for item in group if isinstance(item, Decoded)], steps)
        for item in group:
            if isinstance(item, Decoded):
                yield Result(ClipResults(item.clip, results[item.clip]), item.portion)
            else:
                yield item
        del results  # Or it would stay in memory while the next group is computed.


def _run_steps(decoded: list[Decoded], steps: Sequence[Step]) -> dict[Clip, StepResults]:
    """Run each step once for every batch of clips that have the same view."""
    results: dict[Clip, StepResults] = defaultdict(dict)
    for number, step in enumerate(steps):
        batches: dict[View, list[Frames]] = defaultdict(list)
        for item in decoded:
            frames = item.frames[number]
            batches[frames.view].append(frames)
        for batch in batches.values():
            for frames, result in zip(batch, step.compute(batch), strict=True):
                results[frames.clip][step.name] = result
    return results


def _finish(items: Iterable[Item[ClipResults]]) -> Iterator[Item[ClipResults]]:
    for item in items:
        if isinstance(item, Result):
            _complete(item.value.results)
        yield item


def _complete(results: StepResults) -> None:
    """Do what the steps left for `Later`, and put the clip's fingerprint into its entries."""
    for name, result in results.items():
        if isinstance(result, partial):
            results[name] = result()
    if FingerprintStep.name in results:
        for result in results.values():
            if isinstance(result, Entry):
                result.attrs["fingerprint"] = results[FingerprintStep.name]
