"""Whether a teacher suits a graph. ComplEx cannot represent some relations, and then only memorises them."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from intse.models import MODELS, Model
from intse.models.base import cubes
from intse.models.bilinear import DistMult
from intse.models.randomness import drawing_from
from intse.models.weights import model_with
from intse.progress import Progress, counter
from intse.settings import Architecture, Settings
from intse.settings.recipe import for_gpu
from intse.settings.resolving import Circumstances, resolve
from intse.training.data import TrainingData
from intse.training.distillation import initial_teacher, teacher_settings
from intse.training.initialisation import START_SIZE
from intse.training.schedule import linear
from intse.training.step import TrainStep
from intse.training.validation import Validator

_WIDTH, _PASSES, _LEAST_STEPS, _MOST_STEPS = 32, 0.4, 200, 1000
_BATCHES = {"regime": "1-n", "batch_size": 1024, "micro_batches": 2, "candidates": 200}
_RESCALS_RATE = 0.02
_FACTS = 1500  # to rank
_MOST_LEAD = 1.3  # of RESCAL's MRR over ComplEx's; benchmarks/trial.py gives it for any graph


class Rescal(DistMult):
    """A whole matrix for each relation (Nickel et al. 2011), so it can represent any that ComplEx cannot."""

    def relation_dimension(self, settings: Architecture) -> int:
        return settings.dimension**2

    def query(self, entities: Tensor, relations: Tensor) -> Tensor:
        return (entities[:, None] @ relations.unflatten(1, (entities.shape[1], -1)))[:, 0]

    def penalty(self, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        return cubes(heads) + cubes(tails)


def teacher_suits(
    data: TrainingData, settings: Settings, given: Circumstances, device: torch.device, progress: Progress
) -> bool:
    of_complex, of_rescal = trial_mrrs(data, settings, given, device, progress)
    return of_rescal <= _MOST_LEAD * of_complex


def trial_mrrs(
    data: TrainingData, settings: Settings, given: Circumstances, device: torch.device, progress: Progress
) -> tuple[float, float]:
    """Of a narrow ComplEx and a RESCAL, on validation facts. Each trains briefly from the same entities."""
    # From the recipe alone, since the user's own settings could make a trial far longer.
    kept = {"seed": settings.seed, "precision": settings.precision, "target_weight": settings.target_weight}
    given = replace(given, side_kinds=(), side_trial=None, speed=1)
    batches = _BATCHES | for_gpu(_BATCHES) if given.on_gpu else _BATCHES
    taught = resolve({**kept, **batches, "teacher_dimension": _WIDTH}, given, MODELS).settings
    own = replace(teacher_settings(taught), relation_loss=0, gradient_draws=0)
    steps = int(np.clip(given.size.steps(_PASSES, own.batch_size), _LEAST_STEPS, _MOST_STEPS))
    advance = counter(progress, "Trying a teacher", 2 * steps)

    def mrr_after_training(model: Model, rate: float) -> float:
        step = TrainStep(model.to(device), data, own)
        for number in range(steps):
            step.run(number, rate * linear((number + 0.5) / steps))
            advance(1)
        return Validator(step, data.valid).mrr(_FACTS)

    teacher = model_with(initial_teacher(data, taught), data.sizes, own)
    with drawing_from(torch.Generator().manual_seed(settings.seed)):
        rescal = Rescal(*data.sizes, own)
        rescal.relations.initialise(nn.init.normal_, std=START_SIZE)
    rescal.entities.hold(teacher.entities.vectors().clone(), None)
    return mrr_after_training(teacher, own.learning_rate), mrr_after_training(rescal, _RESCALS_RATE)
