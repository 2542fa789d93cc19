"""A calibrated re-ranker, from training and validation facts alone."""

from dataclasses import dataclass, replace

import numpy as np

from intse.evaluation.fact_scores import tail_scores
from intse.evaluation.measuring import affordable_facts
from intse.evaluation.metrics import Ranks
from intse.evaluation.ranking import rank
from intse.evaluation.scorer import Scorer
from intse.graph.answers import ExtendedIndex
from intse.graph.graph import Facts
from intse.progress import Progress, Update
from intse.rerank.calibrated import CalibratedReranker
from intse.rerank.calibration import calibrate
from intse.rerank.candidates import Describer
from intse.rerank.examples import RankingExamples, for_learning, ranking_examples
from intse.rerank.first_stage import STARTING_WEIGHTS
from intse.rerank.fitting import fit
from intse.rerank.model import FOLDS, Reranker, folds_of
from intse.rerank.retrieval import Retriever
from intse.rerank.sample import CalibrationSample, calibration_sample
from intse.rerank.shortlisting import LEAST_WIDTH, fit_first_stage
from intse.rules.arrays import Flags, Floats
from intse.rules.statistics import GraphStatistics

MOST_FACTS = 25_000  # to learn from
_LEAST_RIVALS, _MOST_RIVALS = 16, 300_000  # for each query, and in all
_FACTS_COMPARED = 1000  # to learn whether the re-ranker beats the network
_FACTS_TO_TRUST = 20  # with so many, the perceptrons count for as much as the prior


@dataclass(frozen=True)
class Learnt:
    reranker: CalibratedReranker
    sample: CalibrationSample
    logits: Floats  # of the sample, out of fold


def learn(
    scorer: Scorer,
    statistics: GraphStatistics,
    valid: Facts,
    false: Facts,
    missing_share: float,
    rng: np.random.Generator,
    progress: Progress,
) -> Learnt:
    """`statistics` are of the training facts. Any fact that is not given here is a rival like any other."""
    train, sizes = statistics.facts, (statistics.entity_count, statistics.relation_count)
    seen = ExtendedIndex(statistics.known, np.vstack([valid, false]), statistics.entity_count)
    retriever = Retriever(scorer, statistics, seen, STARTING_WEIGHTS, is_rough=True)
    describer = Describer(scorer, statistics)
    sample = calibration_sample(retriever, describer, valid, false, rng, progress)

    progress(Update("Weighing evidence", 0))
    affordable = affordable_facts(scorer.model)
    taught = rng.permutation(valid)[: min(MOST_FACTS, affordable)]
    examples = ranking_examples(taught, retriever, LEAST_WIDTH)
    rival_count = max(_LEAST_RIVALS, _MOST_RIVALS // len(examples.rivals))
    if examples.listed.any():  # the others teach nothing, so they need no features
        examples = examples.only(examples.listed)
    examples = for_learning(examples, retriever, rival_count, rng)
    candidates = describer(examples.facts)
    model = Reranker.untrained(candidates.features, describer.names, sample.validated, rng)
    fit(model, examples, candidates, sample, rng, progress)
    model.get_buffer("trust").mul_(len(taught) / (len(taught) + _FACTS_TO_TRUST))

    logits = model.out_of_fold_logits(sample.candidates)
    calibration = calibrate(sample, logits, train, valid, sizes, missing_share)
    reranker = CalibratedReranker(describer, model, calibration, STARTING_WEIGHTS, LEAST_WIDTH, True)
    weights, width = fit_first_stage(reranker, retriever, valid, rng)
    reranker = replace(reranker, first_stage=weights, shortlist_width=width)

    compared = taught[: min(_FACTS_COMPARED, affordable // 5)]
    network_ranks = rank(scorer, compared, seen, types=statistics.constraints.types)
    examples = ranking_examples(compared, replace(retriever, weights=weights), LEAST_WIDTH)
    ranks = reranked(reranker, examples, network_ranks, was_learnt=np.ones(len(compared), bool))
    improves_order = bool(np.mean(1 / ranks) >= np.mean(1 / network_ranks))
    return Learnt(replace(reranker, improves_order=improves_order), sample, logits)


def reranked(
    reranker: CalibratedReranker, examples: RankingExamples, network_ranks: Ranks, was_learnt: Flags
) -> Ranks:
    """Filtered ranks with the shortlist first, in the re-ranker's order, and the rest in the network's.

    A fact that `was_learnt` from is ranked by the perceptron that never saw it.
    """
    scorer, is_listed = reranker.describer.scorer, examples.listed
    ranks = network_ranks.astype(np.float64)

    listed = examples.only(is_listed).compacted(scorer.model.entity_count)
    judges = np.where(np.tile(was_learnt, 2)[is_listed], folds_of(listed.asked), FOLDS)
    merits = reranker.log_odds(listed.facts, by_fold=True)
    ranks[is_listed] = 1 + listed.rivals_ahead(merits[judges[:, None], listed.contests()])

    # A fact that missed its shortlist is overtaken by the rivals there that the network put below it.
    missed = examples.only(~is_listed)
    ranks[~is_listed] += missed.rivals_ahead(-_own_scores(scorer, missed))
    return ranks


def _own_scores(scorer: Scorer, examples: RankingExamples) -> Floats:
    """The network's scores for the contests, each from the end that its example asks from."""
    contests = examples.contests()
    answer_columns = np.where(examples.asked[:, 1:2] < scorer.model.relation_count, 2, 0)
    directed = np.repeat(examples.asked, contests.shape[1], 0)
    directed[:, 2] = examples.facts[contests, answer_columns].ravel()
    return tail_scores(scorer, directed).reshape(contests.shape)
