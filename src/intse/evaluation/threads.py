"""Blocks of work, shared between as many threads as PyTorch would use."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Block = TypeVar("Block")
Result = TypeVar("Result")


def in_threads(work: Callable[[Block], Result], blocks: Iterable[Block]) -> list[Result]:
    """The results, in order."""
    blocks, threads = list(blocks), torch.get_num_threads()
    if threads == 1 or len(blocks) < 2:
        return list(map(work, blocks))
    pool = ThreadPoolExecutor(threads, initializer=_work_alone)
    try:
        return list(pool.map(work, blocks))
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)  # the count last set is also that of any thread yet to start


def _work_alone() -> None:
    torch.get_num_threads()  # PyTorch sets a thread's count on first use, which would undo ours
    torch.set_num_threads(1)
