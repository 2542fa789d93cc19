"""Distillation: a wide ComplEx learns from the facts, and then the model learns from its scores.

That teacher learns several times faster than the network, and overfits far less.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from intse.graph.answers import both_directions
from intse.graph.graph import Arrays
from intse.hardware import working_in
from intse.models import Model
from intse.models.bilinear import ComplEx
from intse.models.imitation import imitate
from intse.models.intse import IntSE
from intse.models.weights import as_arrays, model_with
from intse.settings import Settings
from intse.training.batch import Batch
from intse.training.data import TrainingData
from intse.training.initialisation import START_SIZE, initial_model
from intse.training.objective import Objective

PREFIX = "teacher."  # of its weights' names in a checkpoint
_SAMPLE_FACTS = 4000  # to measure the teacher's numbers on
_ADAMS_SHARE = 0.25  # of a rate that is meant for Adagrad


def teacher_settings(settings: Settings, *, is_refit: bool = False) -> Settings:
    """What the teacher itself trains with. It shares the rest, such as the batch size and regularisers."""
    own = replace(
        settings,
        model="complex",
        dimension=settings.teacher_dimension,
        teacher_dimension=0,
        side_units=0,
        candidate_dropout=0,
        optimizer="adam",
        learning_rate=settings.teacher_rate,
        by_relation=True,  # for harder candidates; a network's batch norm needs the relations mixed
    )
    if settings.regime != "1-vs-all":
        return own
    if is_refit:  # its few passes would leave the held-out facts half learnt, one at a time
        return replace(own, regime="1-n", learning_rate=_ADAMS_SHARE * own.learning_rate)
    return replace(own, optimizer="adagrad", schedule="plateau")


def initial_teacher(data: TrainingData, settings: Settings) -> Arrays:
    teacher = initial_model(data, teacher_settings(settings))
    if settings.start_rounds or settings.start_hops:  # which have made the entities' rows this large
        generator = torch.Generator().manual_seed(settings.seed)
        teacher.relations.initialise(nn.init.normal_, std=START_SIZE, generator=generator)
    return as_arrays(teacher.state_dict())


def started_from_teacher(teacher: Arrays, data: TrainingData, settings: Settings) -> Arrays:
    """Weights for the model that imitate the teacher or, if it cannot, that place its entities alike."""
    model = initial_model(data, settings)
    trained = model_with(teacher, data.sizes, teacher_settings(settings))
    if settings.can_imitate:
        assert isinstance(model, IntSE)
        assert isinstance(trained, ComplEx)
        sample = np.random.default_rng(settings.seed).choice(data.train, _SAMPLE_FACTS)
        imitate(model, trained, torch.from_numpy(both_directions(sample, data.sizes[1])), settings.is_strip)
    else:
        rows = _main_directions(trained.entities.vectors(), settings)
        model.entities.hold(rows, model.entities.biases())
    return as_arrays(model.state_dict())


def _main_directions(rows: Tensor, settings: Settings) -> Tensor:
    """The rows in the model's dimension."""
    rows = rows - rows.mean(0)
    variances, axes = (main[..., -settings.dimension :] for main in torch.linalg.eigh(rows.T @ rows))
    # Half whitened, and then mixed, so that each number of a row matters as much as the next.
    axes = axes * variances.clamp(min=1e-6 * variances[-1] + 1e-12) ** -0.25
    generator = torch.Generator().manual_seed(settings.seed)
    mixing = nn.init.orthogonal_(torch.empty(len(variances), settings.dimension), generator=generator)
    rows = rows @ (axes @ mixing)
    return rows * (START_SIZE / (rows.std() + 1e-12))


class Distillation(Objective):
    """It has no regularisers, since a teacher's scores cannot be overfitted as facts can."""

    def __init__(self, model: Model, settings: Settings, dtype: torch.dtype) -> None:
        super().__init__(model, replace(settings, penalty=0, relation_loss=0), dtype)
        teacher = ComplEx(model.entity_count, model.relation_count, teacher_settings(settings))
        self.teacher = teacher.requires_grad_(False)

    def _gradient(self, scores: Tensor, batch: Batch[Tensor], entity_count: int) -> tuple[Tensor, Tensor]:
        loss, gradient = super()._gradient(scores, batch, entity_count)
        with working_in(self.dtype, scores.device):
            teacher_scores = self.teacher(batch.entities, batch.relations, batch.candidates)
        _, teacher_gradient = super()._gradient(teacher_scores, batch, entity_count)
        # Each is a prediction less the facts, so the difference is the model's prediction less the teacher's.
        if batch.false_rows is None or batch.false_columns is None:
            return loss, gradient.sub_(teacher_gradient)
        false = batch.false_rows, batch.false_columns  # what the teacher believes of these is not passed on
        against_facts = gradient[false]
        return loss, gradient.sub_(teacher_gradient).index_put_(false, against_facts)


def objective_for(settings: Settings) -> type[Objective]:
    return Distillation if settings.teacher_dimension else Objective
