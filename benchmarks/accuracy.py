"""Test figures and the whole wait for `intse train DATA`, with no option but any time limit. Use idle cores.

python benchmarks/accuracy.py FB15k-237 umls:30:3 [--out runs/accuracy]

Finished runs in the folder are reused, so the command can be repeated or resumed.
"""

import argparse
import statistics
import subprocess
import sys
import time
from pathlib import Path

from printing import print_table

import intse

COLUMNS = (
    "Graph",
    "Whole command, s",
    "Training, s",
    "MRR",
    "Hits@1",
    "Hits@10",
    "MRR with evidence",
    "Popularity",
)


def trained(data, seconds, seed, out, **settings):
    folder = out / f"{Path(data).name}-{seconds}-{seed}"
    return intse.train(data, folder, time_limit=seconds, seed=seed, resume=True, **settings)


def figures(data, seconds, seed, out):
    folder = out / f"{Path(data).name}-{seconds}-{seed}"
    timing = folder.with_name(f"{folder.name}.seconds")
    if not timing.exists():
        options = ["--out", folder, "--overwrite", "--time-limit", seconds, "--seed", seed]
        began = time.perf_counter()
        command = [sys.executable, "-m", "intse", "train", data, *map(str, options)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        timing.write_text(str(time.perf_counter() - began))
    run = intse.load(folder)
    result = run.evaluate("test")
    accuracies = result.mrr, result.hits[1], result.hits[10], result.with_evidence.mrr, result.popularity.mrr
    return float(timing.read_text()), run.summary()["seconds"], *accuracies


def row(job, out):
    data, *numbers = job.split(":")
    seconds, seeds = map(int, [*numbers, *["0", "1"][len(numbers) :]])
    by_seed = [figures(data, seconds, seed, out) for seed in range(seeds)]
    whole, training, *accuracies = map(statistics.mean, zip(*by_seed, strict=True))
    label = Path(data).name + f", limit {seconds} s" * (seconds > 0) + f", {seeds} seeds" * (seeds > 1)
    return label, f"{whole:.0f}", f"{training:.0f}", *(f"{accuracy:.3f}" for accuracy in accuracies)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+", metavar="DATA[:SECONDS[:SEEDS]]")
    parser.add_argument("--out", type=Path, default=Path("runs/accuracy"))
    arguments = parser.parse_args()
    print_table(COLUMNS, (row(job, arguments.out) for job in arguments.jobs))
