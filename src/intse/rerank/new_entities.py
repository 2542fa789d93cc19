"""Probabilities for facts about a new entity, from trained entities that are treated as one.

A new entity lacks far more of its facts than the graph does, and nobody knows how many. So its probabilities
assume instead that it lacks one answer to the question asked. They follow from a candidate's lead: the log
of its usual probability over that of all the question's other answers together.
"""

from dataclasses import replace

import numpy as np

from intse.evaluation.measuring import affordable_facts
from intse.evaluation.scorer import Scorer
from intse.graph.answers import AnswerIndex, ExtendedIndex, as_facts, both_directions
from intse.graph.graph import Facts, Ids, Vocabulary
from intse.models.folding import FoldIn, some_links, with_room
from intse.rerank.calibrated import CalibratedReranker
from intse.rerank.curve import Curve, fit_curve, sigmoid
from intse.rerank.retrieval import Retriever, Shortlists
from intse.rerank.shortlisting import LEAST_WIDTH
from intse.rules.arrays import Floats, find_sorted, totals
from intse.rules.statistics import ExtendedStatistics

_MOST_COPIES = 1000
_ENTITIES_PER_COPY = 2  # more copies would change the graph that they stand in
_NO_ANSWER = 1e-3  # the chance of a rival that is always there, so that a senseless question has no favourite


def probabilities(
    reranker: CalibratedReranker, retriever: Retriever, facts: Facts, scores: Floats | None = None
) -> Floats:
    """Of any facts. `scores` are their `two_way_scores`, if the caller has them."""
    chances = reranker.probabilities(facts, scores)
    about_new = retriever.statistics.constraints.new_entities[facts[:, ::2]].any(1)
    if reranker.new_entity_curve and about_new.any():
        leads = _leads(reranker, retriever, facts[about_new], chances[about_new])
        chances[about_new] = sigmoid(reranker.new_entity_curve(leads))
    return chances


def fit_new_entity_curve(
    reranker: CalibratedReranker, entities: Vocabulary, valid: Facts, rng: np.random.Generator
) -> Curve | None:
    """Each copy of an entity gets a few of its training facts, and is asked for a validation fact."""
    model, statistics = reranker.describer.scorer.model, reranker.describer.statistics
    count, relation_count = statistics.entity_count, statistics.relation_count
    usable = both_directions(valid[statistics.constraints.are_trained(valid)], relation_count)
    usable = usable[statistics.finder.degrees[usable[:, 0]] > 0]
    if not len(usable):
        return None
    most = min(_MOST_COPIES, affordable_facts(model) // 5, count // _ENTITIES_PER_COPY + 1)
    originals, relations, hidden = rng.permutation(usable)[:most].T
    copies, total = count + np.arange(len(originals)), count + len(originals)
    owners, links = some_links(statistics.known, originals, rng)
    given = as_facts(links[:, 0], links[:, 1], copies[owners], relation_count)

    scorer = Scorer.of_trained(with_room(model, total), reranker.describer.scorer.dtype)
    FoldIn(model, statistics.known).write_rows(scorer.model, copies, given)
    unnamed = replace(entities, labels=[*entities.labels, *[""] * len(copies)])
    extended = ExtendedStatistics(statistics, given, unnamed)
    reranker = reranker.using(scorer, extended)

    # The original's other answers are true as well, so they count neither for a copy nor against it.
    rows, true = ExtendedIndex(statistics.known, valid, count).answers_to(originals, relations)
    others = as_facts(copies[rows], relations[rows], true, relation_count)[true != hidden[rows]]
    itself = as_facts(copies, relations, originals, relation_count)
    settled = AnswerIndex(np.vstack([others, itself]), total, relation_count)
    retriever = Retriever(scorer, extended, settled, reranker.first_stage, is_rough=True)
    rows, answers, facts, *_ = _rivals(retriever, copies, relations)
    if not (is_hidden := answers == hidden[rows]).any():
        return None
    usual = reranker.probabilities(facts)
    return fit_curve(_lead(usual, totals(rows, usual, len(copies))[rows] - usual), is_hidden)


def _leads(reranker: CalibratedReranker, retriever: Retriever, facts: Facts, usual: Floats) -> Floats:
    """Each fact answers a question that its new entity asks, or its head if both ends are new."""
    statistics = retriever.statistics
    count, span = statistics.entity_count, 2 * statistics.relation_count
    tail_asks = ~statistics.constraints.new_entities[facts[:, 0]]
    asked = both_directions(facts, span // 2)[np.arange(len(facts)) + tail_asks * len(facts)]
    questions, owners = np.unique(asked[:, 0] * span + asked[:, 1], return_inverse=True)
    rows, answers, rivals, *_ = _rivals(retriever, *np.divmod(questions, span))

    among_rivals, places = find_sorted(rows * count + answers, owners * count + asked[:, 2])
    of_rivals = np.full(len(rivals), np.nan)
    of_rivals[places] = usual[among_rivals]
    if (lacking := np.isnan(of_rivals)).any():
        of_rivals[lacking] = reranker.probabilities(rivals[lacking])
    others = totals(rows, of_rivals, len(questions))[owners]
    others[among_rivals] -= of_rivals[places]
    return _lead(usual, others)


def _lead(usual: Floats, others: Floats) -> Floats:
    return np.log(np.maximum(usual, 1e-300) / (others + _NO_ANSWER))


def _rivals(retriever: Retriever, entities: Ids, relations: Ids) -> Shortlists:
    """The best unknown answers among the trained entities."""
    among = np.flatnonzero(~retriever.statistics.constraints.new_entities)
    found = retriever.shortlists(entities, relations, LEAST_WIDTH, among)
    return found.only(found.is_new)
