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
from typing import Any, TypeVar

T = TypeVar("T")
_END = object()


def cores() -> int:
    """Count the cores that this process may use, which under Slurm is not the machine's."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def in_order(
    tasks: Iterable[Callable[[], Iterable[T]]], workers: int, depth: int = 1
) -> Generator[T, None, None]:
    """Run up to `workers` tasks at once, and yield their items in the tasks' order.

    A task waits when `depth` of its items are unread, which bounds memory.
    """
    stop = threading.Event()

    def put(out: queue.Queue[Any], item: object) -> bool:
        while not stop.is_set() and threading.main_thread().is_alive():
            with suppress(queue.Full):
                out.put(item, timeout=0.1)
                return True
        return False

    def work(task: Callable[[], Iterable[T]], out: queue.Queue[Any]) -> None:
        try:
            for item in task():
                if not put(out, (item, None)):
                    return
            put(out, (_END, None))
        except BaseException as error:
            put(out, (_END, error))

    running: deque[queue.Queue[Any]] = deque()
    waiting = iter(tasks)
    try:
        while True:
            while len(running) < workers and (task := next(waiting, None)) is not None:
                running.append(queue.Queue(depth + 1))
                threading.Thread(target=work, args=(task, running[-1])).start()
            if not running:
                return
            item, error = running[0].get()
            if error is not None:
                raise error
            if item is _END:
                running.popleft()
            else:
                yield item
    finally:
        stop.set()
