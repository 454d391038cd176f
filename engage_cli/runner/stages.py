"""From decoded frames to results, in stages that overlap.

While workers decode, one thread gathers batches, one drives the device, another finishes its
results, and the caller's thread commits.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

from engage_cli.formats.store import Entry
from engage_cli.runner.fingerprint import FingerprintStep
from engage_cli.runtime.parallel import in_order
from engage_cli.steps.step import Item, Step
from engage_cli.video.clips import Clip
from engage_cli.video.picture import View
from engage_cli.video.sample import Frames

_GROUP_SECONDS = {"cpu": 8.0, "mps": 40.0, "cuda": 160.0}
"""How much footage is batched together. On a CPU more gains nothing, and delays each commit."""
_GROUP_BYTES = 512 * 2**20


@contextmanager
def computed(decoded: Iterable[Item], steps: Sequence[Step]) -> Iterator[Iterator[Item]]:
    """Turn each item of frames into its clip and every step's result by name."""
    batchers = [step.batcher for step in steps if hasattr(step, "batcher")]
    device = batchers[0].device.type if batchers else None
    span = _GROUP_SECONDS[device] if device else 0.0
    groups = in_order([lambda: _groups(decoded, span)], 1, depth=0)
    results = in_order([lambda: (i for g in groups for i in _compute(g, steps))], 1, depth=32)
    finished = in_order([lambda: map(_finish, results)], 1, depth=4)
    # The workers use every core already. A library's own threads would only spin beside them.
    with closing(finished), threadpool_limits(1, "blas"), _one_torch_thread(device):
        yield finished


@contextmanager
def _one_torch_thread(device: str | None) -> Iterator[None]:
    """Keep torch to one thread of the CPU while an accelerator does its work."""
    if device in (None, "cpu"):
        yield
        return
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _finish(item: Item) -> Item:
    if isinstance(item.value, tuple):
        results = item.value[1]
        results.update({name: own() for name, own in results.items() if isinstance(own, partial)})
        for entry in results.values() if FingerprintStep.name in results else ():
            if isinstance(entry, Entry):
                entry.attrs["fingerprint"] = results[FingerprintStep.name]
    return item


def _groups(items: Iterable[Item], seconds: float) -> Iterator[list[Item]]:
    group: list[Item] = []
    footage, held = 0.0, 0
    for item in items:
        group.append(item)
        if isinstance(item.value, list):
            footage += item.seconds
            held += sum(frames.bytes for frames in item.value)
        if not held or footage >= seconds or held >= _GROUP_BYTES:
            yield group
            group, footage, held = [], 0.0, 0
    yield group


def _compute(group: list[Item], steps: Sequence[Step]) -> Iterator[Item]:
    decoded: list[list[Frames]] = [item.value for item in group if isinstance(item.value, list)]
    results: dict[Clip, dict[str, Any]] = defaultdict(dict)
    for number, step in enumerate(steps):
        alike: dict[View, list[Frames]] = defaultdict(list)
        for frames in decoded:
            alike[frames[number].view].append(frames[number])
        for batch in alike.values():
            for one, result in zip(batch, step.compute(batch), strict=True):
                results[one.clip][step.name] = result
    for item in group:
        if isinstance(item.value, list):
            clip = item.value[0].clip
            yield Item((clip, results[clip]), item.share, item.seconds)
        else:
            yield item
