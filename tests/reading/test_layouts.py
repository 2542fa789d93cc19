"""Layouts that are common in the field: each is read right, or refused with an option that then is."""

import bz2
import json
import logging
import lzma
import re
import shlex
import shutil
import tarfile
from compression import zstd
from random import Random

import pandas as pd
import pytest
from graph.samples import ZOO, ZOO_TSV, as_tsv, facts_in, parts_of, random_facts

import intse
from intse.errors import IntseError
from intse.io.reading import read, read_triples
from intse.io.splits import split_to_folder

FACTS = sorted(set(random_facts(Random(0), 50, [f"town {n}" for n in range(14)], ["feeds", "near", "owes"])))
EDGES = sorted({(head, "linked_to", tail) for head, _, tail in FACTS})


def table(header, row):
    """Each fact through a template such as "{h},{t},{r}"."""
    lines = [row.format(h=h, r=r, t=t, n=n) for n, (h, r, t) in enumerate(FACTS)]
    return "\n".join([header, *lines] if header else lines) + "\n"


def advised_columns(source):
    with pytest.raises(IntseError) as refusal:
        read(source)
    return shlex.split(re.search(r"--columns (.*)", str(refusal.value))[1])[0].rstrip(".")


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("START_ID,END_ID,TYPE,source", "{h},{t},{r},survey", FACTS),
        ("source,source_id,target_id,type", "survey,{h},{t},{r}", FACTS),
        ("town,verb,other town", "{h},{r},{t}", FACTS),
        ("town,other,verb", "{h},{t},{r}", FACTS),
        ("relation,town,other", "{r},{h},{t}", FACTS),
        ("s,p,o", "{h},{r},{t}", FACTS),
        ("", "{h},{t},{r}", FACTS),
        ("", "{r},{h},{t}", FACTS),
        ("one,other,strength", "{h},{t},0.{n}", EDGES),
        ("one,other,strength", "{h},{t},{n}", EDGES),
        ("one,other", "{h},{t}", EDGES),
        ("", "{h},{t},{n}", EDGES),
    ],
)
def test_the_first_advice_in_a_refusal_gives_the_right_graph(saved, header, row, expected):
    path = saved(table(header, row), "a.csv")
    assert facts_in(path, columns=advised_columns(path)) == expected


def test_a_file_that_only_looks_out_of_order_can_be_read_as_it_is(saved):
    path = saved(table("", "{h},{t},{r}"))
    assert facts_in(path, columns="1,2,3") == sorted((h, t, r) for h, r, t in FACTS)


def test_ids_with_the_relation_last_are_asked_about(saved):
    rows = [(head[5:], tail[5:], len(relation)) for head, relation, tail in FACTS]
    with pytest.raises(IntseError, match="--columns 1,3,2"):
        read(saved(as_tsv(rows)))


@pytest.mark.parametrize("header", ["relation,x_id,x_name,y_id,y_name", "source,target,how,why,when"])
def test_a_wide_table_of_unknown_columns_lists_them(saved, header):
    path = saved(table(header, "{r},{h},a,{t},b"), "a.csv")
    with pytest.raises(IntseError, match=", ".join(map(repr, header.split(",")))):
        read(path)
    assert facts_in(path, columns=[header.split(",")[at] for at in (1, 0, 3)]) == FACTS


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("source,target,weight", "{h},{t},{n}"),
        ("Target,Source,Type,Id,Label", "{t},{h},Directed,{n},"),
        ("# FromNodeId\tToNodeId", "{h}\t{t}"),
        ("from,weight,to", "{h},{n},{t}"),
        ("a:START_ID,b:END_ID(Town)", "{h},{t}"),
        ("", "{h}\t{t}"),
        ("", "{h},{t},0.{n}"),
    ],
)
def test_an_edge_list_is_a_graph_of_one_relation(saved, header, row):
    assert facts_in(saved(table(header, row))) == EDGES


def test_several_files_make_one_graph_and_name_their_edges(saved):
    files = [saved(ZOO_TSV), saved("from,to\notter,seal\n", "knows.csv"), saved("a,b,c\nx,y,r\n", "own.csv")]
    assert facts_in(files, columns="a,c,b") == [*ZOO, ("otter", "knows", "seal"), ("x", "r", "y")]
    with pytest.raises(IntseError, match="None of these files"):
        read(files[:2], where="year=1")


