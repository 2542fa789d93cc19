import pytest
import torch
from toys import SMALL, split_towns, towns

import intse
from intse import IntseError

GROWN = [*towns(60), ("an urchin", "eats", "kelp")]


@pytest.mark.parametrize("model", ["intse", "transe"])
def test_old_labels_keep_their_vectors_and_new_ones_can_be_asked(model, tmp_path):
    old = intse.train(towns(), tmp_path / "old", **SMALL, model=model, steps=30)
    new = intse.train(GROWN, tmp_path / "new", init_from=old.path, steps=1, learning_rate=1e-12, holdout=0)
    assert new.settings.model == model
    entities, relations = (
        new.graph.entities.ids(old.graph.entities.labels),
        new.graph.relations.ids(old.graph.relations.labels),
    )
    torch.testing.assert_close(new.model.entities.weight[entities], old.model.entities.weight)
    by_direction = new.model.relations.weight.unflatten(0, (-1, len(new.graph.relations)))
    torch.testing.assert_close(by_direction[:, relations].flatten(0, 1), old.model.relations.weight)
    assert len(new.predict("an urchin", "eats", top=3)) == 3


def test_facts_that_the_parent_trained_on_are_never_held_out(tmp_path):
    old = intse.train(towns(), tmp_path / "old", **SMALL, steps=2)
    graph = intse.train(GROWN, tmp_path / "new", init_from=old, steps=2, holdout=0.4, evidence=False).graph
    held = {*graph.label(graph.valid), *graph.label(graph.test)}
    assert held
    assert not held & set(towns())
    assert sorted(graph.label(graph.facts)) == sorted(GROWN)
    with pytest.raises(IntseError, match="trained on 16 of these"):
        intse.train(split_towns(), tmp_path / "split", init_from=old)


def test_the_architecture_cannot_change(tmp_path):
    old = intse.train(towns(), tmp_path / "old", **SMALL, steps=2)
    with pytest.raises(IntseError, match="dimension, which is 18, not 32"):
        intse.train(GROWN, tmp_path / "new", init_from=old, dimension=32)


def test_convkb_starts_from_transe_embeddings(tmp_path):
    old = intse.train(towns(), tmp_path / "old", **SMALL, model="transe", steps=2)
    new = intse.train(towns(), tmp_path / "new", init_from=old, model="convkb", steps=1, learning_rate=1e-12)
    for table in ("entities", "relations"):
        torch.testing.assert_close(getattr(new.model, table).weight, getattr(old.model, table).weight)
