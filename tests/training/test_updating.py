from dataclasses import replace

import pytest
import torch
from toys import SMALL, split_towns, towns, usable, with_types_and_false

import intse
from intse import IntseError, evidence
from intse.graph.graph import Verdicts
from intse.storage.saved import store_verdicts

GROWN = [*towns(60), ("an urchin", "eats", "kelp")]


@pytest.mark.parametrize("model", ["intse", "transe"])
def test_old_labels_keep_their_vectors_and_new_ones_can_be_asked(model, tmp_path):
    old = intse.train(towns(), tmp_path / "old", **usable(**SMALL, model=model), steps=30)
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
    old = intse.train(towns(), tmp_path / "old", **usable(**SMALL, model="transe"), steps=2)
    new = intse.train(towns(), tmp_path / "new", init_from=old, model="convkb", steps=1, learning_rate=1e-12)
    for table in ("entities", "relations"):
        torch.testing.assert_close(getattr(new.model, table).weight, getattr(old.model, table).weight)


def child_of(parent, facts, **settings):
    out = parent.path.with_name(f"{parent.path.name}-child")
    return intse.train(facts, out, init_from=parent.path, **{"steps": 1, "evidence": False, **settings})


def test_what_a_grandparent_trained_on_is_never_held_out(tmp_path):
    first = intse.train(towns(), tmp_path / "run", **SMALL, steps=1)
    second = child_of(first, towns(12))
    assert not child_of(second, towns(), holdout=0.4).graph.is_split
    with pytest.raises(IntseError, match="trained on 16 of these"):
        intse.train(split_towns(), tmp_path / "split", init_from=second)


def test_a_child_keeps_all_that_its_parent_stored(tmp_path):
    graph = with_types_and_false(intse.read(towns()))
    entities = replace(graph.entities, names={"town0": "Oslo", "town1": "Bergen"}, texts={"town0": "A port."})
    graph = replace(graph, entities=entities, relations=replace(graph.relations, names={"near": "is near"}))
    parent = intse.train(graph, tmp_path / "run", **SMALL, steps=1, target="speaks", missing_share=0.2)
    child = child_of(parent, GROWN, names={"town1": "Bjørgvin"})
    assert child.graph.entities.names == {"town0": "Oslo", "town1": "Bjørgvin"}
    assert (child.graph.entities.types, child.graph.entities.texts) == (entities.types, entities.texts)
    assert (child.graph.relations.names, child.graph.verdicts) == ({"near": "is near"}, graph.verdicts)
    assert (child.settings.target, child.settings.missing_share) == ("speaks", 0.2)
    with pytest.raises(IntseError, match="'speaks', which this data lacks"):
        child_of(child, [fact for fact in GROWN if fact[1] != "speaks"])
    assert child_of(child, GROWN, target="").settings.target == ""


def test_verdicts_and_withdrawals_pass_from_release_to_release(tmp_path):
    good, bad = ("person0", "speaks", "language2"), ("person0", "speaks", "language3")
    disputed, dropped = ("person0", "speaks", "language4"), ("person47", "speaks", "language5")
    first = intse.train(towns(), tmp_path / "run", **SMALL, steps=1)
    store_verdicts(first.path, Verdicts(false=frozenset([bad, disputed]), accepted=frozenset([good])))

    release = [fact for fact in towns() if fact != dropped] + [disputed]
    second = child_of(first, release, holdout=0.9)
    assert good in second.graph.label(second.graph.train)
    assert second.graph.verdicts == Verdicts(false=frozenset([bad]), withdrawn=frozenset([dropped]))

    third = child_of(second, release)
    assert good in third.graph.label(third.graph.train)
    assert third.graph.verdicts == second.graph.verdicts
    assert child_of(third, [*release, dropped]).graph.verdicts == Verdicts(false=frozenset([bad]))


def test_a_parents_evidence_reaches_its_child_after_a_resumption(tmp_path, monkeypatch):
    parent = intse.train(split_towns(), tmp_path / "run", **{**SMALL, "evidence": True}, steps=5)
    inherited = []
    monkeypatch.setattr(evidence, "inheritance", lambda *_: {"heirloom": torch.arange(3).numpy()})
    monkeypatch.setattr(evidence, "fit_evidence", lambda *_, **given: inherited.append(given["inherited"]))

    def interrupt(update):
        if update.step:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        child_of(parent, GROWN, evidence=True, progress=interrupt)
    intse.train(GROWN, tmp_path / "run-child", resume=True)
    assert [arrays["heirloom"].tolist() for arrays in inherited] == [[0, 1, 2]]


def test_a_new_entity_starts_from_the_row_that_its_facts_give_it(tmp_path):
    old = intse.train(towns(), tmp_path / "old", **SMALL, steps=150, holdout=0)
    added = [("newcomer", "lives_in", "town2"), ("newcomer", "works_in", "trade2")]
    new = intse.train(
        towns() + added, tmp_path / "new", init_from=old, steps=1, learning_rate=1e-12, holdout=0
    )
    folded = old.with_facts(added).embeddings()["newcomer"]
    assert torch.cosine_similarity(*map(torch.tensor, (new.embeddings()["newcomer"], folded)), dim=0) > 0.95
    assert new.predict("newcomer", "speaks")[0].tail == "language2"
