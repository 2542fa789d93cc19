"""Run by test_distributed.py. The first process prints how shared work differs from its own."""

import json
from dataclasses import replace

import numpy as np
import torch
from toys import SMALL, batch_at, split_towns, usable, with_types_and_false

from intse.graph.answers import AnswerIndex
from intse.models import MODELS
from intse.models.weights import new_model
from intse.training.batch import on_device, part_of
from intse.training.data import TrainingData
from intse.training.distillation import objective_for
from intse.training.distributed import world
from intse.training.distributed.shard import Shard
from intse.training.distributed.step import ShardedStep
from intse.training.planning import settings_for
from intse.training.step import TrainStep

PLAIN = {
    **SMALL,
    **{f"{name}_dropout": 0 for name in ("input", "gate", "channel", "hidden", "candidate")},
    "dimension": 16,
    "optimizer": "adam",
    "precision": "float32",
    "mirror_share": 0,
    "micro_batches": 1,
}
CASES = {
    "no batch norm": {"model": "complex"},
    "no batch norm, sampled candidates": {"model": "complex", "candidates": 8, "batch_size": 8},
    "no batch norm, row updates": {"model": "complex", "candidates": 8, "batch_size": 8, "row_rate": 2},
    "no batch norm, own negatives": {"model": "rotate", "negatives": 3, "batch_size": 9},
    "no batch norm, vectors": {"model": "complex", "candidates": 8, "side_units": 16},
    "micro-batches": {"model": "intse", "candidates": 8, "micro_batches": 2, "input_dropout": 0.2},
    "micro-batches, row updates": {"model": "intse", "candidates": 8, "micro_batches": 4, "row_rate": 2},
    "too few examples to share": {"model": "intse", "batch_size": 3},
    "batch norm": {"model": "intse"},
    "batch norm, sampled candidates": {"model": "intse", "candidates": 8, "batch_size": 9},
    "batch norm, a teacher": {"model": "intse", "candidates": 8, "batch_size": 9, "teacher_dimension": 8},
}


class InHalves(TrainStep):
    """One process that gives batch norm each half of a single micro-batch in turn."""

    def _train_on(self, number, rate):
        batch = batch_at(self.batches, number)
        size = len(batch.entities)
        halves = slice(0, size // 2), slice(size // 2, size)
        learnt = [self.learners[0].learn(on_device(part_of(batch, half), self.device)) for half in halves]
        return self._update(learnt, rate)


def pair(graph, chosen, alone=TrainStep):
    settings = replace(
        settings_for(graph, usable(**PLAIN | chosen | {"side_units": 0})),
        side_units=chosen.get("side_units", 0),
    )
    features = np.random.default_rng(0).normal(size=(len(graph.entities), 4)).astype(np.float16)
    torch.manual_seed(0)
    model = new_model(graph, settings)
    given = TrainingData.of(graph, "", features), settings, objective_for(settings)
    return ShardedStep(Shard(graph.sizes, settings, "cpu", model.state_dict()), *given), alone(model, *given)


def gradient_error(graph, name):
    """After one step Adam's state is a multiple of the gradient, and of its square."""
    train_steps = pair(graph, CASES[name], InHalves if name.startswith("batch norm") else TrainStep)
    losses = [train_step.run(0, 0.01)[0].item() for train_step in train_steps]
    shared, alone = (train_step.state() for train_step in train_steps)
    if not world.is_first():  # only it has the whole state
        return 0
    errors = [abs(losses[0] / losses[1] - 1)]
    for kind in ("momentum", "square", "visits"):
        if names := [name for name in alone if name.endswith(kind)]:
            ours, theirs = (torch.cat([state[name].flatten() for name in names]) for state in (shared, alone))
            errors.append(((ours - theirs).norm() / theirs.norm()).item())
    return max(errors)


def rank_error(graph, model, side_units=0):
    known = AnswerIndex(graph.facts, *graph.sizes)
    train_steps = pair(graph, {"model": model, "dimension": 36, "side_units": side_units})
    for train_step in train_steps if side_units else ():
        torch.nn.init.normal_(
            train_step.side.side_map.output.weight, generator=torch.Generator().manual_seed(0)
        )
    return float(
        np.abs(np.subtract(*(train_step.rank(graph.test, known) for train_step in train_steps))).max()
    )


if __name__ == "__main__":
    world.join()
    graph = split_towns()
    found = {
        "gradient errors": {name: gradient_error(graph, name) for name in CASES}
        | {
            "types and false facts": gradient_error(
                with_types_and_false(graph), "no batch norm, sampled candidates"
            )
        },
        "rank errors": {model: rank_error(graph, model) for model in MODELS}
        | {"vectors": rank_error(graph, "intse", 16)},
    }
    shared, _ = pair(graph, {})
    held = {
        name: len(tensor)
        for name, tensor in shared.held().items()
        if "entities.weight" in name and tensor.dim()
    }
    if world.is_first():
        print(json.dumps({**found, "rows held": held, "entities": len(graph.entities)}))
