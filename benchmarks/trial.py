"""The teacher's trial on some graphs: its two validation MRRs, and its time.

python benchmarks/trial.py DATA... [--seed 0]

DATA may be ENTITIES:FACTS, for a graph that synthetic.py generates.
"""

import argparse
import time

import synthetic
import torch
from printing import print_table

import intse
from intse.progress import silent
from intse.settings import Settings
from intse.training.data import TrainingData
from intse.training.holdout import held_out
from intse.training.planning import circumstances_of
from intse.training.teacher_trial import trial_mrrs


def row(name, seed):
    sizes = name.split(":")
    is_generated = len(sizes) == 2 and all(map(str.isdigit, sizes))
    graph = held_out(intse.read(synthetic.facts(*map(int, sizes)) if is_generated else name), {})
    start = time.perf_counter()
    of_complex, of_rescal = trial_mrrs(
        TrainingData.of(graph), Settings(seed=seed), circumstances_of(graph), torch.device("cpu"), silent
    )
    figures = f"{of_complex:.3f}", f"{of_rescal:.3f}", f"{of_rescal / of_complex:.2f}"
    return f"Generated, {name}" if is_generated else name, *figures, f"{time.perf_counter() - start:.1f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rows = [row(name, arguments.seed) for name in arguments.data]
    print_table(("Graph", "ComplEx", "RESCAL", "RESCAL's lead", "Seconds"), rows)
