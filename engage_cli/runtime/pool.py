"""Workers on a Ray cluster: one a GPU, and one on a node without. The driver alone writes."""

import math
import os
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from engage_cli import __version__
from engage_cli.runtime.actor import Actor, Make, Message, Setup
from engage_cli.runtime.cluster import connected
from engage_cli.runtime.errors import EngageError, InputError, UsageError
from engage_cli.runtime.reporter import Reporter

TRIES = 3
_LOSSES_IN_A_ROW = 8
"""For each worker. After so many with no batch done, the fault is not one input's."""
_BATCH_SECONDS = 30.0
_LOOK_SECONDS = 2.0
_PATIENCE_SECONDS = 60.0


@dataclass(frozen=True)
class Lost:
    """Takes the place of a value when a worker is gone. Its batch begins again."""

    given_up: Any = None
    """The item, if it has cost `TRIES` workers on its own. It is not tried again."""


@dataclass(eq=False)
class Worker:
    actor: Any
    call: Any
    """The call whose messages are awaited, or None while it is idle."""
    make: Any = None
    batch: list[int] = field(default_factory=list)
    size: int = 1
    began: float = 0.0


class _Backlog:
    """The numbers of the items that are still to do."""

    def __init__(self, items: int, most: int) -> None:
        self._fresh, self._most = deque(range(items)), most
        self._again: deque[list[int]] = deque()
        self._losses: Counter[int] = Counter()

    def __bool__(self) -> bool:
        return bool(self._fresh or self._again)

    def take(self, size: int, workers: int) -> list[int]:
        """Batches shrink towards the end, so that all workers finish together."""
        if self._again:
            return self._again.popleft()
        size = min(size, self._most, math.ceil(len(self._fresh) / (2 * workers)))
        return [self._fresh.popleft() for _ in range(size)]

    def put_back(self, batch: list[int]) -> bool:
        """Return a lost batch in halves, which corners an item that kills its worker."""
        if len(batch) == 1:
            self._losses[batch[0]] += 1
            if self._losses[batch[0]] == TRIES:
                return False
        self._again.extend(half for half in (batch[::2], batch[1::2]) if half)
        return True


