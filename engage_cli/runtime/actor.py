"""A worker's side of the pool. It works in a thread, while the driver collects what it says."""

import os
import queue
import socket
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from engage_cli import __version__
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.process import tune_process

Message = tuple[Literal["value", "question", "done", "error"], Any]
_UNREAD = 64
"""A worker waits when the driver is so many messages behind."""


class Link:
    """A worker's line to the driver."""

    def __init__(self, device: str) -> None:
        self.device = device
        self.outbox: queue.Queue[Message] = queue.Queue(_UNREAD)
        self.answers: queue.Queue[Any] = queue.Queue()

    def send(self, value: object) -> None:
        self.outbox.put(("value", value))

    def ask(self, *question: object) -> Any:
        """Wait for the driver's answer. Only one thread may ask."""
        self.outbox.put(("question", question))
        if isinstance(answer := self.answers.get(), Exception):
            raise answer
        return answer


Work = Callable[[list[Any]], None]
Make = Callable[[Link], Work]
"""Called once in each worker, so what it loads serves all of that worker's batches."""


@dataclass(frozen=True)
class Setup:
    """What a worker takes over from the driver."""

    version: str
    folder: str
    models: str | None


class Actor:
    """Each method gives the worker's next messages."""

    def __init__(self, device: str, slot: int, slots: int) -> None:
        self._link, self._slot, self._slots = Link(device), slot, slots
        self._work: Work | None = None

    def greet(self, setup: Setup) -> list[Message]:
        if setup.version != __version__:
            cause = f"has engage {__version__}, not {setup.version}. Install the same on every node"
            return [("error", EngageError(f"The node {socket.gethostname()} {cause}."))]
        tune_process()
        with suppress(OSError):
            os.chdir(setup.folder)
        if setup.models:
            os.environ.setdefault("ENGAGE_MODELS", setup.models)
        if hasattr(os, "sched_setaffinity"):  # A runner decodes on every core that it may use.
            cores = sorted(os.sched_getaffinity(0))
            os.sched_setaffinity(0, cores[self._slot :: self._slots] or cores)
        return [("done", None)]

    def begin(self, make: Make | None, batch: list[Any]) -> list[Message]:
        """Without `make`, the work of the batch before goes on."""
        threading.Thread(target=self._run, args=(make, batch), daemon=True).start()
        return self.poll([])

    def poll(self, answers: list[Any]) -> list[Message]:
        for answer in answers:
            self._link.answers.put(answer)
        outbox = self._link.outbox
        return [outbox.get(), *(outbox.get() for _ in range(outbox.qsize()))]

    def _run(self, make: Make | None, batch: list[Any]) -> None:
        try:
            if make:
                self._work = None  # The old networks make room first.
                self._work = make(self._link)
            assert self._work
            self._work(batch)
            self._link.outbox.put(("done", None))
        except BaseException as error:
            error.add_note(f"On the node {socket.gethostname()}:\n{traceback.format_exc()}")
            self._link.outbox.put(("error", error))
