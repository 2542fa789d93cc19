"""Losses on a batch's scores, each with its gradient.

The gradient is written out because autograd would make several more passes over (batch, entities) values.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from intse.settings import Settings
from intse.training.batches import Batch

_LEAST_CHANCE = torch.finfo(torch.float32).tiny


def softmax(scores: Tensor, batch: Batch[Tensor], settings: Settings, _: int) -> tuple[Tensor, Tensor]:
    """Cross-entropy against the query's answers, with `smoothing` of the target spread over all."""
    smoothing, rows, columns = settings.smoothing, batch.rows, batch.columns
    if batch.chances is None:
        even = scores.new_full(scores.shape[1:], 1 / scores.shape[1])
    else:  # each candidate stands for the entities that were not drawn
        scores = scores - batch.chances.log().to(scores.dtype)
        even = F.normalize(1 / batch.chances, p=1, dim=0).to(scores.dtype)
    gradient = scores.softmax(1)
    shares = batch.weights[rows] * batch.shares
    loss = -shares @ gradient[rows, columns].float().clamp(min=_LEAST_CHANCE).log()
    if smoothing:  # the softmax's divisor is the same for every entity, so the answers' loss has it already
        loss += smoothing * (shares @ scores[rows, columns].float() - batch.weights @ (scores @ even).float())
        gradient.sub_(even, alpha=smoothing)
    gradient.mul_(batch.weights.to(scores.dtype)[:, None])
    # Added, not assigned, since padding repeats an answer with no share.
    gradient.view(-1).index_add_(
        0, rows * scores.shape[1] + columns, ((smoothing - 1) * shares).to(scores.dtype)
    )
    return loss, gradient


def bce(scores: Tensor, batch: Batch[Tensor], settings: Settings, entity_count: int) -> tuple[Tensor, Tensor]:
    """Mean binary cross-entropy against (1 − smoothing) y + 1/N, as in ConvE's and InteractE's code."""
    false = 1 / entity_count if settings.smoothing else 0.0
    true = min(1.0, 1 - settings.smoothing + false)
    rows, columns = batch.rows, batch.columns
    weights = batch.weights / scores.shape[1]
    answers = scores[rows, columns].float()
    by_query = F.softplus(scores).sum(1).float() - false * scores.sum(1).float()
    loss = weights @ by_query - (true - false) * (weights[rows] * batch.shares.sign()) @ answers
    gradient = scores.sigmoid().sub_(false).mul_(weights.to(scores.dtype)[:, None])
    gradient[rows, columns] = (weights[rows] * (torch.sigmoid(answers) - true)).to(scores.dtype)
    return loss, gradient


def adversarial(scores: Tensor, batch: Batch[Tensor], settings: Settings, _: int) -> tuple[Tensor, Tensor]:
    """RotatE's: the answer in the first column against negatives weighted by how high they score."""
    signed = torch.cat([-scores[:, :1], scores[:, 1:]], 1).float()
    hardness = (settings.temperature * signed[:, 1:]).softmax(1)
    weights = F.pad(hardness, (1, 0), value=1) * batch.weights[:, None] / 2
    gradient = weights * signed.sigmoid()
    gradient[:, 0] *= -1
    return (weights * F.softplus(signed)).sum(), gradient.to(scores.dtype)


LOSSES = {"softmax": softmax, "bce": bce, "adversarial": adversarial}
