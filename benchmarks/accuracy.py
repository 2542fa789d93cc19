"""Test MRR for `intse train DATA --time-limit T` with no other option. Run it on idle cores.

python benchmarks/accuracy.py FB15k-237:600 umls:30 [--seeds 3] [--out runs/accuracy]

Finished runs in the folder are reused, so the command can be repeated or resumed.
"""

import argparse
import statistics
from pathlib import Path

import intse

COLUMNS = ("Graph", "Seconds", "Seeds", "MRR", "Hits@1", "Hits@10", "MR", "MRR with evidence", "Validating")


def row(job, seeds, out):
    data, _, seconds = job.rpartition(":")
    name, graph = Path(data).name, intse.read(data)
    summaries = [
        intse.train(
            graph, out / f"{name}-{seconds}-{seed}", time_limit=seconds, seed=seed, resume=True
        ).summary()
        for seed in range(seeds)
    ]

    def mean(pick):
        return statistics.mean(map(pick, summaries))

    mrrs = [summary["test"]["mrr"] for summary in summaries]
    return (
        name,
        seconds,
        str(seeds),
        f"{statistics.mean(mrrs):.3f}" + (f" ± {statistics.stdev(mrrs):.3f}" if seeds > 1 else ""),
        f"{mean(lambda s: s['test']['hits@1']):.3f}",
        f"{mean(lambda s: s['test']['hits@10']):.3f}",
        f"{mean(lambda s: s['test']['mr']):,.1f}",
        f"{mean(lambda s: s['test']['with_evidence']['mrr']):.3f}",
        f"{mean(lambda s: s['validation_seconds'] / s['seconds']):.0%}",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+", metavar="DATA:SECONDS")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("runs/accuracy"))
    arguments = parser.parse_args()
    print(f"| {' | '.join(COLUMNS)} |\n| --- |{' ---: |' * (len(COLUMNS) - 1)}")
    for job in arguments.jobs:
        print(f"| {' | '.join(row(job, arguments.seeds, arguments.out))} |", flush=True)
