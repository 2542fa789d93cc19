"""The hand-derived gradients and the optimisers, against autograd and PyTorch's own classes."""

from copy import deepcopy
from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from intse.hardware import Workers
from intse.settings import Settings
from intse.training.batch import Batch
from intse.training.losses import LOSSES
from intse.training.optimizer import Optimizer, orthogonalised

LABELS = torch.tensor([[1.0, 0, 0, 1, 0], [0, 0, 1, 0, 0], [1, 1, 1, 0, 0]])
ROWS, COLUMNS = LABELS.nonzero().T
IDS = torch.arange(3)
BATCH = Batch(IDS, IDS, IDS, torch.tensor([0.2, 0.5, 0.3]), ROWS, COLUMNS, 1 / LABELS.sum(1)[ROWS])


def assert_matches(name, by_query, settings, batch=BATCH, entity_count=5):
    scores = (3 * torch.randn(3, 5, generator=torch.Generator().manual_seed(0))).requires_grad_()
    loss, gradient = LOSSES[name](scores.detach(), batch, settings, entity_count)
    expected = batch.weights @ by_query(scores)
    torch.testing.assert_close((loss, gradient), (expected, *torch.autograd.grad(expected, scores)))


@pytest.mark.parametrize("smoothing", [0, 0.3])
def test_softmax(smoothing):
    targets = LABELS / LABELS.sum(1, keepdim=True)

    def plain(scores):
        return F.cross_entropy(scores, targets, reduction="none", label_smoothing=smoothing)

    assert_matches("softmax", plain, Settings(smoothing=smoothing))


def test_softmax_corrects_for_how_candidates_were_drawn():
    chances = torch.tensor([1, 0.5, 0.25, 1, 0.5])
    targets = 0.9 * LABELS / LABELS.sum(1, keepdim=True) + 0.1 * torch.tensor([1, 2, 4, 1, 2]) / 10

    def plain(scores):
        return F.cross_entropy(scores - chances.log(), targets, reduction="none")

    assert_matches("softmax", plain, Settings(smoothing=0.1), replace(BATCH, chances=chances))


@pytest.mark.parametrize(("entity_count", "true", "false"), [(100, 0.91, 0.01), (5, 1, 0.2)])
def test_binary_cross_entropy_smooths_as_published(entity_count, true, false):
    def plain(scores):
        targets = torch.where(LABELS == 1, true, false)
        return F.binary_cross_entropy_with_logits(scores, targets, reduction="none").mean(1)

    assert_matches("bce", plain, Settings(smoothing=0.1), entity_count=entity_count)


def test_adversarial():
    def plain(scores):
        hardness = (0.5 * scores[:, 1:]).softmax(1).detach()
        return -(F.logsigmoid(scores[:, 0]) + (hardness * F.logsigmoid(-scores[:, 1:])).sum(1)) / 2

    assert_matches("adversarial", plain, Settings(temperature=0.5))


@pytest.mark.parametrize(("name", "library"), [("adam", torch.optim.Adam), ("adagrad", torch.optim.Adagrad)])
def test_optimisers_match_pytorch(name, library):
    torch.manual_seed(0)
    ours = nn.Linear(20, 20)
    theirs = deepcopy(ours)
    optimizer, reference = (
        Optimizer(ours, Settings(optimizer=name), torch.float32),
        library(theirs.parameters(), 0.01),
    )
    for inputs in torch.randn(5, 4, 20):
        for layer in (ours, theirs):
            layer(inputs).square().sum().backward()
        optimizer.step([{key: weight.grad for key, weight in ours.named_parameters()}], 0.01, Workers(1))
        ours.zero_grad()
        reference.step()
        reference.zero_grad()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("shape", [(16, 300), (300, 16)])
def test_orthogonalising_evens_out_the_singular_values_and_keeps_the_directions(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    inner = left.T @ orthogonalised(left * torch.linspace(1, 10, 16) @ right, torch.float32) @ right.T
    torch.testing.assert_close(inner, inner.diag().diag(), atol=1e-3, rtol=0)
    assert 0.5 < inner.diag().min() < inner.diag().max() < 1.3
    assert not orthogonalised(torch.zeros(shape), torch.float32).any()