def test_positions_are_for_the_files_that_need_them(saved):
    files = [saved(ZOO_TSV), saved("otter\tseal\t3\n", "knows.tsv"), saved("to,from\nb,a\n", "likes.csv")]
    assert facts_in(files, columns="1,2") == [("a", "likes", "b"), *ZOO, ("otter", "knows", "seal")]


def test_one_line_says_what_was_read(saved, caplog):
    saved("", "zoo/notes.txt")
    folder = saved("to,note,from,rel\ncrab,x,otter,eats\n", "zoo/train.csv").parent
    with caplog.at_level(logging.INFO, "intse"):
        found = intse.inspect(folder)
    assert caplog.messages == [
        f"{folder / 'train.csv'}: read the columns head 'from', relation 'rel', tail 'to'. "
        "First fact: 'otter', 'eats', 'crab'. Ignored columns: 'note'. Ignored files: notes.txt."
    ]
    assert found.columns == ("from", "rel", "to")


def marked(header, true, false):
    return as_tsv(
        [*([header.split()] if header else []), (*ZOO[0], true), (*ZOO[1], true), ("a", "r", "b", false)]
    )


@pytest.mark.parametrize(
    ("name", "true", "false"),
    [
        ("negated", "", "True"),
        ("is_negated", "0", "1"),
        ("qualifier", "", "NOT"),
        ("qualifier", "enables", "NOT|enables"),
        ("predicate_modifier", "", "Not"),
        ("label", "1", "0"),
        ("verdict", "Accept", "reject "),
        ("status", "accepted", "rejected"),
        (None, "1", "-1"),
    ],
)
@pytest.mark.parametrize("columns", [None, "1,2,3"])
def test_marked_rows_are_false_facts_but_are_still_scored(saved, name, true, false, columns):
    path = saved(marked(name and f"head relation tail {name}", true, false))
    graph = read(path, columns=columns)
    assert (graph.label(graph.facts), graph.verdicts.false) == (ZOO, {("a", "r", "b")})
    assert read_triples(path, columns=columns)[0] == ["crab", "otter", "a"]


def test_a_mark_shows_the_header_when_columns_are_positions(saved):
    graph = read(saved(marked("who does what negated", "False", "True")), columns="1,2,3")
    assert (graph.label(graph.facts), graph.verdicts.false) == (ZOO, {("a", "r", "b")})


@pytest.mark.parametrize(
    ("name", "true", "false"),
    [
        ("negated", "nein", "ja"),
        ("label", "2", "0"),
        ("verified", "yes", "no"),
        ("gold", "1", "-1"),
        ("fact", "1", "0"),
    ],
)
def test_an_unclear_mark_is_asked_about(saved, name, true, false):
    path = saved(marked(f"head relation tail {name}", true, false))
    with pytest.raises(IntseError, match=f"unclear.*\n.*--where {name}=VALUE"):
        read(path)
    assert facts_in(path, where=f"{name}={true}") == ZOO


@pytest.mark.parametrize("name", ["weight", "known", "directed"])
def test_other_columns_of_zeros_and_ones_mark_nothing(saved, name):
    assert len(facts_in(saved(marked(f"head relation tail {name}", "1", "0")))) == 3


def test_a_yes_or_no_of_unknown_meaning_gets_a_warning(saved, caplog):
    assert len(facts_in(saved(marked("head relation tail curated", "True", "False")))) == 3
    assert "'curated' says yes or no" in caplog.text


def test_held_out_rows_may_be_true_or_false(saved):
    saved("kelp\teats\totter\t-1\notter\teats\tkelp\t1\n", "zoo/test.tsv")
    graph = read(saved(ZOO_TSV, "zoo/train.tsv").parent)
    assert parts_of(graph) == [ZOO, [], [("otter", "eats", "kelp")]]
    assert (graph.verdicts.false, intse.inspect(graph).false_facts) == ({("kelp", "eats", "otter")}, 1)


def test_a_fact_stated_both_true_and_false_is_true(caplog):
    graph = read(read(ZOO), false=[ZOO[0], ("new", "eats", "crab")])
    assert (graph.label(graph.facts), graph.verdicts.false) == (ZOO, {("new", "eats", "crab")})
    assert "both true and false" in caplog.text


