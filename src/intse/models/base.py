"""The contract that every model keeps."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from intse.models.parts.dropout import Dropout
from intse.models.parts.products import linear
from intse.settings import Architecture


class Table(nn.Module):
    """One vector for each id, and optionally one bias."""

    def __init__(self, count: int, dimension: int, *, bias: bool = False) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_normal_(torch.empty(count, dimension)))
        self.bias = nn.Parameter(torch.zeros(count)) if bias else None
        self.sparse_gradient = False

    def forward(self, ids: Tensor | None = None) -> Tensor:
        """The vectors of these ids, or of all."""
        return self.weight if ids is None else F.embedding(ids, self.weight, sparse=self.sparse_gradient)

    def biases(self, ids: Tensor | None = None) -> Tensor | None:
        if self.bias is None or ids is None:
            return self.bias
        return self.bias.index_select(0, ids.flatten()).view(ids.shape)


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
    reconstructed: ClassVar[bool] = False  # built from a formula alone, with sizes and training inferred
    entity_bias: ClassVar[bool] = True
    inverse_rows: ClassVar[bool] = True  # whether an inverse relation has an embedding of its own

    def __init__(self, entity_count: int, relation_count: int, settings: Architecture) -> None:
        super().__init__()
        self.entity_count, self.relation_count = entity_count, relation_count
        self.entities = Table(entity_count, settings.dimension, bias=self.entity_bias)
        self.relations = Table((1 + self.inverse_rows) * relation_count, self.relation_dimension(settings))
        self.candidate_dropout = Dropout(settings.candidate_dropout)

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
            return linear(queries, shared, self.entities.biases(candidates))
        if candidates.shape[1] * 64 > self.entity_count:
            # One product with the whole table is faster than gathering this many rows for each query.
            return self.products(queries, None, vectors).gather(1, candidates)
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
