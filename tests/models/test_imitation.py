"""IntSE's first weights from a ComplEx, against that ComplEx's own scores."""

import subprocess
import sys

import pytest
import torch

import intse
from intse.models.bilinear import ComplEx
from intse.models.imitation import imitate
from intse.models.intse import IntSE
from intse.settings import Settings

SIZES = 300, 20
PLAIN = {
    **{f"{name}_dropout": 0 for name in ("input", "gate", "channel", "hidden")},
    **{"dimension": 32, "filters": 8, "kernel": 3, "last_relu": False},
}


def teacher_of(width):
    torch.manual_seed(0)
    teacher = ComplEx(*SIZES, Settings(dimension=width))
    for weight in teacher.parameters():
        torch.nn.init.normal_(weight, std=0.5)
    return teacher.requires_grad_(False)


def scores_of_both(teacher, **changes):
    """For random queries. The sample's tails are the teacher's favourites, as true facts would be."""
    entities, relations = torch.randint(SIZES[0], (2000,)), torch.randint(2 * SIZES[1], (2000,))
    wanted, settings = teacher(entities, relations), Settings(**PLAIN | changes)
    assert settings.can_imitate
    network = IntSE(*SIZES, settings)
    imitate(network, teacher, torch.stack([entities, relations, wanted.argmax(1)], 1), settings.is_strip)
    return network.eval()(entities, relations).detach(), wanted


def unexplained(found, wanted):
    return ((found - wanted).square().mean() / wanted.square().mean()).item()


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"kernel": 5, "filters": 12, "padding": "zero"},
        {"dimension": 50},  # wider than the teacher
        {"dimension": 45},  # a grid of 9×10
        {"permutations": 2},
        {"grid_height": 4, "filters": 4},
        {"grid_height": 4, "filters": 5, "dimension": 80, "kernel": 5},  # in column blocks
        {"grid_height": 4, "padding": "zero"},  # its columns are no rings
        *({"attention": name} for name in ("none", "eca", "eca-prime", "senet")),
    ],
    ids=str,
)
def test_the_network_scores_as_the_teacher_does(changes):
    assert unexplained(*scores_of_both(teacher_of(32), **changes)) < 0.1


def test_a_last_relu_clips_only_a_little_more():
    assert unexplained(*scores_of_both(teacher_of(32), last_relu=True)) < 0.2


def test_a_narrower_network_keeps_the_numbers_that_matter():
    teacher = teacher_of(64)
    for table in (teacher.entities, teacher.relations):
        table.weight[:, ::2] *= 0.1
    found, wanted = scores_of_both(teacher)
    assert torch.corrcoef(torch.stack([found.flatten(), wanted.flatten()]))[0, 1] > 0.95


def test_numbers_that_only_an_untrained_entity_uses_do_not_blow_up_its_scores():
    teacher, settings = teacher_of(32), Settings(**PLAIN)
    teacher.entities.weight[1:, ::2] *= 1e-4
    facts = torch.stack([torch.randint(1, SIZES[0], (2000,)), torch.randint(2 * SIZES[1], (2000,))], 1)
    wanted, network = teacher(*facts.T), IntSE(*SIZES, settings)
    imitate(network, teacher, torch.column_stack([facts, wanted[:, 1:].argmax(1) + 1]), settings.is_strip)
    with torch.no_grad():
        network.hidden_norm.bias.add_(0.01)  # as a few steps of distillation would
    assert unexplained(network.eval()(*facts.T).detach(), wanted) < 0.1


def test_a_teacher_that_has_learnt_nothing_gives_finite_scores():
    teacher = teacher_of(32)
    teacher.entities.weight.zero_()
    assert scores_of_both(teacher)[0].isfinite().all()


@pytest.mark.parametrize(
    "changes",
    [{"filters": 7}, {"filters": 3, "grid_height": 4}, {"kernel": 1}, {"reshaping": "stacked"}],
    ids=str,
)
def test_some_networks_have_no_room_for_the_products(changes):
    assert not Settings(**PLAIN | changes).can_imitate


def test_it_works_when_imported_under_another_default_dtype(tmp_path):
    program = (
        "import sys, torch; torch.set_default_dtype(torch.float64); import intse, intse.models.imitation; "
        "intse.train('countries', sys.argv[1], steps=4, teacher_dimension=8, dimension=8, evidence=False)"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)
    assert intse.load(tmp_path).settings.holds_teacher
