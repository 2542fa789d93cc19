import csv
import gzip
import io
from random import Random

import pytest
from graph.samples import AWKWARD_PIECES, ZOO, ZOO_TSV, as_tsv, awkward_labels, facts_in, random_facts

from intse.errors import IntseError
from intse.io import limits
from intse.io.reading import read

ZOO_CSV = "head,relation,tail\notter,eats,crab\ncrab,eats,kelp\n"


def test_labels_that_look_like_numbers_stay_as_written(saved):
    graph = read(saved("007\tr\t7\n7\tr\t7.0\n7.0\tr\tkettle\n"))
    assert graph.entities.labels == ["007", "7", "7.0", "kettle"]


@pytest.mark.parametrize(
    "label", ["NA", "null", "nan", '9" pan', '"Weird Al" Y', '"open', '"a"', " a ", "#a"]
)
def test_a_label_in_a_tsv_survives(saved, label):
    facts = [(label, "r", "b"), ("c", "r", label)]
    assert facts_in(saved(as_tsv(facts))) == sorted(facts)


def test_a_data_frame_export_loses_its_header_and_index(saved):
    assert facts_in(saved(",head,relation,tail\n0,otter,eats,crab\n", "a.csv")) == [("otter", "eats", "crab")]


def test_an_index_under_an_unknown_header_is_refused_with_a_hint(saved):
    with pytest.raises(IntseError, match=r"(?s)line 1: found 4 fields.*index column.*--columns"):
        read(saved(",who,does,what\n0,otter,eats,crab\n", "a.csv"))


@pytest.mark.parametrize("first", [("otter", "eats", "crab"), ("head", "above", "tail"), ("h", "r", "t")])
def test_a_first_line_that_is_a_fact_is_kept(saved, first):
    assert facts_in(saved(as_tsv([first, ZOO[0]]))) == [ZOO[0], first]


def test_a_first_line_that_may_be_a_header_is_asked_about(saved):
    path = saved("who\tdoes\twhat\n" + ZOO_TSV)
    with pytest.raises(IntseError, match=r"line 1 may be a header.*who,does,what\n.*as it is.*1,2,3"):
        read(path)
    assert ("who", "does", "what") in facts_in(path, columns="1,2,3")
    assert facts_in(path, columns=["who", "does", "what"]) == ZOO


@pytest.mark.parametrize("columns", [(1, 3, 2), ("1", "3", "2"), ("head", "tail", "relation")])
def test_declared_columns_set_the_order_and_others_are_ignored(saved, columns):
    assert facts_in(saved("otter\tcrab\teats\t0.9\n"), columns=columns) == [("otter", "eats", "crab")]


def test_csv_quotes_hold_commas_and_quotes(saved):
    path = saved('"salt, coarse",goes_in,"9"" pan"\n', "a.csv")
    assert facts_in(path) == [("salt, coarse", "goes_in", '9" pan')]


def test_a_tsv_from_a_csv_writer_is_unquoted(saved):
    assert facts_in(saved('salt\tgoes_in\t"9"" pan"\n')) == [("salt", "goes_in", '9" pan')]


def test_spaces_after_every_separator_are_layout(saved):
    path = saved('"salt, coarse", goes_in, "pan, 9"""\ncrab, eats, kelp\n', "a.csv")
    assert facts_in(path) == [ZOO[0], ("salt, coarse", "goes_in", 'pan, 9"')]


def test_repeats_are_removed_and_counted(saved):
    graph = read(saved("a\tr\tb\na\tr\tb\nb\tr\tc\n\n"))
    assert (len(graph.train), graph.repeats) == (2, 1)


