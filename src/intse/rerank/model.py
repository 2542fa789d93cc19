"""Small perceptrons, one for each fold, from a fact's features to the log-odds that it is a hidden fact."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from intse.graph.graph import Arrays, Facts, Ids
from intse.models.weights import as_tensors
from intse.rerank.features import DIRECT
from intse.rules.arrays import Floats, blocks, scrambled

FOLDS = 3


def folds_of(facts: Facts) -> Ids:
    """By the pair of entities, so that no fact is judged by a model that has learnt from its mirror image."""
    low, high = np.sort(facts[:, ::2], axis=1).T
    return scrambled(scrambled(low, 32) + high, 16) % FOLDS


def forward(weights: Mapping[str, Tensor], features: Tensor, relations: Tensor) -> Tensor:
    """From (folds, facts, features), standardised, and (folds, facts) relations to (folds, facts) logits."""
    inputs, direct = features[..., :DIRECT], features[..., DIRECT]
    table = weights["relations"]
    own = F.embedding(relations + table.shape[1] * torch.arange(len(table))[:, None], table.flatten(0, 1))
    hidden = torch.baddbmm(own + weights["first_bias"], inputs, weights["first"]).relu_()
    hidden = torch.baddbmm(weights["second_bias"], hidden, weights["second"]).relu_()
    logits, gate = torch.baddbmm(weights["last_bias"], hidden, weights["last"]).unbind(2)
    # A direct link can only count in a fact's favour. Some benchmarks removed every linked pair from their
    # held-out facts, and a model that learnt so would flatter itself.
    return logits + (inputs @ weights["linear"])[..., 0] + 4 * F.softplus(gate) * direct


def fold_logits(arrays: Arrays, features: Floats, relations: Ids) -> Floats:
    """(folds, facts)."""
    weights, logits = as_tensors(arrays), np.empty((FOLDS, len(features)), np.float32)
    for block in blocks(len(features), 2048):
        inputs = (torch.from_numpy(features[block]) - weights["centre"]) / weights["spread"]
        logits[:, block] = forward(
            weights, inputs.expand(FOLDS, -1, -1), torch.tensor(relations[block])
        ).numpy()
    return logits
