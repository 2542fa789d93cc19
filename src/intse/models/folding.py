"""Folding in: a row for an entity that training never saw, from its facts, with the network frozen.

An entity's facts are summarised by the mean of its neighbours' rows, the mean of the query vectors that
should find it, and its mix of relations. A ridge regression, fitted to trained entities that are each shown
some of their facts, takes that summary to a row and a bias.
"""

import copy
from collections.abc import Callable
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from intse.graph.answers import AnswerIndex, both_directions, concatenated_ranges, sorted_distinct
from intse.graph.graph import Facts, Ids
from intse.hardware import ordinary_torch
from intse.models.base import Model
from intse.models.texts import TextTable

_EXAMPLES, _EXAMPLES_PER_ENTITY = 6000, 8
_MOST_FACTS_SHOWN = 16
_MOST_ROLES = 512  # the commonest relations and inverses, which the mix tells apart
_RIDGE = 0.01  # for each example, on standardised inputs
_ROUNDS = 3  # in which new entities that are linked pass their rows on to one another
_QUERIES_AT_ONCE = 512


@ordinary_torch()
def with_room(model: Model, entity_count: int, texts: TextTable | None = None) -> Model:
    """A model that shares this one's network, and has its own table of so many entities."""
    shared = {id(part): part for part in chain(model.parameters(), model.buffers())}
    grown = copy.deepcopy(model, shared)
    table = grown.entities
    blank = torch.zeros(entity_count - model.entity_count, table.dimension, device=table.device)
    table.append(blank, blank[:, 0], texts)
    grown.entity_count = entity_count
    return grown


class FoldIn:
    """The regression, for a model in eval mode and the facts that it trained on.

    A link is a fact in either direction, as (neighbour, role, entity). `side_parts` gives the parts of
    trained entities' rows that come from side information, if rows have such parts.
    """

    @ordinary_torch()
    @torch.no_grad()
    def __init__(
        self, model: Model, trained: AnswerIndex, side_parts: Callable[[Ids], Tensor] | None = None
    ) -> None:
        role_sizes = np.bincount(trained.relations, trained.counts, 2 * model.relation_count)
        self._is_trained_role = role_sizes > 0
        self._role_columns = np.minimum(np.argsort(np.argsort(-role_sizes, kind="stable")), _MOST_ROLES)

        rng, linked = np.random.default_rng(0), sorted_distinct(trained.entities)
        entities = rng.permutation(np.repeat(linked, _EXAMPLES_PER_ENTITY))[:_EXAMPLES]
        inputs = self._summaries(model, *some_links(trained, entities, rng), len(entities))
        wanted = _rows_with_biases(model, entities)
        self._width = wanted.shape[1]
        if side_parts:  # estimated too, so that a new entity's real part can take the estimate's place
            wanted = torch.cat([wanted, side_parts(entities)], 1)
        self._centre, self._usual = inputs.mean(0), wanted.mean(0)
        # One scale for all of the mix, or a rare relation would count for as much as a common one.
        spread = inputs.std(0).clamp(min=1e-6)
        spread[-self._role_columns.max() - 2 :] = 0.1
        inputs = (inputs - self._centre) / spread
        gram = (inputs.T @ inputs).double() + _RIDGE * len(inputs) * torch.eye(inputs.shape[1])
        weights = torch.linalg.solve(gram, (inputs.T @ (wanted - self._usual)).double())
        self._weights = weights.float() / spread[:, None]

    @ordinary_torch()
    @torch.no_grad()
    def write_rows(self, model: Model, entities: Ids, facts: Facts, side: Tensor | None = None) -> None:
        """Overwrite the rows of these sorted entities, each from those of the facts that it is in.

        `side` has a vector for each, which is zero where it has no side information. Unless there are
        `side_parts`, it only serves as the row of an entity that has no facts.
        """
        links = both_directions(facts, model.relation_count)
        links = links[np.isin(links[:, 2], entities) & self._is_trained_role[links[:, 1]]]
        owners = np.searchsorted(entities, links[:, 2])
        has_links = torch.from_numpy(np.bincount(owners, minlength=len(entities)) > 0)[:, None]

        def write(estimates: Tensor) -> None:
            rows, side_parts = estimates[:, : self._width].clone(), estimates[:, self._width :]
            if side is not None:
                vectors = rows[:, : side.shape[1]]
                change = side - side_parts if side_parts.numel() else ~has_links * (side - vectors)
                vectors += side.any(1, keepdim=True) * change
            _write(model, entities, rows)

        write(self._usual.expand(len(entities), -1))
        for _ in range(_ROUNDS if np.isin(links[:, 0], entities).any() else min(len(links), 1)):
            summaries = self._summaries(model, owners, links, len(entities))
            write(self._usual + has_links * (summaries - self._centre) @ self._weights)

    def _summaries(self, model: Model, owners: Ids, links: Facts, count: int) -> Tensor:
        """(count, inputs), on the CPU. `owners` says which summary each link belongs to."""
        from scipy import sparse

        sizes = np.maximum(np.bincount(owners, minlength=count), 1).astype(np.float32)
        span = 2 * model.relation_count
        queries, columns = np.unique(links[:, 0] * span + links[:, 1], return_inverse=True)
        neighbours, roles = np.divmod(queries, span)
        shares = sparse.csr_array((1 / sizes[owners], (owners, columns)), (count, len(queries)))
        vectors = torch.cat(
            [_rows_with_biases(model, neighbours), _query_vectors(model, neighbours, roles)], 1
        )
        mix = np.zeros((count, self._role_columns.max() + 1), np.float32)
        np.add.at(mix, (owners, self._role_columns[links[:, 1]]), 1 / sizes[owners])
        return torch.from_numpy(np.column_stack([shares @ vectors.numpy(), mix, sizes**-0.5]))