SAME_AS_CLEAN = {
    "byte-order mark": "\ufeff" + ZOO_CSV,
    "CRLF": ZOO_CSV.replace("\n", "\r\n"),
    "CR": ZOO_CSV.replace("\n", "\r"),
    "no last newline": ZOO_CSV.rstrip(),
    "semicolons": ZOO_CSV.replace(",", ";"),
    "pipes": ZOO_CSV.replace(",", "|"),
    "spaced pipes": ZOO_CSV.replace(",", " | "),
    "tabs": ZOO_CSV.replace(",", "\t"),
    "quoted tabs": '"otter"\t"eats"\t"crab"\n"crab"\t"eats"\t"kelp"\n',
    "empty rows": "\n" + ZOO_CSV.replace("\n", "\n\n,,\n  \n,\n"),
    "title": "Who eats whom\n\n" + ZOO_CSV,
    "padded title": "Who eats whom,,\n,,\n" + ZOO_CSV,
    "wide title": "Otters, crabs, kelp, and more\n" + ZOO_CSV,
    "trailing separators": ZOO_CSV.replace("\n", ",\n"),
    "one trailing separator": ZOO_CSV.replace("kelp", "kelp,"),
    "trailing separator on the header": ZOO_CSV.replace("tail", "tail,"),
    "trailing separators and no header": ZOO_TSV.replace("\n", "\t\n"),
    "header in another case and order": "Object,SUBJECT,Predicate \ncrab,otter,eats\nkelp,crab,eats\n",
    "edge list": "Source,Target,Type,Weight\notter,crab,eats,1\ncrab,kelp,eats,\n",
    "qualified header": "head_id,head_type,tail_id,edge_type\notter,x,crab,eats\ncrab,x,kelp,eats\n",
    "provenance column": "source,head,relation,tail\nx,otter,eats,crab\nx,crab,eats,kelp\n",
    "joined files": ZOO_CSV + ZOO_CSV,
    "joined exports": ("\ufeff" + ZOO_CSV) * 2,
    "joined exports with no header": "\ufeffotter,eats,crab\n\ufeffcrab,eats,kelp\n",
    "UTF-16": ZOO_TSV.encode("utf-16"),
    "single spaces": ZOO_TSV.replace("\t", " "),
    "Excel's separator line": "sep=;\r\n" + ZOO_CSV.replace(",", ";"),
    "a separator that only that line gives": "sep=^\n" + ZOO_CSV.replace(",", "^"),
    "comments": "# made by, me\n" + ZOO_TSV + "#otter\teats\tkelp\n# end\n",
    "comments among spaces": "# two words\n" + ZOO_TSV.replace("\t", " "),
    "padded comments": "#note,,\n" + ZOO_CSV + "#end,,\n",
    "a long preamble": "# a: b\n" * 250 + ZOO_CSV,
    "a commented header": "# made today\n#" + ZOO_CSV,
    "Neo4j": ":START_ID(Animal),:END_ID(Animal),:TYPE\notter,crab,eats\ncrab,kelp,eats\n",
    "Gephi": "Source,Target,Type,Id,Label\notter,crab,Directed,0,eats\ncrab,kelp,Undirected,1,eats\n",
    "KGTK": ZOO_CSV.replace("head,relation,tail", "node1,label,node2"),
    "Hetionet": ZOO_CSV.replace("head,relation,tail", "source,metaedge,target"),
    "names beside ids": "src,src_name,type,dst,dst_name\notter,O,eats,crab,C\ncrab,C,eats,kelp,K\n",
}


@pytest.mark.parametrize("name", ["facts.csv", "facts.txt"])
@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_a_file_as_people_save_it_gives_the_clean_graph(saved, form, name):
    assert facts_in(saved(SAME_AS_CLEAN[form], name)) == ZOO


