"""A run's evidence: count the rules, learn a re-ranker or take the parent's, and measure it.

This is the one place where the re-ranker meets test facts. They are given to nothing that is then measured.
"""

import logging
from dataclasses import dataclass, replace

import numpy as np
import torch

from intse.evaluation.measuring import HELD_OUT, affordable_facts
from intse.evaluation.metrics import ranked_facts
from intse.evaluation.reliability import reliability
from intse.evaluation.scorer import Scorer
from intse.graph.answers import AnswerIndex
from intse.graph.graph import Arrays, Graph
from intse.hardware import free_memory
from intse.hardware.workers import in_threads
from intse.models import Model
from intse.progress import Progress, Update
from intse.rerank.anchoring import Anchors
from intse.rerank.calibrated import CalibratedReranker
from intse.rerank.calibration import calibrate
from intse.rerank.curve import sigmoid
from intse.rerank.examples import ranking_examples
from intse.rerank.inheritance import renumbered_choices, renumbered_reranker
from intse.rerank.learning import MOST_FACTS, Learnt, learn, reranked
from intse.rerank.new_entities import fit_new_entity_curve
from intse.rerank.retrieval import Retriever
from intse.rules.arrays import Floats, blocks
from intse.rules.statistics import GraphStatistics, choices_in
from intse.settings import Settings

log = logging.getLogger("intse")

_CANDIDATES_AT_ONCE = 600_000
_LEAST_FACTS = 2000  # that the model must be able to rank
_BYTES_PER_FACT, _BYTES_PER_VALIDATION_FACT = 500, 40_000
_MOST_GROWTH = 2  # past which a parent's counts and probabilities no longer describe the graph


@dataclass(frozen=True)
class Evidence:
    counts: Arrays
    reranker: Arrays
    ranks: Arrays  # of each held-out split, under its name and ".evidence"


def fit_evidence(
    scorer: Scorer,
    graph: Graph,
    statistics: GraphStatistics,
    ranks: Arrays,
    settings: Settings,
    *,
    refits: bool,
    inherited: Arrays,
    progress: Progress,
) -> Evidence | None:
    """Given the training facts' `statistics` and the network's own `ranks`. None if nothing can be fitted."""
    # A few new facts are a poor sample of a graph, so it takes half as many as the parent had to refit.
    inherits = bool(inherited) and 2 * len(graph.valid) < inherited["validation_facts"].item()
    if not (inherits or len(graph.valid)):
        return None
    if reason := _why_unaffordable(scorer.model, graph):
        log.warning("This run has no evidence or probabilities: %s.", reason)
        return None

    progress(Update("Counting paths", 0))
    if inherits:
        mapped = scorer.model.entities.is_mapped
        statistics = GraphStatistics.of(graph, graph.train, choices_in(inherited), settings.seed, mapped)
    counts = statistics.counts(in_threads)  # first, so that the memory that counting takes is given back
    if inherits:
        parents = CalibratedReranker.of(inherited, scorer, statistics)
        reranker = replace(
            parents, calibration=parents.calibration.restated(settings.missing_share), anchors=None
        )
        return Evidence(counts, reranker.arrays(), _ranks_with_evidence(reranker, graph, ranks, progress))

    false, rng = graph.ids(graph.verdicts.false), np.random.default_rng(settings.seed)
    learnt = learn(scorer, statistics, graph.valid, false, settings.missing_share, rng, progress)
    evidence_ranks = _ranks_with_evidence(learnt.reranker, graph, ranks, progress)
    reranker = _for_every_fact(learnt, graph, settings.missing_share) if refits else learnt.reranker
    curve = fit_new_entity_curve(reranker, graph.entities, graph.valid, np.random.default_rng(settings.seed))
    reranker = replace(reranker, new_entity_curve=curve, bins=_reliability(learnt, graph))
    return Evidence(counts, reranker.arrays(), evidence_ranks)


def inheritance(reranker: Arrays, counts: Arrays, parent: Graph, graph: Graph) -> Arrays:
    """What a run of `graph` takes over from its parent's evidence, as `fit_evidence` wants it."""
    if not reranker or graph.fact_count > _MOST_GROWTH * parent.fact_count:
        return {}
    new_ids = graph.relations.ids(parent.relations.labels)
    choices = renumbered_choices(choices_in(counts), new_ids, GraphStatistics(graph.sizes, graph.train, {}))
    return renumbered_reranker(reranker, new_ids, len(graph.relations)) | choices


