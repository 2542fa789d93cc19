"""Our ConvE against PyKEEN's, both at the published size, in one run. It needs `pip install pykeen`.

python benchmarks/peer.py [DATA] [--device cuda]
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from multiprocessing import get_context

import numpy as np
import torch
from printing import print_table
from step import examples_per_second, ranked_per_second, step_for

import intse
from intse.hardware import choose_device

BATCH = 128
PEER_FACTS = 512  # its time is linear in the queries, so it trains on and ranks a sample


def peer(data, device):
    """Queries a second in PyKEEN's own 1-N training loop, and in its own filtered evaluation."""
    from pykeen.evaluation import RankBasedEvaluator
    from pykeen.models import ConvE
    from pykeen.training import LCWATrainingLoop
    from pykeen.triples import CoreTriplesFactory

    graph = intse.read(data)
    train, test = (
        np.random.default_rng(0).permutation(facts)[:PEER_FACTS] for facts in (graph.train, graph.test)
    )
    facts = CoreTriplesFactory(torch.from_numpy(train), *graph.sizes, create_inverse_triples=True)
    model = ConvE(triples_factory=facts, embedding_dim=200, output_channels=32, random_seed=0).to(device)
    loop = LCWATrainingLoop(model=model, triples_factory=facts, automatic_memory_optimization=False)
    queries = len(np.unique(train[:, :2], axis=0)) + len(np.unique(train[:, 1:], axis=0))
    options = {"batch_size": BATCH, "label_smoothing": 0.1, "use_tqdm": False, "drop_last": False}
    loop.train(facts, 1, **options)
    start = time.perf_counter()
    loop.train(facts, 2, continue_training=True, **options)
    trained = time.perf_counter()
    known = [torch.from_numpy(graph.facts)]
    RankBasedEvaluator().evaluate(
        model, torch.from_numpy(test), BATCH, use_tqdm=False, additional_filter_triples=known
    )
    return queries / (trained - start), 2 * len(test) / (time.perf_counter() - trained)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default="FB15k-237")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    device = choose_device(arguments.device)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        theirs = pool.submit(peer, arguments.data, device).result()
    graph = intse.read(arguments.data)
    train_step = step_for(graph, device, model="conve", batch_size=BATCH)
    ours = (
        examples_per_second(train_step, 30),
        ranked_per_second(train_step.model.eval(), graph, torch.float32),
    )
    print_table(
        ("Queries a second", f"PyKEEN {version('pykeen')}", "intse", "Ratio"),
        [
            (task, f"{their:,.0f}", f"{our:,.0f}", f"{our / their:.0f}×")
            for task, their, our in zip(
                (f"Training, 1-N, batch {BATCH}", "Ranking"), theirs, ours, strict=True
            )
        ],
    )
