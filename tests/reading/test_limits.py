"""Limits hold on what a file becomes, not on what it weighs."""

import gzip

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter

from intse import IntseError, read
from intse.io import limits


@pytest.mark.parametrize("cell", ["ZZ80000", "XFD3000"])
def test_a_sheet_with_a_stray_cell_far_out_is_refused_at_once(tmp_path, cell):
    book = openpyxl.Workbook()
    book.active.append(["otter", "eats", "crab"])
    book.active[cell] = "oops"
    book.save(tmp_path / "facts.xlsx")
    with pytest.raises(IntseError, match=cell):
        read(tmp_path / "facts.xlsx")


@pytest.mark.parametrize("line", [b"\n", b"\r", b" \r\n", b",,\n"])
def test_millions_of_empty_lines_are_refused(saved, line):
    with pytest.raises(IntseError, match="mostly empty"):
        read(saved(gzip.compress(b"a,r,b\n" + line * 2_000_000), "a.csv.gz"))


@pytest.mark.parametrize("as_categories", [False, True])
def test_parquet_is_measured_as_text(tmp_path, monkeypatch, as_categories):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1_000_000)
    column = pa.array(["a" * 1000] * 1000)
    column = column.dictionary_encode() if as_categories else column
    pyarrow.parquet.write_table(pa.table([column] * 3, ["head", "relation", "tail"]), tmp_path / "a.parquet")
    with pytest.raises(IntseError, match="unpacks to more than"):
        read(tmp_path / "a.parquet")


def test_rdf_is_measured_with_its_prefixes_written_out(saved, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 100_000)
    with pytest.raises(IntseError, match="unpacks to more than"):
        read(saved(f"@prefix : <urn:{'x' * 1000}> .\n" + ":a :r :b .\n" * 100, "a.ttl"))


@pytest.mark.parametrize(("name", "quote"), [("a.nt", '"'), ("a.ttl", "'''")])
def test_a_huge_literal_is_skipped_like_any_other(saved, caplog, name, quote):
    label = '<a> <http://www.w3.org/2000/01/rdf-schema#label> "# a \\"b\\" <c" .'
    huge = f"<a> <r> {quote}{'x' * 20_000_000}{quote}@en ."
    graph = read(saved(f"<a> <r> <it's> . # a 9\" pan\n{huge}\n{label}\n", name))
    assert (graph.label(graph.facts), graph.entities.names) == ([("a", "r", "it's")], {"a": '# a "b" <c'})
    assert "skipped 2 " in caplog.text


def test_a_huge_iri_is_refused_for_its_size(saved):
    with pytest.raises(IntseError, match="triple 2: a literal or IRI is longer"):
        read(saved(f"<a> <r> <b> .\n<a> <r> <{'x' * 20_000_000}> .\n", "a.nt"))


def test_a_sheet_is_measured_with_its_shared_strings_written_out(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1_000_000)
    for count in (10, 200):
        with xlsxwriter.Workbook(tmp_path / f"{count}.xlsx") as book:
            sheet = book.add_worksheet()
            for row in range(200):
                sheet.write_row(row, 0, [f"e{row}", "r", "x" * (9000 if row < count else 1)])
    assert len(read(tmp_path / "10.xlsx").facts) == 200
    with pytest.raises(IntseError, match="unpacks to more than"):
        read(tmp_path / "200.xlsx")


def test_xml_entities_may_abbreviate_but_not_multiply(saved):
    def document(depth):
        nested = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(depth))
        return (
            f'<!DOCTYPE R:RDF [<!ENTITY e0 "x">{nested}]>'
            '<R:RDF xmlns:R="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="urn:">'
            f'<R:Description R:about="urn:a"><r R:resource="urn:&e{depth};"/></R:Description></R:RDF>'
        )

    assert read(saved(document(1), "a.rdf")).entities.labels == ["urn:a", "urn:" + "x" * 10]
    with pytest.raises(IntseError, match="XML entity"):
        read(saved(document(5), "a.rdf"))
