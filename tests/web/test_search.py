import numpy as np
import pytest

from intse.graph.graph import Vocabulary
from intse.web.search import LabelSearch

LABELS = ["Q1", "hotter", "otter", "otter_pup", "otters", "sea otter"]
SEARCH = LabelSearch(Vocabulary("entity", LABELS, {"Q1": "Zürich"}), np.array([1, 1, 1, 5, 5, 4]))


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("Otter", ["otter", "otters", "otter_pup", "sea otter", "hotter"]),
        ("", ["hotter", "sea otter", "otters", "Q1", "otter"]),
        (" otter  p", ["otter_pup"]),
        ("zur", ["Q1"]),
        ("q1", ["Q1"]),
        (".*", []),
    ],
)
def test_closer_matches_come_first_and_then_commoner_ones(text, labels):
    assert [match.label for match in SEARCH.find(text, 5)] == labels


def test_a_label_comes_before_those_that_differ_from_it_only_in_case():
    search = LabelSearch(Vocabulary("entity", ["CAT", "cat", "cats"]), np.array([0, 0, 2]))
    found = [(match.label, match.exact) for match in search.find("cat", 3)]
    assert found == [("cat", True), ("CAT", True), ("cats", False)]


@pytest.mark.parametrize(("text", "labels"), [("zurick", ["Q1"]), ("sea oter", ["sea otter"]), ("xyz", [])])
def test_a_misspelt_name_finds_the_nearest(text, labels):
    assert [match.label for match in SEARCH.nearest(text, 1)] == labels


def test_the_last_part_of_an_iri_is_its_name():
    labels = ["http://a.example/g1", "http://a.example/g10"]
    found = LabelSearch(Vocabulary("entity", labels), np.array([1, 1, 0])).find("G1", 2)
    assert [(match.label, match.exact) for match in found] == [(labels[0], True), (labels[1], False)]
