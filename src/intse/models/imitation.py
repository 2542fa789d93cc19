"""Weights under which IntSE scores much as a trained ComplEx does. Distillation starts from them.

Each 2×2 block of the checkered grid takes one complex number of the entity, a + bi, and one of the relation,
c + di. Their product is (ac − bd) + (ad + bc)i, and each of its four terms is of two neighbouring cells:

    a c
    d b

Four filters multiply a cell x by the cell y on its right, and four more by the cell below. They use
4xy = (x + y)² − (x − y)², where ReLU(z − 1) + ReLU(−z − 1) stands in for the square of z.
"""

import torch
from torch import Tensor, nn

from intse.models.bilinear import ComplEx
from intse.models.intse import IntSE
from intse.models.randomness import drawing_from

_TAPS = (1.0, 1.0), (-1.0, -1.0), (1.0, -1.0), (-1.0, 1.0)  # of x and y, for each filter
_SIGNS = 1.0, 1.0, -1.0, -1.0  # of each filter's share in xy
_ACROSS, _DOWN = slice(0, 4), slice(4, 8)
_BEND = 0.7  # the 1 above, as batch norm has divided x + y by √2
# Batch norm undoes both sizes. They only set how far a step of Adam moves the weights.
_ROW_SIZE, _PROJECTION_SIZE = 0.27, 1.4
_RELU_MARGIN = 1  # standard deviation
_FACTS_FOR_NORMS = 1024


@torch.no_grad()
def imitate(network: IntSE, teacher: ComplEx, facts: Tensor) -> None:
    """The network is new, and `facts` are a sample in both directions.

    Of a wider teacher, the complex numbers that add most to those facts' scores are kept.
    """
    heads, relations = teacher.entities(facts[:, 0]), teacher.relations(facts[:, 1])
    queries = teacher.query(heads, relations)
    grid = network.places[0]
    merits = _by_complex_number(queries * teacher.entities(facts[:, 2]))
    kept = merits.argsort(descending=True)[: grid[1::2, 1::2].numel()]
    columns = torch.cat([kept, kept + len(merits)])

    blocks, per_row = torch.arange(len(kept)), grid.shape[1] // 2
    top, left = 2 * (blocks // per_row), 2 * (blocks % per_row)
    real, imaginary = grid[top, left], grid[top + 1, left + 1]
    of_entity = torch.cat([real, imaginary])
    of_relation = torch.cat([grid[top, left + 1], grid[top + 1, left]]) - network.entities.dimension

    entity_scales, relation_scales = (
        _ROW_SIZE / _by_complex_number(vectors**2)[kept].sqrt().clamp(min=1e-6).repeat(2)
        for vectors in (heads, relations)
    )
    entity_rows = teacher.entities.vectors()[:, columns] * entity_scales
    relation_rows = teacher.relations.vectors()[:, columns] * relation_scales
    network.entities.initialise(lambda rows: rows.index_copy_(1, of_entity, entity_rows))
    network.relations.initialise(lambda rows: rows.index_copy_(1, of_relation, relation_rows))

    _multiply_neighbours(network)
    projection = network.projection.weight.view(network.entities.dimension, *grid.shape, -1)
    projection[of_entity] = 0
    size = _PROJECTION_SIZE * projection.shape[3] ** 0.5  # to outweigh the other channels' steps
    product = size * projection.new_tensor(_SIGNS)
    projection[real, top, left, _ACROSS] = product  # ac
    projection[real, top + 1, left, _ACROSS] = -product  # −bd
    projection[imaginary, top, left, _DOWN] = product  # ad
    projection[imaginary, top, left + 1, _DOWN] = product  # bc

    # The numbers that are kept make up for some of the score of those that are not.
    boost = (len(merits) / len(kept)) ** 0.7
    _scale_queries(network, of_entity, boost * queries[:, columns] / entity_scales)
    _measure_norms(network, facts[:: len(facts) // _FACTS_FOR_NORMS + 1])


def _by_complex_number(values: Tensor) -> Tensor:
    """The mean over the rows, and over each real part and its imaginary part."""
    return values.unflatten(1, (2, -1)).mean((0, 1))


def _multiply_neighbours(network: IntSE) -> None:
    filters = network.convolution.filters[:, 0]
    centre = filters.shape[1] // 2
    filters[: _DOWN.stop] = 0
    filters[_ACROSS, centre, centre : centre + 2] = filters.new_tensor(_TAPS)
    filters[_DOWN, centre : centre + 2, centre] = filters.new_tensor(_TAPS)
    network.convolution.norm.bias[: _DOWN.stop] = -_BEND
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
