"""Across the whole graph: the likeliest facts that it lacks, and the least likely that it has."""

import logging
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from intse.answers.prediction import Prediction, Predictor, check_top
from intse.evaluation.scorer import Scorer
from intse.graph.graph import Facts, Ids
from intse.progress import Progress, Update, counter
from intse.rerank.retrieval import two_way_scores
from intse.rerank.search import CandidateSearch
from intse.rules.arrays import Floats, blocks
from intse.rules.statistics import GraphStatistics

log = logging.getLogger("intse")

Merit = Callable[[Facts], Floats]

_LEAST_CANDIDATES = 100_000
_CANDIDATES_PER_SUGGESTION = 10
_TYPICAL_FACTS = 64
_MOST_VALUES, _LEAST_QUERIES = 2 * 10**10, 1000  # to work through in one search: under a minute on two cores


def suggest(
    predictor: Predictor, knowledge: GraphStatistics, relation: str | None, top: int, progress: Progress
) -> tuple[list[Prediction], str | None]:
    """The suggestions, with a note if the graph is too large to search the whole of."""
    check_top(top)
    relations = np.arange(knowledge.relation_count)
    if relation is not None:
        relations = relations[[predictor.graph.relations.id_of(str(relation))]]
    merit = _merit(predictor, knowledge)
    model, candidates = predictor.scorer.model, max(_LEAST_CANDIDATES, _CANDIDATES_PER_SUGGESTION * top)
    affordable = max(_LEAST_QUERIES, _MOST_VALUES // model.working_values(model.entity_count))
    sweep, note = CandidateSearch.plan(knowledge, relations, candidates, affordable), None
    if sweep.left_out:
        note = (
            f"The search covers {len(sweep):,} of {len(sweep) + sweep.left_out:,} queries: those of the best "
            "connected entities. Use predict for any other."
        )
        log.warning(note)
    progress(Update("Searching", 0))
    advance = counter(progress, "Searching", len(sweep))

    def batches() -> Iterator[Facts]:
        for queries, facts in sweep.batches(predictor.shortlister):
            yield facts[~predictor.known.holds(facts)]
            advance(queries)

    return predictor.described(_best(batches(), merit, top)), note


def doubts(
    predictor: Predictor, knowledge: GraphStatistics, top: int, progress: Progress
) -> list[Prediction]:
    """Among the facts trained on alone: any others would look doubtful beside them."""
    check_top(top)
    merit = _merit(predictor, knowledge)
    advance = counter(progress, "Checking", len(knowledge.facts))

    def batches() -> Iterator[Facts]:
        for block in blocks(len(knowledge.facts), 50_000):
            yield knowledge.facts[block]
            advance(block.stop - block.start)

    return predictor.described(_best(batches(), lambda facts: -merit(facts), top))


def _best(batches: Iterable[Facts], merit: Merit, top: int) -> Facts:
    best, merits = np.empty((0, 3), np.int64), np.empty(0)
    for facts in batches:
        best, merits = np.vstack([best, facts]), np.append(merits, merit(facts))
        kept = np.argsort(-merits, kind="stable")[:top]
        best, merits = best[kept], merits[kept]
    return best


def _merit(predictor: Predictor, knowledge: GraphStatistics) -> Merit:
    if predictor.judge is not None:
        return predictor.judge.probabilities
    log.warning("This run has no probabilities, so facts are ranked by a relative score.")
    return _relative_score(predictor.scorer, knowledge)


def _relative_score(scorer: Scorer, knowledge: GraphStatistics) -> Merit:
    """A fact's score from both ends, less what is usual for a known fact of its relation."""
    facts = knowledge.facts
    typical = facts[
        np.random.default_rng(0).random(len(facts)) * knowledge.relation_sizes[facts[:, 1]] < _TYPICAL_FACTS
    ]
    scores, count = two_way_scores(scorer, typical).mean(0), knowledge.relation_count
    relations: Ids = typical[:, 1]
    # One made-up fact with the overall mean stands in for a relation that has none.
    usual = (np.bincount(relations, scores, count) + scores.mean()) / (
        np.bincount(relations, None, count) + 1
    )
    return lambda facts: two_way_scores(scorer, facts).mean(0) - usual[facts[:, 1]]
