import pytest
import torch
from toys import SMALL, split_towns

import intse
from intse import IntseError


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    graph = intse.read(split_towns(), names={"person0": "Ada", "language0": "Aramaic"})
    return intse.train(graph, tmp_path_factory.mktemp("run"), **SMALL, steps=30)


def network_score(run, entity, relation, answer, backwards=False):
    entities, relations = run.graph.entities, run.graph.relations
    query = [entities.id_of(entity)], [relations.id_of(relation) + backwards * len(relations)]
    return run.model(*map(torch.tensor, query))[0, entities.id_of(answer)].item()


def test_answers_come_best_first_with_the_networks_scores(run):
    tails, heads = (
        run.predict("person1", "speaks", top=1000),
        run.predict(relation="speaks", tail="language1", top=7),
    )
    assert len(heads) == 7
    for answers in (tails, heads):
        assert [row.score for row in answers] == sorted((row.score for row in answers), reverse=True)
        assert "probability" not in answers[0].to_dict()
    assert tails[3].score == pytest.approx(network_score(run, "person1", "speaks", tails[3].tail), abs=1e-4)
    assert heads[3].score == pytest.approx(
        network_score(run, "language1", "speaks", heads[3].head, True), abs=1e-4
    )


def test_known_facts_of_every_split_are_left_out_unless_asked_for(run):
    speakers = {f"person{number}" for number in range(1, 48, 6)}
    everyone = run.predict(relation="speaks", tail="language1", top=1000, include_known=True)
    assert {row.head for row in everyone if row.known} == speakers
    new = run.predict(relation="speaks", tail="language1", top=1000)
    assert {row.head for row in new} == set(run.graph.entities.labels) - speakers - {"language1"}


def test_only_the_given_candidates_come_back(run):
    candidates = ["trade3", "town2"]
    assert {row.tail for row in run.predict("person0", "near", top=5, candidates=candidates)} == set(
        candidates
    )
    assert {row.head for row in run.predict(None, "near", "person0", top=5, candidates=candidates)} == set(
        candidates
    )
    assert [row.tail for row in run.predict("town1", "near", candidates=candidates)] == ["trade3"]


def test_many_queries_give_what_each_gives_alone(run):
    queries = [("person1", "speaks", "?"), ("town0", "?", "town3"), ("", "near", "town4")]
    alone = [row for query in queries for row in run.predict(*(p.strip("?") or None for p in query), top=2)]
    together = run.predict(queries=queries, top=2)
    assert [(r.head, r.relation, r.tail) for r in together] == [(r.head, r.relation, r.tail) for r in alone]


def test_scoring_keeps_the_rows_in_order(run):
    rows = [("town3", "near", "town0"), ("nobody", "near", "town0"), ("town0", "near", "town1")] * 2
    scored = run.score(rows)
    assert [(row.head, row.relation, row.tail) for row in scored] == rows
    assert [row.known for row in scored[:3]] == [False, False, True]
    assert scored[1].to_dict()["score"] is None
    assert scored[5].score == pytest.approx(network_score(run, *rows[5]), abs=1e-4)


def test_display_names_are_stored_shown_and_accepted(run):
    (row,) = intse.load(run.path).predict("Ada", "speaks", include_known=True, candidates=["Aramaic"])
    assert (row.head, row.head_name, row.tail, row.tail_name) == ("person0", "Ada", "language0", "Aramaic")


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"head": "Person1", "relation": "speaks"}, "Unknown entity 'Person1'. Did you mean 'person1'"),
        ({"head": "person1", "relation": "speak"}, "Unknown relation 'speak'. Did you mean 'speaks'"),
        ({"head": "person1"}, "two of"),
        ({"head": "town0", "relation": "near", "tail": "town1"}, "two of"),
        ({"head": "town0", "relation": "near", "top": 0}, "top must be"),
        ({"head": "town0", "relation": "near", "top": 10**9}, "1,000,000"),
        ({"head": "town0", "relation": "near", "candidates": []}, "empty"),
    ],
)
def test_bad_questions_are_refused(run, question, message):
    with pytest.raises(IntseError, match=message):
        run.predict(**question)
