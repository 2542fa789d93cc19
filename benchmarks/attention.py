"""Does channel attention beat InteractE by more than the noise? Test MRR, with the same seeds for both.

python benchmarks/attention.py codex-s:1000 [--seeds 10]

The number after each graph is the steps of a run. A pair shares its batches and its first embeddings.
"""

import argparse
from pathlib import Path

import numpy as np
from accuracy import trained
from printing import print_table
from scipy import stats

PLAIN = {"evidence": False, "teacher_dimension": 0, "micro_batches": 1}


def row(job, seeds, out):
    data, _, steps = job.rpartition(":")
    with_gate, without = (
        np.array(
            [
                trained(data, 0, seed, out / f"{model}-{steps}", model=model, steps=steps, **PLAIN)
                .evaluate("test")
                .mrr
                for seed in range(seeds)
            ]
        )
        for model in ("intse", "interacte")
    )
    low, high = stats.ttest_rel(with_gate, without).confidence_interval(0.95)
    means = (f"{mrrs.mean():.4f} ± {mrrs.std(ddof=1):.4f}" for mrrs in (with_gate, without))
    difference = f"{(with_gate - without).mean():+.4f}"
    return Path(data).name, f"{int(steps):,}", seeds, *means, difference, f"{low:+.4f} to {high:+.4f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+", metavar="DATA:STEPS")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--out", type=Path, default=Path("runs/attention"))
    arguments = parser.parse_args()
    print_table(
        ("Graph", "Steps", "Pairs", "IntSE", "InteractE", "Difference", "95% interval"),
        (row(job, arguments.seeds, arguments.out) for job in arguments.jobs),
    )
