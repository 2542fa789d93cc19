"""The network's scores for given facts."""

import numpy as np

from intse.evaluation.scorer import Scorer
from intse.graph.answers import both_directions
from intse.graph.graph import Facts
from intse.rules.arrays import Floats, blocks, runs

_ANSWERS_AT_ONCE = 65_536  # each may be gathered as a whole embedding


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
