"""The re-ranker: from a fact's features to a logit that is higher for a missing fact."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from intse.graph.graph import Arrays, Facts, Ids
from intse.hardware import ordinary_torch
from intse.hardware.workers import in_threads
from intse.models.parts.products import linear
from intse.rerank.candidates import FACTS_AT_ONCE, Candidates
from intse.rerank.features import SCORES, prior_weights
from intse.rules.arrays import Flags, Floats, blocks, scrambled

FOLDS = 3
_WIDTHS = 64, 32
_OWN_PACE = 0.5  # a relation's own weights learn from few facts, so they move more slowly
_STANDARDISED_FROM = 100_000  # facts


def folds_of(facts: Facts) -> Ids:
    """By the pair of entities, so that no fact is judged by a model that has learnt from its mirror image."""
    low, high = np.sort(facts[:, ::2], axis=1).T
    return scrambled(scrambled(low, 32) + high, 16) % FOLDS


class Reranker(nn.Module):
    """One small perceptron for each fold of the validation facts, side by side in stacked weights.

    Their logit is blended with a fixed prior's by `trust`, which is 0 for a relation that they never saw.
    """

    CONSTANTS = ("centre", "spread", "prior", "trust")
    WEIGHTS = ("linear", "relations", "first", "first_bias", "second", "second_bias", "last", "last_bias")

    @ordinary_torch()
    def __init__(self, arrays: Arrays) -> None:
        super().__init__()
        self.centre, self.spread, self.prior, self.trust = (
            nn.Buffer(torch.tensor(arrays[name])) for name in self.CONSTANTS
        )
        self.weights = nn.ParameterDict({name: torch.tensor(arrays[name]) for name in self.WEIGHTS})

    @classmethod
    def untrained(
        cls, features: Floats, names: Sequence[str], validated: Flags, rng: np.random.Generator
    ) -> Reranker:
        """It standardises features like these, and its perceptrons start from the network's scores."""
        inputs, (first, second) = len(names) - 1, _WIDTHS
        sample = features[:: len(features) // _STANDARDISED_FROM + 1]
        centre, spread = sample.mean(0), np.maximum(sample.std(0), 0.1)
        centre[-1], spread[-1] = 0, 1  # the direct link keeps its sign
        is_score = np.array([name in SCORES for name in names])
        arrays = {
            "centre": centre,
            "spread": spread,
            "prior": prior_weights(names) * spread,
            "trust": validated,
            "linear": np.tile((is_score * spread / 2)[:-1, None], (FOLDS, 1, 1)),
            "relations": np.zeros((FOLDS, len(validated), first + inputs)),
            "first": rng.normal(0, inputs**-0.5, (FOLDS, inputs, first)),
            "first_bias": np.zeros((FOLDS, 1, first)),
            "second": rng.normal(0, first**-0.5, (FOLDS, first, second)),
            "second_bias": np.zeros((FOLDS, 1, second)),
            "last": np.zeros((FOLDS, second, 2)),
            "last_bias": np.tile([-5.0, -2.0], (FOLDS, 1, 1)),
        }
        return cls({name: array.astype(np.float32) for name, array in arrays.items()})

    def forward(self, features: Tensor, relations: Tensor) -> Tensor:
        """From (folds or 1, facts, features) and (folds or 1, facts) relations to (folds, facts) logits."""
        inputs = torch.addcmul(-self.centre / self.spread, features, 1 / self.spread)
        # A direct link, the last input, has no weights: it is counted apart.
        first, common_slopes = (F.pad(self.weights[name].mT, (0, 1)) for name in ("first", "linear"))
        # A relation has its own shift of the first layer, and its own weight for each feature.
        shifts, own_slopes = self.weights["relations"].split([_WIDTHS[0], len(self.spread) - 1], 2)
        layers = (
            first,
            shifts + self.weights["first_bias"],
            common_slopes + _OWN_PACE * F.pad(own_slopes, (0, 1)),
            *(self.weights[name] for name in ("second", "second_bias", "last", "last_bias")),
        )
        by_fold = zip(inputs.expand(FOLDS, -1, -1), relations.expand(FOLDS, -1), *layers, strict=True)
        logits = torch.stack([_perceptron(*of_fold) for of_fold in by_fold])
        return torch.lerp(inputs @ self.prior, logits, self.trust[relations])

    @torch.no_grad()
    def logits(self, features: Floats, relations: Ids) -> Floats:
        """(folds, facts)."""
        inputs = torch.from_numpy(np.ascontiguousarray(features))
        return self(inputs[None], torch.tensor(relations)[None]).numpy()

    def out_of_fold_logits(self, candidates: Candidates) -> Floats:
        """For each candidate, that of the one perceptron that never saw it."""
        facts, features = candidates.facts, candidates.features
        parts = in_threads(
            lambda block: self.logits(features[block], facts[block, 1]), blocks(len(facts), FACTS_AT_ONCE)
        )
        return np.hstack([np.empty((FOLDS, 0), np.float32), *parts])[folds_of(facts), np.arange(len(facts))]

    def arrays(self) -> Arrays:
        tensors = {**dict(self.named_buffers()), **self.weights}
        return {name: tensor.detach().numpy() for name, tensor in tensors.items()}


def _perceptron(inputs: Tensor, relations: Tensor, *layers: Tensor) -> Tensor:
    first, shifts, slopes, second, second_bias, last, last_bias = layers
    hidden = linear(inputs, first).add_(F.embedding(relations, shifts)).relu_()
    hidden = linear(hidden, second.T, second_bias[0]).relu_()
    logit, gate = torch.addmm(last_bias.T, last.T, hidden.T)
    plain = torch.linalg.vecdot(F.embedding(relations, slopes), inputs)
    # A direct link can only count in a fact's favour. Some benchmarks removed every linked pair from
    # their held-out facts, and a model that learnt so would flatter itself.
    return logit + plain + 4 * F.softplus(gate) * inputs[:, -1]
