"""Gradient descent on the re-ranker. Each fold's perceptron learns from the other folds alone."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from intse.adam import AdamW
from intse.graph.graph import Facts, Ids
from intse.hardware.workers import in_threads, on_one_thread
from intse.progress import Progress, Update
from intse.rerank.candidates import Candidates
from intse.rerank.examples import RankingExamples
from intse.rerank.model import FOLDS, Reranker, folds_of
from intse.rerank.sample import CalibrationSample
from intse.rules.arrays import Floats

_EXAMPLES, _HIDDEN, _NEGATIVES = 64, 64, 512  # in a micro-batch
_EPOCHS = 6
_LEAST_BATCHES, _MOST_BATCHES = 30, 800  # micro-batches in all
_MOST_STEPS = 400  # past which a step takes two micro-batches, on a thread each
_RATE, _WARM_UP_STEPS = 0.01, 10
_TOTAL_DECAY, _MOST_DECAY = 600, 2  # a step's share is larger with few examples, which are soon overfitted
_ODDS_WEIGHT = 0.3


class _Draw(NamedTuple):
    rows: Ids  # (folds, size), each from outside its fold
    available: Tensor  # for each fold: how many there were to draw from


class _MicroBatch(NamedTuple):
    examples: _Draw
    hidden: _Draw
    negatives: _Draw


def fit(
    reranker: Reranker,
    examples: RankingExamples,
    candidates: Candidates,
    sample: CalibrationSample,
    rng: np.random.Generator,
    progress: Progress,
) -> None:
    """The examples teach the order of a query's answers, and the sample how queries compare."""
    count = int(np.clip(_EPOCHS * len(examples.asked) / _EXAMPLES, _LEAST_BATCHES, _MOST_BATCHES))
    in_a_step = math.ceil(count / _MOST_STEPS)
    steps = count // in_a_step
    weights = dict(reranker.weights.items())
    optimizers, micro_batches = _optimizers(weights, steps), _micro_batches(examples, sample, rng)

    @torch.enable_grad()
    @on_one_thread()
    def gradients_of(batch: _MicroBatch) -> tuple[Tensor, ...]:
        return torch.autograd.grad(_loss(reranker, examples, candidates, sample, batch), [*weights.values()])

    for step in range(steps):
        by_batch = in_threads(gradients_of, islice(micro_batches, in_a_step))
        with on_one_thread():
            for weight, *parts in zip(weights.values(), *by_batch, strict=True):
                weight.grad = torch.stack(parts).mean(0)
            for optimizer in optimizers:
                optimizer.step(_RATE * min((step + 1) / _WARM_UP_STEPS, 1 - step / steps))
        progress(Update("Fitting the re-ranker", (step + 1) / steps))


def _optimizers(weights: dict[str, Tensor], steps: int) -> tuple[AdamW, AdamW]:
    biases = {name: weight for name, weight in weights.items() if name.endswith("_bias")}
    others = {name: weight for name, weight in weights.items() if name not in biases}
    decay = min(_TOTAL_DECAY / steps, _MOST_DECAY)
    return AdamW(biases, beta2=0.99, eps=1e-6), AdamW(others, decay=decay, beta2=0.99, eps=1e-6)


def _micro_batches(
    examples: RankingExamples, sample: CalibrationSample, rng: np.random.Generator
) -> Iterator[_MicroBatch]:
    # An answer that missed its shortlist has hardly a rival like it, and would teach that low scores win.
    listed, hidden, negatives = map(np.flatnonzero, (examples.listed, sample.hidden, sample.negatives))
    return map(
        _MicroBatch,
        _draws(listed, examples.asked[listed], min(_EXAMPLES, len(examples.asked)), rng),
        _draws(hidden, sample.candidates.facts[hidden], _HIDDEN, rng),
        _draws(negatives, sample.candidates.facts[negatives], _NEGATIVES, rng),
        strict=True,
    )


def _loss(
    reranker: Reranker,
    examples: RankingExamples,
    candidates: Candidates,
    sample: CalibrationSample,
    batch: _MicroBatch,
) -> Tensor:
    chosen, hidden, negatives = batch
    drawn = [(candidates, examples.contests(chosen.rows))]
    if negatives.available.any():
        drawn += [(sample.candidates, hidden.rows), (sample.candidates, negatives.rows)]
    of_contests, *of_sample = _logits(reranker, drawn)
    loss = _order_loss(of_contests, examples.weights[examples.queries[chosen.rows]], chosen.available)
    if not of_sample:
        return loss
    of_hidden, of_negatives = of_sample
    return loss + _ODDS_WEIGHT * _odds_loss(of_hidden, hidden.available, of_negatives, negatives.available)


def _order_loss(logits: Tensor, rival_weights: Floats, available: Tensor) -> Tensor:
    """Cross-entropy of each target, in the first column, among its weighted rivals."""
    log_weights = F.pad(torch.from_numpy(rival_weights).log(), (1, 0))
    losses = (logits + log_weights).logsumexp(2) - logits[..., 0]
    return (losses.mean(1) * (available > 0)).sum()


def _odds_loss(hidden: Tensor, hidden_count: Tensor, negatives: Tensor, negative_count: Tensor) -> Tensor:
    """Binary cross-entropy over the whole sample, for each hidden fact, as these logits estimate it."""
    of_hidden = F.softplus(-hidden).mean(1) * hidden_count
    of_negatives = F.softplus(negatives).mean(1) * negative_count
    return ((of_hidden + of_negatives) / hidden_count.clamp(min=1)).sum()


def _logits(reranker: Reranker, drawn: list[tuple[Candidates, Ids]]) -> list[Tensor]:
    """In one pass, for rows of several sets of candidates. Rows have the folds as their first axis."""
    features = np.hstack([some.features.take(rows.reshape(FOLDS, -1), 0) for some, rows in drawn])
    relations = np.hstack([some.facts[rows.reshape(FOLDS, -1), 1] for some, rows in drawn])
    logits = reranker(torch.from_numpy(features), torch.from_numpy(relations))
    parts = logits.split([rows[0].size for _, rows in drawn], 1)
    return [part.reshape(rows.shape) for part, (_, rows) in zip(parts, drawn, strict=True)]


def _draws(rows: Ids, facts: Facts, size: int, rng: np.random.Generator) -> Iterator[_Draw]:
    """Endlessly."""
    folds = folds_of(facts)
    outside = [rows[folds != fold] for fold in range(FOLDS)]
    counts = torch.tensor(list(map(len, outside)))
    while True:
        drawn = [some[rng.integers(len(some), size=size)] if len(some) else [0] * size for some in outside]
        yield _Draw(np.array(drawn), counts)