class Pool:
    def __init__(self, device: str | None, reporter: Reporter) -> None:
        self._device, self._reporter = device, reporter
        self._workers: dict[tuple[str, int], Worker] = {}
        self._looked = -math.inf
        self._losses, self._most_workers = 0, 0

    def run(
        self,
        make: Make,
        items: Sequence[Any],
        answer: Callable[..., Any] = lambda: None,
        most: int = 1,
    ) -> Iterator[tuple[Worker, Any]]:
        """Hand out the items in batches of at most `most`, and yield what the workers send.

        `answer` takes a worker's questions, each after all that the worker sent before it.
        """
        import ray

        backlog, shared = _Backlog(len(items), most), ray.put(make)
        waiting: float | None = time.monotonic()
        for worker in self._workers.values():
            worker.size = 1
        while backlog or any(worker.batch for worker in self._workers.values()):
            self._hire()
            for worker in self._workers.values():
                if worker.call is None and backlog:
                    worker.batch = backlog.take(worker.size, len(self._workers))
                    batch = [items[number] for number in worker.batch]
                    new = None if worker.make is shared else shared
                    worker.call, worker.make = worker.actor.begin.remote(new, batch), shared
                    worker.began, waiting = time.monotonic(), None
            if waiting and time.monotonic() - waiting > _PATIENCE_SECONDS:
                self._reporter.warn("No worker has started yet. Is the cluster busy? Waiting.")
                waiting = None
            calls = {own.call: slot for slot, own in self._workers.items() if own.call}
            ray.wait(list(calls), timeout=_LOOK_SECONDS)
            # Every worker that is ready has its turn, or the first could starve the others.
            for call in ray.wait(list(calls), num_returns=len(calls), timeout=0)[0]:
                worker = self._workers[calls[call]]
                try:
                    messages = ray.get(call)
                except ray.exceptions.RayTaskError as error:
                    raise _failure(error.cause) from error
                except ray.exceptions.RayError as error:
                    self._dismiss(calls[call], error)
                    if worker.batch:
                        again = backlog.put_back(worker.batch)
                        yield worker, Lost(None if again else items[worker.batch[0]])
                else:
                    yield from self._read(worker, messages, answer)

    def _read(
        self, worker: Worker, messages: list[Message], answer: Callable[..., Any]
    ) -> Iterator[tuple[Worker, Any]]:
        answers = []
        for kind, content in messages:
            if kind == "value":
                yield worker, content
            elif kind == "question":
                try:
                    answers.append(answer(*content))
                except InputError as error:
                    answers.append(error)
            elif kind == "error":
                raise content
            else:
                if worker.batch:  # A slow worker keeps to small batches.
                    pace = _BATCH_SECONDS / max(time.monotonic() - worker.began, 1e-3)
                    worker.size, self._losses = math.ceil(len(worker.batch) * min(pace, 8)), 0
                worker.call, worker.batch = None, []
                return
        worker.call = worker.actor.poll.remote(answers)

    def _hire(self) -> None:
        """Fill every place, also on nodes that have joined and where a worker was lost."""
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        if time.monotonic() - self._looked < _LOOK_SECONDS:
            return
        self._looked = time.monotonic()
        setup = Setup(__version__, str(Path.cwd()), os.environ.get("ENGAGE_MODELS"))
        nodes = ray.nodes()  # type: ignore[no-untyped-call]
        for node in (node for node in nodes if node["Alive"]):
            id, cpus = node["NodeID"], int(node["Resources"].get("CPU", 0))
            gpus = 0 if self._device == "cpu" else int(node["Resources"].get("GPU", 0))
            slots = gpus or int(cpus > 0 and self._device != "cuda")
            for slot in (slot for slot in range(slots) if (id, slot) not in self._workers):
                placed = ray.remote(Actor).options(
                    num_cpus=cpus // slots,
                    num_gpus=min(gpus, 1),
                    scheduling_strategy=NodeAffinitySchedulingStrategy(id, soft=False),
                )
                actor: Any = placed.remote("cuda" if gpus else "cpu", slot, slots)
                self._workers[id, slot] = Worker(actor, actor.greet.remote(setup))
        self._most_workers = max(self._most_workers, len(self._workers))
        if not self._workers:
            what = "a GPU" if self._device == "cuda" else "a CPU or a GPU"
            raise EngageError(f"No node of the Ray cluster has {what} to work on.")

    def _dismiss(self, slot: tuple[str, int], error: Exception) -> None:
        import ray

        self._losses += 1
        if self._losses > _LOSSES_IN_A_ROW * self._most_workers:
            raise EngageError(
                f"{self._losses} workers were lost in a row ({_cause(error)}). Are the nodes out "
                "of memory? Put that right and run the same command again."
            ) from error
        worker, self._looked = self._workers.pop(slot), -math.inf
        ray.kill(worker.actor)
        if worker.batch:
            self._reporter.warn(f"A worker was lost ({_cause(error)}). Its work is tried again.")

    def close(self) -> None:
        import ray

        for worker in self._workers.values():
            ray.kill(worker.actor)


def _cause(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


def _failure(error: BaseException) -> EngageError:
    return EngageError(
        f"A worker cannot take up the work: {_cause(error)}. "
        "Install the same engage and extras on every node."
    )


@contextmanager
def pool_at(address: str | None, device: str | None, reporter: Reporter) -> Iterator[Pool | None]:
    """Give the workers of the cluster at `address`, or None without one."""
    if address is None:
        yield None
        return
    if device and device.lower() not in ("auto", "cpu", "cuda"):
        raise UsageError(f"With --ray, --device is cpu or cuda, not {device}. Ray picks the GPUs.")
    with connected(address):
        pool = Pool(device and device.lower(), reporter)
        try:
            yield pool
        finally:
            pool.close()
