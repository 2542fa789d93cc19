"""Filtered ranks: 1, plus the rivals that score higher, plus half of those that score the same."""

from collections.abc import Callable
from contextlib import closing

import numpy as np
import torch
from torch import Tensor

from intse.evaluation.metrics import Ranks
from intse.evaluation.scorer import Scorer
from intse.graph.answers import AnswerIndex, both_directions
from intse.graph.graph import Facts, Ids
from intse.graph.types import RelationTypes

_CACHED_VALUES = 2**18
_LAST_PLACE = -1e30  # finite, so that an answer there can be compared with the rest


def rank(
    scorer: Scorer,
    facts: Facts,
    known: AnswerIndex | None,
    advance: Callable[[int], None] = lambda _: None,
    types: RelationTypes | None = None,
) -> Ranks:
    """The rank of each fact's tail, then of each head, leaving out the other answers in `known`.

    With `types`, entities that a relation does not take tie in last place.
    """
    model = scorer.model
    directed = both_directions(facts, model.relation_count)
    # Each distinct query is scored once, however many of its answers are ranked.
    keys = directed[:, 0] * (2 * model.relation_count) + directed[:, 1]
    order = np.argsort(keys)
    _, firsts, query_of = np.unique(keys[order], return_index=True, return_inverse=True)
    entities, relations, _ = directed[order[firsts]].T
    copies, originals = map(scorer.tensor, _identical_entities(scorer))

    ranks = np.empty(len(directed))

    def rank_chunk(chunk: slice, scores: Tensor) -> int:
        scores[:, copies] = scores[:, originals]
        if types is not None:
            taken = scorer.tensor(types.takes[relations[chunk]])
            groups = scorer.tensor(types.group_of[scorer.columns])
            scores.masked_fill_(~taken.index_select(1, groups), _LAST_PLACE)
        ranked = slice(*np.searchsorted(query_of, [chunk.start, chunk.stop]))
        rows = scorer.tensor(query_of[ranked] - chunk.start)
        held, answers = _held(scorer, np.arange(len(rows)), directed[order[ranked], 2])
        targets = scorer.total(scores.new_zeros(len(rows)).index_copy_(0, held, scores[rows[held], answers]))
        if known is not None:
            scores[_held(scorer, *known.answers_to(entities[chunk], relations[chunk]))] = -torch.inf
        balance = _higher_less_lower(scores, rows, targets)
        # The answer itself counts as a tie or, where it was filtered out, as lower.
        balance[held] -= (scores[rows[held], answers] - targets[held]).sign()
        ranks[order[ranked]] = (model.entity_count + 1 + scorer.total(balance).cpu().double().numpy()) / 2
        return len(rows)

    with closing(scorer.map(rank_chunk, entities, relations)) as counts:
        for count in counts:
            advance(count)
    return ranks


def _held(scorer: Scorer, rows: Ids, entities: Ids) -> tuple[Tensor, Tensor]:
    """Of these (row, entity) pairs, those that this process scores, as (row, column)."""
    here = (entities >= scorer.columns.start) & (entities < scorer.columns.stop)
    return scorer.tensor(rows[here]), scorer.tensor(entities[here] - scorer.columns.start)


def _higher_less_lower(scores: Tensor, rows: Tensor, targets: Tensor) -> Tensor:
    """A sum of signs: one pass counts both the higher scores and the ties, with no slow boolean kernel."""
    width = max(1, min(scores.shape[1], _CACHED_VALUES // 4) if scores.is_cpu else scores.shape[1])
    step = _CACHED_VALUES // width if scores.is_cpu else len(scores)
    balance = torch.zeros_like(targets)
    for some, their, total in zip(rows.split(step), targets.split(step), balance.split(step), strict=True):
        for tile in scores.split(width, 1):
            total += tile.index_select(0, some).sub_(their[:, None]).sign_().sum(1)
    return balance


def _identical_entities(scorer: Scorer) -> tuple[Ids, Ids]:
    """Entities whose weights equal an earlier one's, and those. A matrix product may round the two apart."""
    table = scorer.model.entities
    vectors = table.vectors()
    _, groups, sizes = np.unique(vectors[:, 0].cpu().numpy(), return_inverse=True, return_counts=True)
    suspects = np.flatnonzero(sizes[groups] > 1)
    weights = vectors[scorer.tensor(suspects)].cpu().numpy()
    if (biases := table.biases()) is not None:
        weights = np.column_stack([weights, biases.detach().cpu().numpy()[suspects]])
    whole_rows = weights.view(f"V{weights.shape[1] * weights.itemsize}").ravel()
    _, firsts, groups = np.unique(whole_rows, return_index=True, return_inverse=True)
    copied = firsts[groups] != np.arange(len(suspects))
    return suspects[copied], suspects[firsts[groups]][copied]
