"""Paper-size IntSE against the plain baseline, in one run: a training step, and ranking the test split.

python benchmarks/step.py [DATA] [--device cuda] [--json]
"""

import argparse
import json
import resource
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import torch
from peers import keep_freed_memory
from printing import print_table
from reference import PlainIntSE
from torch.nn import functional as F

import intse
from intse.evaluation.ranking import rank
from intse.evaluation.scorer import Scorer
from intse.graph.answers import AnswerIndex, both_directions
from intse.hardware import choose_device, flushing_denormals, multiply_rate
from intse.models.weights import new_model
from intse.training.batch import on_device
from intse.training.data import TrainingData
from intse.training.planning import settings_for
from intse.training.step import TrainStep

BASELINE_BATCH = 128
BASELINE_FACTS = 1024  # its time is linear in the facts, so it ranks a sample


def seconds(work, device, repeats=8, warm_up=2):
    """The median time of `work(number)`."""
    times = []
    for number in range(warm_up + repeats):
        start = time.perf_counter()
        work(number)
        if device.type == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[warm_up:])


def step_for(graph, device, **chosen):
    settings = settings_for(graph, {"preset": "paper-fb", **chosen})
    return TrainStep(new_model(graph, settings).to(device), TrainingData.of(graph), settings)


def examples_per_second(train_step, repeats=8):
    """Of whole steps: building the batch, forward, loss, backward and the optimiser."""
    size = train_step.batches.example_count / train_step.batches.steps_per_epoch
    with flushing_denormals():
        return size / seconds(lambda number: train_step.run(number, 1e-4), train_step.device, repeats)


def ranked_per_second(model, graph, dtype):
    known, scorer = AnswerIndex(graph.facts, *graph.sizes), Scorer(model, dtype=dtype)
    return 2 * len(graph.test) / seconds(lambda _: rank(scorer, graph.test, known), scorer.device, 3, 0)


def plain_examples_per_second(plain, train_step):
    optimizer = torch.optim.Adam(plain.parameters(), 1e-4)

    def step(number):
        batch = on_device(train_step.batches.micro_batches_at(number)[0](), train_step.device)
        scores = plain(batch.entities, batch.relations)
        targets = torch.full_like(scores, 1 / scores.shape[1])
        targets[batch.rows, batch.columns] += 0.9
        optimizer.zero_grad()
        F.binary_cross_entropy_with_logits(scores, targets).backward()
        optimizer.step()

    return BASELINE_BATCH / seconds(step, train_step.device)


@torch.no_grad()
def plain_ranks(plain, directed, known, device):
    ranks = []
    for start in range(0, len(directed), BASELINE_BATCH):
        some = directed[start : start + BASELINE_BATCH]
        entities, relations, answers = torch.as_tensor(some, device=device).T
        scores = plain(entities, relations)
        targets = scores.gather(1, answers[:, None])
        scores[known.answers_to(some[:, 0], some[:, 1])] = -torch.inf
        ranks.append(1 + (scores > targets).sum(1) + (scores == targets).sum(1) / 2)
    return torch.cat(ranks).cpu().numpy()


def baseline(data, device):
    """Examples and queries a second. It also checks that the baseline ranks as the fast model does."""
    graph = intse.read(data)
    train_step = step_for(graph, device, regime="1-n", batch_size=BASELINE_BATCH)
    model = train_step.model.eval()
    plain = PlainIntSE(model, train_step.settings).to(device).eval()
    known = AnswerIndex(graph.facts, model.entity_count, model.relation_count)
    sample = np.random.default_rng(0).permutation(graph.test)[:BASELINE_FACTS]
    directed = both_directions(sample, model.relation_count)

    def queries_per_second():
        return len(directed) / seconds(lambda _: plain_ranks(plain, directed, known, device), device, 3, 0)

    ranking = queries_per_second()
    ours, theirs = rank(Scorer(model), sample, known), plain_ranks(plain, directed, known, device)
    np.testing.assert_allclose(ours, theirs, atol=3)  # untrained scores lie close together
    training = plain_examples_per_second(plain.train(), train_step)
    keep_freed_memory()  # its speed depends much on what the allocator happens to keep
    plain.eval()
    return training, ranking, queries_per_second()


def measure(data, device):
    # In a process of its own, so that neither side's use of memory affects the other.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        plain_training, plain_ranking, helped_ranking = pool.submit(baseline, data, device).result()
    graph, training = intse.read(data), {}
    for label, chosen in {
        "1-N, batch 512": {"regime": "1-n", "batch_size": 512},
        "1-N, batch 128": {"regime": "1-n"},
        "1-N, batch 512, float32": {"regime": "1-n", "batch_size": 512, "precision": "float32"},
        "sampled, batch 128 (the paper preset)": {},
    }.items():
        training[label] = examples_per_second(step_for(graph, device, **chosen))
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024

    train_step = step_for(graph, device)
    model, settings = train_step.model.eval(), train_step.settings
    ranking = {
        "plain baseline, with freed memory kept": helped_ranking,
        "as in validation": ranked_per_second(model, graph, train_step.dtype),
        "float32, as in the final evaluation": ranked_per_second(model, graph, torch.float32),
    }

    # Multiply-adds of the convolution, the linear layer and the scoring; the backward pass has twice as many.
    features = model.projection.in_features
    operations = 6 * (features * settings.kernel**2 + (features + model.entity_count) * settings.dimension)
    rate = multiply_rate(device, train_step.dtype, 2048 if device.type == "cpu" else 8192)
    return {
        "training": training,
        "plain_training": plain_training,
        "ranking": ranking,
        "plain_ranking": plain_ranking,
        "precision": str(train_step.dtype).removeprefix("torch."),
        "multiply_rate": rate,
        "share_of_multiply_rate": training["1-N, batch 512"] * operations / rate,
        "peak_bytes": peak_bytes,
    }


def show(found):
    rows = [("Training: plain baseline, 1-N, batch 128", found["plain_training"], found["plain_training"])]
    rows += [
        (f"Training: {label}", speed, found["plain_training"]) for label, speed in found["training"].items()
    ]
    rows += [("Ranking: plain baseline", found["plain_ranking"], found["plain_ranking"])]
    rows += [
        (f"Ranking: {label}", speed, found["plain_ranking"]) for label, speed in found["ranking"].items()
    ]
    print_table(
        ("", "Queries a second", "Against the baseline"),
        [(label, f"{speed:,.0f}", f"{speed / plain:.1f}×") for label, speed, plain in rows],
    )
    print(
        f"\nThe network works in {found['precision']} unless marked. At batch 512, training does "
        f"useful arithmetic at {found['share_of_multiply_rate']:.0%} of the machine's matrix-multiply "
        f"rate of {found['multiply_rate'] / 1e9:,.0f} GFLOP/s. "
        f"Peak memory was {found['peak_bytes'] / 1e9:.2f} GB."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default="FB15k-237")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    found = measure(arguments.data, choose_device(arguments.device))
    if arguments.json:
        print(json.dumps(found))
    else:
        show(found)
