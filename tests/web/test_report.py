import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from web.sample import BORN_IN

from intse import IntseError
from intse.web import plots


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
    sections = ["suggestions", "metrics", "calibration", "learning", "map", "attention", "settings"]
    assert page.values("id") == sections
    assert f"{run.evaluate().mrr:.3f}test MRR" in page.text
    assert f"{run.suggest(top=1)[0].probability:.3f}" in page.text
    assert "nationality (P27)" in page.text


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
