"""Across the whole graph: the likeliest facts that it lacks, and the least likely that it has."""

import logging
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from intse.answers.prediction import Prediction, Predictor, check_top
from intse.answers.uncalibrated import RelativeScores
from intse.graph.graph import Facts
from intse.hardware import ordinary_torch
from intse.progress import Progress, Update, counter
from intse.rerank.search import CandidateSearch
from intse.rules.arrays import Floats, blocks

log = logging.getLogger("intse")

_LEAST_CANDIDATES = 100_000
_CANDIDATES_PER_SUGGESTION = 10
_FACTS_AT_ONCE = 50_000
_MOST_VALUES, _LEAST_QUERIES = 2 * 10**10, 1000  # to work through in one search: under a minute on two cores


@ordinary_torch()
def suggest(
    predictor: Predictor, relation: int | None, top: int, progress: Progress
) -> tuple[list[Prediction], str | None]:
    """The suggestions, with a note if the graph is too large to search the whole of."""
    check_top(top)
    statistics, model = predictor.statistics, predictor.scorer.model
    merit = predictor.probabilities if predictor.reranker else _relative_scores(predictor).of_new
    relations = np.arange(statistics.relation_count) if relation is None else np.array([relation])
    candidates = max(_LEAST_CANDIDATES, _CANDIDATES_PER_SUGGESTION * top)
    affordable = max(_LEAST_QUERIES, _MOST_VALUES // model.working_values(model.entity_count))
    search, note = CandidateSearch.plan(statistics, relations, candidates, affordable), None
    if search.left_out:
        note = (
            f"The search covers {len(search):,} of {len(search) + search.left_out:,} queries: those of the "
            "best connected entities. Use predict for any other."
        )
        log.warning(note)
    progress(Update("Searching", 0))
    advance = counter(progress, "Searching", len(search))

    def batches() -> Iterator[Facts]:
        for queries, found in search.batches(predictor.retriever):
            yield found.facts[predictor.are_offered(found.facts)]
            advance(queries)

    return predictor.described(_best(batches(), merit, top)), note


@ordinary_torch()
def doubts(predictor: Predictor, top: int, progress: Progress) -> list[Prediction]:
    """Among the facts trained on alone: any others would look doubtful beside them."""
    check_top(top)
    merit = predictor.probabilities if predictor.reranker else _relative_scores(predictor).of
    trained = predictor.statistics.facts
    advance = counter(progress, "Checking", len(trained))

    def batches() -> Iterator[Facts]:
        for block in blocks(len(trained), _FACTS_AT_ONCE):
            yield trained[block]
            advance(block.stop - block.start)

    return predictor.described(_best(batches(), lambda facts: -merit(facts), top))


def _best(batches: Iterable[Facts], merit: Callable[[Facts], Floats], top: int) -> Facts:
    best, merits = np.empty((0, 3), np.int64), np.empty(0)
    for facts in batches:
        best, merits = np.vstack([best, facts]), np.append(merits, merit(facts))
        kept = np.argsort(-merits, kind="stable")[:top]
        best, merits = best[kept], merits[kept]
    return best


def _relative_scores(predictor: Predictor) -> RelativeScores:
    log.warning("This run has no probabilities, so facts are ranked by a relative score.")
    return RelativeScores(predictor.scorer, predictor.statistics)
