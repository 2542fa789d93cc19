"""How far along a stage of training is, by steps or by the clock, and the learning rate there."""

import math
from dataclasses import dataclass

from intse.settings import Settings

_WARM_UP = 0.05


@dataclass(frozen=True)
class Budget:
    """Whichever runs out first ends the stage. Either may be infinite."""

    steps: float
    seconds: float

    @classmethod
    def share_of(cls, settings: Settings, share: float, steps_per_epoch: int) -> "Budget":
        steps = min(settings.epochs * steps_per_epoch or math.inf, settings.steps or math.inf)
        return cls(
            max(1, round(steps * share)) if steps < math.inf else steps,
            (settings.time_limit or math.inf) * share,
        )

    def spent(self, steps: float, seconds: float) -> float:
        """The share of the budget that these use."""
        return min(1.0, max(steps / self.steps, seconds / self.seconds))


def rate_factor(schedule: str, spent: float) -> float:
    """The share of the peak learning rate to use."""
    if schedule == "constant":
        return 1.0
    return min(spent / _WARM_UP, (1 - spent) / (1 - _WARM_UP))
