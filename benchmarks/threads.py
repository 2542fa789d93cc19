"""The default recipe's steps on one thread and on all, idle and beside a busy process.

python benchmarks/threads.py [DATA] [--precision float32]
"""

import argparse
import subprocess
import sys
from contextlib import contextmanager

import torch
from printing import print_table
from step import examples_per_second

import intse
from intse.hardware import multiply_rate
from intse.models.weights import new_model
from intse.training.data import TrainingData
from intse.training.distillation import objective_for, teacher_settings
from intse.training.planning import settings_for
from intse.training.step import TrainStep

STEPS = 20


@contextmanager
def busy_process():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def operations(step):
    """Of one example's products. A backward pass has twice those of its forward pass."""
    settings, candidates = step.settings, step.batches.candidate_count
    trained = (
        candidates + 2 * step.model.relation_count * bool(step.objective.regularisers.relation_loss)
    ) * settings.dimension
    if settings.model == "intse":
        trained += step.model.projection.in_features * (settings.kernel**2 + settings.dimension)
    return 6 * trained + 2 * candidates * settings.teacher_dimension


def row(label, graph, settings, threads):
    def speed(count):
        torch.set_num_threads(count)
        step = TrainStep(
            new_model(graph, settings), TrainingData.of(graph), settings, objective_for(settings)
        )
        return examples_per_second(step, STEPS), step

    one, (every, step) = speed(1)[0], speed(threads)
    share = every * operations(step) / multiply_rate(step.device, step.dtype)
    with busy_process():
        beside = speed(threads)[0] / speed(1)[0]
    return label, f"{every:,.0f}", f"{share:.0%}", f"{every / one:.2f}", f"{beside:.2f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default="FB15k-237")
    parser.add_argument("--precision", default="auto")
    arguments = parser.parse_args()
    graph, threads = intse.read(arguments.data), torch.get_num_threads()
    taught = settings_for(graph, {"precision": arguments.precision})
    steps = {
        "The teacher": teacher_settings(taught),
        "The network, taught": taught,
        "The network, untaught": settings_for(
            graph, {"precision": arguments.precision, "teacher_dimension": 0}
        ),
    }
    print_table(
        (
            "Step",
            "Examples a second",
            "Share of the multiply rate",
            "Against one thread",
            "The same, beside a busy process",
        ),
        [row(label, graph, settings, threads) for label, settings in steps.items()],
    )
