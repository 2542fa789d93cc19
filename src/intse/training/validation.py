"""Validation during training: on a fixed sample, and seldom enough to take under a tenth of the time."""

import time

import numpy as np

from intse.evaluation.measuring import affordable_facts
from intse.graph.answers import AnswerIndex
from intse.graph.graph import Graph
from intse.training.budget import Budget
from intse.training.learner import Learner

_MOST_FACTS = 2500
_PROBE_FACTS = 64
_MOST_VALIDATIONS = 20  # over a schedule that decays, whose late checkpoints are the ones that matter
_TRAINING_PER_VALIDATION = 14
_LONGEST_EPOCH = 5000  # steps; validation waits for the end of a shorter one
_QUERY_IN_EXAMPLES = 0.8  # the cost of ranking a query against that of training on one, for equal candidates


class Validator:
    def __init__(self, learner: Learner, graph: Graph) -> None:
        self.model = model = learner.model
        self.facts = np.random.default_rng(0).permutation(graph.valid)[
            : min(_MOST_FACTS, affordable_facts(model) // 5)
        ]
        # Test facts stay out of this filter, so that they cannot sway which checkpoint is kept.
        self._known = AnswerIndex(
            np.concatenate([graph.train, graph.valid]), model.entity_count, model.relation_count
        ).for_ranking(self.facts)
        self._learner, self._batches, self._settings = learner, learner.batches, learner.settings
        self.seconds = 0.0  # that one validation takes

    def mrr(self, most_facts: int = _MOST_FACTS) -> float:
        facts, start = self.facts[:most_facts], time.perf_counter()
        ranks = self._learner.rank(facts, self._known)
        self.seconds = (time.perf_counter() - start) * len(self.facts) / len(facts)
        return float(np.mean(1 / ranks))

    def interval(self, budget: Budget) -> Budget:
        """Training to do between validations. A run by steps estimates it, so as to repeat exactly."""
        most = _MOST_VALIDATIONS if self._settings.schedule != "constant" else np.inf
        if budget.seconds < np.inf:
            if not self.seconds:
                self.mrr(min(_PROBE_FACTS, len(self.facts) // 8 + 1))
            return Budget(
                np.inf, max(_TRAINING_PER_VALIDATION * self.seconds, budget.seconds / _MOST_VALIDATIONS)
            )
        values, batches = self.model.working_values, self._batches
        query = _QUERY_IN_EXAMPLES * values(self.model.entity_count) / values(batches.candidate_count)
        epochs = _TRAINING_PER_VALIDATION * 2 * len(self.facts) * query / batches.example_count
        steps = max(epochs * batches.steps_per_epoch, budget.steps / most)
        unit = min(batches.steps_per_epoch, _LONGEST_EPOCH)
        return Budget(np.ceil(steps / unit) * unit, np.inf)
