import gzip
import io
import shutil
import sys
import tarfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from graph.samples import ZOO, ZOO_TSV, facts_in, parts_of

from intse.errors import IntseError
from intse.io import limits
from intse.io.reading import read, read_labels, read_queries, read_triples

COLUMNS = {
    "Tail": ["crab", "kelp"],
    "weight": [[1], [2]],
    "Head": ["otter", "crab"],
    "Relation": ["eats"] * 2,
}
SPLIT_PARTS = [ZOO, [("a", "r", "b")], [("kelp", "r", "z")]]
IN_MEMORY = {
    "pandas": lambda: pd.DataFrame(COLUMNS),
    "pandas without names": lambda: pd.DataFrame(ZOO),
    "pandas categories": lambda: pd.DataFrame(ZOO).astype("category"),
    "Polars": lambda: pl.DataFrame(COLUMNS),
    "Polars categories": lambda: pl.DataFrame(COLUMNS).cast({"Head": pl.Categorical}),
    "lazy Polars": lambda: pl.LazyFrame(COLUMNS),
    "Arrow": lambda: pa.table(COLUMNS),
    "records": lambda: pa.table(COLUMNS).to_pylist(),
    "generator": lambda: (list(fact) for fact in ZOO),
    "NumPy": lambda: np.array(ZOO),
    "graph": lambda: read(ZOO),
}


@pytest.mark.parametrize("kind", IN_MEMORY)
def test_tables_and_iterables_are_read(kind):
    assert facts_in(IN_MEMORY[kind]()) == ZOO


@pytest.mark.parametrize("wrap", [list, pd.DataFrame])
def test_numbers_may_mix_with_text(wrap):
    assert read(wrap([("otter", "born", 1998), ("otter", "eats", "crab")])).entities.labels == [
        "1998",
        "crab",
        "otter",
    ]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([("a", "r", "b"), ("c", "r")], "row 2: found 2 fields"),
        ([("a", "r", "b"), ("c", "r", "d", "e")], "row 2: found 4 fields"),
        ([ZOO[0], "abc"], "row 2: expected a tuple or list"),
        ([("a", "r", float("nan"))], "row 1: the tail is empty"),
        (pd.DataFrame([("a", "r", "b"), ("a", "r", None)]), "row 2: the tail is empty"),
        (pd.DataFrame([("a", "r", 1), ("a", "r", None)]).convert_dtypes(), "row 2: the tail is empty"),
        (pd.DataFrame([("a", "b", "r")], columns=["drug", "gene", "relation"]), "--columns"),
        (pd.DataFrame([("a", "r", "b", 1)]), "--columns"),
        ([("a", "r", "\ud800")], "Cannot read"),
        ([], "has no facts"),
        (7, "Cannot read a"),
        ({"train": ZOO, "tset": ZOO}, "Did you mean 'test'"),
        ({"test": ZOO}, "needs 'train'"),
        ("missing.tsv", "no file or folder 'missing.tsv'"),
        ("fb15k237", "Did you mean 'FB15k-237'"),
    ],
)
def test_a_faulty_source_is_refused(source, message):
    with pytest.raises(IntseError, match=message):
        read(source)


def test_a_mapping_gives_the_splits(saved):
    graph = read({"train": saved(ZOO_TSV), "dev": SPLIT_PARTS[1], "test": pd.DataFrame(SPLIT_PARTS[2])})
    assert parts_of(graph) == SPLIT_PARTS
    assert graph.entities.labels == ["a", "b", "crab", "kelp", "otter", "z"]


