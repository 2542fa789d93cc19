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
from intse.models.table import Table, Window
from intse.models.weights import hollow_model
from intse.settings import Settings
from intse.training.learner import set_row_gradients
from intse.training.team import exchange
from intse.training.team.orders import together

Tensors = Mapping[str, Tensor]

_OF_ENTITIES = re.compile(r"((optimizer\.)?model\.)?entities\.")


class Shard:
    @together
    def __init__(
        self, sizes: tuple[int, int], settings: Settings, device_type: str, *, weights: Tensors | None = None
    ) -> None:
        self.device = torch.device(device_type)
        if device_type == "cuda":
            self.device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
            torch.cuda.set_device(self.device)
        self.model = hollow_model(*sizes, settings)
        self.rows = exchange.own_share(self.model.entity_count)
        table, count = self.model.entities, self.rows.stop - self.rows.start
        table.hold(*(empty.new_empty(count, *empty.shape[1:]) for empty in table.parameters()))
        self.fill(self.model.to(self.device).state_dict(), weights)

    def fill(self, held: Tensors, whole: Tensors | None) -> None:
        """From tensors that only the first process has."""
        for name, tensor in held.items():
            exchange.hand_out(whole[name] if whole else None, tensor, by_rows=_is_sharded(name, tensor))

    def whole(self, held: Tensors) -> Tensors:
        """In the first process, the tensors as a single process would hold them."""
        return {
            name: exchange.gather(tensor, self.model.entity_count) if _is_sharded(name, tensor) else tensor
            for name, tensor in held.items()
        }

    def fetch(self, ids: Ids) -> Window:
        """These sorted rows, from their owners. Every process asks for the same ones."""
        counts, own = self._owners(ids)
        fetched = []
        for held in self.model.entities.parameters():
            fetched.append(held.new_empty(len(ids), *held.shape[1:]))
            pieces = fetched[-1].split(counts)
            torch.index_select(held.detach(), 0, own, out=pieces[torch.distributed.get_rank()])
            exchange.spread(pieces)
        return Window(torch.from_numpy(ids).to(self.device), *fetched)

    def return_gradients(self, ids: Ids, window: Window) -> None:
        counts, own = self._owners(ids)
        for held, fetched in zip(self.model.entities.parameters(), window.parameters(), strict=True):
            if fetched.grad is not None:
                pieces = fetched.grad.split(counts)
                exchange.collect(pieces)
                set_row_gradients(held, own, pieces[torch.distributed.get_rank()])

    def _owners(self, ids: Ids) -> tuple[list[int], Tensor]:
        """How many of the ids each process owns, and the rows here of this one's."""
        ends = np.searchsorted(ids, [rows.stop for rows in exchange.shares(self.model.entity_count)])
        own = ids[(ids >= self.rows.start) & (ids < self.rows.stop)] - self.rows.start
        return np.diff(ends, prepend=0).tolist(), torch.from_numpy(own).to(self.device)

    @together
    def rank(
        self,
        facts: Facts,
        known: AnswerIndex,
        dtype: torch.dtype = torch.float32,
        *,
        advance: Callable[[int], None] = lambda _: None,
    ) -> Ranks:
        """Each process scores its own entities."""
        asking = self.fetch(sorted_distinct(facts[:, ::2].ravel()))
        with self.model.eval().reading(_OwnCandidates(self.model.entities, asking)):
            scorer = _ShardScorer(self.model, dtype=dtype)
            scorer.columns = self.rows
            return rank(scorer, facts, known, advance)


def _is_sharded(name: str, tensor: Tensor) -> bool:
    return tensor.dim() > 0 and _OF_ENTITIES.match(name) is not None


class _OwnCandidates(Table):
    """All entities means this process's. Those that ask may be any process's."""

    def __init__(self, own: Table, asking: Window) -> None:
        super().__init__(0, own.weight.shape[1])
        self.weight, self.bias, self.asking = own.weight, own.bias, asking

    def forward(self, ids: Tensor | None = None) -> Tensor:
        return self.weight if ids is None else self.asking(ids)


class _ShardScorer(Scorer):
    def total(self, values: Tensor) -> Tensor:
        exchange.add_up([values])
        return values
