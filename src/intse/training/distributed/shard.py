"""One process's part of a model: the whole network, and one range of the entity table's rows."""

import os
import re
from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor

from intse.evaluation.metrics import Ranks
from intse.evaluation.ranking import rank
from intse.evaluation.scorer import Scorer
from intse.graph.answers import AnswerIndex, sorted_distinct
from intse.graph.graph import Facts, Ids
from intse.graph.types import RelationTypes
from intse.models.table import Share, Window
from intse.models.weights import hollow_model
from intse.settings import Settings
from intse.training.distributed import exchange

Tensors = Mapping[str, Tensor]

_OF_ENTITIES = re.compile(r"((optimizer\.)?model\.)?entities\.")


class Shard:
    def __init__(
        self, sizes: tuple[int, int], settings: Settings, device_type: str, weights: Tensors
    ) -> None:
        self.device = torch.device(device_type)
        if device_type == "cuda":
            self.device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
            torch.cuda.set_device(self.device)
        self.model = hollow_model(*sizes, settings)
        self.rows = exchange.own_share(self.model.entity_count)
        count = self.rows.stop - self.rows.start
        biases = torch.empty(count) if self.model.entity_bias else None
        self.model.entities.hold(torch.empty(count, self.model.entities.dimension), biases)
        self.fill(self.model.to(self.device).state_dict(), weights)

    def fill(self, held: Tensors, whole: Tensors) -> None:
        """From tensors that only the first process has."""
        for name, tensor in held.items():
            exchange.hand_out(
                None if torch.distributed.get_rank() else whole[name],
                tensor,
                by_rows=_is_sharded(name, tensor),
            )

    def whole(self, held: Tensors) -> Tensors:
        """In the first process, the tensors as a single process would hold them."""
        return {
            name: exchange.gather(tensor, self.model.entity_count) if _is_sharded(name, tensor) else tensor
            for name, tensor in held.items()
        }

    def fetch(self, ids: Ids) -> Window:
        """These sorted rows, from their owners. Every process asks for the same ones."""
        counts, places = self._owners(ids)
        fetched = []
        for own in self.model.entities.copy_rows(places):
            fetched.append(own.new_empty(len(ids), *own.shape[1:]))
            pieces = fetched[-1].split(counts)
            pieces[torch.distributed.get_rank()].copy_(own)
            exchange.spread(pieces)
        return Window(torch.from_numpy(ids).to(self.device), *fetched)

    def return_gradients(self, ids: Ids, window: Window) -> None:
        counts, places = self._owners(ids)
        summed = [
            None if own is None else exchange.collect(own.split(counts)) for own in window.row_gradients()
        ]
        self.model.entities.set_row_gradients(places, summed)

    def _owners(self, ids: Ids) -> tuple[list[int], Tensor]:
        """How many of the ids each process owns, and the rows here of this one's."""
        ends = np.searchsorted(ids, [rows.stop for rows in exchange.shares(self.model.entity_count)])
        own = ids[(ids >= self.rows.start) & (ids < self.rows.stop)] - self.rows.start
        return np.diff(ends, prepend=0).tolist(), torch.from_numpy(own).to(self.device)

    def rank(
        self,
        facts: Facts,
        known: AnswerIndex,
        advance: Callable[[int], None] = lambda _: None,
        types: RelationTypes | None = None,
        dtype: torch.dtype = torch.float32,
    ) -> Ranks:
        """Each process scores its own entities."""
        asking = self.fetch(sorted_distinct(facts[:, ::2].ravel()))
        with self.model.eval().reading(Share(self.model.entities, asking)):
            scorer = _ShardScorer(self.model, dtype=dtype)
            scorer.columns = self.rows
            return rank(scorer, facts, known, advance, types)


def _is_sharded(name: str, tensor: Tensor) -> bool:
    return tensor.dim() > 0 and _OF_ENTITIES.match(name) is not None


class _ShardScorer(Scorer):
    def total(self, values: Tensor) -> Tensor:
        exchange.add_up([values])
        return values
