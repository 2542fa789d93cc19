"""What evidence asks of the network: the best answers to queries, and a fact's score from both ends."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from intse.evaluation.scorer import Scorer
from intse.graph.answers import AnswerIndex, both_directions, sorted_distinct
from intse.graph.graph import Facts, Ids
from intse.rules.arrays import Floats, KeyIndex, best_in_groups, blocks, runs
from intse.rules.path_rules import Rules

SHORTLIST = 48  # of the network's answers to a query
_NETWORK_PLACES_PER_PATH_PLACE = 3
_ANSWERS_AT_ONCE = 65_536  # each may be gathered as a whole embedding
_BLOCK = 64


def as_facts(entities: Ids, relations: Ids, answers: Ids, relation_count: int) -> Facts:
    """Answers to queries, some on inverse relations, as facts in their stored direction."""
    inverse = relations >= relation_count
    heads, tails = np.where(inverse, answers, entities), np.where(inverse, entities, answers)
    return np.stack([heads, relations % relation_count, tails], 1)


def two_way_scores(scorer: Scorer, facts: Facts) -> Floats:
    """(2, facts): the score of each tail, and of each head."""
    return grouped_scores(scorer, both_directions(facts, scorer.model.relation_count)).reshape(2, -1)


def grouped_scores(scorer: Scorer, directed: Facts) -> Floats:
    """The score of each fact's tail. Each distinct query runs once."""
    entities, relations, answers = directed.T
    keys = relations * scorer.model.entity_count + entities
    order = np.argsort(keys, kind="stable")
    starts, counts = runs(keys[order])
    scores = np.empty(len(keys), np.float32)
    # Queries with about as many answers go together, so that padding wastes little.
    sizes = np.ceil(np.log2(counts) / 2)
    for size in np.unique(sizes):
        alike = np.flatnonzero(sizes == size)
        places = np.arange(counts[alike].max())
        for block in blocks(len(alike), max(1, _ANSWERS_AT_ONCE // len(places))):
            rows = order[starts[alike[block], None] + np.minimum(places, counts[alike[block], None] - 1)]
            for chunk, values in scorer.chunks(entities[rows[:, 0]], relations[rows[:, 0]], answers[rows]):
                scores[rows[chunk]] = values.cpu().numpy()
    return scores


def _highest(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """As `topk`, which is far slower than a maximum: only the blocks with the highest maxima are searched."""
    whole = scores.shape[1] // _BLOCK * _BLOCK
    if 4 * count * _BLOCK > whole:
        return scores.topk(count)
    best = scores[:, :whole].unflatten(1, (-1, _BLOCK)).amax(2).topk(count).indices
    within, rest = (torch.arange(*ends, device=best.device) for ends in ((_BLOCK,), (whole, scores.shape[1])))
    columns = torch.cat([(best[..., None] * _BLOCK + within).flatten(1), rest.expand(len(best), -1)], 1)
    values, places = scores.gather(1, columns).topk(count)
    return values, columns.gather(1, places)


@dataclass(frozen=True)
class Shortlister:
    """Picks the answers worth weighing: the network's best, and some that only the rules find.

    Answers in `known` use up no place, but are listed if they would have won one. So a held-out fact is
    listed as it would be if it alone were missing.
    """

    scorer: Scorer
    known: AnswerIndex
    rules: Rules | None

    def answers(
        self, entities: Ids, relations: Ids, widths: Ids, among: Ids | None = None
    ) -> tuple[Ids, Ids]:
        """Sorted (row, answer) pairs. A width is a query's places for the network; `among` limits answers."""
        keys = [np.empty(0, np.int64)]
        for block in blocks(len(entities), 2048):
            asked = entities[block], relations[block], widths[block], among
            listed = self._by_network(*asked)
            if self.rules is not None:
                listed = np.append(listed, self._by_rules(self.rules, listed, *asked))
            keys.append(sorted_distinct(listed) + block.start * self.known.entity_count)
        return np.divmod(np.concatenate(keys), self.known.entity_count)

    def _by_network(self, entities: Ids, relations: Ids, widths: Ids, among: Ids | None) -> Ids:
        count, keys = self.known.entity_count, []
        widths = np.minimum(widths, count if among is None else len(among))
        for chunk, scores in self.scorer.chunks(entities, relations, among):
            rows, answers = self.known.answers_to(entities[chunk], relations[chunk])
            if among is not None:
                allowed = np.isin(answers, among)
                rows, answers = rows[allowed], np.searchsorted(among, answers[allowed])
            cells = self.scorer.tensor(rows), self.scorer.tensor(answers)
            known_scores = scores[cells].cpu().numpy()
            scores[cells] = -torch.inf
            values, best = (part.cpu().numpy() for part in _highest(scores, int(widths[chunk].max())))
            placed = np.nonzero((np.arange(best.shape[1]) < widths[chunk, None]) & (values > -np.inf))
            won = known_scores > values[rows, widths[chunk][rows] - 1]
            rows, answers = np.append(placed[0], rows[won]), np.append(best[placed], answers[won])
            keys.append((rows + chunk.start) * count + (answers if among is None else among[answers]))
        return np.concatenate(keys)

    def _by_rules(
        self, rules: Rules, listed: Ids, entities: Ids, relations: Ids, widths: Ids, among: Ids | None
    ) -> Ids:
        rows, answers, support = rules.answers(entities, relations)
        keys = rows * self.known.entity_count + answers
        others = np.setdiff1d(np.arange(len(keys)), KeyIndex(keys).find(listed)[1], assume_unique=True)
        if among is not None:
            others = others[np.isin(answers[others], among)]
        order = others[best_in_groups(rows[others], support[others])[0]]
        rows, keys = rows[order], keys[order]
        is_new = ~self.known.holds(np.stack([entities[rows], relations[rows], answers[order]], 1))
        ahead: Ids = np.cumsum(is_new) - is_new
        starts, counts = runs(rows)
        return keys[ahead - np.repeat(ahead[starts], counts) < widths[rows] / _NETWORK_PLACES_PER_PATH_PLACE]
