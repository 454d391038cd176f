"""Workers on a Ray cluster: one for each GPU, and one on a node without. Only the driver writes."""

import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from engage_cli import __version__
from engage_cli.runtime.actor import Actor, Make, Message, Setup
from engage_cli.runtime.backlog import Backlog
from engage_cli.runtime.cluster import connected
from engage_cli.runtime.errors import EngageError, InputError, UsageError
from engage_cli.runtime.reporter import Reporter

TRIES = 3
"""How many workers an item may cost on its own before it is given up."""
_LOSSES_IN_A_ROW = 8
"""For each worker. After so many with no batch done, the fault is not one input's."""
_BATCH_SECONDS = 30.0
"""How long a batch should take."""
_MOST_GROWTH = 8
"""A worker's next batch is at most this many times its last."""
_SHORTEST_BATCH_SECONDS = 1e-3
"""Keeps an instant batch from dividing by zero."""
_LOOK_SECONDS = 2.0
"""How often the cluster is searched for places without a worker."""
_PATIENCE_SECONDS = 60.0
"""After this long without a worker, the user is told."""


@dataclass(frozen=True)
class Lost:
    """Takes the place of a value when a worker is gone. Its batch begins again."""

    given_up: Any = None
    """The item, if it has cost `TRIES` workers on its own. It is not tried again."""


@dataclass(eq=False)
class Worker:
    """What the driver knows of one worker."""

    actor: Any
    """Ray's handle of its `Actor`."""
    call: Any
    """Ray's reference to the call whose messages are awaited, or None while it is idle."""
    make: Any = None
    """Ray's reference to the `Make` that it ran last."""
    batch: list[int] = field(default_factory=list)
    """The numbers of the items that it is working on."""
    next_size: int = 1
    """How many items it should get next."""
    began: float = 0.0
    """When it got its batch, by `time.monotonic`."""


class _Place(NamedTuple):
    node: str
    slot: int