def test_a_file_of_false_facts_gives_only_the_rows_that_it_marks(saved):
    false = saved(marked("", "1", "0"))
    assert read([("x", "r", "y")], false=false).verdicts.false == {("a", "r", "b")}


def test_a_split_keeps_the_false_facts(tmp_path):
    split_to_folder([*((*fact, 1) for fact in FACTS), ("a", "r", "b", 0)], tmp_path)
    assert read(tmp_path, false=tmp_path / "false.tsv").verdicts.false == {("a", "r", "b")}


def test_a_split_of_facts_that_look_out_of_order_is_read_back(tmp_path):
    facts = sorted((head, tail, relation) for head, relation, tail in FACTS)
    split_to_folder(facts, tmp_path)
    assert sorted(facts_in(tmp_path)) == facts


@pytest.mark.parametrize(
    ("where", "heads"),
    [
        ("lab=A", "a"),
        (["lab=A", "lab=B"], "ab"),
        (["lab!=A", "year = 2020"], "c"),
        ("4=", "c"),
        ("head!=b", "ac"),
    ],
)
def test_where_keeps_the_rows_that_it_describes(saved, where, heads):
    path = saved("head,relation,tail,lab,year\na,r,x,A,2020\nb,r,x,B,2021\nc,r,x,,2020\n")
    assert facts_in(path, where=where) == [(head, "r", "x") for head in heads]


@pytest.mark.parametrize(
    ("where", "message"),
    [("lab", "COLUMN=VALUE"), ("lap=A", "Did you mean 'lab'"), ("lab=Z", "no facts where")],
)
def test_a_faulty_where_is_refused(saved, where, message):
    with pytest.raises(IntseError, match=message):
        read(saved("head,relation,tail,lab\na,r,x,A\n"), where=where)


def test_a_lone_disabled_fact_is_asked_about(saved):
    path = saved(ZOO_TSV + "#otter\teats\tkelp\n")
    with pytest.raises(IntseError, match="line 3 starts with #"):
        read(path)
    assert facts_in(path, columns="1,2,3") == [("#otter", "eats", "kelp"), *ZOO]


def test_an_encoding_is_taken_unless_a_byte_order_mark_gives_one(saved):
    line = "café\tr\t€\n"
    with pytest.raises(IntseError, match="--encoding"):
        read(saved(line.encode("cp1252")))
    for encoding in ("cp1252", "utf-8-sig", "utf-16"):
        assert facts_in(saved(line.encode(encoding)), encoding="cp1252") == [("café", "r", "€")]
    with pytest.raises(IntseError, match="Unknown encoding"):
        read(saved(line), encoding="ansi-ish")


@pytest.mark.parametrize(("suffix", "module"), [("bz2", bz2), ("xz", lzma), ("zst", zstd)])
def test_other_compressions_are_unpacked(saved, suffix, module):
    assert facts_in(saved(module.compress(b"<a> <r> <b> ."), f"a.ttl.{suffix}")) == [("a", "r", "b")]
    with pytest.raises(IntseError, match="Cannot read"):
        read(saved(b"<a> <r> <b> . # not compressed", f"b.ttl.{suffix}"))


def test_a_zstandard_archive_is_read(saved, tmp_path):
    with tarfile.open(tmp_path / "graph.tar.zst", "w:zst") as archive:
        archive.add(saved("a\tr\tb\n"), "facts.tsv")
    assert facts_in(tmp_path / "graph.tar.zst") == [("a", "r", "b")]


def test_json_lines_keep_numbers_as_written_and_keys_that_come_late(saved):
    records = '{"head": 7.0, "relation": "r", "tail": 7}\n\n'
    records += '{"head": "a", "relation": "r", "tail": "b", "negated": true}'
    graph = read(saved(records, "a.jsonl"))
    assert (graph.label(graph.facts), graph.verdicts.false) == ([("7.0", "r", "7")], {("a", "r", "b")})
    with pytest.raises(IntseError, match="line 2"):
        read(saved(json.dumps(ZOO[0]) + "\n{", "a.jsonl"))