def test_gzip_is_unpacked(saved):
    assert facts_in(saved(gzip.compress(ZOO_CSV.encode()), "FACTS.CSV.GZ")) == ZOO


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\tr\tb\nc\tr\nd\tr\te\n", r"a\.txt, line 2: found 2 fields"),
        ("c\tr\na\tr\tb\n", "line 1: found 2 fields"),
        ("a,r,b\n\n\nc,r,d,e\nf,r,g\n", "line 4: found 4 fields"),
        ('a,r,"two\nlines"\nc,r\n', "line 3: found 2 fields"),
        ("head,relation,tail\n1,a,r,b\n2,b,r,c\n", "line 2: found 4 fields"),
        ("otter eats crab\nsea otter eats crab\n", "line 2: found 4 fields"),
        ("otter\n", "line 1: found 1 field"),
        ("a\tr\tb\n\na\t \tb\n", "line 3: the relation is empty"),
        ('a,r,b\nc,r,"d\ne,r,f\n', "line 2: a field opens a quote"),
        ('a,r,"Weird Al" Y\n', "line 1: a field opens a quote"),
        ("a,b;c,d;e\n", "the separator could be ',' or ';'"),
        ("Saved on Jan 2, 2024, by me\n" + ZOO_CSV, "line 2: this looks like a header"),
        ("source,relation,target,type\na,r,b,c\n", "could be 'relation' or 'type'"),
        ("head,relation,tail,tail\na,r,b,c\n", "could be 3 or 4.\n.*--columns head,relation,3"),
        ("a\tr\tb\ncafé\tr\tb\n".encode("latin-1"), "line 2: this is not UTF-8"),
        ("a\tr\tb\nc\tr\t\0\n", "line 2: this is not text"),
        ("", "has no facts"),
        ("head,relation,tail", "has no facts"),
    ],
)
def test_a_faulty_file_is_refused_with_the_place_and_cause(saved, content, message):
    with pytest.raises(IntseError, match=message):
        read(saved(content, "a.txt"))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (["head", "relation", "tale"], "Did you mean 'tail'"),
        (["x", "y", "z"], "Unknown column 'x'"),
        ([0, 1, 2], "columns 1 to 3, so no column 0"),
        ([1, 2, 4], "no column 4"),
        ([1, 2, 2], "chosen twice"),
        ([1], "Expected 3 columns"),
    ],
)
def test_wrong_columns_are_refused(saved, columns, message):
    with pytest.raises(IntseError, match=message):
        read(saved(ZOO_CSV, "a.csv"), columns=columns)


@pytest.mark.parametrize("length", [limits.MAX_LABEL_LENGTH + 1, 3_000_000])
@pytest.mark.parametrize("ending", ["\n", "\t\n"])
def test_an_overlong_label_is_refused(saved, length, ending):
    with pytest.raises(IntseError, match=r"line 3: .*10,000 characters"):
        read(saved(ZOO_TSV + "a\tr\t" + "b" * length + ending))


def test_the_limit_on_labels_counts_characters(saved):
    fact = ("a", "r", "水" * limits.MAX_LABEL_LENGTH)
    assert facts_in(saved(as_tsv([fact]))) == [fact]


def test_ids_must_fit_in_64_bits():
    limits.check_id_space(2**30, 3)
    with pytest.raises(IntseError, match="too many"):
        limits.check_id_space(2**30, 4)


@pytest.mark.parametrize("lookalike", ["café bar ", "café\u00a0bar", "cafe\u0301 bar"])
def test_labels_that_only_look_alike_are_kept_apart_with_a_warning(saved, caplog, lookalike):
    assert len(read(saved(as_tsv([("café bar", "r", lookalike)]))).entities) == 2
    assert "kept apart" in caplog.text


@pytest.mark.parametrize("seed", range(60))
def test_whatever_a_csv_writer_wrote_is_read_back(saved, seed):
    random = Random(seed)
    pieces = [piece for piece in AWKWARD_PIECES if piece != "\ufeff"]  # that marks a joint between files
    entities, relations = awkward_labels(random, 8, pieces), ["r", *awkward_labels(random, 2, pieces)]
    facts = random_facts(random, random.randint(1, 30), entities, relations)
    order = random.sample(range(3), 3)
    text = io.StringIO()
    quoting = random.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
    writer = csv.writer(text, delimiter=random.choice("\t,;|"), quoting=quoting)
    writer.writerows([row[at] for at in order] for row in [("subject", "predicate", "object"), *facts])
    graph = read(saved(text.getvalue(), "a.csv"))
    assert graph.label(graph.train) == sorted(set(facts))
    assert graph.repeats == len(facts) - len(set(facts))


@pytest.mark.parametrize("seed", range(30))
def test_bare_tab_separated_lines_are_read_back(saved, seed):
    random = Random(seed)
    pieces = [piece for piece in AWKWARD_PIECES if not set(piece) & set("\t\r\n\ufeff#") and piece != '""']
    facts = random_facts(random, random.randint(1, 30), awkward_labels(random, 8, pieces), ["r", "s, t"])
    assert facts_in(saved(as_tsv(facts))) == sorted(set(facts))
