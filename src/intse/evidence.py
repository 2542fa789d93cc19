"""The last step of measuring a model: count the rules, fit the re-ranker, calibrate it, and rank with it."""

import logging
from dataclasses import dataclass

import numpy as np
import torch

from intse.evaluation.measuring import HELD_OUT, affordable_facts, ranked_facts
from intse.evaluation.metrics import Ranks
from intse.evaluation.ranking import rank
from intse.evaluation.scorer import Scorer
from intse.graph.answers import AnswerIndex
from intse.graph.graph import Arrays, Graph
from intse.hardware import free_memory, keeping_freed_memory
from intse.models import Model
from intse.progress import Progress, Update
from intse.rerank import calibration, fitting
from intse.rerank.calibrated import CalibratedReranker
from intse.rerank.examples import RankingExamples
from intse.rerank.model import folds_of
from intse.rerank.retrieval import Shortlister
from intse.rerank.sample import CalibrationSample
from intse.rules.arrays import Floats, blocks
from intse.rules.mirrors import count_mirrors
from intse.rules.statistics import GraphStatistics, recounted
from intse.settings import Settings

log = logging.getLogger("intse")

_FACTS_AT_ONCE = 25_000  # also the most that the re-ranker learns from
_DRAWS = 8
_LEAST_FACTS = 2000  # to learn from
_BYTES_PER_FACT = 500


@dataclass(frozen=True)
class Evidence:
    counts: Arrays
    reranker: Arrays
    ranks: Arrays  # of each held-out split, under its name and ".evidence"


def why_unaffordable(model: Model, graph: Graph) -> str | None:
    if affordable_facts(model) < min(_LEAST_FACTS, len(graph.train)):
        return "the model ranks too slowly on this graph"
    if (needed := _BYTES_PER_FACT * len(graph.train)) > free_memory(torch.device("cpu")):
        return f"they need about {needed / 1e9:,.1f} GB of free memory"
    return None


def fit_evidence(
    scorer: Scorer,
    graph: Graph,
    ranks: Arrays,
    settings: Settings,
    *,
    refits: bool,
    inherited: Arrays,
    progress: Progress,
) -> Evidence | None:
    """Given the network's own `ranks`. None where nothing can be fitted; a notice says why."""
    if not len(graph.valid):
        return None
    if reason := why_unaffordable(scorer.model, graph):
        log.warning("This run has no evidence or probabilities: %s.", reason)
        return None
    return _Stage(scorer, graph, ranks, settings.seed, progress).run()


def inheritance(reranker: Arrays, counts: Arrays, parent: Graph, graph: Graph) -> Arrays:
    """What a run of `graph` takes over from its parent's evidence, as `fit_evidence` wants it."""
    return {}


def refitted_counts(graph: Graph, counts: Arrays, settings: Settings) -> Arrays:
    """The counts again, on every fact of the graph."""
    return recounted(graph, counts, settings.seed)


