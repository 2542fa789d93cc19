import numpy as np
import torch

from intse.models import model_class
from intse.settings import Architecture
from intse.training.data import mirror_images
from intse.training.initialisation import start_near_neighbours, start_near_peers


def test_only_mostly_mirrored_relations_are_completed():
    symmetric = [[0, 0, 1], [1, 0, 0], [2, 0, 3], [3, 0, 2], [4, 0, 5]]
    inverses = [[0, 1, 2], [2, 2, 0], [1, 1, 3], [3, 2, 1], [4, 1, 6]]
    one_way = [[0, 3, 4], [4, 3, 0], [1, 3, 5], [2, 3, 6], [3, 3, 6]]
    facts = np.array(symmetric + inverses + one_way)
    for share, expected in ((0.6, {(5, 0, 4), (6, 2, 4)}), (0.75, {(5, 0, 4)}), (0.9, set())):
        assert (
            set(map(tuple, mirror_images(facts, 7, 4, share).tolist())) - set(map(tuple, facts.tolist()))
            == expected
        )


def test_neighbours_start_alike_and_strangers_do_not():
    torch.manual_seed(0)
    model = model_class("distmult")(7, 1, Architecture(dimension=400))
    start_near_neighbours(model, np.array([[0, 0, 1], [1, 0, 2], [3, 0, 4], [4, 0, 5]]), 4)
    vectors = torch.nn.functional.normalize(model.entities.weight)
    assert vectors[0] @ vectors[2] > 0.9
    assert abs(vectors[0] @ vectors[3]) < 0.2
    assert not vectors[6].any()


def test_entities_that_state_the_same_facts_start_alike_and_their_neighbours_do_not():
    torch.manual_seed(0)
    people = np.arange(40)
    facts = np.vstack([np.column_stack([people, 0 * people + r, 40 + 4 * r + people % 4]) for r in range(2)])
    model = model_class("distmult")(49, 2, Architecture(dimension=64))
    start_near_peers(model, facts, 4)
    vectors = torch.nn.functional.normalize(model.entities.weight)
    likeness = vectors @ vectors[0]
    assert likeness[4:40:4].min() > 0.95
    assert likeness[:48][np.append(people % 4 > 0, [True] * 8)].max() < 0.4
    assert len(vectors[:48].unique(dim=0)) == 48
    assert not vectors[48].any()


def test_entities_with_no_fact_in_common_keep_their_own_directions():
    model = model_class("distmult")(4, 1, Architecture(dimension=8))
    before = torch.nn.functional.normalize(model.entities.weight.detach())
    start_near_peers(model, np.array([[0, 0, 1], [2, 0, 3]]), 2)
    torch.testing.assert_close(torch.nn.functional.normalize(model.entities.weight), before)
