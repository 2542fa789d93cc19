"""Two short trainings that show on validation facts whether side information belongs in the rows."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from intse.graph.graph import Arrays
from intse.hardware import keeping_freed_memory
from intse.progress import Progress, Update
from intse.settings import Settings
from intse.settings.resolving import SideTrial
from intse.training.data import TrainingData
from intse.training.schedule import SHAPES, Budget
from intse.training.trainer import step_from
from intse.training.validation import Validator

_SHARE, _MOST_SHARE = 0.025, 0.1  # of the run's budget, for each training
_LEAST_STEPS, _LEAST_SECONDS = 200, 10
_STANDARD_ERRORS = 2  # by which side information must lead


def try_side(
    data: TrainingData,
    without: Settings,
    with_side: Settings,
    first_weights: Callable[[Settings], Arrays],
    device: torch.device,
    progress: Progress,
) -> SideTrial:
    """Under a time limit both get the same seconds, so the map has to repay its cost."""
    data = _with_telling_facts(data) if with_side.evidence else data

    def reciprocal_ranks(settings: Settings, done_before: float) -> np.ndarray:
        step = step_from(first_weights(settings), data, settings, device)
        budget, began, number = _budget(settings, step.batches.steps_per_epoch), time.perf_counter(), 0
        while (spent := budget.spent(number + 0.5, time.perf_counter() - began)) < 1:
            step.run(number, settings.learning_rate * SHAPES[settings.schedule](spent))
            number += 1
            progress(Update("Trying side information", done_before + spent / 2))
        return Validator(step).reciprocal_ranks().reshape(2, -1).mean(0)

    with keeping_freed_memory():
        before, after = reciprocal_ranks(without, 0), reciprocal_ranks(with_side, 0.5)
    gains = after - before
    is_better = gains.mean() > _STANDARD_ERRORS * gains.std() / math.sqrt(len(gains))
    return SideTrial(bool(is_better), float(after.mean()), float(before.mean()))


def _budget(settings: Settings, steps_per_epoch: int) -> Budget:
    steps = min(settings.epochs * steps_per_epoch or math.inf, settings.steps or math.inf)
    seconds = settings.time_limit or math.inf
    return Budget(
        min(steps, max(_SHARE * steps, _LEAST_STEPS)),
        min(_MOST_SHARE * seconds, max(_SHARE * seconds, _LEAST_SECONDS)),
    )


def _with_telling_facts(data: TrainingData) -> TrainingData:
    """Path evidence finds a fact whose ends are already linked, whatever the network makes of it."""
    trained, held_out = (np.sort(facts[:, ::2]) @ [data.sizes[0], 1] for facts in (data.train, data.valid))
    unlinked = ~np.isin(held_out, trained)
    return replace(data, valid=data.valid[unlinked]) if unlinked.mean() >= 0.5 else data
