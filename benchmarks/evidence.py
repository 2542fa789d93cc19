"""What evidence and probabilities achieve on finished runs of graphs that came in splits.

python benchmarks/evidence.py RUN [RUN ...] [--negatives FOLDER]

The folder holds valid_negatives.txt and test_negatives.txt, for the last run.
"""

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from printing import print_table

import intse
from intse.evaluation.reliability import TOP

COLUMNS = (
    *("Run", "MRR with evidence", "Network alone", "Popularity", "Overlap"),
    *("`suggest`, seconds", "Share that are test facts", "Calibration error"),
)


def suggestions(path):
    """The search is run as if the test facts were unknown, so that it can find them."""
    run = intse.load(path)
    hidden = set(run.graph.label(run.graph.test))
    run.graph = replace(run.graph, test=run.graph.test[:0])
    start = time.perf_counter()
    found = run.suggest(top=TOP)
    seconds = time.perf_counter() - start
    recovered = np.mean([(fact.head, fact.relation, fact.tail) in hidden for fact in found])
    return f"{seconds:.0f}", f"{recovered:.3f}"


def calibration_error(run):
    bins = run.calibration()
    return np.average(
        [abs(row.predicted - row.observed) for row in bins], weights=[row.count for row in bins]
    )


def classification(run, folder):
    """With one threshold, and with one for each relation as in CoDEx's protocol. Validation sets them."""

    def judged(split):
        true = run.score(run.graph.label(run.graph.split(split)))
        facts = [*true, *run.score(folder / f"{split}_negatives.txt")]
        relations = run.graph.relations.ids(fact.relation for fact in facts)
        return np.array([fact.probability for fact in facts]), np.arange(len(facts)) < len(true), relations

    def best_threshold(probabilities, truth):
        """Halfway, by ratio, between two neighbouring probabilities."""
        edges = np.concatenate([[0], np.unique(probabilities), [np.inf]])
        thresholds = np.sqrt(edges[:-1] * edges[1:])
        return thresholds[((probabilities >= thresholds[:, None]) == truth).sum(1).argmax()]

    probabilities, truth, relations = judged("valid")
    overall = best_threshold(probabilities, truth)
    own = np.full(len(run.graph.relations), overall)
    for relation in np.unique(relations):
        own[relation] = best_threshold(probabilities[relations == relation], truth[relations == relation])
    probabilities, truth, relations = judged("test")
    return [np.mean((probabilities >= thresholds) == truth) for thresholds in (overall, own[relations])]


def row(path):
    run = intse.load(path)
    result = run.evaluate("test")
    if result.with_evidence is None or result.before_refit:
        sys.exit(f"{path} needs evidence, and test facts that it has never trained on.")
    mrrs = (
        f"{figures.mrr:.3f}" for figures in (result.with_evidence, result, result.popularity, result.overlap)
    )
    return path.name, *mrrs, *suggestions(path), f"{calibration_error(run):.3f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--negatives", type=Path)
    arguments = parser.parse_args()
    print_table(
        COLUMNS,
        map(row, arguments.runs),
    )
    if arguments.negatives:
        one, each = classification(intse.load(arguments.runs[-1]), arguments.negatives)
        print(
            f"\nOn verified negatives, accuracy is {each:.3f} with a threshold for each relation, "
            f"and {one:.3f} with one."
        )
