"""The one training loop."""

import logging
import math
import time

import torch

from intse.progress import Progress, Update
from intse.training.budget import Budget, rate_factor
from intse.training.learner import Learner
from intse.training.signals import deferred_signals
from intse.training.state import Journal
from intse.training.validation import Validator

log = logging.getLogger("intse")

_REPORT_SECONDS = 0.25  # reading the loss makes a GPU wait, so it is not done at each step
_TRAINING_PER_CHECKPOINT = 50
_TASKS = {"fit": "Training", "refit": "Training on every fact"}


class Loop:
    """Runs one stage from wherever the journal says that it is, and keeps the best weights in the journal."""

    def __init__(
        self,
        learner: Learner,
        journal: Journal,
        budget: Budget,
        validator: Validator | None,
        progress: Progress,
    ) -> None:
        self.learner, self.journal, self.budget = learner, journal, budget
        self.validator, self.progress = validator, progress
        self.state, self.settings = journal.state, learner.settings
        can_choose = validator is not None and self.settings.schedule == "linear"
        self._first_cycle = self.settings.first_cycle if can_choose else 0
        self._losses: list[torch.Tensor] = []
        self._loss: float | None = None
        self._mrr = self.state.best_mrr
        self._clock = self._reported = time.perf_counter()
        self._checkpoint_due = self.state.seconds + self.settings.checkpoint_seconds

    def run(self, peak_rate: float) -> None:
        state = self.state
        step_seconds = 0.0
        with deferred_signals() as signals:
            while not signals and not self._is_over(step_seconds):
                before = self._tick()
                spent = self._spent(0.5, step_seconds / 2)
                state.rate = peak_rate * rate_factor(self.settings.schedule, self._within_cycle(spent))
                loss, size = self.learner.step(state.stage_steps, state.rate)
                self._losses.append(loss)
                state.stage_steps += 1
                state.steps += 1
                state.examples += size
                step_seconds = self._tick() - before
                if self._clock - self._reported > _REPORT_SECONDS:
                    self._report(spent)
                if state.stage_steps == self._first_cycle:
                    self._validate()
                    state.second_cycle_from = self._spent(0, 0)
                elif self._validation_is_due():
                    self._validate()
                if state.seconds >= self._checkpoint_due and not self._is_over(step_seconds + 1e-3):
                    self._checkpoint()
            if signals:
                self._checkpoint()
                log.warning("Stopped, and saved at step %d. Continue with --resume.", state.steps)
        self._finish()

    def _tick(self) -> float:
        """Bring the state's clocks up to now."""
        before, self._clock = self._clock, time.perf_counter()
        self.state.seconds += self._clock - before
        self.state.stage_seconds += self._clock - before
        return self.state.seconds

    def _spent(self, more_steps: float, more_seconds: float) -> float:
        """The share of the budget gone a little later. Time is set aside for the last validation."""
        closing = 1.5 * self.validator.seconds if self.validator and self._mrr is not None else 0
        seconds = min(
            self.state.stage_seconds / max(1 - closing / self.budget.seconds, 0.5), self.budget.seconds
        )
        return self.budget.spent(self.state.stage_steps + more_steps, seconds + more_seconds)

    def _within_cycle(self, spent: float) -> float:
        """A long fall overfits some graphs and helps others, so both are tried and validation chooses."""
        if self.state.stage_steps < self._first_cycle:
            return max(spent, (self.state.stage_steps + 0.5) / self._first_cycle)
        start = self.state.second_cycle_from if self._first_cycle else 0.0
        return max(0.0, spent - start) / max(1 - start, 1e-9)

    def _is_over(self, step_seconds: float) -> bool:
        if self.validator and 0 < self.settings.patience <= self.state.stale:
            return True
        return self.state.stage_steps > 0 and self._spent(0, 1.5 * step_seconds) >= 1

    def _report(self, spent: float) -> None:
        self._read_losses()
        speed = self.state.examples / self.state.seconds
        self.progress(Update(_TASKS[self.state.stage], spent, self._loss, self._mrr, speed, self.state.steps))
        self._reported = self._clock

    def _read_losses(self) -> None:
        if self._losses:
            self._loss, self._losses = torch.stack(self._losses).mean().item(), []
            if not math.isfinite(self._loss):
                raise self.journal.diverged()

    def _validation_is_due(self) -> bool:
        if self.validator is None:
            return False
        steps, seconds = self.state.validated_at
        return (
            self.validator.interval(self.budget).spent(self.state.steps - steps, self.state.seconds - seconds)
            >= 1
        )

    def _validate(self) -> None:
        assert self.validator is not None
        state, before = self.state, self._tick()
        self._read_losses()
        self._mrr = self.validator.mrr()
        state.stale += 1
        if state.best_mrr is None or self._mrr > state.best_mrr:
            state.best_mrr, state.best_step, state.stale = self._mrr, state.steps, 0
            self.journal.keep_weights(self.learner.weights())
        state.validation_seconds += self._tick() - before
        state.validated_at = (state.steps, state.seconds)
        self._record(self._mrr)

    def _record(self, mrr: float | None) -> None:
        state = self.state
        event = {name: getattr(state, name) for name in ("stage", "steps", "examples", "seconds")}
        self.journal.history.append(
            {**event, "loss": self._loss, "learning_rate": state.rate, "valid_mrr": mrr}
        )

    def _checkpoint(self) -> None:
        before = self._tick()
        self._read_losses()
        if self.validator is None:
            self._record(None)
        if self.state.stage == "fit" and self.state.best_mrr is None:
            self.journal.keep_weights(self.learner.weights())
        self.journal.keep_checkpoint(self.learner)
        self.journal.save()
        cost = self._tick() - before
        wait = self.settings.checkpoint_seconds
        self._checkpoint_due = self.state.seconds + (
            max(wait, _TRAINING_PER_CHECKPOINT * cost) if wait else 0
        )

    def _finish(self) -> None:
        self._read_losses()
        if self.validator is None or self.state.best_mrr is None:  # nothing to choose between
            self._record(None)
            self.state.best_step = self.state.steps
            self.journal.keep_weights(self.learner.weights())
        elif self.state.validated_at[0] < self.state.steps:
            self._validate()
        self._report(1.0)
