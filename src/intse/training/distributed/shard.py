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
from intse.models import Model
from intse.models.table import Share, Window
from intse.models.weights import hollow_model
from intse.settings import Settings
from intse.training.distributed import exchange
from intse.training.gradients import RowGradient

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

    def fetch(self, wanted: list[Ids]) -> list[Tensor]:
        """From their owners, the rows that this process wants. `wanted` has sorted ids for each process."""
        places = self._own_places(wanted)
        own = _side_by_side(self.model.entities.copy_rows(torch.cat(places)))
        return self._apart(exchange.swap(own, list(map(len, places)), _counts_by_owner(wanted, self.model)))

    def return_gradients(self, wanted: list[Ids], gradients: list[Tensor]) -> list[list[RowGradient]]:
        """Send those of the fetched rows to their owners, and take each process's for the rows here."""
        places = self._own_places(wanted)
        counts = list(map(len, places))
        taken = exchange.swap(_side_by_side(gradients), _counts_by_owner(wanted, self.model), counts)
        return [
            [RowGradient(rows, values) for values in self._apart(theirs)]
            for rows, theirs in zip(places, taken.split(counts), strict=True)
        ]

    def _own_places(self, wanted: list[Ids]) -> list[Tensor]:
        owned = (ids[slice(*np.searchsorted(ids, [self.rows.start, self.rows.stop]))] for ids in wanted)
        return [torch.from_numpy(ids - self.rows.start).to(self.device) for ids in owned]

    def _apart(self, rows: Tensor) -> list[Tensor]:
        return [rows[:, :-1].contiguous(), rows[:, -1].contiguous()] if self.model.entity_bias else [rows]

    def rank(
        self,
        facts: Facts,
        known: AnswerIndex,
        advance: Callable[[int], None] = lambda _: None,
        types: RelationTypes | None = None,
        dtype: torch.dtype = torch.float32,
    ) -> Ranks:
        """Each process scores its own entities."""
        ids = sorted_distinct(facts[:, ::2].ravel())
        rows = self.fetch([ids] * torch.distributed.get_world_size())
        asking = Window(torch.from_numpy(ids).to(self.device), *rows)
        with self.model.eval().reading(Share(self.model.entities, asking)):
            scorer = _ShardScorer(self.model, dtype=dtype)
            scorer.columns = self.rows
            return rank(scorer, facts, known, advance, types)


def _side_by_side(rows: list[Tensor]) -> Tensor:
    """Vectors and any biases, to travel in one message."""
    return torch.column_stack(rows)


def _counts_by_owner(wanted: list[Ids], model: Model) -> list[int]:
    """Of the ids that this process wants."""
    ends = [rows.stop for rows in exchange.shares(model.entity_count)]
    return np.diff(np.searchsorted(wanted[torch.distributed.get_rank()], ends), prepend=0).tolist()


def _is_sharded(name: str, tensor: Tensor) -> bool:
    return tensor.dim() > 0 and _OF_ENTITIES.match(name) is not None


class _ShardScorer(Scorer):
    def total(self, values: Tensor) -> Tensor:
        exchange.add_up([values])
        return values