def some_links(known: AnswerIndex, entities: Ids, rng: np.random.Generator) -> tuple[Ids, Facts]:
    """A few random links to each entity, as a new one might come with: whose each is, and the links."""
    bounds = np.append(known.starts, len(known.answers))
    starts, stops = (bounds[np.searchsorted(known.entities, entities + n)] for n in (0, 1))
    degrees = stops - starts
    counts = np.minimum(degrees, rng.integers(1, _MOST_FACTS_SHOWN + 1, len(entities)))
    # One draw from each of so many equal stretches of its links, which come in order of relation.
    owners, draws = concatenated_ranges(np.zeros_like(counts), counts)
    firsts, lasts = ((draws + n) * degrees[owners] // counts[owners] for n in (0, 1))
    places = starts[owners] + rng.integers(firsts, lasts)
    roles = known.inverse(known.relations[known.queries_at(places)])
    return owners, np.column_stack([known.answers[places], roles, entities[owners]])


def _query_vectors(model: Model, entities: Ids, relations: Ids) -> Tensor:
    """With no columns for a model that makes none, whose rows then come from the rest of the summary."""
    if type(model).query is Model.query:
        return torch.empty(len(entities), 0)
    # A model's `forward` may prepare the rows that it asks with, so it is run up to the product.
    asking = copy.copy(model)
    asking.products = lambda queries, *_: queries  # type: ignore[method-assign]
    queries = torch.from_numpy(np.stack([entities, relations])).to(model.entities.device)
    return torch.cat([asking(*some).cpu() for some in queries.split(_QUERIES_AT_ONCE, 1)])


def _rows_with_biases(model: Model, entities: Ids) -> Tensor:
    table = model.entities
    ids = torch.from_numpy(entities).to(table.device)
    biases = table.biases(ids)
    return (table(ids) if biases is None else torch.column_stack([table(ids), biases])).cpu()


def _write(model: Model, entities: Ids, rows: Tensor) -> None:
    table = model.entities
    ids, rows = torch.from_numpy(entities).to(table.device), rows.to(table.device)
    table.initialise(lambda vectors: vectors.index_copy_(0, ids, rows[:, : table.dimension]))
    if (biases := table.biases()) is not None:
        biases.index_copy_(0, ids, rows[:, -1])
