"""Whether a teacher suits a graph. ComplEx cannot represent some relations, and then only memorises them."""

from dataclasses import replace

import numpy as np
import torch

from intse.models import MODELS, Model
from intse.models.weights import model_with
from intse.progress import Progress, counter
from intse.settings import Settings
from intse.settings.recipe import for_gpu
from intse.settings.resolving import Circumstances, resolve
from intse.training.data import TrainingData
from intse.training.distillation import initial_teacher, teacher_settings
from intse.training.initialisation import initial_model
from intse.training.schedule import linear
from intse.training.step import TrainStep
from intse.training.validation import Validator

_WIDTH, _PASSES, _LEAST_STEPS, _MOST_STEPS = 128, 0.4, 200, 1000
_BATCHES = {"regime": "1-n", "batch_size": 1024, "micro_batches": 4, "candidates": 200}
_FACTS = 500  # to rank
# Shares of the teacher's MRR on its own facts, and of the network's. Generated graphs that defeat ComplEx
# give under 0.3 and 0.4.
_SHARE_OF_SEEN, _SHARE_OF_NETWORKS = 0.4, 0.85
_LEAST_SECONDS = 20  # of a time limit at a speed of 1, to afford trying the network too
_LEAST_SEEN = 0.2  # under this MRR on its own facts, its penalty may have crushed it


def teacher_suits(
    data: TrainingData, settings: Settings, given: Circumstances, device: torch.device, progress: Progress
) -> bool:
    """By the validation MRR of a narrow one that is trained briefly."""
    # From the recipe alone, since the user's own settings could make a trial far longer.
    kept = {"seed": settings.seed, "precision": settings.precision, "target_weight": settings.target_weight}
    is_hurried = 0 < settings.time_limit * given.speed < _LEAST_SECONDS
    given = replace(given, side_kinds=(), side_trial=None, speed=1)
    batches = _BATCHES | for_gpu(_BATCHES) if given.on_gpu else _BATCHES
    network, taught = (
        resolve({**kept, **batches, "teacher_dimension": width}, given, MODELS).settings
        for width in (0, _WIDTH)
    )
    steps = int(np.clip(given.size.steps(_PASSES, network.batch_size), _LEAST_STEPS, _MOST_STEPS))
    advance = counter(progress, "Trying a teacher", 2 * steps)

    def trained(model: Model, tried: Settings) -> TrainStep:
        step = TrainStep(model.to(device), data, tried)
        for number in range(steps):
            step.run(number, tried.learning_rate * linear((number + 0.5) / steps))
            advance(1)
        return step

    own = teacher_settings(taught)
    teacher = trained(model_with(initial_teacher(data, taught), data.sizes, own), own)
    unseen, seen = (Validator(teacher, facts).mrr(_FACTS) for facts in (data.valid, data.train))
    if seen >= _LEAST_SEEN and unseen >= _SHARE_OF_SEEN * seen:  # it learns, and not just by heart
        return True
    if is_hurried:
        return False
    alone = Validator(trained(initial_model(data, network), network), data.valid).mrr(_FACTS)
    return unseen >= _SHARE_OF_NETWORKS * alone
