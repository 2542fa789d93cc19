"""Distillation: a wide ComplEx learns from the facts, while the model learns from its scores.

The teacher overfits far less than the network does. Its settings are in `settings/recipe.py`.
"""

from dataclasses import replace

import torch
from torch import Tensor

from intse.hardware import keeping_freed_memory
from intse.models import MODELS, Model
from intse.models.bilinear import ComplEx
from intse.progress import Progress, counter
from intse.settings import Architecture, Settings
from intse.settings.recipe import with_light_penalty
from intse.settings.resolving import Circumstances, TeacherTrial, resolve
from intse.training.batch import Batch
from intse.training.data import TrainingData
from intse.training.initialisation import initial_model
from intse.training.objective import Objective
from intse.training.schedule import linear
from intse.training.step import TrainStep
from intse.training.validation import Validator

_TRIAL_WIDTH = 256
_DENSE_PASSES, _SPARSE_PASSES, _LEAST_STEPS = 2, 10, 400
# A trial is short and narrow. That favours the light penalty, and the network over any teacher.
_LIGHT_LEAD, _LEAST_SHARE = 0.015, 0.75


class Distillation(Objective):
    """The regularisers act on the teacher, since its scores cannot be overfitted as facts can."""

    def __init__(self, model: Model, settings: Settings, dtype: torch.dtype) -> None:
        shape = Architecture(dimension=settings.teacher_dimension)
        teacher = ComplEx(model.entity_count, model.relation_count, shape)
        super().__init__(teacher, settings, dtype)
        self.teacher = teacher

    def backward(self, model: Model, batch: Batch[Tensor]) -> Tensor:
        scores, loss, gradient = self._scored(model, batch)
        teacher_scores, _, teacher_gradient = self._scored(self.teacher, batch)
        # Each is a prediction less the facts, so the difference is the model's prediction less the teacher's.
        if batch.false_rows is None or batch.false_columns is None:
            gradient -= teacher_gradient
        else:  # what the teacher believes of a false fact is not passed on
            false = batch.false_rows, batch.false_columns
            against_facts = gradient[false]
            gradient.sub_(teacher_gradient).index_put_(false, against_facts)
        self._backward([scores, teacher_scores], [gradient, teacher_gradient], self.teacher, batch)
        return loss


def objective_for(settings: Settings) -> type[Objective]:
    return Distillation if settings.teacher_dimension else Objective


def outlasts_fit(settings: Settings, refits: bool) -> bool:
    """Whether the refit needs the fit stage's checkpoint, which alone has the teacher."""
    return refits and settings.teacher_dimension > 0


def try_teacher(
    data: TrainingData, settings: Settings, given: Circumstances, device: torch.device, progress: Progress
) -> TeacherTrial:
    """Short trainings that show on validation facts whether a teacher suits a graph, and what penalty."""
    # From the recipe alone, since the user's own batch size could make a trial far longer.
    kept = {"seed": settings.seed, "precision": settings.precision, "target_weight": settings.target_weight}
    given = replace(given, side_kinds=(), side_trial=None)
    network, taught = (
        resolve({**kept, "teacher_dimension": width}, given, MODELS).settings for width in (0, _TRIAL_WIDTH)
    )
    usual = replace(taught, model="complex", dimension=_TRIAL_WIDTH, teacher_dimension=0, start_hops=0)
    light = replace(usual, **with_light_penalty(given.size, usual.batch_size))
    passes = _DENSE_PASSES if given.size.is_dense else _SPARSE_PASSES
    length = max(_LEAST_STEPS, given.size.steps(passes, usual.batch_size))
    advance = counter(progress, "Trying a teacher", 2 * length + length // 2)

    def mrr(tried: Settings, steps: int) -> float:
        step = TrainStep(initial_model(data, tried).to(device), data, tried)
        for number in range(steps):
            step.run(number, tried.learning_rate * linear((number + 0.5) / steps))
            advance(1)
        return Validator(step).mrr()

    with keeping_freed_memory():
        usual_mrr, light_mrr = mrr(usual, length), mrr(light, length)
        if max(usual_mrr, light_mrr) < _LEAST_SHARE * mrr(network, length // 2):
            return "no teacher"
    return "light penalty" if light_mrr > usual_mrr + _LIGHT_LEAD else "usual penalty"
