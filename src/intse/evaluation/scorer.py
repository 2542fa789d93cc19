"""The one chunked scorer behind evaluation and prediction."""

from collections.abc import Callable, Generator, Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from intse.errors import IntseError
from intse.evaluation.query_vectors import QueryVectors
from intse.graph.graph import Ids
from intse.hardware import choose_precision, working_in
from intse.hardware.workers import as_they_come
from intse.models import Model
from intse.models.parts.products import linear
from intse.rules.arrays import blocks

MEMORY_BUDGET = 256 << 20
_MOST_ROWS = 512  # more would fall out of cache
# An allocator reuses a block of this many scores. A larger one is mapped afresh, at a cost for each page.
_REUSED_SCORES = 3 << 20
_LEAST_ROWS = 64  # that repay reading the table of entities
_LARGE_TABLE, _ENTITIES_AT_ONCE = 100_000, 8192  # entities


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

        `roughly` lets scores be right to only two or three digits, for a large table or under bfloat16.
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
            repays_tiles = width >= _LARGE_TABLE or (roughly and self.dtype != torch.float32)
            if table.is_cpu and candidates is None and repays_tiles and len(rows) > 1:
                columns = self._rough_vectors if roughly else model.entities.vectors()
                return blocks(len(rows), size), lambda chunk: self._by_tiles(table[rows[chunk]], columns)

        def scores_of(chunk: slice) -> Tensor:
            among = candidates[chunk] if candidates is not None and candidates.ndim == 2 else candidates
            ids = None if among is None else self.tensor(among)
            with torch.no_grad(), working_in(self.dtype, self.device):
                if self.vectors is not None:
                    return finite(model.products(table[self.tensor(rows[chunk])], ids, model.entities))
                return finite(model(self.tensor(entities[chunk]), self.tensor(relations[chunk]), ids))

        return blocks(len(entities), size), scores_of

    @cached_property
    def _rough_vectors(self) -> Tensor:
        return self.model.entities.vectors().to(getattr(torch, choose_precision("auto", self.device)))

    @torch.no_grad()
    def _by_tiles(self, queries: Tensor, columns: Tensor) -> Tensor:
        """NumPy's memory comes in large pages. Mapping small ones would take half as long as the product."""
        scores = torch.from_numpy(np.empty((len(queries), len(columns)), np.float32))
        queries, biases = queries.to(columns.dtype), self.model.entities.biases()
        for tile in blocks(len(columns), _ENTITIES_AT_ONCE):
            products = linear(queries, columns[tile]).float()
            scores[:, tile] = finite(products if biases is None else products.add_(biases[tile]))
        return scores


def finite(scores: Tensor) -> Tensor:
    # The sum is finite only if every score is, and costs less than testing each.
    if not scores.sum().isfinite():
        raise IntseError("The model gives scores that are NaN or infinite, so nothing can be ranked.")
    return scores
