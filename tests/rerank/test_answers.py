"""Predict, score, suggest and explain, as a user calls them."""

import json
from itertools import product

import pytest
from toys import towns, write_tsv
from typer.testing import CliRunner

from intse import IntseError
from intse.answers import suggestion
from intse.cli import app
from intse.evaluation.scorer import Scorer
from intse.rerank import retrieval as network
from intse.rerank import search as sweep


def triples(results):
    return [(row.head, row.relation, row.tail) for row in results]


def everything(run):
    entities = run.graph.entities.labels
    return run.score(list(product(entities, run.graph.relations.labels, entities)))


def cli(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_each_relation_is_ranked_once_between_two_entities(run):
    answers = run.predict("otter", None, "crab")
    assert sorted(answer.relation for answer in answers) == ["eats", "holds", "lives_in"]
    assert answers[0].relation == "eats"


def test_a_fact_has_one_probability_however_it_is_asked_for(run):
    fact = ("otter", "eats", "crab")
    asked = [run.predict(*fact[:blank], None, *fact[blank + 1 :]) for blank in range(3)]
    asked += [run.suggest(), run.score([fact]), [run.explain(*fact).fact]]
    chances = [results[triples(results).index(fact)].probability for results in asked]
    assert chances == pytest.approx([chances[0]] * 6, rel=1e-4)


def test_a_known_fact_is_weighed_like_any_other(run):
    answers = run.predict("otter", "lives_in", include_known=True, top=20)
    (home,) = (answer for answer in answers if answer.known)
    assert len(answers) == 20
    assert 0 < home.probability < 1
    assert home.probability == pytest.approx(run.score(triples([home]))[0].probability, rel=1e-4)


def test_an_unknown_label_has_no_probability(run):
    (row,) = run.score([("otter", "eats", "moon")])
    assert row.to_dict() == {
        "head": "otter",
        "relation": "eats",
        "tail": "moon",
        "score": None,
        "known": False,
    }


@pytest.mark.parametrize("relation", [None, "holds"])
def test_suggestions_match_brute_force(run, relation):
    new = [row for row in everything(run) if not row.known and relation in (None, row.relation)]
    assert len(run.graph.entities) == 20
    assert triples(run.suggest(relation)) == triples(sorted(new, key=lambda row: -row.probability)[:10])


@pytest.mark.parametrize("fixture", ["run", "uncalibrated"])
def test_every_new_fact_is_suggested_once_and_no_known_one(fixture, request):
    run = request.getfixturevalue(fixture)
    new = [row for row in everything(run) if not row.known]
    assert sorted(triples(run.suggest(top=5000))) == sorted(triples(new))


def test_a_large_search_asks_plausible_queries_in_small_chunks_and_reports_first(refitted, monkeypatch):
    monkeypatch.setattr(suggestion, "_LEAST_CANDIDATES", 100)
    monkeypatch.setattr(sweep, "_QUERIES_AT_ONCE", 16)
    events, by_network = [], network.Shortlister._by_network
    monkeypatch.setattr(
        network.Shortlister,
        "_by_network",
        lambda self, asked, *rest: events.append(len(asked)) or by_network(self, asked, *rest),
    )
    found = refitted.suggest(top=1, progress=events.append)
    sizes = [event for event in events if isinstance(event, int)]
    assert triples(found) == [("person0", "speaks", "language0")]
    assert (events[0].done, events[-1].done) == (0, 1)
    assert max(sizes) == 16
    assert sum(sizes) == 3 * 48 + 6  # people are asked about three relations, and towns about one


def test_answers_do_not_depend_on_the_memory_budget(run):
    small = type(run)(run.path)
    small._scorer = Scorer(small.model, memory_budget=1)
    assert triples(small.suggest("eats")) == triples(run.suggest("eats"))


def test_without_probabilities_suggest_says_what_it_ranks_by(train, caplog):
    run = train(towns(), holdout=0, steps=5)
    assert "probability" not in run.suggest(top=1)[0].to_dict()
    assert "relative score" in caplog.text
    assert run.calibration() == []
    assert run.explain("person0", "speaks", "language0").paths


def test_doubts_are_the_least_likely_facts_trained_on(run):
    trained = sorted(run.score(run.graph.label(run.graph.train)), key=lambda row: row.probability)
    assert triples(run.doubts(3)) == triples(trained[:3])


def test_a_planted_error_is_the_first_doubt(train):
    error = ("person0", "speaks", "language3")
    facts = [fact for fact in towns() if fact[1] != "near"]
    assert triples(train([*facts, error], holdout=0.2).doubts(1)) == [error]


@pytest.mark.parametrize("fixture", ["run", "uncalibrated"])
def test_an_explanation_lists_training_facts_and_says_how_they_were_chosen(fixture, request):
    run = request.getfixturevalue(fixture)
    explanation, trained = run.explain("otter", "eats", "crab", top=50), set(run.graph.label(run.graph.train))
    cited = [fact for path in explanation.paths + explanation.traits for fact in path.facts]
    assert {*cited, *(other.fact for other in explanation.similar)} <= trained
    for path in explanation.paths:
        place = "otter"
        for head, _, tail in path.facts:
            place = {head: tail, tail: head}[place]
        assert place == "crab"
    confidences = [path.confidence for path in explanation.paths]
    assert confidences == sorted(confidences, reverse=True)
    best = min(explanation.paths, key=lambda path: len(path.facts))
    assert best.facts == [("otter", "lives_in", "bay0"), ("bay0", "holds", "crab")]
    assert best.rule == "lives_in(X, A) and holds(A, Y) => eats(X, Y)"
    assert (best.hits, best.pairs, best.confidence) == (15, 22, pytest.approx(15 / 27))
    assert "lives_in(X, bay0) => eats(X, crab)" in [trait.rule for trait in explanation.traits]
    assert explanation.similar
    assert "not a trace of the network" in explanation.to_dict()["note"]


def test_a_fact_is_no_evidence_for_itself(run):
    fact = ("otter", "lives_in", "bay0")
    explanation = run.explain(*fact, top=50)
    cited = [known for path in explanation.paths + explanation.traits for known in path.facts]
    assert fact not in [*cited, *(other.fact for other in explanation.similar)]


def test_an_explanation_says_when_there_is_no_evidence(run):
    explanation = run.explain("crab", "lives_in", "otter")
    assert explanation.paths == explanation.traits == explanation.similar == []
    assert "Nothing in the graph supports" in explanation._repr_html_()


def test_after_the_refit_evidence_comes_from_every_fact(refitted):
    path = refitted.explain("person0", "speaks", "language0", top=50).traits[0]
    assert (path.hits, path.pairs) == (7, 8)
    assert refitted.evaluate().with_evidence.before_refit


def test_predict_keeps_to_a_type(run, tmp_path):
    rows = [
        ("entity", "type"),
        ("crab", "food"),
        ("food1", "food"),
        ("moon", "food"),
        ("crab", "pet"),
        ("moon", "rock"),
    ]
    types = write_tsv(tmp_path / "types.tsv", rows)
    found = json.loads(
        cli("predict", run.path, "--head=otter", "--relation=eats", "--type=food", "--types", types, "--json")
    )
    assert [row["tail"] for row in found] == ["crab", "food1"]
    narrowed = run.predict("otter", "eats", type="food", types=types, candidates=["food1", "bay0"])
    assert [row.tail for row in narrowed] == ["food1"]
    for keywords, message in [
        ({"type": "fod", "types": types}, "Did you mean 'food'"),
        ({"type": "rock", "types": types}, "No entity of this graph"),
        ({"type": "food"}, "both --type and --types"),
    ]:
        with pytest.raises(IntseError, match=message):
            run.predict("otter", "eats", **keywords)
    with pytest.raises(IntseError, match="needs a relation"):
        run.predict("otter", None, "crab", type="food", types={"crab": "food"})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["suggest", "--top=0"], "top must be"),
        (["suggest", "--relation=eat"], "Did you mean 'eats'"),
        (["explain", "--head=oter", "--relation=eats", "--tail=crab"], "Did you mean 'otter'"),
        (["score"], "either a FILE"),
        (["score", "facts.tsv", "--doubts"], "either a FILE"),
        (["score", "facts.tsv", "--top=3"], "goes with --doubts"),
    ],
)
def test_mistakes_are_refused(run, arguments, message):
    with pytest.raises(IntseError, match=message):
        cli(arguments[0], run.path, *arguments[1:])


@pytest.mark.parametrize(
    "command", [["suggest"], ["score", "--doubts"], ["predict", "--head=otter", "--tail=crab"]]
)
def test_results_are_saved_and_an_existing_file_is_refused_before_any_work(run, command, tmp_path):
    out = tmp_path / "found.tsv"
    assert cli(*command, run.path, "--top=3", "--out", out) == ""
    header, *rows = out.read_text().splitlines()
    assert ("probability" in header, len(rows)) == (True, 3)
    with pytest.raises(IntseError, match=r"found\.tsv"):
        cli(*command, tmp_path / "no-such-run", "--out", out)


def test_explain_prints_the_path_and_its_counts(run):
    asked = ("explain", run.path, "--head=otter", "--relation=eats", "--tail=crab")
    assert "otter -lives_in-> bay0\n  bay0 -holds-> crab" in cli(*asked)
    assert json.loads(cli(*asked, "--json")) == run.explain("otter", "eats", "crab").to_dict()
