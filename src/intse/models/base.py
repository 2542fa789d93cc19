"""The contract that every model keeps."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from intse.models.parts.dropout import Dropout
from intse.models.parts.products import linear
from intse.models.table import Table
from intse.settings import Architecture
from intse.settings.groups import SHAPING

# Set while building a model whose entity rows are about to be given, and may be too many to draw first.
hollow = ContextVar("hollow", default=False)


class Model(nn.Module):
    """Scores tails for (entity, relation) queries; higher is better.

    A head query is a tail query on the inverse relation, whose id is the relation's plus `relation_count`.
    Most models define `query` alone. One that is not a product with the entity table overrides `forward`.
    """

    # The published settings for each benchmark, as changes to the defaults in `Settings`.
    published: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    # Where this model's default differs from the default recipe.
    recipe: ClassVar[Mapping[str, Any]] = {}
    # Settings that make this model what it is, under every preset.
    defining: ClassVar[Mapping[str, Any]] = {}
    # The settings of `Architecture` that shape it, besides `dimension`. A change to another is refused.
    reads: ClassVar[tuple[str, ...]] = SHAPING
    reconstructed: ClassVar[bool] = False  # built from a formula alone, with sizes and training inferred
    entity_bias: ClassVar[bool] = True
    inverse_rows: ClassVar[bool] = True  # whether an inverse relation has an embedding of its own

    def __init__(self, entity_count: int, relation_count: int, settings: Architecture) -> None:
        super().__init__()
        self.entity_count, self.relation_count = entity_count, relation_count
        self.entities = Table(0 if hollow.get() else entity_count, settings.dimension, bias=self.entity_bias)
        self.relations = Table((1 + self.inverse_rows) * relation_count, self.relation_dimension(settings))
        self.candidate_dropout = Dropout(settings.candidate_dropout)
        self.candidate_product: Callable[..., Tensor] = linear  # training may thin its backward pass

    @contextmanager
    def reading(self, entities: Table) -> Iterator[None]:
        """Use another table of entities for a while."""
        own, self.entities = self.entities, entities
        try:
            yield
        finally:
            self.entities = own

    def parameter_count(self) -> int:
        return sum(weight.numel() for weight in self.parameters())

    def relation_dimension(self, settings: Architecture) -> int:
        return settings.dimension

    def query(self, entities: Tensor, relations: Tensor) -> Tensor:
        """From two (batch, dimension) embeddings to the vector that candidates are multiplied by."""
        raise NotImplementedError

    def forward(self, entities: Tensor, relations: Tensor, candidates: Tensor | None = None) -> Tensor:
        """(batch, candidates) scores: of every entity, of a shared list, or of a (batch, count) list each."""
        queries = self.query(self.entities(entities), self.relations(relations))
        return self.products(queries, candidates, self.entities)

    def products(
        self, queries: Tensor, candidates: Tensor | None, vectors: Callable[[Tensor | None], Tensor]
    ) -> Tensor:
        """Each query vector times its candidates' `vectors`, plus their biases."""
        if not self.training and torch.is_autocast_enabled(queries.device.type):
            with torch.autocast(queries.device.type, enabled=False):  # rounded scores would tie
                return self.products(queries.float(), candidates, vectors)
        if candidates is None or candidates.dim() == 1:
            shared = self.candidate_dropout(in_working_precision(vectors(candidates)))
            return self.candidate_product(queries, shared, self.entities.biases(candidates))
        if candidates.shape[1] * 64 > self.entities.row_count:
            # One product with the whole table is faster than gathering this many rows for each query.
            return self.products(queries, None, vectors).gather(1, self.entities.places(candidates))
        scores = (self.candidate_dropout(vectors(candidates)) * queries[:, None]).sum(2)
        biases = self.entities.biases(candidates)
        return scores if biases is None else scores + biases

    def penalty(self, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        """The model's own term in the loss, for each fact, from its three embeddings."""
        return cubes(heads) + cubes(tails)

    def working_values(self, candidate_count: int) -> int:
        """About how many numbers one query holds while it is scored. Sizes chunks, and estimates cost."""
        return candidate_count


def cubes(vectors: Tensor) -> Tensor:
    return vectors.abs().pow(3).sum(1)


def in_working_precision(values: Tensor) -> Tensor:
    """Cast as autocast would for a product, so that the steps before the product move less memory."""
    kind = values.device.type
    return values.to(torch.get_autocast_dtype(kind)) if torch.is_autocast_enabled(kind) else values
