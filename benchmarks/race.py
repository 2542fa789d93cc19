"""Test MRR of the network alone against seconds of training, beside the peers in peers.py.

python benchmarks/race.py intse:30,120 plain:60,240 dicee:120 [--data FB15k-237] [--plot docs/images/race.svg]

Ours is one run for each time limit. A peer is one run, ranked at each time with its clock stopped. Finished
figures in --out are reused.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import torch
from accuracy import trained
from peers import LABELS, PEERS, keep_freed_memory
from plotting import draw_curves
from printing import print_table
from step import plain_ranks

import intse
from intse.graph.answers import AnswerIndex, both_directions

GOALS = 0.32, 0.34, 0.36


def peer_curve(name, graph, times):
    keep_freed_memory()
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    entity_count, relation_count = graph.sizes
    peer, known = PEERS[name](entity_count, 2 * relation_count), AnswerIndex(graph.facts, *graph.sizes)
    links, test = (both_directions(facts, relation_count) for facts in (graph.train, graph.test))
    batches, spent = [], 0
    for limit in times:
        began = time.perf_counter() - spent
        while (spent := time.perf_counter() - began) < limit:
            batches = batches or list(
                torch.from_numpy(links)[torch.randperm(len(links))].split(peer.batch_size)
            )
            peer.learn(*batches.pop().T)
        yield spent, float(np.mean(1 / plain_ranks(peer.scores, test, known, torch.device("cpu"))))


def our_curve(data, times, out):
    for limit in times:
        run = trained(data, limit, 0, out, evidence=False)
        yield run.summary()["seconds"], run.evaluate("test").mrr


def curve(job, data, out):
    """(seconds, MRR) pairs."""
    name, _, times = job.partition(":")
    times = [int(limit) for limit in times.split(",")]
    if name == "intse":
        return "intse", list(our_curve(data, times, out))
    saved = out / f"{Path(data).name}-{job.replace(':', '-')}.json"
    if not saved.exists():
        saved.write_text(json.dumps(list(peer_curve(name, intse.read(data), times))))
    return LABELS[name], json.loads(saved.read_text())


def seconds_to(goal, points):
    """Between the measured points on either side, along the logarithm of time."""
    seconds, mrrs = np.array(points).T
    if mrrs.max() < goal:
        return f"over {seconds[-1]:,.0f}"
    if mrrs[0] > goal:
        return f"under {seconds[0]:,.0f}"
    return f"{np.exp(np.interp(goal, np.maximum.accumulate(mrrs), np.log(seconds))):,.0f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+", metavar="NAME:SECONDS,...")
    parser.add_argument("--data", default="FB15k-237")
    parser.add_argument("--out", type=Path, default=Path("runs/race"))
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    curves = dict(curve(job, arguments.data, arguments.out) for job in arguments.jobs)
    if arguments.plot:
        draw_curves(curves, arguments.plot, xscale="log", xlabel="Seconds of training", ylabel="Test MRR")
    print_table(
        ("", *(f"Seconds to {goal}" for goal in GOALS), "Last MRR"),
        [
            (label, *(seconds_to(goal, points) for goal in GOALS), f"{points[-1][1]:.3f}")
            for label, points in curves.items()
        ],
    )
