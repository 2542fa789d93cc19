"""The one training loop. Under `torchrun` every process runs it, by the first one's clock."""

import logging
import math
import time
from dataclasses import dataclass, replace

import torch

from intse.graph.graph import Arrays, no_facts
from intse.models.weights import as_arrays, as_tensors, model_with
from intse.progress import Progress, Update
from intse.settings import Settings
from intse.storage import parts
from intse.training import distillation
from intse.training.checkpointer import Checkpointer
from intse.training.data import TrainingData
from intse.training.distributed import world
from intse.training.distributed.shard import Shard
from intse.training.distributed.step import ShardedStep
from intse.training.schedule import Schedule, can_be_extended
from intse.training.signals import deferred_signals
from intse.training.step import TrainStep
from intse.training.validation import Validator

log = logging.getLogger("intse")

_REPORT_SECONDS = 0.25  # reading the loss makes a GPU wait, so it is not done at each step
_TRAINING_PER_CHECKPOINT = 50
_PROBE_FACTS = 64
_TASKS = {
    "teach": "Training the teacher",
    "fit": "Training",
    "reteach": "Training the teacher on every fact",
    "refit": "Training on every fact",
}


@dataclass(frozen=True)
class Trained:
    weights: Arrays  # those that validated best, or without validation the last
    checkpoint: Arrays  # the last weights, with all else that was learning; empty if nothing will need it


def teach(
    data: TrainingData, start: Trained, checkpointer: Checkpointer, device: torch.device, progress: Progress
) -> Trained:
    """Train the teacher, from wherever it had got to. It goes into the checkpoint, where `fit` finds it."""
    settings, state = checkpointer.record.settings, checkpointer.record.state
    teacher = _named(start.checkpoint, "model." if state.stage_steps else distillation.PREFIX)
    with world.waiting_for_first():
        if world.is_first() and not teacher:
            teacher = distillation.initial_teacher(data, settings)
    own = distillation.teacher_settings(settings, is_refit=state.stage == "reteach")
    step = step_from(teacher, replace(data, valid=no_facts()), own, device)
    if state.stage_steps:
        step.restore(as_tensors(start.checkpoint))
    teacher = Trainer(step, checkpointer, progress).run()
    return Trained(start.weights, {distillation.PREFIX + name: array for name, array in teacher.items()})


def fit(
    data: TrainingData, start: Trained, checkpointer: Checkpointer, device: torch.device, progress: Progress
) -> Trained:
    """Train the model in the stage that the record is at, from wherever it had got to."""
    record = checkpointer.record
    step = step_from(start.weights, data, record.settings, device)
    step.restore(as_tensors(start.checkpoint), "" if record.state.stage_steps else distillation.PREFIX)
    weights = Trainer(step, checkpointer, progress).run() or start.weights
    teacher_goes_on = record.settings.teacher_dimension and record.refits and record.state.stage == "fit"
    return Trained(weights, as_arrays(step.state()) if teacher_goes_on or can_be_extended(record) else {})


def following_teacher(taught: Trained, data: TrainingData, settings: Settings) -> Trained:
    """With the model's weights started from its teacher. In the first process alone, which has them."""
    teacher = _named(taught.checkpoint, distillation.PREFIX)
    return replace(
        taught, weights=taught.weights | distillation.started_from_teacher(teacher, data, settings)
    )


def _named(arrays: Arrays, prefix: str) -> Arrays:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def step_from(weights: Arrays, data: TrainingData, settings: Settings, device: torch.device) -> TrainStep:
    objective = distillation.objective_for(settings)
    step: TrainStep
    if world.is_shared():
        step = ShardedStep(
            Shard(data.sizes, settings, device.type, as_tensors(weights)), data, settings, objective
        )
    else:
        step = TrainStep(
            model_with(_copied(weights), data.sizes, settings).to(device), data, settings, objective
        )
    step.start_side_map(as_tensors(weights))
    return step


def _copied(arrays: Arrays) -> Arrays:
    return {name: array.copy() for name, array in arrays.items()}


