"""Losses on a batch's scores, each with its gradient.

The gradient is written out because autograd would make several more passes over (batch, entities) values.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from intse.settings import Settings
from intse.training.batch import Batch

_LEAST_CHANCE = torch.finfo(torch.float32).tiny


def softmax(scores: Tensor, batch: Batch[Tensor], settings: Settings, _: int) -> tuple[Tensor, Tensor]:
    """Cross-entropy against the query's answers, with `smoothing` of their share spread over all."""
    smoothing, rows, columns = settings.smoothing, batch.rows, batch.columns
    stands_for = batch.weights.new_ones(scores.shape[1])
    if batch.chances is not None:  # the logQ correction: a candidate stands for entities that were not drawn
        scores, stands_for = scores - batch.chances.log().to(scores.dtype), 1 / batch.chances
    gradient = _within_types(scores, batch).softmax(1)
    shares = batch.weights[rows] * batch.shares
    loss = -shares @ gradient[rows, columns].float().clamp(min=_LEAST_CHANCE).log()
    if smoothing:  # the softmax's divisor is the same for every entity, so the answers' loss has it already
        even = _where_possible(F.normalize(stands_for, p=1, dim=0).to(scores.dtype), batch)
        if even.dim() == 2:
            even /= even.sum(1, keepdim=True)
        loss += smoothing * (shares @ scores[rows, columns].float() - batch.weights @ _row_sums(scores, even))
        gradient.sub_(even, alpha=smoothing)
    gradient.mul_(batch.weights.to(scores.dtype)[:, None])
    # Added, not assigned, since padding repeats an answer with no share.
    cells = rows * scores.shape[1] + columns
    gradient.view(-1).index_add_(0, cells, ((smoothing - 1) * shares).to(scores.dtype))
    return loss, gradient


def bce(scores: Tensor, batch: Batch[Tensor], settings: Settings, entity_count: int) -> tuple[Tensor, Tensor]:
    """Mean binary cross-entropy against (1 − smoothing) y + 1/N, as in ConvE's and InteractE's code."""
    low = 1 / entity_count if settings.smoothing else 0.0
    high = min(1.0, 1 - settings.smoothing + low)
    rows, columns = batch.rows, batch.columns
    weights = batch.weights / scores.shape[1]
    answers, typed = scores[rows, columns].float(), _within_types(scores, batch)
    lows = _where_possible(scores.new_full(scores.shape[1:], low), batch)
    by_query = F.softplus(typed).sum(1).float() - _row_sums(scores, lows)
    loss = weights @ by_query - (high - low) * (weights[rows] * batch.shares.sign()) @ answers
    gradient = typed.sigmoid().sub_(lows).mul_(weights.to(scores.dtype)[:, None])
    gradient[rows, columns] = (weights[rows] * (torch.sigmoid(answers) - high)).to(scores.dtype)
    return loss, gradient


def adversarial(scores: Tensor, batch: Batch[Tensor], settings: Settings, _: int) -> tuple[Tensor, Tensor]:
    """RotatE's: the answer in the first column against negatives weighted by how high they score."""
    signed = torch.cat([-scores[:, :1], scores[:, 1:]], 1).float()
    hardness = (settings.temperature * signed[:, 1:]).softmax(1)
    weights = F.pad(hardness, (1, 0), value=1) * batch.weights[:, None] / 2
    gradient = weights * signed.sigmoid()
    gradient[:, 0] *= -1
    return (weights * F.softplus(signed)).sum(), gradient.to(scores.dtype)


def _within_types(scores: Tensor, batch: Batch[Tensor]) -> Tensor:
    """With minus infinity for the candidates whose type a query's relation does not take."""
    if batch.allowed is None or batch.type_rules is None:
        return scores
    return batch.allowed.log().to(scores.dtype).index_select(0, batch.type_rules).add_(scores)


def _where_possible(values: Tensor, batch: Batch[Tensor]) -> Tensor:
    """A value a candidate. If types or false facts rule some out, a row for each query with 0 there."""
    if batch.allowed is not None and batch.type_rules is not None:
        values = (batch.allowed.to(values.dtype) * values).index_select(0, batch.type_rules)
    if batch.false_rows is not None and batch.false_columns is not None:
        values = values.expand(len(batch.weights), -1).contiguous()
        values.index_put_((batch.false_rows, batch.false_columns), values.new_zeros(()))
    return values


def _row_sums(scores: Tensor, weights: Tensor) -> Tensor:
    return (scores @ weights if weights.dim() == 1 else (scores * weights).sum(1)).float()


LOSSES = {"softmax": softmax, "bce": bce, "adversarial": adversarial}
