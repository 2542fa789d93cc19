"""Threads that each take whole jobs.

PyTorch shares out each operation and then waits for every thread. Small operations gain little from that, and
one busy core holds all of them up. Whole jobs wait only once, and a free thread takes the next.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from typing import TypeVar

import torch

Result = TypeVar("Result")


class Workers:
    """Up to `most` of them, which divide the caller's PyTorch threads. One worker is the caller itself."""

    def __init__(self, most: int) -> None:
        threads = torch.get_num_threads()
        self.count = min(most, threads)
        self._pool = None
        if self.count > 1:
            self._pool = ThreadPoolExecutor(self.count, "intse")
            all_started = Barrier(self.count)
            # One core is spared, since threads that share an operation all wait for any that is busy.
            each = max(1, (threads - 1) // self.count)
            self.run([lambda: _start_worker(each, all_started)] * self.count)
            torch.set_num_threads(threads)  # the count last set is also that of any thread yet to start

    def run(self, jobs: Iterable[Callable[[], Result]]) -> list[Result]:
        """Their results, in order."""
        if self._pool is None:
            return [job() for job in jobs]
        return list(self._pool.map(lambda job: job(), jobs))


def _start_worker(threads: int, all_started: Barrier) -> None:
    torch.get_num_threads()  # PyTorch sets a thread's count on first use, which would undo ours
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    all_started.wait()
