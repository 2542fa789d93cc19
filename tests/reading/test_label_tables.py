import pytest
from graph.samples import ZOO

from intse.errors import IntseError
from intse.io.reading import read, read_labels_of_type

NAMES, TYPES = {"crab": "Crab", "otter": "Otter"}, {"crab": ("Shellfish",), "otter": ("Mammal",)}


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("id,name,kind", "{0},{1},{2}"),
        ("node_index,node_id,node_type,node_name,node_source", "7,{0},{2},{1},LAB"),
        (":LABEL,name,animalId:ID", "{2},{1},{0}"),
        ("category,parent,label,id", "{2},crab,{1},{0}"),
    ],
)
def test_a_table_of_entities_gives_names_and_types_by_its_header(saved, header, row):
    path = saved("\n".join([header, *(row.format(label, NAMES[label], *TYPES[label]) for label in NAMES)]))
    entities = read(ZOO, names=path, types=path).entities
    assert (entities.names, entities.types) == (NAMES, TYPES)
    assert read_labels_of_type(path, "mammal", labels=entities.labels) == ["otter"]


@pytest.mark.parametrize(
    ("content", "column"),
    [
        ("crab,x,Crab\notter,y,Otter\n", 3),
        ("id,latin,english\ncrab,x,Crab\notter,y,Otter\n", "english"),
        ("id,short_name,long_name\ncrab,x,Crab\notter,y,Otter\n", "long_name"),
    ],
)
def test_a_wider_table_never_falls_back_on_its_second_column(saved, content, column):
    with pytest.raises(IntseError, match="--name-column"):
        read(ZOO, names=saved(content))
    assert read(ZOO, names=saved(content), name_column=column).entities.names == NAMES


def test_a_column_of_names_is_not_taken_for_types(saved):
    with pytest.raises(IntseError, match="--type-column"):
        read(ZOO, types=saved("id,name\ncrab,Crab\n"))


def test_entities_and_relations_have_separate_names():
    graph = read([("0", "1", "1")], names={"0": "otter", "1": "seal"})
    assert graph.relations.names == {}
    assert read(graph, relation_names={"1": "eats"}).relations.names == {"1": "eats"}


def test_a_label_may_have_several_types_and_a_long_text(saved):
    texts = saved("label\tdescription\ncrab\t" + "pinch " * 5000 + "\nsquid\tink\n")
    entities = read(ZOO, types={"crab": ["prey", "Animal"], "otter": "animal "}, texts=texts).entities
    assert entities.types == {"crab": ("Animal", "prey"), "otter": ("Animal",)}
    assert entities.texts == {"crab": "pinch " * 5000}


@pytest.mark.parametrize(
    ("option", "message"), [("colums", "Did you mean 'columns'"), ("type_column", "--types")]
)
def test_an_option_that_would_do_nothing_is_refused(option, message):
    with pytest.raises(IntseError, match=message):
        read(ZOO, **{option: "x"})


@pytest.mark.parametrize("header", ["label,description", "animal_id,animal_name", "animal,nickname"])
def test_of_two_columns_the_second_is_the_name(saved, header):
    assert read(ZOO, names=saved(f"{header}\ncrab,Crab\notter,Otter\n")).entities.names == NAMES


def test_a_label_that_nearly_matches_gets_a_warning(caplog):
    assert read(ZOO, names={"crab ": "Crab", "otter": "Otter"}).entities.names == {"otter": "Otter"}
    assert "ignored 'crab '" in caplog.text


@pytest.mark.parametrize("row", ["crab,0.5,2", 'crab,"[0.5, 2]"', "crab,[0.5, 2]", "crab\t0.5 2"])
def test_a_vector_is_in_columns_or_in_a_list(saved, row):
    assert read(ZOO, vectors=saved(row + "\n", "a.csv")).vectors["crab"].tolist() == [0.5, 2]


@pytest.mark.parametrize("number", ["0,5", "1,200.5", "1 200.5"])
def test_one_number_is_never_read_as_two(saved, number):
    with pytest.raises(IntseError, match=f"line 2, column 2: .*'{number}'"):
        read(ZOO, vectors=saved(f"id;a;b\ncrab;{number};2\n", "a.csv"))
