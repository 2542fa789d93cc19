"""The default recipe's steps on one thread and on all, idle and beside a busy process.

python benchmarks/threads.py [DATA] [--precision float32]
"""

import argparse
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace

import torch
from printing import print_table
from step import examples_per_second

import intse
from intse.hardware import multiply_rate
from intse.models.parts.products import linear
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
    """Of one example's products. A whole backward pass has twice those of its forward pass."""
    settings, candidates = step.settings, step.batches.candidate_count
    widths = [candidates]
    if step.objective.regularisers.relation_loss:
        widths.append(2 * step.model.relation_count)
    is_thinned = step.model.candidate_product is not linear
    backward = [min(width, settings.gradient_draws) if is_thinned else width for width in widths]
    count = (2 * sum(widths) + 4 * sum(backward)) * settings.dimension
    if settings.model == "intse":
        count += 6 * step.model.projection.in_features * (settings.kernel**2 + settings.dimension)
    return count + 2 * candidates * settings.teacher_dimension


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
        "The teacher, `gradient_draws=0`": replace(teacher_settings(taught), gradient_draws=0),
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
