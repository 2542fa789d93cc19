"""The probability of any fact. It depends on the fact alone, not on the question that brought it up."""

import numpy as np

from intse.evaluation.scorer import Scorer
from intse.graph.graph import Arrays, Facts
from intse.rerank import calibration
from intse.rerank.features import describe
from intse.rerank.model import fold_logits
from intse.rerank.retrieval import two_way_scores
from intse.rules.arrays import Floats
from intse.rules.mirrors import Mirrors
from intse.rules.statistics import GraphStatistics


class CalibratedReranker:
    def __init__(self, scorer: Scorer, knowledge: GraphStatistics, fitted: Arrays) -> None:
        self.knowledge, self._scorer, self._fitted = knowledge, scorer, fitted
        self._mirrors = Mirrors(knowledge.finder, fitted)

    def probabilities(self, facts: Facts, scores: Floats | None = None) -> Floats:
        """`scores` are the facts' `two_way_scores`, if the caller has them already."""
        if not len(facts):
            return np.empty(0)
        features = describe(
            self.knowledge, facts, two_way_scores(self._scorer, facts) if scores is None else scores
        )
        return self.calibrated(facts, fold_logits(self._fitted, features, facts[:, 1]).mean(0))

    def calibrated(self, facts: Facts, logits: Floats) -> Floats:
        log_odds = calibration.log_odds(self._fitted, logits)
        return calibration.sigmoid(np.logaddexp(log_odds, self._mirrors.log_odds(facts)))
