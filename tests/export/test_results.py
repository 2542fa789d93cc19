import csv
import sys
from urllib.parse import unquote

import pyarrow.parquet
import pyoxigraph
import pytest

from intse import IntseError, cells
from intse.answers.prediction import Prediction
from intse.cells import IRI_PREFIX as PREFIX
from intse.export.results import Results

AWKWARD = ["sea otter", "<b>x</b>", 'a"b\\', "two\nlines\r", "a\tb,c", "Zürich 東京", "50%", "_:b", "007"]
NEARLY_IRIS = [
    "http://x/a b",
    "http://x/%zz",
    "http://x/a#b#c",
    "http://x:port/",
    "a:b> <c:d",
    f"{PREFIX}007",
]
IRIS = ["http://example.org/Zürich?a=1#b", "https://example.org:80", "urn:isbn:1", "DOID:4"]


def results(labels):
    return Results(Prediction(label, "eats", "crab", score=-1.5, known=False) for label in labels)


def rows_of(path, delimiter):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


@pytest.mark.parametrize(("suffix", "delimiter"), [("tsv", "\t"), ("CSV", ",")])
def test_text_files_keep_labels_and_disarm_formulas(tmp_path, suffix, delimiter):
    rows = rows_of(results([*AWKWARD, "=1+1"]).save(tmp_path / "new" / f"facts.{suffix}"), delimiter)
    assert [row["head"] for row in rows] == [*AWKWARD, "'=1+1"]
    assert {float(row["score"]) for row in rows} == {-1.5}


def test_parquet_keeps_everything_exactly(tmp_path):
    saved = results([*AWKWARD, "=1+1"])
    table = pyarrow.parquet.read_table(saved.save(tmp_path / "facts.parquet"))
    assert table.to_pylist() == [row.to_dict() for row in saved]


def test_ntriples_keep_iris_and_encode_other_labels_reversibly(tmp_path):
    path = results([*IRIS, *AWKWARD, *NEARLY_IRIS]).save(tmp_path / "facts.nt")
    subjects = [triple.subject.value for triple in pyoxigraph.parse(path=path)]
    assert subjects[: len(IRIS)] == IRIS
    assert [unquote(iri.removeprefix(PREFIX)) for iri in subjects[len(IRIS) :]] == [*AWKWARD, *NEARLY_IRIS]


def test_no_results_still_give_a_header(tmp_path):
    assert Results().save(tmp_path / "none.csv").read_text() == "head,relation,tail,score\n"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mine.csv", "already exists"),
        ("facts.docx", r"End its name in \.tsv"),
        ("mine.csv/a.nt", "Cannot write"),
    ],
)
def test_a_refused_save_changes_nothing(tmp_path, name, message):
    (tmp_path / "mine.csv").write_text("mine")
    with pytest.raises(IntseError, match=message):
        results(["otter"]).save(tmp_path / name)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"mine.csv": "mine"}


def test_a_frame_has_the_fields_that_any_row_has():
    named = Prediction("Q1", "eats", "crab", score=None, known=True, head_name="otter")
    frame = Results([*results(["seal"]), named]).to_frame()
    assert list(frame.columns) == ["head", "relation", "tail", "score", "known", "head_name"]
    assert frame["head_name"][1] == "otter"


def test_a_frame_without_pandas_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(IntseError, match="pip install pandas"):
        Results().to_frame()


def test_a_notebook_shows_labels_as_text_and_cuts_long_tables():
    table = results(["<b>x</b>"] * (cells.MOST_ROWS + 1))._repr_html_()
    assert table.count("<td>&lt;b&gt;x&lt;/b&gt;</td>") == cells.MOST_ROWS
    assert f"of {cells.MOST_ROWS + 1} rows" in table