def test_parquet_is_read_without_its_index(tmp_path):
    pd.DataFrame(ZOO, columns=["x", "y", "z"], index=["i", "j"]).to_parquet(tmp_path / "a.parquet")
    assert facts_in(tmp_path / "a.parquet") == ZOO


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_spreadsheet_is_read_from_the_sheet_with_the_header(tmp_path, caplog):
    rows = [
        ["Zoo"],
        [],
        [None, "Head", "Relation", "Tail"],
        [None, "007", "born", 1998],
        [None, 1.5, "is", True],
    ]
    path = workbook(tmp_path / "a.xlsx", notes=[["read", "me", "first"]], zoo=rows)
    assert facts_in(path) == [("007", "born", "1998"), ("1.5", "is", "TRUE")]
    assert "Only 'zoo' is read" in caplog.text


def test_a_fault_in_a_spreadsheet_names_its_row(tmp_path):
    with pytest.raises(IntseError, match="row 3: the tail is empty"):
        read(workbook(tmp_path / "a.xlsx", zoo=[[], ZOO[0], ["a", "r"]]))


def test_iris_are_not_cut_at_dots(saved):
    path = saved("<urn:a> <urn:r> <urn:zoo:v1.crab> .\n<urn:a> <urn:r> <urn:zoo:v1.kelp> .\n", "a.nt")
    assert read(path).entities.labels == ["urn:a", "urn:zoo:v1.crab", "urn:zoo:v1.kelp"]


def test_literals_are_skipped_and_counted(saved, caplog):
    path = saved('<urn:a> <urn:is> "sea otter. A mammal"@en .\n<urn:a> <urn:r> _:b.\n', "a.nt")
    assert facts_in(path) == [("urn:a", "urn:r", "_:b")]
    assert "skipped 1 " in caplog.text


def test_anonymous_turtle_nodes_get_repeatable_labels(saved):
    path = saved("@prefix : <urn:> .\n:a :r [ :s :b ] .\n", "zoo.ttl")
    assert facts_in(path) == [("_:zoo#1", "urn:s", "urn:b"), ("urn:a", "urn:r", "_:zoo#1")]


def test_a_fault_in_rdf_names_its_line(saved):
    with pytest.raises(IntseError, match=r"a\.nt.*line 2"):
        read(saved("<urn:a> <urn:r> <urn:b> .\n<urn:a> oops <urn:b> .\n", "a.nt"))


def test_a_missing_extra_gives_the_command_that_installs_it(saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyoxigraph", None)
    with pytest.raises(IntseError, match=r"pip install.*rdf"):
        read(saved("", "a.nt"))


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "zip", "tar.gz", "tsv.gz", "ttl", "json"])
def test_a_damaged_or_unsupported_file_is_refused_in_one_line(saved, suffix):
    with pytest.raises(IntseError, match=rf"^[^\n]*a\.{suffix}[^\n]*$"):
        read(saved('{"a": 1, "b": 2, "c": 3}', f"a.{suffix}"))


@pytest.fixture
def folder(saved):
    saved(ZOO_TSV, "zoo/train.txt")
    saved("head,relation,tail\na,r,b\n", "zoo/Dev.csv")
    saved(gzip.compress(b"kelp\tr\tz\n"), "zoo/test.tsv.gz")
    saved("x\tr\ty\n", "zoo/test_negatives.txt")
    saved(b"\0", "zoo/._train.txt")
    return saved("print()", "zoo/train.py").parent


def test_a_folder_gives_the_splits(folder):
    assert parts_of(read(folder)) == SPLIT_PARTS


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "xztar"])
def test_an_archive_gives_the_splits(folder, kind):
    assert parts_of(read(shutil.make_archive(folder, kind, folder.parent, folder.name))) == SPLIT_PARTS


def test_a_folder_needs_exactly_one_train_file(saved):
    with pytest.raises(IntseError, match="has no train file"):
        read(saved("", "test.txt").parent)
    folder = saved(ZOO_TSV, "train.txt").parent
    assert parts_of(read(folder)) == [ZOO, [], []]
    with pytest.raises(IntseError, match=r"Both .*train\.csv and .*train\.txt"):
        read(saved(ZOO_TSV, "train.csv").parent)


