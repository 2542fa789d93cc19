"""What evidence and probabilities achieve on a finished run of a graph that came in splits.

python benchmarks/evidence.py RUN [FOLDER with valid_negatives.txt and test_negatives.txt]
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import intse
from intse.inference.evidence.calibration import TOP, reliability


def ranking(run):
    for split in ("valid", "test"):
        for name, row in run.evaluate(split).rankers.items():
            print(
                f"{split:5} {name:16} MRR {row.mrr:.3f}  Hits@1 {row.hits[1]:.3f}  Hits@10 {row.hits[10]:.3f}"
            )


def query_time(run, count=200):
    facts = run.graph.label(np.random.default_rng(0).choice(run.graph.test, count))
    queries = [query for h, r, t in facts for query in ((h, r, None), (None, r, t))]
    seconds = []
    for query in queries:
        start = time.process_time()
        run.predict(*query)
        seconds.append(time.process_time() - start)
    median, slow = 1000 * np.quantile(seconds, [0.5, 0.95])
    print(f"one query: median {median:.1f} ms of CPU, 95th percentile {slow:.1f} ms")


def suggestions(path):
    """The search is run as if the test facts were unknown, so that it can find them."""
    run = intse.load(path)
    hidden = set(run.graph.label(run.graph.test))
    run.graph = replace(run.graph, test=run.graph.test[:0])
    wall, cpu = time.perf_counter(), time.process_time()
    found = run.suggest(top=TOP)
    print(f"suggest: {time.perf_counter() - wall:.1f} s, {time.process_time() - cpu:.1f} s of CPU")
    recovered = np.array([(fact.head, fact.relation, fact.tail) in hidden for fact in found])
    bins = reliability(np.array([fact.probability for fact in found]), recovered)
    for predicted, observed, count in bins:
        print(f"  predicted {predicted:.3f}  observed {observed:.3f}  of {count:.0f}")
    error = np.average(abs(bins[:, 0] - bins[:, 1]), weights=bins[:, 2])
    print(
        f"top {len(found):,}: {recovered.mean():.3f} are test facts; expected calibration error {error:.3f}"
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
    for name, thresholds in (("one threshold", overall), ("a threshold for each relation", own[relations])):
        print(
            f"verified negatives, {name}: test accuracy {np.mean((probabilities >= thresholds) == truth):.3f}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path)
    parser.add_argument("negatives", type=Path, nargs="?")
    arguments = parser.parse_args()
    run = intse.load(arguments.run)
    result = run.evaluate("test")
    if result.with_evidence is None or result.before_refit:
        parser.error("the run needs evidence, and test facts that it has never trained on")
    ranking(run)
    query_time(run)
    suggestions(arguments.run)
    if arguments.negatives:
        classification(run, arguments.negatives)


if __name__ == "__main__":
    main()
