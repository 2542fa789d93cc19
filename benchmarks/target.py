"""Hidden gene-disease facts, after `intse train --target gene_disease`.

python benchmarks/target.py FOLDER [--out runs/hpo]

The folder is one that phenotypes.py wrote. A finished run in --out is reused.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from printing import print_table

import intse
from intse.evaluation.baselines import overlap_ranks, popularity_ranks
from intse.graph.answers import AnswerIndex
from intse.io.reading import read_triples
from intse.rules.statistics import GraphStatistics

DEEPEST = 1000  # an answer below this counts as never found


def hidden_facts(path):
    return list(zip(*read_triples(path), strict=True))


def predicted_mrr(run, facts, every_hidden):
    """Of each fact's disease in the list that `predict` gives, less the gene's other hidden diseases."""
    reciprocals = []
    for fact in facts:
        listed = [(row.head, row.relation, row.tail) for row in run.predict(*fact[:2], top=DEEPEST)]
        listed = [other for other in listed if other == fact or other not in every_hidden]
        reciprocals.append(1 / (listed.index(fact) + 1) if fact in listed else 0)
    return np.mean(reciprocals)


def baseline_mrrs(graph, facts, every_hidden):
    graph = replace(graph, train=graph.facts)
    statistics = GraphStatistics.of(graph, graph.train, {})
    known = AnswerIndex(np.concatenate([graph.train, graph.ids(every_hidden)]), *graph.sizes)
    asked = graph.ids(facts)
    return [
        np.mean(1 / ranks(statistics, asked, known)[: len(asked)])
        for ranks in (overlap_ranks, popularity_ranks)
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/hpo"))
    arguments = parser.parse_args()
    tables = {name: arguments.folder / f"{name}.tsv" for name in ("names", "types", "false")}
    run = intse.train(
        arguments.folder / "facts.tsv",
        arguments.out,
        target="gene_disease",
        resume=True,
        **tables,
    )
    hidden = {kind: hidden_facts(arguments.folder / f"hidden-{kind}.tsv") for kind in ("easy", "hard")}
    every_hidden = {*hidden["easy"], *hidden["hard"]}
    rows = []
    for kind, facts in hidden.items():
        mrrs = predicted_mrr(run, facts, every_hidden), *baseline_mrrs(run.graph, facts, every_hidden)
        rows.append((kind, len(facts), *(f"{mrr:.3f}" for mrr in mrrs)))
    print_table(("Hidden facts", "Count", "MRR of `predict`", "Overlap alone", "Popularity alone"), rows)
