"""Across the whole graph: the likeliest facts that it lacks, and the least likely that it has."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from intse.answers.prediction import Prediction, Predictor, check_top
from intse.answers.uncalibrated import RelativeScores
from intse.evaluation.scorer import Scorer
from intse.graph.graph import Facts, Ids
from intse.hardware import ordinary_torch, relative_speed
from intse.progress import Progress, Update, counter
from intse.rerank.screening import ROUNDS, Screen
from intse.rerank.search import CandidateSearch
from intse.rules.arrays import Floats, blocks

log = logging.getLogger("intse")

_LEAST_CANDIDATES = 100_000
_CANDIDATES_PER_SUGGESTION = 10
_FACTS_AT_ONCE = 50_000
_MOST_PLANNED = 500_000  # queries
# Values to work through in one search. On two cores the usual take seconds, and the most under a minute.
_USUAL_VALUES, _MOST_VALUES, _LEAST_QUERIES = 35 * 10**7, 2 * 10**10, 1000
_USUAL_TOP = 200  # a longer list gets a search that is longer in proportion
_ONE_RELATION = 5  # times the usual


@ordinary_torch()
def suggest(
    predictor: Predictor, relation: int | None, top: int, progress: Progress
) -> tuple[list[Prediction], str | None]:
    """The suggestions, with a note if the graph is too large to search the whole of."""
    check_top(top)
    progress(Update("Searching", 0))
    statistics, retriever = predictor.statistics, replace(predictor.retriever, is_rough=True)
    merit = predictor.probabilities if predictor.reranker else _relative_scores(predictor).of_new
    relations = np.arange(statistics.relation_count) if relation is None else np.array([relation])
    candidates = max(_LEAST_CANDIDATES, _CANDIDATES_PER_SUGGESTION * top)
    affordable = _affordable_queries(predictor.scorer, top, is_one_relation=relation is not None)
    search = CandidateSearch.plan(statistics, relations, candidates, max(_MOST_PLANNED, affordable))
    note, count = None, min(len(search), affordable)
    if count < len(search) + search.left_out:
        note = (
            f"The search covers {count:,} of {len(search) + search.left_out:,} queries: the most promising. "
            "A larger --top, or one --relation, searches more."
        )
        log.warning(note)
    advance, best_merits = counter(progress, "Searching", count), np.full(len(search), -np.inf)

    def rounds() -> Iterator[Ids]:
        if count == len(search):
            yield np.arange(count)
            return
        screen = Screen(retriever, search)
        for size in np.diff(np.round(count * np.cumsum([0, *ROUNDS])).astype(int)):
            yield screen.choose(size, best_merits)

    def batches() -> Iterator[tuple[Facts, Floats]]:
        for chosen in rounds():
            for queries, found in search.only(chosen).batches(retriever):
                found = found.only(predictor.are_offered(found.facts))
                merits = merit(found.facts)
                np.maximum.at(best_merits, chosen[queries[found.rows]], merits)
                yield found.facts, merits
                advance(len(queries))

    return predictor.described(_best(batches(), top)), note


def _affordable_queries(scorer: Scorer, top: int, *, is_one_relation: bool) -> int:
    effort = max(top / _USUAL_TOP, _ONE_RELATION if is_one_relation else 1)
    values = min(effort * _USUAL_VALUES, _MOST_VALUES) * relative_speed(scorer.device)
    return max(_LEAST_QUERIES, int(values / scorer.model.working_values(scorer.model.entity_count)))


@ordinary_torch()
def doubts(predictor: Predictor, top: int, progress: Progress) -> list[Prediction]:
    """Among the facts trained on alone: any others would look doubtful beside them."""
    check_top(top)
    merit = predictor.probabilities if predictor.reranker else _relative_scores(predictor).of
    trained = predictor.statistics.facts
    advance = counter(progress, "Checking", len(trained))

    def batches() -> Iterator[tuple[Facts, Floats]]:
        for block in blocks(len(trained), _FACTS_AT_ONCE):
            yield trained[block], -merit(trained[block])
            advance(block.stop - block.start)

    return predictor.described(_best(batches(), top))


def _best(batches: Iterable[tuple[Facts, Floats]], top: int) -> Facts:
    best, merits = np.empty((0, 3), np.int64), np.empty(0)
    for facts, own in batches:
        best, merits = np.vstack([best, facts]), np.append(merits, own)
        kept = np.argsort(-merits, kind="stable")[:top]
        best, merits = best[kept], merits[kept]
    return best


def _relative_scores(predictor: Predictor) -> RelativeScores:
    log.warning("This run has no probabilities, so facts are ranked by a relative score.")
    return RelativeScores(predictor.scorer, predictor.statistics)
