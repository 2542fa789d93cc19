"""What intse saves, it reads back exactly."""

import csv
import sys
from random import Random

import openpyxl
import pyoxigraph
import pytest
from graph.samples import AWKWARD_PIECES, awkward_labels, facts_in

from intse import IntseError
from intse.answers.prediction import Prediction
from intse.cli.tables import show_predictions
from intse.export.results import Results, checked_target
from intse.io.reading import read_triples, read_verdicts

RISKY = [
    "@bob",
    "'@bob",
    "''=1",
    "'tis",
    "'",
    "=1+1",
    " +x",
    "-1",
    "'-1",
    "#bob",
    "bob",
    "007",
    '"a"',
    "{=1}",
]


def results(labels):
    return Results(Prediction(label, "knows", label, score=-1.5, known=False) for label in labels)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "nt", "xlsx"])
@pytest.mark.parametrize("seed", range(5))
def test_saved_results_read_back(tmp_path, suffix, seed):
    labels = RISKY + awkward_labels(
        Random(seed), 30, [*AWKWARD_PIECES, *"=@-'", "urn:intse:", "%41", "_x000D_"]
    )
    path = results(labels).save(tmp_path / f"a.{suffix}")
    assert read_triples(path) == (labels, ["knows"] * len(labels), labels)


def test_piped_results_are_inert_and_read_back(saved, capsys):
    show_predictions(results(RISKY), json=False)
    lines = capsys.readouterr().out
    heads = [row[0] for row in csv.reader(lines.splitlines(), delimiter="\t")]
    assert [head for head in heads if head.lstrip()[0] in "=+-@"] == ["-1"]
    assert facts_in(saved(lines)) == sorted((label, "knows", label) for label in RISKY)


@pytest.mark.parametrize("header", ["", "head,relation,tail,score\n"])
def test_a_users_own_apostrophes_stay(saved, header):
    assert facts_in(saved(header + "'@bob,r,'=1" + ",1" * bool(header), "a.csv")) == [("'@bob", "r", "'=1")]


def test_ntriples_keep_just_the_iris_that_a_strict_parser_accepts(tmp_path):
    random = Random(0)
    pieces = [*"/?#@:[]% aＡ😀\ue000\ufffe", "//", "[::1]", "[1::2::3]", "%41", ":80"]
    labels = ["http://[::1]/", "http://x/Ａ😀", "http://me:pw@x/"]
    labels += [random.choice(["http://", "a:"]) + "".join(random.choices(pieces, k=3)) for _ in range(2000)]
    written = pyoxigraph.parse(path=results(labels).save(tmp_path / "a.nt"))
    for label, triple in zip(labels, written, strict=True):
        try:
            assert triple.subject == pyoxigraph.NamedNode(label)
        except ValueError:
            assert triple.subject.value.startswith("urn:intse:")


def test_a_sheet_is_for_reading_and_its_verdicts_come_back(tmp_path):
    named = Prediction("007", "eats", "=1+1", 2.0, False, probability=0.012345, head_name="Otter")
    path = Results([named, *results(["a", "b"])]).save(tmp_path / "review.xlsx")
    book = openpyxl.load_workbook(path)
    sheet = book.active
    assert list(sheet.values)[:2] == [
        (
            "head_name",
            "relation_name",
            "tail_name",
            "probability",
            "reason",
            "verdict",
            "head",
            "relation",
            "tail",
        ),
        ("Otter", "eats", "=1+1", 0.012, None, None, "007", "eats", "=1+1"),
    ]
    assert (sheet["I2"].data_type, sheet.freeze_panes) == ("s", "A2")
    assert sheet.data_validations.dataValidation[0].formula1 == '"accept,reject"'
    assert read_verdicts(path) == ([], [])
    with pytest.raises(IntseError, match="verdict"):
        facts_in(path)  # suggestions that nobody has reviewed are not facts
    sheet["F2"], sheet["F4"], sheet["A9"] = "Accept ", False, "Checked on Monday"
    book.save(path)
    assert read_verdicts(path) == ([("007", "eats", "=1+1")], [("b", "knows", "b")])
    assert facts_in(path) == [("007", "eats", "=1+1")]


def test_a_sheet_without_its_extra_is_refused_before_the_work(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "xlsxwriter", None)
    with pytest.raises(IntseError, match="spreadsheets"):
        checked_target(tmp_path / "a.xlsx")


def test_downloaded_verdicts_lose_their_apostrophes(saved):
    path = saved("head,relation,tail,verdict\n'@a,r,''=b,YES\nc,r,d,\ne,r,f,no\ne,r,f,reject\n", "a.csv")
    assert read_verdicts(path) == ([("@a", "r", "'=b")], [("e", "r", "f")])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("head,relation,tail,verdict\na,r,b,maybe\n", "line 2: 'maybe' is no verdict"),
        ("head,relation,tail,verdict\na,r,b,accept\na,r,b,reject\n", "line 3: an earlier row"),
        ("head,relation,tail,verdict\na,r,,accept\n", "line 2: the tail is empty"),
        ("head,relation,tail\na,r,b\n", "Unknown column 'verdict'"),
    ],
)
def test_unclear_verdicts_are_refused(saved, content, message):
    with pytest.raises(IntseError, match=message):
        read_verdicts(saved(content, "a.csv"))