class Trainer:
    def __init__(self, step: TrainStep, checkpointer: Checkpointer, progress: Progress) -> None:
        self.step, self.checkpointer, self.progress = step, checkpointer, progress
        self.state, self.settings = checkpointer.record.state, step.settings
        self.validator = Validator(step, step.data.valid) if len(step.data.valid) else None
        self.schedule = Schedule(
            checkpointer.record, step.settings, step.batches.steps_per_epoch, self.validator is not None
        )
        self._best: Arrays = {}
        self._unsaved: dict[str, Arrays] = {}
        self._losses: list[torch.Tensor] = []
        self._loss: float | None = None
        self._mrr = self.state.best_mrr
        self._validation_seconds = 0.0  # that one takes
        self._signals: list[int] = []
        self._is_stopping = False
        self._clock = time.perf_counter()
        self._reported = self.state.seconds
        self._checkpoint_due = self.state.seconds + self.settings.checkpoint_seconds

    def run(self) -> Arrays:
        """The weights to answer with. Empty if none beat those from before a resumption."""
        state, schedule, step_seconds = self.state, self.schedule, 0.0
        with deferred_signals() as self._signals:
            while not self._is_stopping and not self._is_over(step_seconds):
                spent = self._spent(0.5, step_seconds / 2)
                state.rate = schedule.rate(spent)
                loss, size = self.step.run(state.stage_steps, state.rate)
                self._losses.append(loss)
                state.stage_steps += 1
                state.steps += 1
                state.examples += size
                step_seconds = self._tick()
                if state.seconds - self._reported > _REPORT_SECONDS and not self._is_stopping:
                    self._report(spent)
                if state.stage_steps == schedule.first_cycle:
                    self._validate()
                    state.second_cycle_from = self._spent(0, 0)
                elif self._validation_is_due():
                    self._validate()
                if state.seconds >= self._checkpoint_due and not self._is_over(step_seconds + 1e-3):
                    self._checkpoint()
            self._tick()
            if self._is_stopping:
                self._checkpoint()
                with world.waiting_for_first():
                    if world.is_first():
                        log.warning("Stopped, and saved at step %d. Continue with --resume.", state.steps)
        if self._is_stopping:  # by a signal to another process; one's own has been raised by now
            raise KeyboardInterrupt
        self._finish()
        return self._best

    def _tick(self) -> float:
        """Bring the state's clocks up to now, look for signals, and give the seconds since the last tick."""
        before, self._clock = self._clock, time.perf_counter()
        seconds, self._is_stopping = world.agreed(self._clock - before, bool(self._signals))
        self.state.seconds += seconds
        self.state.stage_seconds += seconds
        return seconds

    def _spent(self, more_steps: float, more_seconds: float) -> float:
        for_last_validation = 1.5 * self._validation_seconds if self._mrr is not None else 0
        return self.schedule.spent(more_steps, more_seconds, for_last_validation)

    def _is_over(self, step_seconds: float) -> bool:
        if self.validator and 0 < self.settings.patience <= self.state.stale:
            return True
        return self.state.stage_steps > 0 and self._spent(0, 1.5 * step_seconds) >= 1

    def _report(self, spent: float) -> None:
        state = self.state
        self._read_losses()
        speed = state.examples / state.seconds
        with world.waiting_for_first():
            self.progress(Update(_TASKS[state.stage], spent, self._loss, self._mrr, speed, state.steps))
        self._reported = state.seconds

    def _read_losses(self) -> None:
        if self._losses:
            self._loss, self._losses = torch.stack(self._losses).mean().item(), []
            if not math.isfinite(self._loss):
                raise self.checkpointer.diverged()

    def _validation_is_due(self) -> bool:
        if self.validator is None:
            return False
        if self.schedule.budget.seconds < math.inf and not self._validation_seconds:
            count = len(self.validator.facts)
            self.validator.mrr(probed := min(_PROBE_FACTS, count // 8 + 1))
            self._validation_seconds = self._tick() * count / probed
        interval = self.validator.interval(self.schedule.budget, self._validation_seconds)
        steps, seconds = self.state.validated_at
        return interval.spent(self.state.steps - steps, self.state.seconds - seconds) >= 1

    def _validate(self) -> None:
        assert self.validator is not None
        state = self.state
        self._read_losses()
        self._mrr = self.validator.mrr()
        state.stale += 1
        if state.best_mrr is None or self._mrr > state.best_mrr:
            state.best_mrr, state.best_step, state.stale = self._mrr, state.steps, 0
            self._keep_weights()
        self._validation_seconds = self._tick()
        state.validation_seconds += self._validation_seconds
        state.validated_at = (state.steps, state.seconds)
        self._add_to_history(self._mrr)

    def _keep_weights(self) -> None:
        self._best = self._unsaved[parts.WEIGHTS] = _copied(as_arrays(self.step.weights()))

    def _add_to_history(self, mrr: float | None) -> None:
        event = {name: getattr(self.state, name) for name in ("stage", "steps", "examples", "seconds")}
        figures = {"loss": self._loss, "learning_rate": self.state.rate, "valid_mrr": mrr}
        self.checkpointer.history.append(event | figures)

    def _checkpoint(self) -> None:
        self._read_losses()
        if self.validator is None:
            self._add_to_history(None)
        if self.state.stage == "fit" and self.state.best_mrr is None:  # the last are the best so far
            self._keep_weights()
        self.checkpointer.save({**self._unsaved, parts.CHECKPOINT: as_arrays(self.step.state())})
        self._unsaved = {}
        cost = self._tick()
        if wait := self.settings.checkpoint_seconds:
            self._checkpoint_due = self.state.seconds + max(wait, _TRAINING_PER_CHECKPOINT * cost)

    def _finish(self) -> None:
        self._read_losses()
        if self.validator is None or self.state.best_mrr is None:  # nothing to choose between
            self._add_to_history(None)
            self.state.best_step = self.state.steps
            self._keep_weights()
        elif self.state.validated_at[0] < self.state.steps:
            self._validate()
        self._report(1.0)