def refitted(scorer: Scorer, statistics: GraphStatistics, reranker: Arrays) -> tuple[Arrays, Arrays]:
    """The counts and the re-ranker, for a model that has now trained on every fact."""
    counts = statistics.counts(in_threads)
    return counts, CalibratedReranker.of(reranker, scorer, statistics).after_refit().arrays()


def _why_unaffordable(model: Model, graph: Graph) -> str | None:
    if affordable_facts(model) < min(_LEAST_FACTS, len(graph.train)):
        return "the model ranks too slowly on this graph"
    needed = _BYTES_PER_FACT * len(graph.train) + _BYTES_PER_VALIDATION_FACT * min(
        len(graph.valid), MOST_FACTS
    )
    if needed > free_memory(torch.device("cpu")):
        return f"they need about {needed / 1e9:,.1f} GB of free memory"
    return None


def _for_every_fact(learnt: Learnt, graph: Graph, missing_share: float) -> CalibratedReranker:
    """A single file's last stage trains on every fact, so none of them is a candidate any longer."""
    trained = np.concatenate([graph.train, graph.test])
    sample = learnt.sample.knowing(AnswerIndex(trained, *graph.sizes))
    calibration = calibrate(sample, learnt.logits, trained, graph.valid, graph.sizes, missing_share)
    anchors = Anchors.drawn_from(sample, learnt.logits, calibration.curve)
    return replace(learnt.reranker, calibration=calibration, anchors=anchors)


def _ranks_with_evidence(
    reranker: CalibratedReranker, graph: Graph, ranks: Arrays, progress: Progress
) -> Arrays:
    """Each held-out fact's place in the order that `predict` would give if that fact alone were missing."""
    describer = reranker.describer
    settled = AnswerIndex(graph.settled_facts, *graph.sizes)
    retriever = Retriever(
        describer.scorer, describer.statistics, settled, reranker.first_stage, is_rough=True
    )
    valid = AnswerIndex(graph.valid, *graph.sizes)

    splits = [split for split in HELD_OUT if split in ranks]
    if not splits:
        return {}
    # The splits are ranked together and by relation, since they share many queries.
    by_split = [ranked_facts(graph, ranks, split) for split in splits]
    facts, found = np.vstack(by_split), np.hstack([ranks[split].reshape(2, -1) for split in splits])
    by_relation = np.argsort(facts[:, 1], kind="stable")
    size = _CANDIDATES_AT_ONCE // (2 * reranker.shortlist_width) + 1
    for block in blocks(len(facts) if reranker.improves_order else 0, size):
        progress(Update("Evaluating with evidence", block.start / len(facts)))
        rows = by_relation[block]
        examples = ranking_examples(facts[rows], retriever, reranker.shortlist_width)
        own = reranked(reranker, examples, found[:, rows].ravel(), valid.holds(facts[rows]))
        found[:, rows] = own.reshape(2, -1)
    parts = np.split(found, np.cumsum(list(map(len, by_split)))[:-1], axis=1)
    return {f"{split}.evidence": part.ravel() for split, part in zip(splits, parts, strict=True)}


def _reliability(learnt: Learnt, graph: Graph) -> Floats:
    """How many test facts the curve expects among the best candidates, against how many there are.

    Without test facts, it is judged on the validation facts that it was fitted to.
    """
    sample = learnt.sample
    curve = learnt.reranker.calibration.curve
    log_odds = curve(learnt.logits) + np.log(sample.negative_chance / sample.hidden_chance)
    if not len(graph.test):
        judged = sample.sampled & (sample.hidden | sample.negatives)
        return reliability(sigmoid(log_odds[judged]), sample.hidden[judged])
    judged = sample.sampled & sample.negatives
    expected = np.minimum(1, np.exp(log_odds[judged]) * len(graph.test) / len(graph.valid))
    return reliability(expected, AnswerIndex(graph.test, *graph.sizes).holds(sample.candidates.facts[judged]))
