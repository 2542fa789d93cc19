"""Answers with facts that training never saw."""

import pytest

from intse.errors import IntseError

NEWCOMER = [("ann", "lives_in", "town2"), ("ann", "works_in", "trade2")]


def test_a_new_entity_can_be_asked_about_and_can_be_an_answer(refitted):
    run = refitted.with_facts(NEWCOMER)
    assert run.predict("ann", "speaks")[0].tail == "language2"
    assert run.predict(relation="speaks", tail="language2")[0].head == "ann"
    assert run.explain("ann", "speaks", "language2").traits[0].facts[0] in NEWCOMER
    with pytest.raises(IntseError, match="ann"):
        refitted.predict("ann", "speaks")
