"""Why a model ranks badly: its MRR on facts that it trained on and on validation facts, after a fixed length.

python benchmarks/factwise.py codex-s:model=convkb,steps=1500 WN18RR:model=dmacm,steps=2000

The last column leaves the entity that asks out of its own query's rivals.
"""

import argparse

import numpy as np
import torch
from printing import print_table

import intse
from intse.graph.answers import AnswerIndex
from intse.settings.groups import checked
from intse.training.data import TrainingData
from intse.training.initialisation import initial_model
from intse.training.planning import settings_for
from intse.training.schedule import linear
from intse.training.step import TrainStep

FACTS = 400  # of each split, since these models rank slowly


def trained(graph, chosen):
    settings, data = settings_for(graph, {"micro_batches": 1, **chosen}), TrainingData.of(graph)
    step = TrainStep(initial_model(data, settings), data, settings)
    for number in range(settings.steps):
        step.run(number, settings.learning_rate * linear((number + 0.5) / settings.steps))
    return step


def row(job):
    data, _, pairs = job.partition(":")
    graph = intse.read(data)
    step = trained(graph, checked(dict(pair.split("=") for pair in pairs.split(","))))
    seen, valid = (
        np.random.default_rng(0).permutation(facts)[:FACTS] for facts in (graph.train, graph.valid)
    )
    with_loops = np.vstack([graph.facts, valid[:, [0, 1, 0]], valid[:, [2, 1, 2]]])
    mrrs = (
        np.mean(1 / step.rank(facts, AnswerIndex(known, *graph.sizes).for_ranking(facts)))
        for facts, known in ((seen, graph.facts), (valid, graph.facts), (valid, with_loops))
    )
    return data, f"`{pairs.replace(',', ' ')}`", *(f"{mrr:.3f}" for mrr in mrrs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+", metavar="DATA:SETTING=VALUE,...")
    torch.set_flush_denormal(True)
    print_table(
        ("Graph", "Settings", "Training facts", "Validation facts", "The same, without the asker"),
        map(row, parser.parse_args().jobs),
    )
