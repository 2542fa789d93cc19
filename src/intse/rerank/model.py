"""The re-ranker: from a fact's features to a logit that is higher for a missing fact."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from intse.graph.graph import Arrays, Facts, Ids
from intse.hardware import ordinary_torch
from intse.rerank.candidates import Candidates
from intse.rerank.features import SCORES, prior_weights
from intse.rules.arrays import Flags, Floats, blocks, scrambled

FOLDS = 3
_WIDTHS = 64, 32
_FACTS_AT_ONCE = 2048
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
    ) -> "Reranker":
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
            "relations": np.zeros((FOLDS, len(validated), first)),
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
        weights = self.weights
        standardised = ((features - self.centre) / self.spread).expand(FOLDS, -1, -1)
        inputs, direct_link = standardised[..., :-1], standardised[..., -1]
        table = weights["relations"]
        own = F.embedding(relations + table.shape[1] * torch.arange(FOLDS)[:, None], table.flatten(0, 1))
        hidden = torch.baddbmm(own + weights["first_bias"], inputs, weights["first"]).relu_()
        hidden = torch.baddbmm(weights["second_bias"], hidden, weights["second"]).relu_()
        logits, gate = torch.baddbmm(weights["last_bias"], hidden, weights["last"]).unbind(2)
        # A direct link can only count in a fact's favour. Some benchmarks removed every linked pair from
        # their held-out facts, and a model that learnt so would flatter itself.
        learnt = logits + (inputs @ weights["linear"])[..., 0] + 4 * F.softplus(gate) * direct_link
        return torch.lerp(standardised @ self.prior, learnt, self.trust[relations])

    @torch.no_grad()
    def logits(self, candidates: Candidates) -> Floats:
        """(folds, facts)."""
        logits = np.empty((FOLDS, len(candidates.facts)), np.float32)
        for block in blocks(len(candidates.facts), _FACTS_AT_ONCE):
            features, relations = candidates.features[None, block], candidates.facts[None, block, 1]
            logits[:, block] = self(torch.from_numpy(features), torch.tensor(relations)).numpy()
        return logits

    def out_of_fold_logits(self, candidates: Candidates) -> Floats:
        """For each candidate, that of the one perceptron that never saw it."""
        return self.logits(candidates)[folds_of(candidates.facts), np.arange(len(candidates.facts))]

    def arrays(self) -> Arrays:
        tensors = {**dict(self.named_buffers()), **self.weights}
        return {name: tensor.detach().numpy() for name, tensor in tensors.items()}
