"""Blocks of work, shared between as many threads as PyTorch would use.

PyTorch shares out each operation and waits for every thread, so beside one busy program small operations take
many times as long as on one thread. Whole blocks wait only once.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

Block = TypeVar("Block")
Result = TypeVar("Result")


def in_threads(work: Callable[[Block], Result], blocks: Iterable[Block]) -> list[Result]:
    """The results, in order."""
    return list(as_they_come(work, blocks))


def as_they_come(work: Callable[[Block], Result], blocks: Iterable[Block]) -> Iterator[Result]:
    """The same, for a caller that reports its progress."""
    blocks, threads = list(blocks), torch.get_num_threads()
    if threads == 1 or len(blocks) < 2:
        yield from map(work, blocks)
        return
    with on_one_thread():
        pool = ThreadPoolExecutor(threads, initializer=_work_alone)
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


def _work_alone() -> None:
    torch.get_num_threads()  # PyTorch sets a thread's count on first use, which would undo ours
    torch.set_num_threads(1)
