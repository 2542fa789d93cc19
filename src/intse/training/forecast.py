"""How long a whole training has left: its trials, every stage, and the evidence."""

import time
from dataclasses import replace

from intse.progress import Progress, Update
from intse.settings.teaching import in_teachers_steps
from intse.storage.record import Record, Stage
from intse.training.schedule import budget_share

_TRAINING_STAGES: tuple[Stage, ...] = ("teach", "fit", "reteach", "refit")
_MEASURING_STAGES = "evaluate", "calibrate"
_LEAST_DONE = 0.01  # of training, before its pace is a better guide than the estimate


class Forecast:
    """Passes updates on with their `seconds_left`. It is given estimates, and corrects them as it goes."""

    def __init__(self, progress: Progress, training_seconds: float, measuring_seconds: float) -> None:
        self.record: Record | None = None  # once there is one
        self._progress = progress
        self._training_seconds, self._measuring_seconds = training_seconds, measuring_seconds
        self._done = 0.0  # of all the stages that train
        self._first: tuple[float, float] | None = None  # the seconds and share that the pace counts from
        self._measuring_since: float | None = None

    def __call__(self, update: Update) -> None:
        self._progress(replace(update, seconds_left=self._training_left(update) + self._measuring_left()))

    def _training_left(self, update: Update) -> float:
        if (record := self.record) is None:
            return self._training_seconds
        state = record.state
        stage = "fit" if state.stage in _MEASURING_STAGES else state.stage
        if stage not in _TRAINING_STAGES:
            return 0
        shares = _shares_of_time(record)
        earlier = sum(shares[other] for other in _TRAINING_STAGES[: _TRAINING_STAGES.index(stage)])
        if update.step is not None or stage != state.stage:
            own = update.done if stage == state.stage else 1
            self._done = earlier + own * shares[stage]
        if self._done < _LEAST_DONE:
            return self._training_seconds * (1 - earlier)
        return self._pace(state.seconds - state.trial_seconds) * max(0, 1 - self._done)

    def _pace(self, seconds: float) -> float:
        """Seconds for the whole of training. A resumed run may have another machine, or other threads."""
        first_seconds, first_done = self._first = self._first or (seconds, self._done)
        if self._done - first_done < _LEAST_DONE:
            return seconds / self._done
        return (seconds - first_seconds) / (self._done - first_done)

    def _measuring_left(self) -> float:
        stage = self.record.state.stage if self.record else "fit"
        if stage not in _MEASURING_STAGES:
            return self._measuring_seconds if stage in ("teach", "fit") else 0
        self._measuring_since = self._measuring_since or time.perf_counter()
        spent = time.perf_counter() - self._measuring_since
        # Once the estimate is nearly spent, guess that a fifth as long again is needed.
        return max(self._measuring_seconds - spent, spent / 5)


def _shares_of_time(record: Record) -> dict[Stage, float]:
    """For each stage that trains. A budget of steps hides that the network's are slower than a teacher's."""
    work = {stage: budget_share(record, stage) for stage in _TRAINING_STAGES}
    if record.settings.teacher_dimension and not record.settings.time_limit:
        work["fit"] *= in_teachers_steps(record.settings)
        work["refit"] *= in_teachers_steps(record.settings)
    return {stage: part / sum(work.values()) for stage, part in work.items()}
