"""The fast IntSE against the plain one: scores, gradients and running statistics."""

import pytest
import torch
from reference import PlainIntSE

from intse.errors import IntseError
from intse.models import model_class
from intse.models.parts import products, projection
from intse.models.parts.dropout import Dropout
from intse.models.parts.layout import checkered, grid_for
from intse.settings import Architecture

NO_DROPOUT = {"input_dropout": 0, "gate_dropout": 0, "channel_dropout": 0, "hidden_dropout": 0}
SHAPES = {
    "square": {"dimension": 18, "filters": 6, "kernel": 3},
    "oblong": {"dimension": 12, "filters": 5, "kernel": 5},
    "odd side": {"dimension": 15, "filters": 4, "kernel": 3, "last_relu": False},
    "wider than the grid": {"dimension": 8, "filters": 4, "kernel": 9},
    "in column blocks": {"dimension": 32, "filters": 96, "kernel": 5},
    "in column blocks, zero padded": {"dimension": 24, "filters": 96, "kernel": 5, "padding": "zero"},
    "a strip": {"dimension": 80, "grid_height": 4, "filters": 4, "kernel": 3},
    "stacked": {"dimension": 18, "filters": 6, "kernel": 3, "reshaping": "stacked", "padding": "zero"},
    "unpadded": {"dimension": 15, "filters": 4, "kernel": 3, "padding": "none"},
    "unpadded, in column blocks": {"dimension": 50, "filters": 96, "kernel": 3, "padding": "none"},
    "three boards": {"dimension": 12, "filters": 4, "kernel": 3, "permutations": 3},
    "no attention": {"dimension": 18, "filters": 4, "kernel": 1, "attention": "none", "permutations": 2},
}


def pair(**changes):
    torch.manual_seed(0)
    settings = Architecture(**changes)
    fast = model_class("intse")(23, 3, settings)
    with torch.no_grad():  # away from the initial zeros and ones, which would hide mistakes
        for weight in fast.parameters():
            weight.add_(0.2 * torch.randn_like(weight))
    return fast.double(), PlainIntSE(fast, settings).double()


def assert_same_step(fast, plain, tolerance=1e-4):
    entities, relations = torch.randint(23, (10,)), torch.randint(6, (10,))
    upstream = torch.randn(10, 23, dtype=plain.bias.dtype)
    scores = []
    for model in (fast, plain):
        model.zero_grad()
        scores.append(model(entities, relations))
        scores[-1].backward(upstream)
    close = {"rtol": tolerance, "atol": tolerance}  # the convolution's constants were rounded to float32
    torch.testing.assert_close(*scores, **close)
    gradients = plain.translated({name: weight.grad for name, weight in fast.named_parameters()})
    torch.testing.assert_close(gradients, {name: w.grad for name, w in plain.named_parameters()}, **close)
    torch.testing.assert_close(plain.translated(fast.state_dict()), dict(plain.state_dict()), **close)


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_matches_the_plain_model_in_training_and_evaluation(shape):
    fast, plain = pair(**shape, **NO_DROPOUT)
    assert_same_step(fast.train(), plain.train())
    assert_same_step(fast.train(), plain.train())
    assert_same_step(fast.eval(), plain.eval())


def test_each_dropout_acts_where_the_plain_model_has_it():
    fast, plain = pair(**SHAPES["oblong"])
    masks = {
        "input_dropout": torch.rand(10, 1, 4, 6).double(),
        "gate_dropout": torch.rand(10, 1, 1, 1).double(),
        "channel_dropout": torch.rand(10, 5, 1, 1).double(),
        "hidden_dropout": torch.rand(10, 12).double(),
    }
    for name, mask in masks.items():
        getattr(plain, name).forward = mask.mul
    fast.input_dropout.forward = masks["input_dropout"].flatten(1).T.mul
    fast.gate.dropout.forward = masks["gate_dropout"].flatten(1).mul
    fast.channel_dropout.forward = masks["channel_dropout"].flatten(1).mul
    fast.hidden_dropout.forward = masks["hidden_dropout"].mul
    assert_same_step(fast, plain)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this PyTorch has no oneDNN")
