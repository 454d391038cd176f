"""Which items a pool's workers get next, also after a worker was lost."""

import math
from collections import Counter, deque

_LEAST_BATCHES_A_WORKER = 2
"""What is left is split into at least this many batches for each worker."""


class Backlog:
    """The numbers of the items that are still to do. It is true while there are any.

    Args:
        items: How many items there are.
        largest_batch: The most items that a batch may have.
        tries: How many workers an item may cost on its own before it is given up.
    """

    def __init__(self, items: int, largest_batch: int, tries: int) -> None:
        self._untried = deque(range(items))
        self._largest_batch = largest_batch
        self._tries = tries
        self._lost_batches: deque[list[int]] = deque()
        self._losses: Counter[int] = Counter()

    def __bool__(self) -> bool:
        return bool(self._untried or self._lost_batches)

    def take(self, size: int, workers: int) -> list[int]:
        """Take the next batch. They shrink towards the end, so that all workers finish together.

        Args:
            size: How many items the worker wants.
            workers: How many workers there are.

        Returns:
            The items' numbers. Lost batches come first, whatever their size.
        """
        if self._lost_batches:
            return self._lost_batches.popleft()
        fair_share = math.ceil(len(self._untried) / (_LEAST_BATCHES_A_WORKER * workers))
        size = min(size, self._largest_batch, fair_share)
        return [self._untried.popleft() for _ in range(size)]

    def put_back(self, batch: list[int]) -> bool:
        """Return a lost batch in halves, which isolates an item that kills its worker.

        Args:
            batch: The numbers that `take` gave.

        Returns:
            Whether it will be tried again. False means that its one item is given up.
        """
        if len(batch) == 1:
            self._losses[batch[0]] += 1
            if self._losses[batch[0]] == self._tries:
                return False
        for half in (batch[::2], batch[1::2]):
            if half:
                self._lost_batches.append(half)
        return True
