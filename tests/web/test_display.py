from dataclasses import astuple

import pytest

import intse
from intse.answers.explanation import Explanation, Path
from intse.answers.prediction import Prediction
from intse.web.display import chains

GRAPH = intse.read([("Q1", "eats", "crab")], names={"Q1": "otter"})


@pytest.mark.parametrize(
    ("trait", "steps"),
    [
        (("Q1", "in", "kelp"), [("in", "forward", "kelp"), ("goes with", "none", "crab")]),
        (("orca", "eats", "Q1"), [("eats", "backward", "orca"), ("goes with", "none", "crab")]),
        (("crab", "in", "kelp"), [("goes with", "none", "kelp"), ("in", "backward", "crab")]),
        (("seal", "eats", "crab"), [("goes with", "none", "seal"), ("eats", "forward", "crab")]),
        (("crab", "fears", "Q1"), [("fears", "backward", "crab")]),
    ],
)
def test_a_fact_about_either_end_is_drawn_from_the_head_to_the_tail(trait, steps):
    fact = Prediction("Q1", "eats", "crab", score=0, known=False)
    explanation = Explanation(fact, paths=[], traits=[Path([trait], 0.5, "", 9, 12)], similar=[])
    assert [astuple(chain) for chain in chains(GRAPH, explanation)] == [
        ("otter", steps, "confidence 0.50", "holds for 9 of 12")
    ]