class _Stage:
    def __init__(self, scorer: Scorer, graph: Graph, ranks: Arrays, seed: int, progress: Progress) -> None:
        self.scorer, self.graph, self.network_ranks, self.progress = scorer, graph, ranks, progress
        self.rng = np.random.default_rng(seed)
        self.known, self.seen, self.valid, self.test = (
            AnswerIndex(facts, *graph.sizes)
            for facts in (graph.facts, np.vstack([graph.train, graph.valid]), graph.valid, graph.test)
        )
        # Probabilities speak of hiding as many facts as the larger held-out split has.
        self.scale = max(1, len(graph.test) / len(graph.valid))
        progress(Update("Counting paths", 0))
        self.knowledge = GraphStatistics(graph, graph.train, {}, seed)
        self.shortlister = Shortlister(scorer, self.known, self.knowledge.rules)
        # While the re-ranker learns, a test fact is a rival like any other.
        self.teacher = Shortlister(scorer, self.seen, self.knowledge.rules)

    def run(self) -> Evidence:
        counts = self.knowledge.tallies()  # first, so that the memory that counting takes is given back
        with keeping_freed_memory():
            pool = CalibrationSample.of(self.teacher, self.knowledge, self.valid, self.rng, self.progress)
            fitted = self._fitted(pool)
            splits = [split for split in HELD_OUT if len(self.graph.split(split))]
            ranks = {f"{split}.evidence": self._ranks_of(fitted, split).ravel() for split in splits}
            fitted["bins"] = self._reliability(fitted, pool)
        return Evidence(counts, fitted, ranks)

    def _fitted(self, pool: CalibrationSample) -> Arrays:
        """A calibrated re-ranker: with evidence, unless that ranks the validation facts worse."""
        self.progress(Update("Weighing evidence", 0))
        taught = self.rng.permutation(self.graph.valid)[
            : min(_FACTS_AT_ONCE, affordable_facts(self.scorer.model))
        ]
        contests = RankingExamples.of(taught, self.teacher, self.knowledge, _DRAWS, self.rng)
        mirrors = count_mirrors(self.graph, self.known, self.valid, self.scale)
        network_ranks = rank(self.scorer, taught, self.seen).reshape(2, -1)
        # A recovery rate cannot count a test fact as a miss, so the curve leaves them out.
        fitted_to, attempts = pool.hidden | ~self.known.holds(pool.candidates.facts), []
        for with_evidence in (True, False):
            start = fitting.untrained(
                contests.candidates.features, len(self.graph.relations), with_evidence, self.rng
            )
            weights = fitting.fit(start, contests, pool, self.rng, self.progress)
            logits = pool.candidates.out_of_fold(pool.candidates.logits(weights))[fitted_to]
            # The pool has every hidden fact but only a share of the others, which inflates the odds.
            curve = calibration.fit_curve(logits, pool.hidden[fitted_to], self.scale * pool.share)
            fitted = weights | mirrors | curve
            attempts.append((fitted, self._ranks(fitted, contests, network_ranks, cross_fitted=True)))
            if _mrr(attempts[0][1]) >= _mrr(network_ranks):
                break
        return max(attempts, key=lambda attempt: _mrr(attempt[1]))[0]

    def _ranks_of(self, fitted: Arrays, split: str) -> Ranks:
        """(2, facts) filtered ranks. A validation fact is ranked by the re-ranker that never saw it."""
        facts, network_ranks = (
            ranked_facts(self.graph, self.network_ranks, split),
            self.network_ranks[split].reshape(2, -1),
        )
        ranks = np.empty_like(network_ranks)
        for block in blocks(len(facts), _FACTS_AT_ONCE):
            self.progress(Update("Evaluating with evidence", block.start / len(facts)))
            contests = RankingExamples.of(facts[block], self.shortlister, self.knowledge, 0, self.rng)
            ranks[:, block] = self._ranks(
                fitted, contests, network_ranks[:, block], cross_fitted=split == "valid"
            )
        return ranks

    def _ranks(
        self, fitted: Arrays, contests: RankingExamples, network_ranks: Ranks, *, cross_fitted: bool
    ) -> Ranks:
        judge, facts = CalibratedReranker(self.scorer, self.knowledge, fitted), contests.candidates.facts
        logits, models = contests.candidates.logits(fitted), folds_of(facts[contests.targets])
        if not cross_fitted:
            logits, models = logits.mean(0, keepdims=True), np.zeros_like(models)
        merits = np.stack([judge.calibrated(facts, row) for row in logits])
        return contests.ranks(merits, models, network_ranks.ravel()).reshape(2, -1)

    def _reliability(self, fitted: Arrays, pool: CalibrationSample) -> Floats:
        """On test facts; without any, on the validation facts that the curve was fitted to."""
        facts, logits = pool.candidates.facts, pool.candidates.logits(fitted)
        if len(self.graph.test):
            hidden, logits = self.test.holds(facts), logits.mean(0)
        else:
            hidden, logits = pool.hidden, pool.candidates.out_of_fold(logits)
        probabilities = CalibratedReranker(self.scorer, self.knowledge, fitted).calibrated(facts, logits)
        offered = (hidden | pool.others) & pool.sampled
        return calibration.reliability(probabilities[offered], hidden[offered])


def _mrr(ranks: Ranks) -> float:
    return float(np.mean(1 / ranks))
