"""Steps on a GPU as CUDA graphs: each shape of batch is recorded once, and then costs one launch."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from intse.training.batch import PAIRS, Batch, arrays_of, on_device
from intse.training.batches import BatchMaker

log = logging.getLogger("intse")

Step = Callable[[Batch[Tensor], Tensor], Tensor]  # from a batch and a learning rate to the loss

_MOST_GRAPHS, _BUILDERS = 32, 4


def padded(batch: Batch[np.ndarray]) -> Batch[np.ndarray]:
    """To powers of two, so that batches have few shapes. The last item repeats, with no share."""
    arrays, longer = arrays_of(batch), {}
    for name in chain(*PAIRS, ["touched"]):
        if count := len(arrays.get(name, ())):
            extra = (0, (1 << (count - 1).bit_length()) - count)
            longer[name] = np.pad(arrays[name], extra, "constant" if name == "shares" else "edge")
    return replace(batch, **longer)


class Replayer:
    """The host never waits for the GPU."""

    def __init__(self, generator: torch.Generator) -> None:
        self._device = device = generator.device
        self._rate = torch.zeros((), device=device)
        self._recorded: dict[tuple[int, ...], tuple[Batch[Tensor], Callable[[], Tensor]]] = {}
        self._seen: Counter[tuple[int, ...]] = Counter()
        self._recorder: Recorder | None = Recorder(generator)

    def run(self, step: Step, batch: Batch[np.ndarray], rate: float) -> Tensor:
        batch = padded(batch)
        shape = tuple(array.size for array in arrays_of(batch).values())
        moved = on_device(batch, self._device)
        self._rate.fill_(rate)
        self._seen[shape] += 1
        work = partial(step, moved, self._rate)
        if self._recorder and self._seen[shape] == 1:  # libraries choose kernels and allocate on first use
            return self._recorder.warm_up(work)
        try:
            if self._recorder and self._seen[shape] == 2:
                with refusing_to_wait():
                    return self._recorder.warm_up(work)
            if self._recorder and shape not in self._recorded and len(self._recorded) < _MOST_GRAPHS:
                self._recorded[shape] = moved, self._recorder.record(work)
        except RuntimeError as error:  # such as a user's model that reads a value in its forward pass
            log.warning("This model's step cannot be a CUDA graph, so it is slower: %.200s", error)
            self._recorder = None
        if shape not in self._recorded:
            return work()
        inputs, replay = self._recorded[shape]
        for recorded, given in zip(arrays_of(inputs).values(), arrays_of(moved).values(), strict=True):
            recorded.copy_(given)
        return replay().clone()


@contextmanager
def refusing_to_wait() -> Iterator[None]:
    """Find out beforehand whether a step waits for the GPU: a spoiled capture can leave its stream broken."""
    before = torch.cuda.get_sync_debug_mode()
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(before)


class Recorder:
    def __init__(self, generator: torch.Generator) -> None:
        self._generator, self._stream = generator, torch.cuda.Stream(generator.device)
        self._pool = torch.cuda.graph_pool_handle()  # shared, as nothing in it is needed after its step

    def warm_up(self, work: Callable[[], Tensor]) -> Tensor:
        usual = torch.cuda.current_stream(self._stream.device)
        self._stream.wait_stream(usual)
        with torch.cuda.stream(self._stream):
            result = work()
        usual.wait_stream(self._stream)
        return result

    def record(self, work: Callable[[], Tensor]) -> Callable[[], Tensor]:
        graph = torch.cuda.CUDAGraph()
        graph.register_generator_state(self._generator)
        with torch.cuda.graph(graph, self._pool, self._stream):
            result = work()

        def replay() -> Tensor:
            graph.replay()
            return result

        return replay


class BatchesAhead:
    """Builds batches on other threads before their steps, since a GPU's step takes less than one of them."""

    def __init__(self, builder_at: Callable[[int], BatchMaker]) -> None:
        self._builder_at, self._pool = builder_at, ThreadPoolExecutor(_BUILDERS, "intse")
        self._started: dict[int, Future[Batch[np.ndarray]]] = {}

    def at(self, step: int) -> Batch[np.ndarray]:
        self._started = {
            later: self._started.get(later) or self._pool.submit(self._builder_at(later))
            for later in range(step, step + 2 * _BUILDERS)
        }
        return self._started[step].result()
