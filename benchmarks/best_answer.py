"""How often the first answer of `predict` is the one that `score` rates highest of all entities.

python benchmarks/best_answer.py RUN [RUN ...] [--queries 300]

Queries are those of a seeded sample of the test facts, from either end.
"""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
from printing import print_table

import intse
from intse.graph.answers import as_facts, both_directions


def best_probability(run, entity, relation):
    """What `score` works out, without a labelled row for each entity."""
    predictor, answers = run._predictor, np.arange(len(run.graph.entities))
    facts = as_facts(
        np.full_like(answers, entity), np.full_like(answers, relation), answers, len(run.graph.relations)
    )
    return predictor.reranker.probabilities(facts[predictor.are_offered(facts)]).max()


def row(path, count):
    run = intse.load(path)
    graph = run.graph
    answerable = graph.test[run._statistics.constraints.are_trained(graph.test)]
    asked = np.random.default_rng(0).permutation(both_directions(answerable, len(graph.relations)))[:count]
    agreements, seconds = [], []
    for entity, relation, _ in asked:
        is_inverse, own = divmod(relation, len(graph.relations))
        question = {"tail" if is_inverse else "head": graph.entities.labels[entity]}
        start = time.perf_counter()
        first, *_ = run.predict(relation=graph.relations.labels[own], **question)
        seconds.append(time.perf_counter() - start)
        agreements.append(first.probability >= best_probability(run, entity, relation) * (1 - 1e-4))
    width = run._predictor.reranker.shortlist_width
    return path.name, width, f"{sum(agreements)} of {len(asked)}", f"{1000 * statistics.median(seconds):.0f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--queries", type=int, default=300)
    arguments = parser.parse_args()
    header = ("Run", "Shortlist", "First answer is the best of all", "Median query, ms")
    print_table(header, (row(path, arguments.queries) for path in arguments.runs))
