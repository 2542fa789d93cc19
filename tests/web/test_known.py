import shutil
from dataclasses import astuple

import pytest
from web.sample import BORN_IN, CLOSING_TAGS, MARKUP, MISSING, PEOPLE

import intse
from intse.web.known import KnownAnswers


def test_the_pages_hold_every_answer_once_in_order(run):
    pages = [KnownAnswers(run).page((None, BORN_IN, "city 3"), skip, 8) for skip in (0, 8, 16, 24)]
    assert [(page.count, len(page.answers)) for page in pages] == [(20, 8), (20, 8), (20, 4), (20, 0)]
    assert [answer.label for page in pages for answer in page.answers] == sorted(PEOPLE[3::12])


def test_a_relation_is_listed_too_with_its_name(run):
    page = KnownAnswers(run).page(("person 3", None, "Côte d'Ivoire"), 0, 10)
    assert astuple(page) == (1, [("P27", "nationality", False)], [])


def test_an_accepted_fact_is_known_and_a_rejected_one_is_not(run, tmp_path):
    reviewed = intse.load(shutil.copytree(run.path, tmp_path / "run"))
    sheet = tmp_path / "verdicts.tsv"
    rows = [("head", "relation", "tail", "verdict"), (*MISSING, "accept"), (MARKUP, "P27", "Q4", "reject")]
    sheet.write_text("\n".join(map("\t".join, rows)))
    reviewed.review(sheet)
    page = KnownAnswers(reviewed).page((MARKUP, "P27", None), 0, 10)
    assert astuple(page) == (1, [(CLOSING_TAGS, None, True)], [])


@pytest.mark.parametrize(
    ("query", "count", "unseen"),
    [
        (("stranger", "fears", None), 1, ["stranger", "fears"]),
        ((None, "fears", "hub"), 1, ["fears"]),
        (("hub", "@has", None), 130, []),
    ],
)
def test_labels_that_training_never_saw_are_named(split_run, query, count, unseen):
    page = KnownAnswers(split_run).page(query, 0, 1)
    assert (page.count, page.unseen) == (count, unseen)
