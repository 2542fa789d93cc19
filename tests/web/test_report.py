import base64
import re
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from web.sample import BORN_IN

import intse
from intse import IntseError
from intse.web import plots, standing


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, name):
        return [attributes[name] for _, attributes in self.elements if name in attributes]


@pytest.fixture(scope="module")
def page(run):
    return Page(run.report())


def test_the_report_has_every_section_with_the_runs_figures(page, run):
    sections = [
        "standing",
        "suggestions",
        "metrics",
        "calibration",
        "learning",
        "map",
        "attention",
        "settings",
    ]
    assert page.values("id") == sections
    assert f"The model{run.evaluate().as_predicted.mrr:.3f}" in page.text
    assert f"{run.suggest(top=1)[0].probability:.3f}" in page.text
    assert "if the graph lacks 5% of its facts" in page.text
    assert "nationality follows from" in page.text


@pytest.mark.parametrize(
    ("popularity", "overlap", "sentence"),
    [
        (0.1, 0.39, "beats both baselines"),
        (0.1, 0.41, "beats the popularity baseline, and is about level with the overlap baseline"),
        (0.59, 0.61, "is about level with the popularity baseline, and loses to the overlap baseline"),
        (0.7, None, "loses to the popularity baseline"),
    ],
)
def test_a_baseline_is_beaten_only_from_below_the_interval(run, popularity, overlap, sentence):
    measured = run.evaluate()
    evaluation = replace(
        measured,
        with_evidence=replace(measured, mrr_interval=(0.4, 0.6)),
        popularity=replace(measured.popularity, mrr=popularity),
        overlap=overlap and replace(measured.overlap, mrr=overlap),
    )
    assert standing.against_baselines(evaluation) == f"The model {sentence}."


def test_the_weakest_relations_leave_out_the_best_and_those_with_few_facts(run):
    measured = run.evaluate().as_predicted
    figures = {"best": (0.9, 50), "middling": (0.5, 50), "rare": (0.0, 8), "worst": (0.1, 10)}
    row = measured.by_relation["P27"]
    rows = {label: replace(row, mrr=mrr, queries=queries) for label, (mrr, queries) in figures.items()}
    assert list(standing.weakest_relations(replace(measured, by_relation=rows))) == ["worst", "middling"]


def test_a_suggestion_shows_its_shared_neighbours(run, tmp_path, monkeypatch):
    fact = ("Q4", "has city", "city 3")
    monkeypatch.setattr(run, "suggest", lambda **options: run.score([fact]))
    (overlap,) = run.explain(*fact).overlaps
    assert overlap.text in Page(run.report(tmp_path)).text


def test_a_targets_figures_come_first_and_every_relation_is_in_the_table(tmp_path):
    facts = [
        (f"e{n}", relation, f"e{(n + step) % 20}")
        for n in range(20)
        for step, relation in [(1, "all"), (3, "b")]
    ]
    splits = {"train": facts[6:], "test": facts[:6]}
    run = intse.train(splits, tmp_path, model="distmult", dimension=8, steps=2, target="b", evidence=False)
    text = " ".join(Page(run.report()).text.split())
    assert f"MRR on 3 test facts of b The model{run.evaluate().mrr:.3f}" in text
    assert f"all3{run.evaluate(relation='all').mrr:.3f}" in text


def test_the_report_fetches_nothing_and_names_no_folder(page, run):
    assert all(source.startswith("data:image/svg+xml;") for source in page.values("src"))
    assert not page.values("href")
    assert not re.search(r"url\(|@import", page.text)
    assert str(run.path.parent) not in page.text


def test_labels_are_text_in_the_page_and_its_plots(page):
    assert BORN_IN in page.text
    assert not {"script", "i"} & {tag for tag, _ in page.elements}
    images = [ElementTree.fromstring(base64.b64decode(src.partition(",")[2])) for src in page.values("src")]
    assert BORN_IN in images[-1].itertext()


def test_gates_that_differ_only_by_rounding_are_not_drawn():
    assert plots.gate_heatmap(np.array([[0.2, 0.9], [0.2, 0.9000001]]), ["eats", "fears"]) is None


def test_a_run_without_metrics_or_attention_has_a_shorter_report(unmeasured_run, tmp_path):
    path = tmp_path / "mine.html"
    path.write_text("mine")
    with pytest.raises(IntseError, match="--overwrite"):
        unmeasured_run.report(path)
    assert path.read_text() == "mine"

    page = Page(unmeasured_run.report(path, overwrite=True))
    assert not {"calibration", "attention"} & set(page.values("id"))
    assert "there are no metrics" in page.text
    assert "has no probabilities" in page.text
    assert list(tmp_path.iterdir()) == [path]
