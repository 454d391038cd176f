"""Ordered work on threads.

Decoding, hashing and torch all release the GIL. Threads therefore use every core without copying
frames between processes, and there is nothing to fork or spawn.
"""

import os
import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

_CHECK_SECONDS = 0.1
"""How often a waiting task checks whether its reader is still there."""


@dataclass(frozen=True)
class _End:
    """Follows a task's last item."""

    error: BaseException | None = None
    """What ended the task early."""


def cores() -> int:
    """Count the cores that this process may use, which under Slurm are not all the machine's.

    Returns:
        At least 1.
    """
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_order(
    tasks: Iterable[Callable[[], Iterable[T]]], workers: int, depth: int = 1
) -> Generator[T, None, None]:
    """Run tasks side by side, each in a thread. Closing the generator stops them.

    Args:
        tasks: Functions that each give some items. The next is taken only once it can start.
        workers: How many tasks may run at once.
        depth: A task waits when it is more than this many items ahead, which bounds memory.

    Yields:
        The first task's items, then the second's, and so on. An error in a task is raised here,
        after the items that came before it.
    """
    stop = threading.Event()
    outboxes: deque[queue.Queue[T | _End]] = deque()
    waiting = iter(tasks)
    try:
        while True:
            while len(outboxes) < workers:
                task = next(waiting, None)
                if task is None:
                    break
                outboxes.append(queue.Queue(depth + 1))
                threading.Thread(target=_work, args=(task, outboxes[-1], stop)).start()
            if not outboxes:
                return
            item = outboxes[0].get()
            if not isinstance(item, _End):
                yield item
            elif item.error is not None:
                raise item.error
            else:
                outboxes.popleft()
    finally:
        stop.set()


def _work(
    task: Callable[[], Iterable[T]], outbox: queue.Queue[T | _End], stop: threading.Event
) -> None:
    def deliver(item: T | _End) -> bool:
        """Wait for room in the outbox. False means that nobody reads it any more."""
        while not stop.is_set() and threading.main_thread().is_alive():
            with suppress(queue.Full):
                outbox.put(item, timeout=_CHECK_SECONDS)
                return True
        return False

    try:
        for item in task():
            if not deliver(item):
                return
        deliver(_End())
    except BaseException as error:
        deliver(_End(error))
