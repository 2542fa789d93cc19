"""Step time and traffic on a generated graph, alone and in several processes of one machine.

OMP_NUM_THREADS=1 torchrun --standalone --nproc-per-node 2 benchmarks/processes.py [--entities 100000]

Traffic is read from the loopback interface's counters, so nothing else should be using it.
"""

import argparse

import psutil
import synthetic
import torch
from printing import print_table
from step import examples_per_second

import intse
from intse.models.weights import new_model
from intse.training.data import TrainingData
from intse.training.distributed import world
from intse.training.distributed.shard import Shard
from intse.training.distributed.step import ShardedStep
from intse.training.planning import settings_for
from intse.training.step import TrainStep

STEPS, WARM_UPS = 98, 2


def row(processes, train_step):
    before = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
    speed = examples_per_second(train_step, STEPS)
    sent = (psutil.net_io_counters(pernic=True)["lo"].bytes_sent - before) / (STEPS + WARM_UPS) / processes
    rows = train_step.model.entities.row_count
    return (
        processes,
        f"{rows:,}",
        f"{train_step.batches.candidate_count:,}",
        f"{speed:,.0f}",
        f"{sent / 1e6:.2f}",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", type=int, default=100_000)
    entities = parser.parse_args().entities
    world.join()
    graph = intse.read(synthetic.facts(entities, 10 * entities))
    settings = settings_for(graph, {})
    model = new_model(graph, settings)
    data = TrainingData.of(graph)
    shared = row(
        world.launched(), ShardedStep(Shard(graph.sizes, settings, "cpu", model.state_dict()), data, settings)
    )
    if world.is_first():
        print_table(
            ("Processes", "Rows held by each", "Candidates", "Examples a second", "MB sent by each, a step"),
            [row(1, TrainStep(model, data, settings)), shared],
        )
        network = model.parameter_count() - sum(map(torch.numel, model.entities.parameters()))
        print(f"\nThe network has {network:,} weights, and an entity {settings.dimension + 1}.")
