"""Keeping the processes of one training in step, by tensor collectives alone.

Only the first process has the data, the clock and the run folder. It broadcasts each job's graph and record,
and then all run the same stages. Outside such a job, everything here does nothing.
"""

import atexit
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import torch
from safetensors import numpy as safetensors
from torch import distributed

from intse.errors import IntseError

_FINISHED, _FAILED = 0, -1  # sent in place of a job's length


class LostProcess(IntseError):
    pass


class SharedError(IntseError):
    """Every process raises it at the same point, so they are still in step."""


@dataclass
class _World:
    group: Any = None  # whose messages may be waited for as long as the first process works alone
    in_job: bool = False  # it stays so after a failure that leaves the others out of step


_world = _World()


def launched() -> int:
    """How many processes the launcher started."""
    return int(os.environ.get("WORLD_SIZE", 1)) if "RANK" in os.environ else 1


def is_first() -> bool:
    return launched() == 1 or int(os.environ["RANK"]) == 0


def is_shared() -> bool:
    """Whether other processes are working on the present job."""
    return _world.in_job


def join() -> None:
    if _world.group is None:
        if not distributed.is_initialized():
            distributed.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo")
        _world.group = distributed.new_group(backend="gloo", timeout=timedelta(days=30))
        atexit.register(_leave)


def _leave() -> None:
    _world.group = None  # a group that outlived the interpreter would abort it, from one of its threads
    if distributed.is_initialized() and not _world.in_job:
        distributed.destroy_process_group()


@contextmanager
def leading() -> Iterator[None]:
    """In the first process, around any number of jobs. On leaving, the others stop waiting for more."""
    if launched() == 1:
        yield
        return
    join()
    ending = _FAILED
    try:
        yield
        ending = _FINISHED
    finally:
        if not _world.in_job:
            with suppress(LostProcess):
                _broadcast(torch.tensor([ending]))


@contextmanager
def sharing(job: Mapping[str, bytes]) -> Iterator[None]:
    """In the first process: send the others a job, and do it with them."""
    packed = safetensors.save({name: np.frombuffer(content, np.uint8) for name, content in job.items()})
    _broadcast(torch.tensor([len(packed)]))
    _broadcast(torch.frombuffer(bytearray(packed), dtype=torch.uint8))
    with in_job():
        yield


def jobs() -> Iterator[dict[str, bytes]]:
    """In the other processes: each job that the first one shares."""
    join()
    while (length := int(_broadcast(torch.tensor([0])))) > 0:
        packed = _broadcast(torch.empty(length, dtype=torch.uint8)).numpy().tobytes()
        yield {name: content.tobytes() for name, content in safetensors.load(packed).items()}
    if length == _FAILED:
        raise IntseError("The first process of this training has stopped, and its message says why.")


@contextmanager
def in_job() -> Iterator[None]:
    _world.in_job = True
    try:
        yield
    except SharedError:
        _world.in_job = False
        raise
    _world.in_job = False


@contextmanager
def waiting_for_first() -> Iterator[None]:
    """Around what the first process does alone. If that fails, the others give the job up too."""
    try:
        yield
    except BaseException:
        with suppress(LostProcess):
            agreed(0, True)
            _world.in_job = False
        raise
    if agreed(0, False)[1]:
        raise SharedError("The first process gave this training up.")


def agreed(seconds: float, flag: bool) -> tuple[float, bool]:
    """The first process's `seconds`, and whether any process has set its `flag`."""
    if not _world.in_job:
        return seconds, flag
    values = torch.tensor([seconds * is_first(), flag], dtype=torch.float64)
    with connected():
        distributed.all_reduce(values, group=_world.group)
    return float(values[0]), bool(values[1])


def _broadcast(values: torch.Tensor) -> torch.Tensor:
    with connected():
        distributed.broadcast(values, 0, _world.group)
    return values


@contextmanager
def connected() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise LostProcess(
            "Another process of this training has stopped, or cannot be reached. The last checkpoint is "
            "intact: continue with --resume, under any number of processes."
        ) from error
