"""A worker's side of the pool. It works in a thread, while the driver collects its messages."""

import os
import queue
import socket
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from engage_cli import __version__
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.process import tune_process

_MOST_UNREAD = 64
"""A worker waits when the driver is this many messages behind."""


class Message(NamedTuple):
    """What a worker tells the driver.

    It is a pair in every version of engage, so that a node with another version can say so.
    """

    kind: Literal["value", "question", "done", "error"]
    content: Any = None
    """The value, the question's arguments, nothing, or the exception."""


class Link:
    """A worker's line to the driver.

    Args:
        device: What the worker computes on, "cpu" or "cuda".
    """

    def __init__(self, device: str) -> None:
        self.device = device
        self.outbox: queue.Queue[Message] = queue.Queue(_MOST_UNREAD)
        self.answers: queue.Queue[Any] = queue.Queue()

    def send(self, value: object) -> None:
        """Send a value to the driver, waiting if the driver is far behind.

        Args:
            value: Anything that can be pickled. `Pool.run` yields it.
        """
        self.outbox.put(Message("value", value))

    def ask(self, *question: object) -> Any:
        """Put a question to the driver, and wait. Only one thread may ask.

        Args:
            *question: The arguments for the `answer` function of `Pool.run`.

        Returns:
            What that function returned.

        Raises:
            InputError: That function raised it.
        """
        self.outbox.put(Message("question", question))
        answer = self.answers.get()
        if isinstance(answer, Exception):
            raise answer
        return answer


Work = Callable[[list[Any]], None]
"""Does one batch of items, and sends the results over the link."""
Make = Callable[[Link], Work]
"""Called once in each worker, so what it loads serves all of that worker's batches."""


@dataclass(frozen=True)
class Setup:
    """What a worker takes over from the driver."""

    version: str
    """Of engage."""
    folder: str
    """The working directory."""
    models: str | None
    """The value of $ENGAGE_MODELS."""


class Actor:
    """A worker's process. Each method returns the worker's next messages.

    Args:
        device: What it computes on, "cpu" or "cuda".
        slot: Its number among the workers of its node, from 0.
        slots: How many workers share the node.
    """

    def __init__(self, device: str, slot: int, slots: int) -> None:
        self._link = Link(device)
        self._slot = slot
        self._slots = slots
        self._work: Work | None = None

    def greet(self, setup: Setup) -> list[Message]:
        """Set the process up as the driver is, on its share of the node's cores.

        Args:
            setup: The driver's version and surroundings.

        Returns:
            "done", or an error if this node has another version.
        """
        if setup.version != __version__:
            error = EngageError(
                f"The node {socket.gethostname()} has engage {__version__}, not {setup.version}. "
                "Install the same on every node."
            )
            return [Message("error", error)]
        tune_process()
        with suppress(OSError):
            os.chdir(setup.folder)
        if setup.models:
            os.environ.setdefault("ENGAGE_MODELS", setup.models)
        if hasattr(os, "sched_setaffinity"):  # A runner decodes on every core that it may use.
            cores = sorted(os.sched_getaffinity(0))
            os.sched_setaffinity(0, cores[self._slot :: self._slots] or cores)
        return [Message("done")]

    def begin(self, make: Make | None, batch: list[Any]) -> list[Message]:
        """Start on a batch.

        Args:
            make: Builds the work. With None, the work of the batch before goes on.
            batch: The items.

        Returns:
            At least one message.
        """
        threading.Thread(target=self._run, args=(make, batch), daemon=True).start()
        return self.poll([])

    def poll(self, answers: list[Any]) -> list[Message]:
        """Hand over the driver's answers, and wait for more messages.

        Args:
            answers: One for each question among the last messages.

        Returns:
            All messages that are waiting, and at least one.
        """
        for answer in answers:
            self._link.answers.put(answer)
        outbox = self._link.outbox
        messages = [outbox.get()]
        for _ in range(outbox.qsize()):
            messages.append(outbox.get())
        return messages

    def _run(self, make: Make | None, batch: list[Any]) -> None:
        try:
            if make:
                self._work = None  # The old networks make room first.
                self._work = make(self._link)
            assert self._work
            self._work(batch)
            self._link.outbox.put(Message("done"))
        except BaseException as error:
            error.add_note(f"On the node {socket.gethostname()}:\n{traceback.format_exc()}")
            self._link.outbox.put(Message("error", error))
