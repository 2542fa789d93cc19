"""Fitting evidence after training."""

import pytest
from toys import SMALL, split_towns, towns, weights

import intse
from intse import IntseError
from intse.graph.graph import Verdicts
from intse.storage.saved import SavedRun, store_verdicts

QUICK = {**SMALL, "steps": 30}
FACT = [("person1", "speaks", "language1")]


def test_calibrating_later_gives_what_training_would_have_and_keeps_the_verdicts(tmp_path):
    at_once = intse.train(split_towns(), tmp_path / "at-once", **{**QUICK, "evidence": True})
    bare = intse.train(split_towns(), tmp_path / "later", **QUICK)
    assert bare.score(FACT)[0].probability is None
    store_verdicts(bare.path, verdicts := Verdicts(withdrawn=frozenset([("gone", "near", "town0")])))
    later = intse.calibrate(bare)
    assert later.score(FACT) == at_once.score(FACT)
    assert later.evaluate() == at_once.evaluate()
    assert weights(later) == weights(bare)
    assert SavedRun(later.path).graph.verdicts == verdicts

    with pytest.raises(IntseError, match="already has evidence"):
        intse.calibrate(later.path)
    assert intse.calibrate(later.path, missing_share=0.2).settings.missing_share == 0.2


@pytest.mark.parametrize(("holdout", "message"), [(0.2, "refit_share=0"), (0, "no validation facts")])
def test_a_run_with_no_unseen_validation_facts_is_refused(holdout, message, tmp_path):
    intse.train(towns(), tmp_path, **SMALL, steps=2, holdout=holdout)
    before = (tmp_path / "run.json").read_bytes()
    with pytest.raises(IntseError, match=message):
        intse.calibrate(tmp_path)
    assert (tmp_path / "run.json").read_bytes() == before
