"""Query vectors, kept once made. A fact is scored from both ends, and popular ends come up many times."""

import threading

import numpy as np
import torch
from torch import Tensor

from intse.evaluation.threads import in_threads
from intse.graph.answers import sorted_distinct
from intse.graph.graph import Ids
from intse.models import Model
from intse.rules.arrays import blocks, find_sorted

_MOST_BYTES = 256 << 20
_QUERIES_AT_ONCE = 512


class QueryVectors:
    """For a model in eval mode, whose weights no longer change. When it is full, it starts again."""

    def __init__(self, model: Model, memory_budget: int) -> None:
        self._model, self._lock = model, threading.Lock()
        self._rows_at_once = min(max(1, memory_budget // (4 * model.working_values(0) + 1)), _QUERIES_AT_ONCE)
        self._forget(0)

    def find(self, entities: Ids, relations: Ids) -> tuple[Tensor, Ids]:
        """A table of vectors, and each query's row in it."""
        wanted = relations * self._model.entity_count + entities
        with self._lock:
            distinct = sorted_distinct(wanted)
            new = np.delete(distinct, find_sorted(self._keys, distinct)[0])
            if len(self._keys) + len(new) > len(self._table):
                self._forget(max(len(distinct), _MOST_BYTES // (4 * self._model.entities.dimension)))
                new = distinct
            if len(new):
                self._add(new)
            return self._table, self._rows[np.searchsorted(self._keys, wanted)]

    def _forget(self, room: int) -> None:
        self._keys, self._rows = np.empty((2, 0), np.int64)
        with torch.inference_mode(False):
            self._table = self._model.entities.vectors().new_empty(room, self._model.entities.dimension)

    def _add(self, keys: Ids) -> None:
        model, rows = self._model, len(self._keys) + np.arange(len(keys))
        vectors = self._table[rows[0] : rows[-1] + 1]
        relations, entities = torch.from_numpy(np.stack(np.divmod(keys, model.entity_count))).to(
            vectors.device
        )

        @torch.no_grad()
        def make(block: slice) -> None:
            vectors[block] = model.query(model.entities(entities[block]), model.relations(relations[block]))

        in_threads(make, blocks(len(keys), self._rows_at_once))
        places = np.searchsorted(self._keys, keys)
        self._keys, self._rows = np.insert(self._keys, places, keys), np.insert(self._rows, places, rows)
