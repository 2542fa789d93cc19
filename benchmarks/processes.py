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
from intse.training import team
from intse.training.learner import Learner
from intse.training.presets import resolve
from intse.training.team.learner import TeamLearner

STEPS, WARM_UPS = 98, 2


def row(processes, learner):
    before = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
    speed = examples_per_second(learner, STEPS)
    sent = (psutil.net_io_counters(pernic=True)["lo"].bytes_sent - before) / (STEPS + WARM_UPS) / processes
    rows = len(learner.model.entities.weight)
    return (
        processes,
        f"{rows:,}",
        f"{learner.batches.candidate_count:,}",
        f"{speed:,.0f}",
        f"{sent / 1e6:.2f}",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", type=int, default=100_000)
    entities = parser.parse_args().entities
    team.join()
    graph = intse.read(synthetic.facts(entities, 10 * entities))
    settings = resolve(graph, {})
    model = new_model(graph, settings)
    shared = TeamLearner(graph.sizes, graph.train, settings, "cpu", weights=model.state_dict())
    print_table(
        ("Processes", "Rows held by each", "Candidates", "Examples a second", "MB sent by each, a step"),
        [row(1, Learner(model, graph.train, settings)), row(team.size(), shared)],
    )
    network = sum(weight.numel() for weight in model.parameters()) - sum(
        map(torch.numel, model.entities.parameters())
    )
    print(f"\nThe network has {network:,} weights, and an entity {settings.dimension + 1}.")
