"""Query vectors, kept once made. A fact is scored from both ends, and popular ends come up many times."""

import math
import threading

import numpy as np
import torch
from torch import Tensor

from intse.graph.graph import Ids
from intse.hardware import working_in
from intse.hardware.workers import in_threads
from intse.models import Model
from intse.rules.arrays import blocks, distinct, find_sorted

_MOST_BYTES = 256 << 20
_QUERIES_AT_ONCE = 512


class QueryVectors:
    """For a model in eval mode, whose weights no longer change. When it is full, it starts again."""

    def __init__(self, model: Model, memory_budget: int, dtype: torch.dtype) -> None:
        self._model, self._dtype, self._lock = model, dtype, threading.Lock()
        self._rows_at_once = min(max(1, memory_budget // (4 * model.working_values(0) + 1)), _QUERIES_AT_ONCE)
        self._keys, self._rows = np.empty((2, 0), np.int64)  # the sorted queries, and their rows in the table
        self._table = self._empty(0)

    def find(self, entities: Ids, relations: Ids) -> tuple[Tensor, Ids]:
        """The distinct queries' vectors, and each query's row among them."""
        keys, owners = distinct(relations * self._model.entity_count + entities)
        vectors = self._empty(len(keys))
        with self._lock:
            kept, places = find_sorted(self._keys, keys)
            vectors[kept] = self._table[self._rows[places]]
        if len(new := np.delete(np.arange(len(keys)), kept)):
            vectors[new] = made = self._made(keys[new])
            with self._lock:
                self._keep(keys[new], made)
        return vectors, owners

    def _empty(self, count: int) -> Tensor:
        with torch.inference_mode(False):
            return self._model.entities.vectors().new_empty(count, self._model.entities.dimension)

    def _made(self, keys: Ids) -> Tensor:
        model = self._model
        relations, entities = torch.from_numpy(np.stack(np.divmod(keys, model.entity_count))).to(
            model.entities.device
        )

        @torch.no_grad()
        def make(block: slice) -> Tensor:
            with working_in(self._dtype, entities.device):
                vectors = model.query(model.entities(entities[block]), model.relations(relations[block]))
            return vectors.to(self._table.dtype)

        count = math.ceil(len(keys) / self._rows_at_once)
        return torch.cat(in_threads(make, blocks(len(keys), math.ceil(len(keys) / count))))

    def _keep(self, keys: Ids, vectors: Tensor) -> None:
        most = _MOST_BYTES // (4 * vectors.shape[1])
        if len(self._keys) + len(keys) > most:
            self._keys, self._rows, keys = self._keys[:0], self._rows[:0], keys[:most]
        start, stop = len(self._keys), len(self._keys) + len(keys)
        if stop > len(self._table):
            self._table, old = self._empty(min(4 * stop, most)), self._table
            self._table[:start] = old[:start]
        self._table[start:stop] = vectors[: len(keys)]
        places = np.searchsorted(self._keys, keys)
        self._keys = np.insert(self._keys, places, keys)
        self._rows = np.insert(self._rows, places, np.arange(start, stop))
