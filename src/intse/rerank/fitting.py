"""Gradient descent on the re-ranker. Each fold's perceptron learns from the other folds alone."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from intse.adam import AdamW
from intse.graph.graph import Facts, Ids
from intse.hardware.workers import on_one_thread
from intse.progress import Progress, Update
from intse.rerank.candidates import Candidates
from intse.rerank.examples import RankingExamples
from intse.rerank.model import FOLDS, Reranker, folds_of
from intse.rerank.sample import CalibrationSample
from intse.rules.arrays import Floats

_EXAMPLES_PER_STEP = 64
_HIDDEN_PER_STEP, _NEGATIVES_PER_STEP = 64, 512
_EPOCHS = 5
_LEAST_STEPS, _MOST_STEPS = 30, 800
_RATE, _WARM_UP_STEPS = 0.01, 10
_TOTAL_DECAY, _MOST_DECAY = 600, 2  # a step's share is larger with few examples, which are soon overfitted
_ODDS_WEIGHT = 0.3


@torch.enable_grad()
@on_one_thread()
def fit(
    reranker: Reranker,
    examples: RankingExamples,
    candidates: Candidates,
    sample: CalibrationSample,
    rng: np.random.Generator,
    progress: Progress,
) -> None:
    """The examples teach the order of a query's answers, and the sample how queries compare."""
    steps = int(np.clip(_EPOCHS * len(examples.targets) / _EXAMPLES_PER_STEP, _LEAST_STEPS, _MOST_STEPS))
    # An answer that missed its shortlist has hardly a rival like it, and would teach that low scores win.
    listed, hidden, negatives = map(np.flatnonzero, (examples.listed, sample.hidden, sample.negatives))
    has_negatives = len(negatives) > 0
    size = min(_EXAMPLES_PER_STEP, len(examples.targets))
    example_draws = _draws(listed, examples.facts[examples.targets[listed]], size, rng)
    hidden_draws = _draws(hidden, sample.candidates.facts[hidden], _HIDDEN_PER_STEP, rng)
    negative_draws = _draws(negatives, sample.candidates.facts[negatives], _NEGATIVES_PER_STEP, rng)

    biases = {name: weight for name, weight in reranker.weights.items() if name.endswith("_bias")}
    others = {name: weight for name, weight in reranker.weights.items() if name not in biases}
    decay = min(_TOTAL_DECAY / steps, _MOST_DECAY)
    optimizers = AdamW(biases, beta2=0.99, eps=1e-6), AdamW(others, decay=decay, beta2=0.99, eps=1e-6)
    for step in range(steps):
        (chosen, example_counts), (hidden, hidden_counts) = next(example_draws), next(hidden_draws)
        negatives, negative_counts = next(negative_draws)
        queries = examples.queries[chosen]
        contests = np.concatenate([examples.targets[chosen, None], examples.rivals[queries]], 2)
        drawn = [(candidates, contests)]
        if has_negatives:
            drawn += [(sample.candidates, hidden), (sample.candidates, negatives)]
        of_contests, *of_sample = _logits(reranker, drawn)
        loss = _order_loss(of_contests, examples.weights[queries], example_counts)
        if has_negatives:
            loss += _ODDS_WEIGHT * _odds_loss(of_sample[0], hidden_counts, of_sample[1], negative_counts)
        loss.backward()
        for optimizer in optimizers:
            optimizer.step(_RATE * min((step + 1) / _WARM_UP_STEPS, 1 - step / steps))
        progress(Update("Fitting the re-ranker", (step + 1) / steps))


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


def _draws(rows: Ids, facts: Facts, size: int, rng: np.random.Generator) -> Iterator[tuple[Ids, Tensor]]:
    """Endlessly, (folds, size) rows from outside each fold, and how many there were to draw from."""
    folds = folds_of(facts)
    outside = [rows[folds != fold] for fold in range(FOLDS)]
    counts = torch.tensor(list(map(len, outside)))
    while True:
        drawn = [some[rng.integers(len(some), size=size)] if len(some) else [0] * size for some in outside]
        yield np.array(drawn), counts
