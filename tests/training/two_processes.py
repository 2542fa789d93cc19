"""Run by test_team.py under torchrun. The first process prints how shared work differs from its own."""

import json

import numpy as np
import torch
from toys import SMALL, split_towns

import intse
from intse.graph.answers import AnswerIndex
from intse.models import MODELS
from intse.models.weights import new_model
from intse.training.batches import on_device, part_of
from intse.training.learner import Learner
from intse.training.presets import resolve
from intse.training.team.learner import TeamLearner

PLAIN = {
    **SMALL,
    **{f"{name}_dropout": 0 for name in ("input", "gate", "channel", "hidden", "candidate")},
    "dimension": 16,
    "optimizer": "adam",
    "precision": "float32",
    "mirror_share": 0,
}
CASES = {
    "no batch norm": {"model": "complex"},
    "no batch norm, sampled candidates": {"model": "complex", "candidates": 8, "batch_size": 8},
    "no batch norm, row updates": {"model": "complex", "candidates": 8, "batch_size": 8, "row_rate": 2},
    "no batch norm, own negatives": {"model": "rotate", "negatives": 3, "batch_size": 9},
    "too few examples to share": {"model": "intse", "batch_size": 3},
    "batch norm": {"model": "intse"},
    "batch norm, sampled candidates": {"model": "intse", "candidates": 8, "batch_size": 9},
    "batch norm, a teacher": {"model": "intse", "candidates": 8, "batch_size": 9, "teacher_dimension": 8},
}


class InHalves(Learner):
    """One process that gives batch norm each half of the batch in turn."""

    def _train_on(self, batch, rate):
        size = len(batch.entities)
        halves = slice(0, size // 2), slice(size // 2, size)
        loss = sum(self._backward(on_device(part_of(batch, half), self.device)) for half in halves)
        self._optimizer.step(rate)
        return loss


def pair(graph, chosen, alone=Learner):
    settings = resolve(graph, {**PLAIN, **chosen})
    torch.manual_seed(0)
    model = new_model(graph, settings)
    shared = TeamLearner(graph.sizes, graph.train, settings, "cpu", weights=model.state_dict())
    return shared, alone(model, graph.train, settings)


def gradient_error(graph, name):
    """After one step Adam's state is a multiple of the gradient, and of its square."""
    learners = pair(graph, CASES[name], InHalves if name.startswith("batch norm") else Learner)
    losses = [learner.step(0, 0.01)[0].item() for learner in learners]
    shared, alone = (learner.state() for learner in learners)
    errors = [abs(losses[0] / losses[1] - 1)]
    for kind in ("momentum", "square", "visits"):
        if names := [name for name in alone if name.endswith(kind)]:
            ours, theirs = (torch.cat([state[name].flatten() for name in names]) for state in (shared, alone))
            errors.append(((ours - theirs).norm() / theirs.norm()).item())
    return max(errors)


def rank_error(graph, model):
    known = AnswerIndex(graph.facts, *graph.sizes)
    learners = pair(graph, {"model": model, "dimension": 36})
    return float(np.abs(np.subtract(*(learner.rank(graph.test, known) for learner in learners))).max())


if __name__ == "__main__":
    intse.api.join_processes()
    graph = split_towns()
    found = {
        "gradient errors": {name: gradient_error(graph, name) for name in CASES},
        "rank errors": {model: rank_error(graph, model) for model in MODELS},
    }
    shared, _ = pair(graph, {})
    held = {
        name: len(tensor)
        for name, tensor in shared._held().items()
        if "entities.weight" in name and tensor.dim()
    }
    print(json.dumps({**found, "rows held": held, "entities": len(graph.entities)}))
