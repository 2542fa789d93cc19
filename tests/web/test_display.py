from dataclasses import astuple

import pytest

import intse
from intse.answers.explanation import Explanation, Path, SharedNeighbours, Similar
from intse.answers.prediction import Prediction
from intse.web.display import Display, probability_note
from intse.web.naming import readable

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
    assert [astuple(chain) for chain in Display(GRAPH).chains(explanation)] == [
        ("otter", steps, "confidence 0.50", "holds for 9 of 12")
    ]


def test_mirror_images_are_one_reason_whatever_their_kind():
    mirrored = [("a", "near", "b"), ("b", "near", "a"), ("a", "has", "c"), ("c", "part of", "a")]
    one_way = [("a", "eats", "b"), ("b", "eats", "a"), *((hunter, "eats", "d") for hunter in "abcefg")]
    traits = [Path([fact], 0.9 - place / 10, "", 1, 2) for place, fact in enumerate(mirrored + one_way[:2])]
    similar = [Similar("b", "d", 0.5, mirrored[1])]
    explanation = Explanation(Prediction("a", "near", "d", 0, False), [], traits, similar)
    chains = Display(intse.read(mirrored + one_way)).chains(explanation)
    assert [chain.steps[0].text for chain in chains] == ["near", "has", "eats", "eats"]


def test_names_are_short_and_no_two_are_alike():
    expected = {
        "http://a.example/t#cat": "cat",
        "http://a.example/t/dog": "dog (http://a.example/t/dog)",
        "http://b.example/dog/": "dog (http://b.example/dog/)",
        "dog": "dog",
        "http://a.example/Q1": "Paris (Q1)",
        "Q2": "Paris (Q2)",
        "Q3": "Rome",
        "either/or": "either/or",
    }
    names = {"http://a.example/Q1": "Paris", "Q2": "Paris", "Q3": "Rome"}
    entities = readable(intse.read([(label, "is", "dog") for label in expected], names=names)).entities
    assert {label: entities.shown(label) for label in expected} == expected


def test_a_sentence_has_the_short_names_of_iris():
    one, ten, link = (f"http://a.example/{name}" for name in ("g1", "g10", "has"))
    overlap = SharedNeighbours(one, link, 2, 2, ["its"], 1, f"{one} shares its {link} links with {ten}.")
    explanation = Explanation(Prediction(one, link, ten, 0, False), [], [], [], [overlap])
    display = Display(intse.read([(one, link, "its"), (ten, link, "its")]))
    assert display.sentences(explanation) == ["g1 shares its has links with g10."]


def test_a_probability_is_worded_with_the_runs_own_share():
    assert "lacks 0.5% of its facts" in probability_note(0.005)
