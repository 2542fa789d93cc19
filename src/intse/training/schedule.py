"""How long a stage of training lasts, by steps or by the clock, and its learning rate along the way."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from intse.settings import Settings
from intse.storage.record import Record, Stage

_WARM_UP, _COOL_DOWN = 0.05, 0.15
_REFIT_RATE = 0.3  # of the peak: enough to learn the held-out facts without unsettling the rest
_OF_TEACHER, _ON_EVERY_FACT = ("teach", "reteach"), ("reteach", "refit")


def constant(done: float) -> float:
    return 1.0


def linear(done: float) -> float:
    return min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))


def plateau(done: float) -> float:
    return min(1.0, (1 - done) / _COOL_DOWN)


# By the `schedule` setting: from the share of a cycle that is done to the share of the peak learning rate.
SHAPES: dict[str, Callable[[float], float]] = {"constant": constant, "linear": linear, "plateau": plateau}


def can_be_extended(record: Record) -> bool:
    """Whether the steps so far would have been the same under a higher limit."""
    settings = record.settings
    return settings.schedule == "constant" and not record.refits and not settings.teacher_dimension


@dataclass(frozen=True)
class Budget:
    """Whichever runs out first ends it. Either may be infinite."""

    steps: float
    seconds: float

    def spent(self, steps: float, seconds: float) -> float:
        """The share of the budget that these use."""
        return min(1.0, max(steps / self.steps, seconds / self.seconds))


class Schedule:
    """Of the stage that the record is at.

    A long fall of the rate overfits some graphs and helps others. So where validation can choose between
    them, the rate falls within `first_cycle` steps, and again over any budget left.
    """

    def __init__(self, record: Record, settings: Settings, steps_per_epoch: int, can_validate: bool) -> None:
        """`settings` are those of the model that this stage trains, which may be the teacher."""
        self._state = record.state
        self._shape, self._peak = SHAPES[settings.schedule], settings.learning_rate
        if record.state.stage in _ON_EVERY_FACT:
            self._peak *= _REFIT_RATE
        self.first_cycle = settings.first_cycle if can_validate and settings.schedule != "constant" else 0
        self.budget = _stage_budget(record, steps_per_epoch)

    def spent(self, more_steps: float, more_seconds: float, set_aside: float) -> float:
        """The share of the budget gone a little later, with some seconds set aside for the end."""
        usable_share = max(1 - set_aside / self.budget.seconds, 0.5)
        seconds = self._state.stage_seconds / usable_share
        return self.budget.spent(self._state.stage_steps + more_steps, seconds + more_seconds)

    def rate(self, spent: float) -> float:
        """For the next step, at whose middle this share of the budget is gone."""
        if self._state.stage_steps < self.first_cycle:
            done = max(spent, (self._state.stage_steps + 0.5) / self.first_cycle)
        else:
            start = self._state.second_cycle_from if self.first_cycle else 0.0
            done = max(0.0, spent - start) / max(1 - start, 1e-9)
        return self._peak * self._shape(done)


def budget_share(record: Record, stage: Stage) -> float:
    """Of a stage that trains."""
    settings = record.settings
    refit_share = settings.refit_share if record.refits else 0.0
    teacher_share = settings.teacher_share if settings.teacher_dimension else 0.0
    by_facts = refit_share if stage in _ON_EVERY_FACT else 1 - refit_share
    return by_facts * (teacher_share if stage in _OF_TEACHER else 1 - teacher_share)


def _stage_budget(record: Record, steps_per_epoch: int) -> Budget:
    settings, state = record.settings, record.state
    share = budget_share(record, state.stage)
    limits = (settings.epochs * steps_per_epoch, settings.steps)  # 0 is no limit
    steps = min((limit for limit in limits if limit), default=math.inf)
    if steps < math.inf:
        steps = max(1, round(steps * share))
    if state.stage == "refit" and state.second_cycle_from and state.best_step <= settings.first_cycle:
        # The second cycle did not help, so this stage is sized as if there had been none.
        steps = min(steps, math.ceil(settings.first_cycle * share / budget_share(record, "fit")))

    seconds = settings.time_limit or math.inf
    # Trials count against the time limit, but never leave training less than half of it.
    return Budget(steps, share * max(seconds - state.trial_seconds, seconds / 2))
