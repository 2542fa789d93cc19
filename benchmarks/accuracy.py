"""Test MRR for `intse train DATA --time-limit T` with no other option. Run it on idle cores.

python benchmarks/accuracy.py FB15k-237:600 umls:30:3 [--out runs/accuracy]

Finished runs in the folder are reused, so the command can be repeated or resumed.
"""

import argparse
import statistics
from pathlib import Path

from printing import print_table

import intse

COLUMNS = ("Graph", "Seconds", "Seeds", "MRR", "Hits@1", "Hits@10", "MR", "Validating")


def trained(data, seconds, seed, out, **settings):
    folder = out / f"{Path(data).name}-{seconds}-{seed}"
    return intse.train(data, folder, time_limit=seconds, seed=seed, resume=True, **settings)


def row(job, out):
    data, seconds, *more = job.split(":")
    seeds = int(more[0]) if more else 1
    summaries = [trained(data, seconds, seed, out).summary() for seed in range(seeds)]

    def mean(pick):
        return statistics.mean(map(pick, summaries))

    mrrs = [summary["test"]["mrr"] for summary in summaries]
    return (
        Path(data).name,
        seconds,
        str(seeds),
        f"{statistics.mean(mrrs):.3f}" + (f" ± {statistics.stdev(mrrs):.3f}" if seeds > 1 else ""),
        f"{mean(lambda s: s['test']['hits@1']):.3f}",
        f"{mean(lambda s: s['test']['hits@10']):.3f}",
        f"{mean(lambda s: s['test']['mr']):,.1f}",
        f"{mean(lambda s: s['validation_seconds'] / s['seconds']):.0%}",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+", metavar="DATA:SECONDS[:SEEDS]")
    parser.add_argument("--out", type=Path, default=Path("runs/accuracy"))
    arguments = parser.parse_args()
    print_table(COLUMNS, (row(job, arguments.out) for job in arguments.jobs))
