"""Probabilities checked from outside: some facts are hidden before `train` sees the file.

python benchmarks/hiding.py codex-s [--out runs/hiding]

The graph's facts of every split are pooled, a random twentieth is hidden, and the rest train as one file with
no options. Then two fifths of the hidden facts are added by --init-from.
"""

import argparse
from pathlib import Path

import numpy as np
from printing import print_table

import intse

BANDS = ((0, 100), (100, 300), (300, 1000), (1000, 3000))
HIDDEN, ADDED = 0.05, 0.02


def as_triples(rows):
    return [(row.head, row.relation, row.tail) for row in rows]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--out", type=Path, default=Path("runs/hiding"))
    arguments = parser.parse_args()
    graph, folder = intse.read(arguments.data), arguments.out / Path(arguments.data).name
    lots = np.random.default_rng(0).random(graph.fact_count)
    hidden = set(graph.label(graph.facts[lots < HIDDEN]))
    run = intse.train(graph.label(graph.facts[lots >= HIDDEN]), folder / "first", resume=True)
    found = run.suggest(top=BANDS[-1][1])
    is_hidden = np.array([fact in hidden for fact in as_triples(found)])
    probabilities = np.array([row.probability for row in found])
    print_table(
        ("Suggestions", "Mean probability", "Share that were hidden"),
        [
            (f"{a + 1:,} to {b:,}", f"{probabilities[a:b].mean():.2f}", f"{is_hidden[a:b].mean():.2f}")
            for a, b in BANDS
        ],
    )

    child = intse.train(
        graph.label(graph.facts[lots >= HIDDEN - ADDED]), folder / "second", init_from=run, resume=True
    )
    again = child.score(as_triples(found[:1000]))
    ratios = np.array(
        [new.probability / old.probability for new, old in zip(again, found, strict=False) if not new.known]
    )
    print(
        f"\nAfter the update, {np.mean((ratios > 0.5) & (ratios < 2)):.0%} of the top 1,000 that are still "
        f"unknown have a probability within a factor of two. The median ratio is {np.median(ratios):.2f}."
    )
