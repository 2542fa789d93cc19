"""The network's scores for given facts."""

import numpy as np
import torch

from intse.evaluation.scorer import Scorer
from intse.evaluation.tiles import finite
from intse.graph.answers import both_directions
from intse.graph.graph import Facts
from intse.hardware.workers import in_threads
from intse.rules.arrays import Floats, blocks, grouped, runs

_VALUES_AT_ONCE = 2**17  # of gathered embeddings, so that they stay in a CPU's cache
_FACTS_PER_THREAD = 2**15
_ANSWERS_AT_ONCE = 65_536


def two_way_scores(scorer: Scorer, facts: Facts) -> Floats:
    """(2, facts): the score of each tail, and of each head."""
    return tail_scores(scorer, both_directions(facts, scorer.model.relation_count)).reshape(2, -1)


def tail_scores(scorer: Scorer, directed: Facts) -> Floats:
    """Each distinct query runs once."""
    if scorer.vectors is None:
        return _by_query(scorer, directed)
    table, rows = scorer.vectors.find(directed[:, 0], directed[:, 1])
    queries, answers, entities = scorer.tensor(rows), scorer.tensor(directed[:, 2]), scorer.model.entities
    scores, size = table.new_empty(len(rows)), _VALUES_AT_ONCE // table.shape[1] + 1

    @torch.no_grad()
    def score(share: slice) -> None:
        parts = (
            values[share].split(size if table.is_cpu else len(rows)) for values in (queries, answers, scores)
        )
        for some_queries, some_answers, products in zip(*parts, strict=True):
            torch.sum(table.index_select(0, some_queries).mul_(entities(some_answers)), 1, out=products)
        if (biases := entities.biases(answers[share])) is not None:
            scores[share] += biases

    in_threads(score, blocks(len(rows), _FACTS_PER_THREAD))
    return finite(scores).cpu().numpy()


def _by_query(scorer: Scorer, directed: Facts) -> Floats:
    """For any model, including those whose score is no product."""
    entities, relations, answers = directed.T
    keys, order = grouped(relations * scorer.model.entity_count + entities)
    starts, counts = runs(keys)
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
