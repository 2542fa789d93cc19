"""Threads that each take whole jobs.

PyTorch shares out each operation and then waits for every thread. Small operations gain little from that, and
one busy core holds all of them up. Whole jobs wait only once, and a free thread takes the next.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Barrier

import torch


class Workers:
    """Lasting ones, for many short rounds of jobs. Up to `most` divide the caller's PyTorch threads."""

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

    def run[Result](self, jobs: Iterable[Callable[[], Result]]) -> list[Result]:
        """Their results, in order."""
        if self._pool is None:
            return [job() for job in jobs]
        return list(self._pool.map(lambda job: job(), jobs))


def _start_worker(threads: int, all_started: Barrier) -> None:
    _use_threads(threads)
    torch.set_flush_denormal(True)
    all_started.wait()


def _use_threads(count: int) -> None:
    torch.get_num_threads()  # PyTorch sets a thread's count on first use, which would undo ours
    torch.set_num_threads(count)


def in_threads[Block, Result](work: Callable[[Block], Result], blocks: Iterable[Block]) -> list[Result]:
    """One round of work, on threads of its own. The results are in order."""
    return list(as_they_come(work, blocks))


def as_they_come[Block, Result](work: Callable[[Block], Result], blocks: Iterable[Block]) -> Iterator[Result]:
    """The same, for a caller that reports its progress."""
    blocks, threads = list(blocks), torch.get_num_threads()
    if threads == 1 or len(blocks) < 2:
        yield from map(work, blocks)
        return
    with on_one_thread():
        pool = ThreadPoolExecutor(threads, initializer=_use_threads, initargs=(1,))
        try:
            yield from pool.map(work, blocks)
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def on_one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)  # the count last set is also that of any thread yet to start
