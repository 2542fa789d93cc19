"""Fitting the first stage to a re-ranker, and finding how long its shortlists must be."""

import numpy as np

from intse.evaluation.fact_scores import two_way_scores
from intse.graph.answers import both_directions
from intse.graph.graph import Facts, Ids
from intse.rerank.calibrated import CalibratedReranker
from intse.rerank.first_stage import STARTING_WEIGHTS, directions_of, fit_weights, signals, with_text_weight
from intse.rerank.retrieval import Retriever
from intse.rules.arrays import Floats, blocks, places_in_runs

LEAST_WIDTH, _MOST_WIDTH = 64, 1000
_MOST_QUERIES = 400
_CELLS_AT_ONCE = 2**23
_AGREEMENT, _MARGIN = 0.99, 3
# Ranking the validation facts may always take the first number of candidates, and never more than the second.
_FREE_CANDIDATES, _MOST_CANDIDATES = 200_000, 2_000_000


def fit_first_stage(
    reranker: CalibratedReranker, retriever: Retriever, valid: Facts, rng: np.random.Generator
) -> tuple[Floats, int]:
    """Its weights, and a width that holds the re-ranker's best answer to nearly every query like these."""
    statistics, texts = retriever.statistics, retriever.scorer.model.entities.texts
    queries = rng.permutation(both_directions(valid, statistics.relation_count))[:_MOST_QUERIES, :2]
    entities, relations = np.unique(queries, axis=0).T
    least, most = (
        int(np.clip(candidates / (2 * len(valid)), LEAST_WIDTH, _MOST_WIDTH))
        for candidates in (_FREE_CANDIDATES, _MOST_CANDIDATES)
    )
    searched = min(_MARGIN * most, _MOST_WIDTH)
    rows, answers, facts, new, _ = retriever.shortlists(entities, relations, searched)
    if not new.any():
        return STARTING_WEIGHTS, LEAST_WIDTH
    asked, rows = np.unique(rows[new], return_inverse=True)
    entities, relations = entities[asked], relations[asked]

    both_ways = two_way_scores(retriever.scorer, facts[new])
    cells = rows, places_in_runs(rows)

    def by_place(values: Floats | Ids, empty: float) -> np.ndarray:
        table = np.full((len(asked), cells[1].max() + 1), empty, values.dtype)
        table[cells] = values
        return table

    merits = by_place(reranker.log_odds(facts[new], both_ways)[0], -np.inf)
    scores = by_place(both_ways[relations[rows] // statistics.relation_count, np.arange(len(rows))], 0)
    listed = by_place(answers[new], 0)
    inputs = np.concatenate(
        [
            signals(statistics, entities[block], relations[block], listed[block], scores[block], texts)
            for block in blocks(len(asked), _CELLS_AT_ONCE // statistics.entity_count + 1)
        ]
    )
    directions, start = directions_of(statistics, relations), with_text_weight(STARTING_WEIGHTS, texts)
    weights = start.astype(np.float32)
    for direction in (0, 1):
        asking = directions == direction
        weights[direction] = fit_weights(inputs[asking], merits[asking], start[direction])

    own = np.where(np.isinf(merits), -np.inf, (inputs * weights[directions, None]).sum(2))
    places_of_best = (own >= np.take_along_axis(own, merits.argmax(1)[:, None], 1)).sum(1)
    needed = _MARGIN * np.quantile(places_of_best, _AGREEMENT)
    return weights, int(np.clip(needed, least, most))
