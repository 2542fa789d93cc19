"""The thinned backward pass, against the whole one."""

import pytest
import torch
from torch.nn import functional as F
from toys import SMALL, split_towns

import intse
from intse.models.randomness import drawing_from
from intse.training import step
from intse.training.thinning import thinned_linear


def gradients(product, weights, seed=0):
    generator = torch.Generator().manual_seed(0)
    shapes = (len(weights), 5), (weights.shape[1], 5), weights.shape[1:]
    inputs = [torch.randn(shape, generator=generator).requires_grad_() for shape in shapes]
    with drawing_from(torch.Generator().manual_seed(seed)):
        scores = product(*inputs)
    torch.testing.assert_close(scores, F.linear(*inputs))
    return torch.cat([each.flatten() for each in torch.autograd.grad(scores, inputs, weights)])


def thinned(draws):
    return lambda *inputs: thinned_linear(*inputs, draws=draws)


def test_the_gradient_is_right_on_average():
    weights = torch.randn(3, 40, generator=torch.Generator().manual_seed(1)) ** 3 / 10
    whole = gradients(F.linear, weights)
    drawn = torch.stack([gradients(thinned(4), weights, seed) for seed in range(400)])
    assert not torch.allclose(drawn[0], whole, atol=0.1)
    assert (drawn.mean(0) - whole).norm() < 0.04 * whole.norm()


def test_large_entries_are_kept_as_they_are_and_an_empty_row_gives_nothing():
    weights = torch.tensor([[0, 0.7, -1, 0.3], [0, 0, 0, 0]])
    torch.testing.assert_close(gradients(thinned(8), weights), gradients(F.linear, weights))


def test_a_query_passes_back_through_no_more_candidates_than_it_draws():
    candidates = torch.ones(100, 2, requires_grad=True)
    with drawing_from(torch.Generator().manual_seed(0)):
        thinned_linear(torch.ones(1, 2), candidates, draws=10).sum().backward()
    assert sorted(candidates.grad[:, 0].tolist()) == [0] * 90 + [10] * 10


@pytest.mark.parametrize(("precision", "is_thinned"), [("float32", True), ("bfloat16", False)])
def test_only_a_teacher_in_float32_is_thinned_and_it_repeats(precision, is_thinned, tmp_path, monkeypatch):
    widths, before = set(), torch.get_rng_state()

    def noting(queries, *others, draws):
        widths.add(queries.shape[1])
        return thinned_linear(queries, *others, draws=draws)

    monkeypatch.setattr(step, "thinned_linear", noting)
    settings = {**SMALL, "steps": 20, "teacher_dimension": 70, "precision": precision, "device": "cpu"}
    first, second = (intse.train(split_towns(), tmp_path / name, **settings) for name in "ab")
    assert widths == ({70} if is_thinned else set())
    assert (first.embeddings().vectors == second.embeddings().vectors).all()
    assert torch.equal(before, torch.get_rng_state())
