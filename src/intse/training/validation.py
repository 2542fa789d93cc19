"""Validation during training: on a fixed sample, and seldom enough to take under a tenth of the time."""

import math

import numpy as np

from intse.evaluation.measuring import affordable_facts
from intse.graph.answers import AnswerIndex
from intse.graph.graph import Facts
from intse.training.costs import ranking_in_examples
from intse.training.schedule import Budget
from intse.training.step import TrainStep

_MOST_FACTS = 2500
_MOST_VALIDATIONS = 20  # over a schedule that decays, whose late checkpoints are the ones that matter
_TRAINING_PER_VALIDATION = 14
_LONGEST_EPOCH = 5000  # steps; validation waits for the end of a shorter one


class Validator:
    def __init__(self, step: TrainStep, facts: Facts) -> None:
        self.step, data = step, step.data
        of_target = facts[facts[:, 1] == data.target]
        shuffled = np.random.default_rng(0).permutation(of_target if len(of_target) else facts)
        self.facts = shuffled[: min(_MOST_FACTS, affordable_facts(step.model) // 5)]
        # Test facts stay out of this filter, so that they cannot sway which checkpoint is kept.
        self._known = AnswerIndex(np.concatenate([data.train, data.valid]), *data.sizes).for_ranking(
            self.facts
        )

    def mrr(self, most_facts: int = _MOST_FACTS) -> float:
        return float(np.mean(self.reciprocal_ranks(most_facts)))

    def reciprocal_ranks(self, most_facts: int = _MOST_FACTS) -> np.ndarray:
        return 1 / self.step.rank(self.facts[:most_facts], self._known)

    def interval(self, budget: Budget, seconds: float) -> Budget:
        """Training between validations that take `seconds`. A run by steps estimates it, so as to repeat."""
        if budget.seconds < math.inf:
            return Budget(
                math.inf, max(_TRAINING_PER_VALIDATION * seconds, budget.seconds / _MOST_VALIDATIONS)
            )
        batches = self.step.batches
        cost = ranking_in_examples(self.step.model, len(self.facts), batches.candidate_count)
        steps = _TRAINING_PER_VALIDATION * cost / batches.example_count * batches.steps_per_epoch
        if self.step.settings.schedule != "constant":
            steps = max(steps, budget.steps / _MOST_VALIDATIONS)
        unit = min(batches.steps_per_epoch, _LONGEST_EPOCH)
        return Budget(math.ceil(steps / unit) * unit, math.inf)