def test_onednn_products_match_the_plain_model(monkeypatch):
    for name, value in (("_HAS_AVX512", True), ("_LEAST_ROWS", 1), ("_LEAST_WORK", 1)):
        monkeypatch.setattr(products, name, value)
    fast, plain = (model.float() for model in pair(**SHAPES["in column blocks"], **NO_DROPOUT))
    assert_same_step(fast, plain, tolerance=2e-3)
    with torch.no_grad():
        ids = torch.arange(6), torch.arange(6)
        torch.testing.assert_close(fast.eval()(*ids), plain.eval()(*ids), rtol=1e-3, atol=1e-3)


def test_one_query_against_a_large_table_matches_the_plain_product(monkeypatch):
    monkeypatch.setattr(products, "_LARGE_TABLE", 1)
    given = torch.randn(1, 16), torch.randn(100, 16), torch.randn(100)
    with torch.no_grad():
        torch.testing.assert_close(products.linear(*given), torch.nn.functional.linear(*given))


def test_tiles_of_any_size_match_the_plain_model(monkeypatch):
    monkeypatch.setattr(projection, "_CACHED_BYTES", 8 * 5 * 10 * 7)  # seven of the 24 cells
    assert_same_step(*pair(**SHAPES["oblong"], **NO_DROPOUT))


def test_bfloat16_stays_close_to_float32():
    fast, plain = (model.float() for model in pair(**SHAPES["in column blocks"], **NO_DROPOUT))
    entities, relations, upstream = torch.randint(23, (64,)), torch.randint(6, (64,)), torch.randn(64, 23)
    with torch.autocast("cpu", torch.bfloat16):
        scores = fast(entities, relations)
    expected = plain(entities, relations)
    for result in (scores, expected):
        result.backward(upstream.to(result.dtype))
    assert (scores - expected).norm() < 0.02 * expected.norm()
    gradients = plain.translated({name: weight.grad for name, weight in fast.named_parameters()})
    for name in ("entities.weight", "convolution.weight", "linear.weight", "expand.weight"):
        assert (
            torch.cosine_similarity(gradients[name].flatten(), plain.get_parameter(name).grad.flatten(), 0)
            > 0.98
        )


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_dropout_drops_its_share_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    dropped = Dropout(rate)(torch.ones(999, 201))
    assert (dropped == 0).float().mean().item() == pytest.approx(rate, abs=0.005)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / (1 - rate)], rel=1e-3)
    assert Dropout(rate).eval()(torch.ones(5)).tolist() == [1] * 5


@pytest.mark.parametrize(("height", "width"), [(4, 4), (10, 20), (5, 6), (2, 7)])
def test_checkered_cells_alternate_and_use_each_component_once(height, width):
    for number, board in enumerate(checkered(height, width, 3)):
        assert sorted(board.flatten().tolist()) == list(range(height * width))
        for i in range(height):
            for j in range(width):
                assert (board[i, j] < height * width // 2) == ((i + j + number) % 2 == 0)


def test_the_grid_is_as_square_as_it_can_be():
    assert [grid_for(size, 9, "circular") for size in (200, 100, 50)] == [(20, 20), (10, 20), (10, 10)]
    with pytest.raises(IntseError, match=r"2×97 grid.*96, 98"):
        grid_for(97, 9, "circular")
    with pytest.raises(IntseError, match="odd"):
        grid_for(200, 4, "circular")


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
def test_pytorchs_private_onednn_product_is_still_there(monkeypatch):
    monkeypatch.setattr(products, "_suits_onednn", lambda *_: True)
    inputs, weight, bias = torch.randn(40, 8), torch.randn(50, 8), torch.randn(50)
    torch.testing.assert_close(products.linear(inputs, weight, bias), inputs @ weight.T + bias)


def test_a_grid_of_a_given_height_must_hold_every_cell_and_the_kernel():
    assert grid_for(240, 3, "circular", rows=4) == (4, 120)
    for dimension, kernel in ((101, 3), (240, 11)):
        with pytest.raises(IntseError, match="grid_height 4"):
            grid_for(dimension, kernel, "circular", rows=4)
