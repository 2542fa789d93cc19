"""Candidate facts with their scores and features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from intse.evaluation.fact_scores import two_way_scores
from intse.evaluation.scorer import Scorer
from intse.graph.graph import Facts
from intse.hardware.workers import in_threads
from intse.rerank.features import DIRECT_LINK, as_matrix, describe
from intse.rerank.text_features import TextContext
from intse.rules.arrays import Floats, blocks
from intse.rules.statistics import GraphStatistics

FACTS_AT_ONCE = 8192  # their arrays stay in cache


@dataclass(frozen=True)
class Candidates:
    facts: Facts
    scores: Floats  # (2, facts): the network's, for each tail and for each head
    features: Floats  # (facts, features)


class Describer:
    """Gives facts the features of these names, or all that there are."""

    def __init__(self, scorer: Scorer, statistics: GraphStatistics, names: Sequence[str] = ()) -> None:
        self.scorer, self.statistics = scorer, statistics
        texts = scorer.model.entities.texts
        self._describe = partial(
            describe, statistics, context=TextContext(texts, statistics) if texts else None
        )
        self.names = list(names or self._describe(statistics.facts[:1], np.zeros((2, 1))))
        self.names.sort(key=lambda name: name == DIRECT_LINK)

    def __call__(self, facts: Facts, scores: Floats | None = None) -> Candidates:
        if scores is None:
            scores = two_way_scores(self.scorer, facts)
        features = np.empty((len(facts), len(self.names)), np.float32)

        def fill(block: slice) -> None:
            features[block] = self.features(facts[block], scores[:, block])

        in_threads(fill, blocks(len(facts), FACTS_AT_ONCE))
        return Candidates(facts, scores, features)

    def features(self, facts: Facts, scores: Floats) -> Floats:
        """Of one block."""
        return as_matrix(self._describe(facts, scores), self.names)
