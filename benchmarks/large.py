"""Generated graphs with ten facts for each entity: training in a new process, then queries.

python benchmarks/large.py [--entities 100000 1000000] [--seconds 60] [--out runs/large]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import synthetic
from printing import print_table

import intse
from intse.evaluation.scorer import Scorer

FACTS_PER_ENTITY = 10
QUERIES = 40


def train(data, out, seconds):
    """The summary, the seconds before the first step and in all, and the peak bytes."""
    command = [sys.executable, __file__, "--child", data, out, str(seconds)]
    start = time.time()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        summary = json.load(child.stdout)
        usage = os.wait4(child.pid, 0)[2]
    return summary, summary["first update"] - start, time.time() - start, usage.ru_maxrss * 1024


def child(data, out, seconds):
    updates = []
    run = intse.train(
        data, out, time_limit=seconds, overwrite=True, progress=lambda u: updates.append((time.time(), u))
    )
    training = [(when, update.step) for when, update in updates if update.step]
    step_seconds = [(b - a) / (last - first) for (a, first), (b, last) in pairwise(training) if last > first]
    print(
        json.dumps({**run.summary(), "first update": training[0][0], "step": statistics.median(step_seconds)})
    )


def query_milliseconds(run, answer):
    times = []
    for fact in np.random.default_rng(0).choice(run.graph.test, (QUERIES, 1)):
        start = time.perf_counter()
        answer(run, fact)
        times.append(1000 * (time.perf_counter() - start))
    return f"{statistics.median(times):.0f}"


def by_network(run, fact):
    ((_, scores),) = Scorer(run.model).chunks(fact[:, 0], fact[:, 1])
    return scores.topk(10)


def with_evidence(run, fact):
    ((head, relation, _),) = run.graph.label(fact)
    return run.predict(head, relation, top=10)


def measure(entities, seconds, out):
    data, folder = out / f"{entities}.tsv", out / str(entities)
    synthetic.write(data, entities, FACTS_PER_ENTITY * entities)
    summary, waited, total, peak = train(data, folder, seconds)
    run = intse.load(folder)
    result = run.evaluate("test")
    return {
        "Seconds before the first step": f"{waited:.0f}",
        "A step, ms": f"{1000 * summary['step']:.1f}",
        "The whole command, seconds": f"{total:.0f}",
        "Peak memory, GB": f"{peak / 1e9:.1f}",
        "Test facts ranked": f"{result.facts:,} of {len(run.graph.test):,}",
        "MRR": f"{result.mrr:.3f}",
        "MRR with evidence": f"{result.with_evidence.mrr:.3f}",
        "MRR by popularity": f"{result.popularity.mrr:.3f}",
        "An exact top 10, ms": query_milliseconds(run, by_network),
        "The same with evidence, ms": query_milliseconds(run, with_evidence),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--out", type=Path, default=Path("runs/large"))
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        sys.exit(child(*arguments.child))
    arguments.out.mkdir(parents=True, exist_ok=True)
    columns = [measure(entities, arguments.seconds, arguments.out) for entities in arguments.entities]
    print_table(
        ("Entities", *(f"{entities:,}" for entities in arguments.entities)),
        [(name, *(column[name] for column in columns)) for name in columns[0]],
    )
