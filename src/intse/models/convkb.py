"""ConvKB (Nguyen et al. 2018), and DMACM, which is reconstructed from its formula alone.

ConvKB: vec(ReLU([e_s, e_r, e_o] ⋆ ω)) · w, with 1×3 filters
DMACM: the same, after directional self-attention over the three embeddings
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from intse.models.factwise import FactwiseModel
from intse.models.parts.dropout import Dropout
from intse.models.registry import register
from intse.settings import Architecture

_PUBLISHED = {"negatives": 10, "smoothing": 0, "optimizer": "adagrad", "learning_rate": 0.01, "epochs": 300}


@register("convkb")
class ConvKB(FactwiseModel):
    published = {
        "fb": {**_PUBLISHED, "dimension": 100, "filters": 128, "penalty": 0.1, "batch_size": 2722},
        "wn": {**_PUBLISHED, "dimension": 50, "filters": 64, "penalty": 0.2, "batch_size": 869},
    }
    recipe = {
        "dimension": 64,
        "filters": 8,
        "hidden_dropout": 0,
        "regime": "sampled",
        "loss": "adversarial",  # most random negatives soon teach nothing
        "negatives": 32,
        "smoothing": 0,
        "penalty": 0.3,  # or it learns a small graph's facts by heart
        "batch_size": 256,
    }
    reads = ("filters", "hidden_dropout")

    def __init__(self, entity_count: int, relation_count: int, settings: Architecture) -> None:
        super().__init__(entity_count, relation_count, settings)
        self.input_norm = nn.BatchNorm1d(1)
        self.filters = nn.Conv1d(1, settings.filters, 3)
        self.map_norm = nn.BatchNorm1d(settings.filters)
        self.dropout = Dropout(settings.hidden_dropout)
        self.output = nn.Linear(settings.filters * settings.dimension, 1, bias=False)
        for layer in (self.filters, self.output):
            nn.init.xavier_uniform_(layer.weight)

    def columns(self, heads: Tensor, relations: Tensor, tails: Tensor) -> list[Tensor]:
        return [heads, relations, tails]

    def compare(self, entities: Tensor, relations: Tensor, backwards: Tensor, candidates: Tensor) -> Tensor:
        heads, tails = entities, candidates
        if not self.inverse_rows:
            heads, tails = torch.where(backwards, tails, heads), torch.where(backwards, heads, tails)
        facts = torch.stack(torch.broadcast_tensors(*self.columns(heads, relations, tails)))
        # One product over every (fact, component), with the filters first so that batch norm sees long runs.
        cells = self.input_norm(facts.view(1, 1, -1)).view(3, -1)
        maps = self.map_norm(torch.addmm(self.filters.bias[:, None], self.filters.weight[:, 0], cells)[None])  # type: ignore[index]
        maps = self.dropout(maps.relu()).view(self.filters.out_channels, -1, facts.shape[3])
        weights = self.output.weight.view(len(maps), 1, -1).to(maps.dtype)
        return (maps * weights).sum(2, dtype=facts.dtype).sum(0).view(facts.shape[1:3])

    def penalty(self, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        norms = sum(weight.norm() for weight in (*self.filters.parameters(), self.output.weight))
        return (heads.square() + relations.square() + tails.square()).mean(1) + norms

    def working_values(self, candidate_count: int) -> int:
        return candidate_count * self.output.in_features


class _Direction(nn.Module):
    """One direction of DiSAN: each position attends, feature by feature, to the ones before it."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.hidden, self.target, self.gate_own = (nn.Linear(size, size) for _ in range(3))
        self.source, self.gate_context = (nn.Linear(size, size, bias=False) for _ in range(2))

    def forward(self, sequence: list[Tensor]) -> list[Tensor]:
        first, second, third = hidden = [F.elu(self.hidden(item)) for item in sequence]
        logits = [5 * torch.tanh((self.source(item) + self.target(third)) / 5) for item in (first, second)]
        share = (logits[0] - logits[1]).sigmoid()  # a softmax over the third position's two sources
        contexts = [torch.zeros_like(first), first, share * first + (1 - share) * second]
        gates = [
            (self.gate_context(u) + self.gate_own(h)).sigmoid() for u, h in zip(contexts, hidden, strict=True)
        ]
        return [g * h + (1 - g) * u for g, h, u in zip(gates, hidden, contexts, strict=True)]


@register("dmacm")
class DMACM(ConvKB):
    published = {name: {**own, "dimension": 100, "filters": 128} for name, own in ConvKB.published.items()}
    recipe = {**ConvKB.recipe, "dimension": 32, "negatives": 16, "penalty": 0}
    reconstructed = True
    inverse_rows = True

    def __init__(self, entity_count: int, relation_count: int, settings: Architecture) -> None:
        super().__init__(entity_count, relation_count, settings)
        self.onwards, self.back = _Direction(settings.dimension), _Direction(settings.dimension)

    def columns(self, heads: Tensor, relations: Tensor, tails: Tensor) -> list[Tensor]:
        pairs = zip(
            self.onwards([heads, relations, tails]), self.back([tails, relations, heads])[::-1], strict=True
        )
        return [(one + other).to(heads.dtype) for one, other in pairs]
