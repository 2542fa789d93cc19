"""Products by tiles, against one plain product."""

import pytest
import torch

from intse import IntseError
from intse.evaluation import tiles
from intse.models.table import Table

needs_integers = pytest.mark.skipif(not tiles._HAS_INTEGER_PRODUCTS, reason="needs oneDNN and AVX2")
KINDS = [(tiles.Tiles, 1e-5), pytest.param(tiles.RoughTiles, 0.02, marks=needs_integers)]


@pytest.fixture(params=[10, 1000], ids=["several tiles", "one tile"], autouse=True)
def _tile_size(request, monkeypatch):
    monkeypatch.setattr(tiles, "MANY_ENTITIES", request.param)
    monkeypatch.setattr(tiles, "_ENTITIES_AT_ONCE", 64)


def table_of(vectors, biases=None):
    table = Table(*vectors.shape, bias=biases is not None)
    table.hold(vectors, biases)
    return table


@pytest.mark.parametrize(("kind", "tolerance"), KINDS)
@pytest.mark.parametrize("has_biases", [False, True])
def test_errors_are_small_beside_each_entitys_own_length(kind, tolerance, has_biases):
    generator = torch.Generator().manual_seed(0)
    vectors, queries = (torch.randn(rows, 50, generator=generator) for rows in (150, 7))
    vectors *= torch.logspace(-1, 2, 150)[:, None]
    vectors[3] = 0  # an entity that training never saw
    biases = torch.randn(150, generator=generator) if has_biases else None
    errors = kind(table_of(vectors, biases)).scores(queries) - torch.nn.functional.linear(
        queries, vectors, biases
    )
    assert (errors.abs() <= tolerance * queries.norm(dim=1)[:, None] * vectors.norm(dim=1)).all()


@pytest.mark.parametrize(("kind", "tolerance"), KINDS)
def test_the_largest_values_do_not_overflow_and_no_query_is_too_small(kind, tolerance):
    signs = torch.tensor([1.0, -1.0]).repeat(40)[:, None]
    products = kind(table_of(signs * torch.ones(64)))
    torch.testing.assert_close(
        products.scores(torch.ones(3, 64)), 64 * signs.T.expand(3, -1), atol=tolerance, rtol=0
    )
    assert not products.scores(torch.zeros(3, 64)).any()


@pytest.mark.parametrize(("kind", "_tolerance"), KINDS)
@pytest.mark.parametrize("faulty", range(3))
def test_a_nan_anywhere_is_refused(kind, _tolerance, faulty):
    queries, vectors, biases = values = torch.ones(2, 8), torch.ones(100, 8), torch.ones(100)
    values[faulty][-1] = torch.nan
    with pytest.raises(IntseError, match="NaN"):
        kind(table_of(vectors, biases)).scores(queries)
