"""Weights under which IntSE scores much as a trained ComplEx does. Distillation starts from them.

Four cells of the checkered grid take one complex number of the entity, a + bi, and one of the relation,
c + di. Their product is (ac − bd) + (ad + bc)i, and each of its four terms is of two neighbouring cells:

    a c    in a 2×2 block    a    or in a column of a strip, where circular
    d b                      c    padding puts a below d
                             b
                             d

Four filters multiply a cell x by the cell y below it. A block needs four more, for the cell on its right.
They use 4xy = (x + y)² − (x − y)², where ReLU(z − 1) + ReLU(−z − 1) stands in for the square of z.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from intse.models.bilinear import ComplEx
from intse.models.intse import IntSE
from intse.models.randomness import drawing_from

_TAPS = (1.0, 1.0), (-1.0, -1.0), (1.0, -1.0), (-1.0, 1.0)  # of x and y, for each filter
_SIGNS = 1.0, 1.0, -1.0, -1.0  # of each filter's share in xy
_DOWN, _ACROSS = slice(0, 4), slice(4, 8)
_BEND = 0.85  # the 1 above, in standard deviations of x + y; there the scores are nearest the teacher's
# Batch norm undoes both sizes. They only set how far a step of Adam moves the weights.
_ROW_SIZE, _PROJECTION_SIZE = 0.27, 1.4
_MOST_SIZE = 10 * _ROW_SIZE
_RELU_MARGIN = 1  # standard deviation
_FACTS_FOR_NORMS = 1024


class _Wiring(NamedTuple):
    """Cells are numbered row by row, and there is one of each kind for every complex number."""

    cells: Tensor  # of a, b, c and d
    terms: list[tuple[Tensor, slice]]  # the cells and the filters that make ac, bd, ad and bc


def _wiring(height: int, width: int, is_strip: bool) -> _Wiring:
    grid = torch.arange(height * width).view(height, width)
    if is_strip:
        grid[:, 1::2] = grid[:, 1::2].roll(-1, 0)  # every other column starts with the relation
        a, c, b, d = grid
        return _Wiring(torch.stack([a, b, c, d]), [(a, _DOWN), (b, _DOWN), (d, _DOWN), (c, _DOWN)])
    grid = grid[: height // 2 * 2, : width // 2 * 2]
    a, c, d, b = (grid[top::2, left::2].flatten() for top in (0, 1) for left in (0, 1))
    return _Wiring(torch.stack([a, b, c, d]), [(a, _ACROSS), (d, _ACROSS), (a, _DOWN), (c, _DOWN)])


@torch.no_grad()
def imitate(network: IntSE, teacher: ComplEx, facts: Tensor, is_strip: bool) -> None:
    """The network is new, and `facts` are a sample in both directions.

    Of a wider teacher, the complex numbers that add most to those facts' scores are kept.
    """
    heads, relations = teacher.entities(facts[:, 0]), teacher.relations(facts[:, 1])
    queries = teacher.query(heads, relations)
    wiring = _wiring(*network.convolution.grid, is_strip)
    merits = _by_complex_number(queries * teacher.entities(facts[:, 2]))
    kept = merits.argsort(descending=True)[: wiring.cells.shape[1]]
    columns = torch.cat([kept, kept + len(merits)])

    real, imaginary, *of_relation_parts = network.places[0].flatten()[wiring.cells[:, : len(kept)]]
    of_entity = torch.cat([real, imaginary])
    of_relation = torch.cat(of_relation_parts) - network.entities.dimension

    entity_scales, relation_scales = (
        _ROW_SIZE / _by_complex_number(vectors**2)[kept].sqrt().clamp(min=1e-6).repeat(2)
        for vectors in (heads, relations)
    )
    entity_rows = teacher.entities.vectors()[:, columns] * entity_scales
    # A penalty silences some numbers, except in entities that are in no fact. Scaled up, those would be huge.
    entity_rows.clamp_(-_MOST_SIZE, _MOST_SIZE)
    relation_rows = teacher.relations.vectors()[:, columns] * relation_scales
    network.entities.initialise(lambda rows: rows.index_copy_(1, of_entity, entity_rows))
    network.relations.initialise(lambda rows: rows.index_copy_(1, of_relation, relation_rows))

    _multiply_neighbours(network, is_strip)
    projection = network.projection.weight.view(network.entities.dimension, network.places[0].numel(), -1)
    projection[of_entity] = 0
    size = _PROJECTION_SIZE * projection.shape[2] ** 0.5  # to outweigh the other channels' steps
    sums = (real, 1), (real, -1), (imaginary, 1), (imaginary, 1)  # ac − bd, and ad + bc
    for (outputs, sign), (cells, filters) in zip(sums, wiring.terms, strict=True):
        projection[outputs, cells[: len(kept)], filters] = sign * size * projection.new_tensor(_SIGNS)

    # The numbers that are kept make up for some of the score of those that are not.
    boost = (len(merits) / len(kept)) ** 0.7
    _scale_queries(network, of_entity, boost * queries[:, columns] / entity_scales)
    _measure_norms(network, facts[:: len(facts) // _FACTS_FOR_NORMS + 1])


def _by_complex_number(values: Tensor) -> Tensor:
    """The mean over the rows, and over each real part and its imaginary part."""
    return values.unflatten(1, (2, -1)).mean((0, 1))


def _multiply_neighbours(network: IntSE, is_strip: bool) -> None:
    filters = network.convolution.filters[:, 0]
    centre, used = filters.shape[1] // 2, _DOWN.stop if is_strip else _ACROSS.stop
    filters[:used] = 0
    filters[_DOWN, centre : centre + 2, centre] = filters.new_tensor(_TAPS)
    if not is_strip:
        filters[_ACROSS, centre, centre : centre + 2] = filters.new_tensor(_TAPS)
    network.convolution.norm.bias[:used] = -_BEND
    # The gate starts out the same for every channel.
    for weight in list(network.gate.parameters())[-2:]:
        weight.zero_()


def _scale_queries(network: IntSE, columns: Tensor, wanted: Tensor) -> None:
    """Give these columns of the queries the means and spreads of those `wanted`, and silence the rest."""
    gain, shift = network.hidden_norm.weight.zero_(), network.hidden_norm.bias
    gain[columns], shift[columns] = wanted.std(0), wanted.mean(0)
    if isinstance(network.activation, nn.ReLU):
        # Lift them clear of the last ReLU, and take what that adds to a score off each entity's bias.
        shift.add_(_RELU_MARGIN * gain)
        rows = network.entities.vectors()
        network.entities.hold(rows, -rows @ (_RELU_MARGIN * gain))


def _measure_norms(network: IntSE, facts: Tensor) -> None:
    """Give each batch norm the running statistics of these facts' queries."""
    norms = [part for part in network.modules() if isinstance(part, nn.BatchNorm1d | nn.BatchNorm2d)]
    momenta = [norm.momentum for norm in norms]
    for norm in norms:
        norm.momentum = 1
    with drawing_from(torch.Generator().manual_seed(0)):  # for any dropout
        network.train().query(network.entities(facts[:, 0]), network.relations(facts[:, 1]))
    for norm, momentum in zip(norms, momenta, strict=True):
        norm.momentum = momentum
