"""The baseline that ignores the query's entity: answers rank by how often they answer that relation."""

import numpy as np

from intse.evaluation.metrics import Ranks
from intse.graph.answers import AnswerIndex, both_directions
from intse.graph.graph import Facts, Graph

_FACTS_AT_ONCE = 1024


def popularity_ranks(graph: Graph, facts: Facts, known: AnswerIndex) -> Ranks:
    """As `ranking.rank`, for facts that `known` holds. It counts from sorted tallies, with no score table."""
    entity_count, relation_count = graph.sizes
    trained, directed = (both_directions(some, relation_count) for some in (graph.train, facts))
    trained = trained[np.argsort(trained[:, 1])]
    bounds = np.searchsorted(trained[:, 1], np.arange(2 * relation_count + 1))
    ranks = np.empty(len(directed))
    for relation in np.unique(directed[:, 1]):
        counts = np.bincount(trained[bounds[relation] : bounds[relation + 1], 2], minlength=entity_count)
        tally = np.bincount(counts)
        higher_less_lower = entity_count - 2 * np.cumsum(tally) + tally
        asked = np.flatnonzero(directed[:, 1] == relation)
        for some in np.array_split(asked, len(asked) // _FACTS_AT_ONCE + 1):
            targets = counts[directed[some, 2]]
            rows, others = known.answers_to(directed[some, 0], directed[some, 1])
            filtered = np.bincount(rows, np.sign(counts[others] - targets[rows]) + 1, len(some)) - 1
            ranks[some] = (entity_count + 1 + higher_less_lower[targets] - filtered) / 2
    return ranks