def test_parquet_parts_are_one_table_with_their_partitions(tmp_path):
    pd.DataFrame(FACTS, columns=["head", "relation", "tail"]).to_parquet(
        tmp_path, partition_cols=["relation"]
    )
    assert facts_in(tmp_path) == FACTS


def test_parquet_parts_keep_to_their_split(tmp_path):
    for name, facts in {"train-0-of-2": ZOO[:1], "train-1-of-2": ZOO[1:], "test-0-of-1": FACTS}.items():
        pd.DataFrame(facts, columns=["head", "relation", "tail"]).to_parquet(tmp_path / f"{name}.parquet")
    assert parts_of(read(tmp_path)) == [ZOO, [], FACTS]


OPENKE = {
    "entity2id.txt": "3\nsea otter\t0\ncrab\t1\nkelp\t2\n",
    "relation2id.txt": "1\neats\t0\n",
    "train2id.txt": "1\n0 1 0\n",
    "test2id.txt": "1\n1 2 0\n",
}
LIBKGE = {
    "entity_ids.del": "0\tsea otter\n1\tcrab\n2\tkelp\n",
    "relation_ids.del": "0\teats\n",
    "train.del": "0\t0\t1\n",
    "test.del": "1\t0\t2\n",
}


@pytest.mark.parametrize("files", [OPENKE, LIBKGE])
def test_folders_of_ids_are_read_with_their_labels(saved, tmp_path, files):
    *_, last = [saved(content, f"zoo/{name}") for name, content in files.items()]
    for source in (last.parent, shutil.make_archive(tmp_path / "zoo", "zip", last.parent)):
        assert parts_of(read(source)) == [[("sea otter", "eats", "crab")], [], [ZOO[0]]]
    last.write_text(last.read_text().replace("2", "9"))
    with pytest.raises(IntseError, match="no label for the id '9'"):
        read(last.parent)


RDF = {
    "a.trig": "<urn:g> { <urn:a> <urn:r> <urn:b> }",
    "a.nq": "<urn:a> <urn:r> <urn:b> <urn:g> .\n",
    "a.owl": '<R:RDF xmlns:R="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="urn:">'
    '<R:Description R:about="urn:a"><r R:resource="urn:b"/></R:Description></R:RDF>',
    "a.tsv": '?p\t?s\t?o\n<urn:r>\t<urn:a>\t<urn:b>\n<urn:r>\t<urn:a>\t"A"@en\n<urn:r>\t<urn:a>\t4\n',
    "a.json": json.dumps(
        {
            "head": {"vars": [*"xyz"]},
            "results": {
                "bindings": [
                    {v: {"type": "uri", "value": f"urn:{x}"} for v, x in zip("xyz", "arb", strict=True)}
                ]
            },
        }
    ),
}


@pytest.mark.parametrize("name", RDF)
def test_every_syntax_of_rdf_gives_the_same_graph(saved, name):
    assert facts_in(saved(RDF[name], name)) == [("urn:a", "urn:r", "urn:b")]


def test_relative_iris_stay_relative(saved):
    assert facts_in(saved("@prefix : <#> .\n:a </x/r> <b> .", "a.ttl")) == [("#a", "/x/r", "b")]


def test_rdf_labels_and_descriptions_become_names_and_texts(saved):
    turtle = """@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
    <otter> <eats> <crab> ; rdfs:label "Loutre"@fr, "Otter"@en-GB ; rdfs:comment "It swims." .
    <eats> rdfs:label "feeds on" . <squid> rdfs:label "Squid" ."""
    graph = read(path := saved(turtle, "a.ttl"))
    assert (graph.entities.names, graph.entities.texts) == ({"otter": "Otter"}, {"otter": "It swims."})
    assert graph.relations.names == {"eats": "feeds on"}
    assert read(ZOO, names=path).entities.names == {"otter": "Otter"}


def test_obo_names_its_converter(saved):
    with pytest.raises(IntseError, match="robot convert"):
        read(saved("[Term]\n", "a.obo"))


@pytest.mark.parametrize("twin", ["OTTER", "Ｏtter", "Ot\u200bter", "Otter\xad"])
def test_near_twins_get_a_warning(caplog, twin):
    assert len(read([("Otter", "r", twin)]).entities) == 2
    assert "kept apart" in caplog.text
