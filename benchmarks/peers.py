"""What a user could train instead. Each has `learn` for a batch of links, and `scores` of every entity.

The libraries' models and losses run in our bare loop, which spares them their own loaders and logging.
"""

import ctypes
import platform

import torch
from torch import nn
from torch.nn import functional as F

from intse.hardware import choose_precision, working_in

CPU = torch.device("cpu")


def keep_freed_memory():
    """Or glibc would hand a peer's large blocks back at each step, and page faults would slow it."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, most_mappings = -1, -4
        ctypes.CDLL(None).mallopt(most_mappings, 0)
        ctypes.CDLL(None).mallopt(trim_threshold, -1)


def in_fast_precision():
    return working_in(getattr(torch, choose_precision("auto", CPU)), CPU)


def descend(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


class PlainComplEx:
    """With N3 and relation prediction, at the settings of Chen et al. (2021), but a quarter of the rank."""

    batch_size, rank, penalty, relation_loss = 1000, 256, 0.05, 4

    def __init__(self, entity_count, role_count):
        self.entities, self.relations = (
            nn.Parameter(0.001 * torch.randn(count, 2 * self.rank)) for count in (entity_count, role_count)
        )
        self.optimizer = torch.optim.Adagrad([self.entities, self.relations], 0.1)

    def learn(self, heads, relations, tails):
        ends = F.embedding(torch.stack([heads, tails]), self.entities)
        rows = [ends[0].chunk(2, 1), F.embedding(relations, self.relations).chunk(2, 1), ends[1].chunk(2, 1)]
        (a, b), (c, d), (e, f) = rows
        with in_fast_precision():
            of_tails = torch.cat([a * c - b * d, a * d + b * c], 1) @ self.entities.T
            of_relations = torch.cat([a * e + b * f, a * f - b * e], 1) @ self.relations.T
        loss = F.cross_entropy(of_tails, tails) + self.relation_loss * F.cross_entropy(
            of_relations, relations
        )
        cubes = sum((real**2 + imaginary**2).pow(1.5).sum() for real, imaginary in rows)
        descend(self.optimizer, loss + self.penalty * cubes / len(heads))

    def scores(self, heads, relations):
        (a, b), (c, d) = self.entities[heads].chunk(2, 1), self.relations[relations].chunk(2, 1)
        return torch.cat([a * c - b * d, a * d + b * c], 1) @ self.entities.T


class HastyComplEx(PlainComplEx):
    """The same, with the lighter relation loss that our own teacher gains from in short runs."""

    relation_loss = 1


class Dicee:
    """Its ComplEx, with a softmax over every entity."""

    batch_size = 1024

    def __init__(self, entity_count, role_count):
        from dicee.models import ComplEx

        sizes = {"num_entities": entity_count, "num_relations": role_count, "embedding_dim": 256}
        options = {"model": "ComplEx", "init_param": "xavier_normal", "scoring_technique": "1vsAll"}
        self.model = ComplEx({**sizes, **options, "input_dropout_rate": 0.2})
        self.optimizer = torch.optim.Adam(self.model.parameters(), 0.01)

    def learn(self, heads, relations, tails):
        with in_fast_precision():
            scores = self.model.train().forward_k_vs_all(torch.stack([heads, relations], 1))
        descend(self.optimizer, F.cross_entropy(scores, tails))

    def scores(self, heads, relations):
        return self.model.eval().forward_k_vs_all(torch.stack([heads, relations], 1))


class TorchKGE:
    """Its ComplEx, with its logistic loss and one random negative for each fact."""

    batch_size = 4096

    def __init__(self, entity_count, role_count):
        from torchkge.models import ComplExModel
        from torchkge.utils import LogisticLoss

        self.model, self.loss = ComplExModel(128, entity_count, role_count), LogisticLoss()
        self.optimizer = torch.optim.Adam(self.model.parameters(), 0.003)

    def learn(self, heads, relations, tails):
        wrong = torch.randint_like(tails, self.model.n_ent)
        descend(self.optimizer, self.loss(*self.model(heads, tails, relations, heads, wrong)))

    def scores(self, heads, relations):
        real, imaginary, *of_relations = self.model.get_embeddings()
        (a, b), (c, d) = (real[heads], imaginary[heads]), (part[relations] for part in of_relations)
        return (a * c - b * d) @ real.T + (a * d + b * c) @ imaginary.T


PEERS = {"plain": PlainComplEx, "hasty": HastyComplEx, "dicee": Dicee, "torchkge": TorchKGE}
LABELS = {
    "plain": "ComplEx-N3-RP, plain PyTorch",
    "hasty": "The same, tuned for short runs",
    "dicee": "ComplEx, dicee",
    "torchkge": "ComplEx, TorchKGE",
}
