"""The one chunked scorer behind evaluation and prediction."""

from collections.abc import Callable, Generator, Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from intse.evaluation.query_vectors import QueryVectors
from intse.evaluation.tiles import MANY_ENTITIES, RoughTiles, Tiles, finite
from intse.graph.graph import Ids
from intse.hardware import working_in
from intse.hardware.workers import as_they_come
from intse.models import Model
from intse.rules.arrays import blocks

MEMORY_BUDGET = 256 << 20
_MOST_ROWS = 512  # more would fall out of cache
# An allocator reuses a block of this many scores. A larger one is mapped afresh, at a cost for each page.
_REUSED_SCORES = 3 << 20
_LEAST_ROWS = 64  # that repay reading the table of entities


class Scorer:
    """Scores queries in chunks of about `memory_budget` bytes, with a model in eval mode.

    `dtype` is the precision of the network that makes the query vectors. Scores are always float32.
    """

    def __init__(
        self, model: Model, memory_budget: int = MEMORY_BUDGET, dtype: torch.dtype = torch.float32
    ) -> None:
        self.model, self.dtype = model, dtype
        self.device = model.entities.device
        self.memory_budget = memory_budget
        self.columns = slice(0, model.entity_count)  # the entities that this process scores
        self.vectors: QueryVectors | None = None
        self._is_threaded = False

    @classmethod
    def of_trained(cls, model: Model, dtype: torch.dtype = torch.float32) -> Scorer:
        """For weights that no longer change: it keeps query vectors, and shares chunks between threads.

        A model whose scores are no products keeps to float32, since it would round the scores themselves.
        """
        scorer = cls(model)
        scorer._is_threaded = True
        if type(model).forward is Model.forward and type(model).products is Model.products:
            scorer.dtype, scorer.vectors = dtype, QueryVectors(model, scorer.memory_budget, dtype)
        return scorer

    def total(self, values: Tensor) -> Tensor:
        """Summed over the processes that share the entities out."""
        return values

    def tensor(self, ids: Ids) -> Tensor:
        return torch.as_tensor(np.ascontiguousarray(ids), device=self.device)

    def chunks(
        self, entities: Ids, relations: Ids, candidates: Ids | None = None
    ) -> Iterator[tuple[slice, Tensor]]:
        """Each chunk of the queries with its scores, for candidates as `Model.forward` takes them."""
        chunks, scores_of = self._plan(entities, relations, candidates)
        return ((chunk, scores_of(chunk)) for chunk in chunks)

    def map[Result](
        self, work: Callable[[slice, Tensor], Result], entities: Ids, relations: Ids, *, roughly: bool = False
    ) -> Generator[Result]:
        """What `work` makes of each chunk and its scores for every entity.

        `roughly` lets scores be right to only two digits, where that is faster.
        """
        chunks, scores_of = self._plan(entities, relations, None, roughly=roughly)
        each = as_they_come if self._is_threaded else map
        yield from each(lambda chunk: work(chunk, scores_of(chunk)), chunks)

    def _plan(
        self, entities: Ids, relations: Ids, candidates: Ids | None, *, roughly: bool = False
    ) -> tuple[Iterator[slice], Callable[[slice], Tensor]]:
        model, width = self.model, self.model.entity_count if candidates is None else candidates.shape[-1]
        size = min(max(1, self.memory_budget // (4 * model.working_values(width))), _MOST_ROWS)
        if self.vectors is not None:
            table, rows = self.vectors.find(entities, relations)
            if table.is_cpu:
                size = min(size, max(_LEAST_ROWS, _REUSED_SCORES // width))
            if table.is_cpu and candidates is None and (tiles := self._tiles_for(len(rows), roughly)):
                return blocks(len(rows), size), lambda chunk: tiles.scores(table[rows[chunk]])

        def scores_of(chunk: slice) -> Tensor:
            among = candidates[chunk] if candidates is not None and candidates.ndim == 2 else candidates
            ids = None if among is None else self.tensor(among)
            with torch.no_grad(), working_in(self.dtype, self.device):
                if self.vectors is not None:
                    return finite(model.products(table[self.tensor(rows[chunk])], ids, model.entities))
                return finite(model(self.tensor(entities[chunk]), self.tensor(relations[chunk]), ids))

        return blocks(len(entities), size), scores_of

    def _tiles_for(self, query_count: int, roughly: bool) -> Tiles | None:
        """None where the model's own product is as fast."""
        if roughly and RoughTiles.are_faster(self.model.entities):
            return self._rough_tiles
        is_large = self.model.entity_count >= MANY_ENTITIES and query_count > 1
        return Tiles(self.model.entities) if is_large else None

    @cached_property
    def _rough_tiles(self) -> RoughTiles:
        return RoughTiles(self.model.entities)
