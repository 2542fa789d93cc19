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
        weights = self.weights
        # A relation has its own shift of the first layer, and its own weight for each feature.
        table, slopes = weights["relations"].split([_WIDTHS[0], len(self.spread) - 1], 2)
        slopes = _OWN_PACE * F.pad(slopes, (0, 1)) / self.spread
        levels = -slopes @ self.centre
        # Standardising the first layer is far less work than standardising its inputs.
        of_inputs = F.pad(torch.cat([weights["first"], weights["linear"]], 2), (0, 0, 0, 1))
        layer = torch.cat([of_inputs, self.prior.expand(FOLDS, -1)[..., None]], 2) / self.spread[:, None]
        shifts = -self.centre @ layer
        own = table + weights["first_bias"] + shifts[:, None, :-2]
        first, second = layer[..., :-2].mT.contiguous(), weights["second"].mT.contiguous()
        logits = []
        for fold in range(FOLDS):
            inputs, rows = features[fold % len(features)], relations[fold % len(features)]
            hidden = linear(inputs, first[fold]).add_(F.embedding(rows, own[fold])).relu_()
            hidden = linear(hidden, second[fold], weights["second_bias"][fold, 0]).relu_()
            logit, gate = torch.addmm(weights["last_bias"][fold].T, weights["last"][fold].T, hidden.T)
            plain, prior = torch.addmm(shifts[fold, -2:, None], layer[fold, :, -2:].T, inputs.T)
            plain = plain + torch.linalg.vecdot(F.embedding(rows, slopes[fold]), inputs) + levels[fold, rows]
            # A direct link can only count in a fact's favour. Some benchmarks removed every linked pair from
            # their held-out facts, and a model that learnt so would flatter itself.
            direct_link = (inputs[:, -1] - self.centre[-1]) / self.spread[-1]
            logits.append(
                torch.lerp(prior, logit + plain + 4 * F.softplus(gate) * direct_link, self.trust[rows])
            )
        return torch.stack(logits)

    @torch.no_grad()
    def logits(self, features: Floats, relations: Ids) -> Floats:
        """(folds, facts)."""
        return self(torch.from_numpy(features)[None], torch.tensor(relations)[None]).numpy()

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
