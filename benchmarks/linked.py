"""What a network's test MRR would be if no entity that training links to the asker could be its rival.

python benchmarks/linked.py RUN [RUN ...]

FB15k-237 has no held-out fact between linked entities. A network gains by learning that, though it is true of
no real graph. This takes the gain away from longer training, by giving it to every run.
"""

import argparse
from pathlib import Path

import numpy as np
from printing import print_table

import intse
from intse.evaluation.ranking import rank
from intse.evaluation.scorer import Scorer
from intse.graph.answers import AnswerIndex, as_facts, both_directions


def facts_between_linked(graph):
    """For each test query, a fact for every neighbour of its entity."""
    entity_count, relation_count = graph.sizes
    links = graph.train * [1, 0, 1]
    neighbours = AnswerIndex(np.vstack([links, links[:, ::-1]]), entity_count, 1)
    entities, relations = np.unique(both_directions(graph.test, relation_count)[:, :2], axis=0).T
    rows, answers = neighbours.answers_to(entities, 0 * relations)
    return as_facts(entities[rows], relations[rows], answers, relation_count)


def row(path):
    run = intse.load(path)
    graph = run.graph
    filtered = AnswerIndex(np.vstack([graph.facts, facts_between_linked(graph)]), *graph.sizes)
    ranks = rank(Scorer.of_trained(run.model), graph.test, filtered)
    return path.name, f"{run.evaluate('test').mrr:.3f}", f"{np.mean(1 / ranks):.3f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    print_table(("Run", "MRR", "Without linked rivals"), map(row, parser.parse_args().runs))