def test_an_archive_writes_nothing_and_follows_no_link(saved, tmp_path, monkeypatch):
    link = tarfile.TarInfo("test.txt")
    link.type, link.linkname = tarfile.SYMTYPE, str(saved("a\tr\tb\n", "inner/other.txt"))
    member = tarfile.TarInfo("../train.txt")
    member.size = len(ZOO_TSV)
    monkeypatch.chdir(tmp_path / "inner")
    with tarfile.open("a.tar", "w") as archive:
        archive.addfile(member, io.BytesIO(ZOO_TSV.encode()))
        archive.addfile(link)
    before = set(tmp_path.rglob("*"))
    assert parts_of(read("a.tar")) == [ZOO, [], []]
    assert set(tmp_path.rglob("*")) == before


def test_whatever_unpacks_past_the_limit_is_refused(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 100)
    folder = saved(ZOO_TSV * 9, "zoo/train.txt").parent
    pd.DataFrame(ZOO).to_parquet(tmp_path / "a.parquet")
    for path in (
        shutil.make_archive(folder, "zip", folder),
        shutil.make_archive(folder, "gztar", folder),
        saved(gzip.compress(ZOO_TSV.encode() * 9), "a.tsv.gz"),
        workbook(tmp_path / "a.xlsx", zoo=ZOO),
        tmp_path / "a.parquet",
    ):
        with pytest.raises(IntseError, match="unpacks to more than"):
            read(path)


def test_display_names_are_kept_for_known_labels_only(saved):
    expected = {"crab": "Crab, edible", "otter": "Otter"}
    files = (
        saved("otter\tOtter\ncrab\tCrab, edible\nkelp\t\nsquid\tSquid\neats\tEats\n"),
        saved('Name,ID\nOtter,otter\n"Crab, edible",crab\nEats,eats\n', "names.csv"),
    )
    for names in (*files, {**expected, "squid": "Squid", "eats": "Eats"}):
        graph = read(read(ZOO), names=names)
        assert (graph.entities.names, graph.relations.names) == (expected, {"eats": "Eats"})


def test_two_names_for_one_label_are_refused(saved):
    with pytest.raises(IntseError, match="line 2: 'crab' already has the name 'A'"):
        read(ZOO, names=saved("crab\tA\ncrab\tB\n"))


def test_triples_to_score_keep_their_order_and_repeats(saved):
    path = saved('tail;relation;head\n"9"" pan";r;z\nb;r;a\nb;r;a\n', "a.csv")
    assert read_triples(path) == (["z", "a", "a"], ["r"] * 3, ['9" pan', "b", "b"])


@pytest.mark.parametrize("separator", "\t,")
def test_a_query_leaves_one_field_open(saved, separator):
    path = saved("a,r,\n?,r,b\n,r,b\n\na,?,b\n".replace(",", separator), "a.txt")
    assert read_queries(path) == [("a", "r", None), (None, "r", "b"), (None, "r", "b"), ("a", None, "b")]


@pytest.mark.parametrize("row", ["a\tr\tb", "?\tr\t"])
def test_a_query_with_no_open_field_or_two_is_refused(saved, row):
    with pytest.raises(IntseError, match="line 2: a query has one field blank"):
        read_queries(saved(f"a\tr\t?\n{row}\n"))


def test_candidates_are_one_label_a_row(saved):
    labels = ["salt, coarse, grey", "007", '9" pan']
    for source in (
        saved("\ufeff" + "\r\n\r\n".join(labels), "a.txt"),
        saved('"salt, coarse, grey"\n007\n"9"" pan"\n', "a.csv"),
        iter(labels),
        pd.Series(labels),
        pl.DataFrame({"x": labels}),
    ):
        assert read_labels(source) == labels


@pytest.mark.parametrize("reader", [read_labels, read_queries])
def test_an_empty_file_gives_no_rows_and_a_warning(saved, caplog, reader):
    assert reader(saved("")) == []
    assert "has no rows" in caplog.text
