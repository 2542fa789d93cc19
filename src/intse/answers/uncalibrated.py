"""How facts of different queries compare, in a run with no held-out facts to calibrate on."""

import numpy as np

from intse.evaluation.fact_scores import two_way_scores
from intse.evaluation.scorer import Scorer
from intse.graph.graph import Facts
from intse.rerank.candidates import Describer
from intse.rerank.features import prior_weights
from intse.rules.arrays import Floats
from intse.rules.statistics import GraphStatistics

_TYPICAL_FACTS = 64  # of each relation


class RelativeScores:
    def __init__(self, scorer: Scorer, statistics: GraphStatistics) -> None:
        self._scorer, self._statistics = scorer, statistics
        facts, count = statistics.facts, statistics.relation_count
        lots = np.random.default_rng(0).random(len(facts))
        typical = facts[lots * statistics.relation_sizes[facts[:, 1]] < _TYPICAL_FACTS]
        scores, relations = two_way_scores(scorer, typical).mean(0), typical[:, 1]
        # One made-up fact with the overall mean stands in for a relation that has none.
        totals = np.bincount(relations, scores, count) + scores.mean()
        self._usual = totals / (np.bincount(relations, minlength=count) + 1)

    def of(self, facts: Facts) -> Floats:
        """A fact's score from both ends, less what is usual for a known fact of its relation."""
        return two_way_scores(self._scorer, facts).mean(0) - self._usual[facts[:, 1]]

    def of_new(self, facts: Facts) -> Floats:
        """The network scores some nonsense highly, so new facts are judged by the re-ranker's prior."""
        # Scoring above the known facts says that both ends are popular, not that the fact is likelier.
        relative = np.minimum(two_way_scores(self._scorer, facts) - self._usual[facts[:, 1]], 0)
        describer = Describer(self._scorer, self._statistics)
        return describer(facts, relative).features @ prior_weights(describer.names)
