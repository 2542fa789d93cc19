"""Fitting the re-ranker on validation facts. Each fold's model learns from the other folds alone."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.optim.adam import adam

from intse.graph.graph import Arrays, Ids
from intse.models.weights import as_arrays, as_tensors
from intse.progress import Progress, Update
from intse.rerank.examples import Candidates, RankingExamples
from intse.rerank.features import DIRECT, EVIDENCE, SCORES
from intse.rerank.model import FOLDS, folds_of, forward
from intse.rerank.sample import CalibrationSample
from intse.rules.arrays import Floats

_WIDTHS = 64, 32
_CONTESTS_PER_STEP = 64
_HIDDEN_PER_STEP, _OTHERS_PER_STEP = 64, 512
_EPOCHS = 5
_LEAST_STEPS, _MOST_STEPS = 30, 1500
_RATE, _DECAY = 0.01, 0.7
_POOL_WEIGHT = 0.3


def untrained(features: Floats, relation_count: int, with_evidence: bool, rng: np.random.Generator) -> Arrays:
    """A re-ranker that gives the mean of the network's two scores. Fitting starts from it."""
    inputs, (first, second) = features.shape[1] - 1, _WIDTHS
    sample = features[:: len(features) // 100_000 + 1]
    centre, spread = sample.mean(0), np.maximum(sample.std(0), 0.1)
    centre[SCORES], spread[SCORES] = sample[:, SCORES].mean(), sample[:, SCORES].std() + 1e-6
    centre[DIRECT], spread[DIRECT] = 0, 1
    if not with_evidence:
        spread[EVIDENCE] = np.inf
    linear = np.zeros((FOLDS, inputs, 1))
    linear[:, SCORES] = 1
    arrays = {
        "centre": centre,
        "spread": spread,
        "linear": linear,
        "relations": np.zeros((FOLDS, relation_count, first)),
        "first": rng.normal(0, inputs**-0.5, (FOLDS, inputs, first)),
        "first_bias": np.zeros((FOLDS, 1, first)),
        "second": rng.normal(0, first**-0.5, (FOLDS, first, second)),
        "second_bias": np.zeros((FOLDS, 1, second)),
        "last": np.zeros((FOLDS, second, 2)),
        "last_bias": np.tile([-5.0, -2.0], (FOLDS, 1, 1)),
    }
    return {name: array.astype(np.float32) for name, array in arrays.items()}


@torch.enable_grad()
def fit(
    start: Arrays,
    contests: RankingExamples,
    pool: CalibrationSample,
    rng: np.random.Generator,
    progress: Progress,
) -> Arrays:
    """RankingExamples teach the order of a query's answers; the pool teaches the odds."""
    weights = {name: tensor.clone() for name, tensor in as_tensors(start).items()}
    learnt = [tensor.requires_grad_() for name, tensor in weights.items() if name not in ("centre", "spread")]
    steps = int(np.clip(_EPOCHS * len(contests.targets) / _CONTESTS_PER_STEP, _LEAST_STEPS, _MOST_STEPS))
    size = min(_CONTESTS_PER_STEP, len(contests.targets))
    # An answer that missed its shortlist has hardly a rival like it, and would teach that low scores win.
    teaching = np.flatnonzero(contests.listed)
    folds = folds_of(pool.candidates.facts)
    draws = zip(
        _draws(teaching, folds_of(contests.candidates.facts[contests.targets[teaching]]), size, rng),
        _draws(np.flatnonzero(pool.hidden), folds[pool.hidden], _HIDDEN_PER_STEP, rng),
        _draws(np.flatnonzero(pool.others), folds[pool.others], _OTHERS_PER_STEP, rng),
        strict=True,
    )

    def logits(candidates: Candidates, rows: Ids) -> Tensor:
        flat = rows.reshape(FOLDS, -1)
        features = torch.from_numpy(candidates.features.take(flat, 0)).sub_(weights["centre"])
        return forward(weights, features.div_(weights["spread"]), torch.from_numpy(candidates.facts[flat, 1]))

    update = _adam(learnt)
    for step in range(steps):
        (chosen, counted), (true, true_weight), (false, false_weight) = next(draws)
        queries = contests.queries[chosen]
        rows = np.concatenate([contests.targets[chosen, None], contests.rivals[queries]], 2)
        listed = logits(contests.candidates, rows).view(rows.shape)
        offsets = F.pad(torch.from_numpy(contests.weights[queries]).log(), (1, 0))
        order_loss = (((listed + offsets).logsumexp(2) - listed[..., 0]).mean(1) * (counted > 0)).sum()
        pooled = logits(pool.candidates, np.hstack([true, false]))
        odds_loss = (
            F.softplus(-pooled[:, :_HIDDEN_PER_STEP]).mean(1) * true_weight
            + F.softplus(pooled[:, _HIDDEN_PER_STEP:]).mean(1) * false_weight
        ) / true_weight.clamp(min=1)
        loss = order_loss + _POOL_WEIGHT * odds_loss.sum()
        update(torch.autograd.grad(loss, learnt), _RATE * min((step + 1) / 10, 1 - step / steps))
        progress(Update("Fitting the re-ranker", (step + 1) / steps))
    return as_arrays(weights)


def _draws(rows: Ids, folds: Ids, size: int, rng: np.random.Generator) -> Iterator[tuple[Ids, Tensor]]:
    """Endlessly, (folds, size) rows from outside each fold, and how many there were to draw from."""
    outside = [rows[folds != fold] for fold in range(FOLDS)]
    counts = torch.tensor(list(map(len, outside)))
    while True:
        drawn = [some[rng.integers(len(some), size=size)] if len(some) else [0] * size for some in outside]
        yield np.array(drawn), counts


def _adam(tensors: list[Tensor]) -> Callable[[tuple[Tensor, ...], float], None]:
    """AdamW. PyTorch's class would import the compiler, which takes longer than a small graph's whole fit."""
    means, squares = ([torch.zeros_like(tensor) for tensor in tensors] for _ in range(2))
    steps = [torch.zeros(()) for _ in tensors]

    @torch.no_grad()
    def update(gradients: tuple[Tensor, ...], rate: float) -> None:
        for tensor in tensors:
            if tensor.shape[1] > 1:  # not a bias
                tensor.mul_(1 - rate * _DECAY)
        adam(
            tensors, list(gradients), means, squares, [], steps,
            amsgrad=False, maximize=False, lr=rate, beta1=0.9, beta2=0.99, eps=1e-6, weight_decay=0,
        )  # fmt: skip

    return update