class Pool:
    """The workers of the cluster that this process is connected to. `pool_at` makes one.

    Args:
        device: "cpu" or "cuda" to use only those. Otherwise each node uses the best that it has.
        reporter: Is told of lost workers and long waits.
    """

    def __init__(self, device: str | None, reporter: Reporter) -> None:
        self._device = device
        self._reporter = reporter
        self._workers: dict[_Place, Worker] = {}
        self._last_look = -math.inf
        self._losses_in_a_row = 0
        self._most_workers = 0

    def run(
        self,
        make: Make,
        items: Sequence[Any],
        answer: Callable[..., Any] = lambda: None,
        most: int = 1,
    ) -> Iterator[tuple[Worker, Any]]:
        """Hand out the items in batches, and collect what the workers send.

        Args:
            make: Builds the work, once in each worker.
            items: What is to be done, in the order in which to hand it out.
            answer: Takes a worker's questions, each after all that the worker sent before it.
            most: The most items that a batch may have.

        Yields:
            A worker with a value that it sent, or with `Lost`.

        Raises:
            EngageError: No node can do the work, or too many workers are lost. An error that the
                work raises in a worker is raised here as it is.
        """
        import ray

        backlog = Backlog(len(items), most, TRIES)
        shared_make = ray.put(make)
        waiting_since: float | None = time.monotonic()
        for worker in self._workers.values():
            worker.next_size = 1
        while backlog or any(worker.batch for worker in self._workers.values()):
            self._hire()
            for worker in self._workers.values():
                if worker.call is None and backlog:
                    worker.batch = backlog.take(worker.next_size, len(self._workers))
                    _begin(worker, shared_make, [items[number] for number in worker.batch])
                    waiting_since = None
            if waiting_since and time.monotonic() - waiting_since > _PATIENCE_SECONDS:
                self._reporter.warn("No worker has started yet. Is the cluster busy? Waiting.")
                waiting_since = None
            yield from self._collect(backlog, items, answer)

    def close(self) -> None:
        """End every worker."""
        import ray

        for worker in self._workers.values():
            ray.kill(worker.actor)

    def _collect(
        self, backlog: Backlog, items: Sequence[Any], answer: Callable[..., Any]
    ) -> Iterator[tuple[Worker, Any]]:
        """Wait a while for messages, and read those of every worker that has any."""
        import ray

        places = {worker.call: place for place, worker in self._workers.items() if worker.call}
        ray.wait(list(places), timeout=_LOOK_SECONDS)
        # Every worker that is ready has its turn, or the first could starve the others.
        ready_calls, _ = ray.wait(list(places), num_returns=len(places), timeout=0)
        for call in ready_calls:
            worker = self._workers[places[call]]
            try:
                messages = ray.get(call)
            except ray.exceptions.RayTaskError as error:
                raise EngageError(
                    f"A worker cannot take up the work: {_first_line(error.cause)}. "
                    "Install the same engage and extras on every node."
                ) from error
            except ray.exceptions.RayError as error:
                self._dismiss(places[call], error)
                if worker.batch:
                    is_retried = backlog.put_back(worker.batch)
                    yield worker, Lost(None if is_retried else items[worker.batch[0]])
            else:
                yield from self._read(worker, messages, answer)

    def _read(
        self, worker: Worker, messages: list[Message], answer: Callable[..., Any]
    ) -> Iterator[tuple[Worker, Any]]:
        """Act on a worker's messages, and ask it for more unless it is done."""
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
                self._release(worker)
                return
        worker.call = worker.actor.poll.remote(answers)

    def _release(self, worker: Worker) -> None:
        """Mark a worker idle, after its greeting or a batch. A slow one keeps to small batches."""
        if worker.batch:
            seconds = max(time.monotonic() - worker.began, _SHORTEST_BATCH_SECONDS)
            growth = min(_BATCH_SECONDS / seconds, _MOST_GROWTH)
            worker.next_size = math.ceil(len(worker.batch) * growth)
            self._losses_in_a_row = 0
        worker.call = None
        worker.batch = []

    def _hire(self) -> None:
        """Fill every place, also on nodes that have joined and where a worker was lost."""
        import ray

        if time.monotonic() - self._last_look < _LOOK_SECONDS:
            return
        self._last_look = time.monotonic()
        for node in ray.nodes():  # type: ignore[no-untyped-call]
            if node["Alive"]:
                self._hire_on(node["NodeID"], node["Resources"])
        self._most_workers = max(self._most_workers, len(self._workers))
        if not self._workers:
            needed = "a GPU" if self._device == "cuda" else "a CPU or a GPU"
            raise EngageError(f"No node of the Ray cluster has {needed} to work on.")

    def _hire_on(self, node: str, resources: dict[str, float]) -> None:
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        cpus = int(resources.get("CPU", 0))
        gpus = 0 if self._device == "cpu" else int(resources.get("GPU", 0))
        if gpus:
            slots = gpus
        elif cpus > 0 and self._device != "cuda":
            slots = 1
        else:
            return
        setup = Setup(__version__, str(Path.cwd()), os.environ.get("ENGAGE_MODELS"))
        for slot in range(slots):
            place = _Place(node, slot)
            if place in self._workers:
                continue
            placed = ray.remote(Actor).options(
                num_cpus=cpus // slots,
                num_gpus=min(gpus, 1),
                scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False),
            )
            actor: Any = placed.remote("cuda" if gpus else "cpu", slot, slots)
            self._workers[place] = Worker(actor, actor.greet.remote(setup))

    def _dismiss(self, place: _Place, error: Exception) -> None:
        """Forget a lost worker, so that the next look fills its place."""
        import ray

        self._losses_in_a_row += 1
        cause = _first_line(error)
        if self._losses_in_a_row > _LOSSES_IN_A_ROW * self._most_workers:
            raise EngageError(
                f"{self._losses_in_a_row} workers were lost in a row ({cause}). Are the nodes out "
                "of memory? Put that right and run the same command again."
            ) from error
        worker = self._workers.pop(place)
        self._last_look = -math.inf
        ray.kill(worker.actor)
        if worker.batch:
            self._reporter.warn(f"A worker was lost ({cause}). Its work is tried again.")


def _begin(worker: Worker, shared_make: object, batch: list[Any]) -> None:
    """Start a worker on a batch. One that has built this work already keeps it."""
    new_make = None if worker.make is shared_make else shared_make
    worker.call = worker.actor.begin.remote(new_make, batch)
    worker.make = shared_make
    worker.began = time.monotonic()


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


@contextmanager
def pool_at(address: str | None, device: str | None, reporter: Reporter) -> Iterator[Pool | None]:
    """Connect to a cluster for the length of a `with` block.

    Args:
        address: local, auto or HOST:PORT. None means no cluster.
        device: auto, cpu or cuda. None is auto.
        reporter: Is told of lost workers and long waits.

    Yields:
        The cluster's workers, or None without an address.

    Raises:
        UsageError: The device names a particular GPU.
        EngageError: Ray is not installed, or the cluster cannot be reached.
    """
    if address is None:
        yield None
        return
    if device and device.lower() not in ("auto", "cpu", "cuda"):
        raise UsageError(f"With --ray, --device is cpu or cuda, not {device}. Ray picks the GPUs.")
    with connected(address):
        pool = Pool(device.lower() if device else None, reporter)
        try:
            yield pool
        finally:
            pool.close()
