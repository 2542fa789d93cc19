"""Predict, score, suggest and explain, as a user calls them."""

import json
import re
import shutil
from collections import Counter
from itertools import product

import numpy as np
import openpyxl
import pytest
from toys import towns, write_tsv
from typer.testing import CliRunner

import intse
from intse import IntseError
from intse.answers import suggestion
from intse.cli import app
from intse.evaluation.scorer import Scorer
from intse.rerank import search, shortlisting
from intse.rerank.retrieval import Retriever
from intse.rules.unexplained import unexplained_neighbours


def triples(results):
    return [(row.head, row.relation, row.tail) for row in results]


def everything(run):
    entities = run.graph.entities.labels
    facts = product(entities, run.graph.relations.labels, entities)
    return run.score([fact for fact in facts if fact[0] != fact[2]])  # no relation here has a self-loop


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
    assert len(answers) == 19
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
    monkeypatch.setattr(search, "_CANDIDATES_AT_ONCE", 500)
    events, shortlists = [], Retriever.shortlists
    monkeypatch.setattr(
        Retriever,
        "shortlists",
        lambda self, asked, *rest: events.append(len(asked)) or shortlists(self, asked, *rest),
    )
    found = refitted.suggest(top=1, progress=events.append)
    sizes = [event for event in events if isinstance(event, int)]
    assert triples(found) == [("person0", "speaks", "language0")]
    assert (events[0].done, events[-1].done) == (0, 1)
    assert max(sizes) == 15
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
    fresh = intse.load(
        run.path
    )  # a used one keeps query vectors, which a larger batch may have rounded apart
    assert json.loads(cli(*asked, "--json")) == fresh.explain("otter", "eats", "crab").to_dict()


@pytest.fixture(scope="module")
def clinic(train):
    """Each gene has the signs of its two diseases. No rule is confident, since every sign is common."""
    rng = np.random.default_rng(0)
    signs = [rng.choice(60, 8, replace=False) for _ in range(120)]
    facts = [(f"d{d}", "shows", f"s{s}") for d in range(120) for s in signs[d]]
    facts += [(f"g{d // 2}", "marks", f"s{s}") for d in range(120) for s in signs[d]]
    facts += [(f"g{d // 2}", "causes", f"d{d}") for d in range(1, 120)]
    types = {label: label[0] for fact in facts for label in fact[::2]}
    graph = intse.read(facts, names={"d0": "Otter pox", "g0": "OTR1"}, types=types)
    with pytest.MonkeyPatch.context() as patched:
        patched.setattr(shortlisting, "_MOST_WIDTH", 64)
        return train(graph, target="causes", holdout=0.5, batch_size=128)


def test_overlap_finds_an_answer_and_is_given_as_its_reason(clinic):
    assert clinic.predict("g0", "causes")[0].tail == "d0"
    (best,) = clinic.suggest(top=1)
    assert (best.head, best.tail) == ("g0", "d0")
    assert (
        "Otter pox shares 8 of its 8 shows links with OTR1 (through marks), the rarest being" in best.reason
    )
    (overlap,) = clinic.explain("g0", "causes", "d0", top=1).overlaps
    sizes = Counter(tail for _, _, tail in clinic.graph.label(clinic.graph.facts))
    own = [row.tail for row in clinic.predict("d0", "shows", top=100, include_known=True) if row.known]
    assert sizes[overlap.rarest[0]] <= min(map(sizes.get, own)) + 1


def test_the_first_answer_is_the_best_by_score_and_no_place_depends_on_top(clinic):
    agreements = []
    for gene in (f"g{n}" for n in range(20)):
        scored = clinic.score([(gene, "causes", label) for label in clinic.graph.entities.labels])
        best = max((row for row in scored if not row.known), key=lambda row: row.probability)
        longest = triples(clinic.predict(gene, "causes", top=1000))
        agreements.append(longest[0] == triples([best])[0])
        assert sorted(tail for _, _, tail in longest) == [
            r.tail for r in scored if r.tail[0] == "d" and not r.known
        ]
        for top in (1, 10, 64, 65, 100):
            assert triples(clinic.predict(gene, "causes", top=top)) == longest[:top]
    # Only the first gene lacks a disease. The others' best answers are noise, and half are shortlisted.
    assert agreements[0]
    assert sum(agreements) >= 15


def test_the_target_is_the_default_relation_and_has_both_baselines(clinic):
    assert {row.relation for row in clinic.suggest(top=50)} == {"causes"}
    assert len({row.relation for row in clinic.suggest("all", top=1500)}) == 3
    figures = json.loads(cli("evaluate", clinic.path, "--json"))
    assert figures == json.loads(cli("evaluate", clinic.path, "--relation=causes", "--json"))
    assert figures["overlap"]["mrr"] > 0.9 > 0.1 > figures["popularity"]["mrr"]
    assert figures["by_relation"]["causes"]["overlap"] == figures["overlap"]
    assert re.search(r"MRR +95% interval +Popularity +Overlap", cli("evaluate", clinic.path))
    with pytest.raises(IntseError, match="No test fact of the relation 'shows'"):
        clinic.evaluate(relation="shows")


def test_stored_types_serve_for_predict(clinic):
    assert {row.tail[0] for row in clinic.predict("g0", "causes", type="d", top=500)} == {"d"}
    assert clinic.predict("g0", "causes", type="s") == []


def test_a_sheet_is_reviewed_and_its_verdicts_last(clinic, train, tmp_path):
    folder, sheet = shutil.copytree(clinic.path, tmp_path / "run"), tmp_path / "review.xlsx"
    cli("suggest", folder, "--top=3", "--out", sheet)
    book = openpyxl.load_workbook(sheet)
    header = [cell.value for cell in book.active[1]]
    assert "Otter pox shares" in book.active.cell(2, header.index("reason") + 1).value
    for row, verdict in ((2, "accept"), (3, "reject")):
        book.active.cell(row, header.index("verdict") + 1, verdict)
    book.save(sheet)
    assert "1 accepted and 1 rejected" in cli("review", folder, sheet)

    accepted, rejected = triples(clinic.suggest(top=2))
    reviewed = intse.load(folder)
    assert not {accepted, rejected} & {*triples(reviewed.suggest(top=10))}
    child = train(clinic.graph.label(clinic.graph.facts), init_from=folder, steps=5)
    for run in (reviewed, child):
        assert [row.known for row in run.score([accepted, rejected])] == [True, False]
        assert run.score([rejected])[0].probability < 1e-6
        assert rejected not in triples(run.predict(*rejected[:2], top=1000, include_known=True))
    assert (
        reviewed.review(
            [dict(zip(("head", "relation", "tail", "verdict"), (*rejected, "accept"), strict=True))]
        ).changed
        == 1
    )
    assert reviewed.score([rejected])[0].known


def test_a_verdict_on_an_unknown_label_stores_nothing(run):
    rows = [
        {"head": head, "relation": "eats", "tail": "crab", "verdict": "accept"} for head in ("otter", "oter")
    ]
    with pytest.raises(IntseError, match="Did you mean 'otter'"):
        run.review(rows)
    assert not intse.load(run.path).graph.verdicts.accepted


@pytest.mark.parametrize("evidence", [True, False])
def test_an_entity_that_training_never_saw_is_measured_but_never_offered(evidence, train, coast, caplog):
    splits = {name: coast.label(coast.split(name)) for name in ("train", "valid", "test")}
    run = train({**splits, "test": [("yeti", "eats", "crab")]}, evidence=evidence)
    assert run.evaluate().unseen_facts == 1
    offered = run.suggest(top=5000) + run.predict(relation="eats", tail="food1", top=99, include_known=True)
    assert "yeti" not in {label for fact in triples(offered) for label in fact}
    assert "yeti" not in [other.entity for other in run.similar("otter", top=99)] + run.embeddings().labels
    (scored,) = run.score([("yeti", "eats", "food1")])
    assert (scored.score, scored.probability) == (None, None)
    assert run.predict("yeti", "eats") == []
    assert "training saw no fact" in caplog.text


def test_suggestions_make_sense_without_held_out_facts(train):
    run = train("countries", holdout=0, steps=100, batch_size=256)
    facts = run.graph.label(run.graph.facts)
    tails = {(relation, tail) for _, relation, tail in facts}
    found = run.suggest(top=50)
    assert all((row.relation, row.tail) in tails and row.head != row.tail for row in found)
    assert not {"pays_in", "is_in"} & {row.relation for row in found[:10]}  # each country has one already
    asked = [(head, "borders", "?") for head, relation, _ in facts if relation == "borders"]
    assert all(row.head != row.tail for row in run.predict(queries=asked, top=1))


def test_a_relation_with_self_loops_may_have_more(train):
    facts = [*towns(), *((f"person{n}", "knows", f"person{n}") for n in range(1, 48))]
    assert "person0" in [row.tail for row in train(facts, steps=2).predict("person0", "knows", top=99)]


def test_a_mirror_image_is_not_a_second_reason(train):
    explanation = train("countries", steps=1, holdout=0).explain("Austria", "borders", "France", top=50)
    for reasons in (explanation.paths, explanation.traits):
        links = [[(relation, {head, tail}) for head, relation, tail in reason.facts] for reason in reasons]
        assert links
        assert all(links.count(one) == 1 for one in links)


def test_similar_entities_and_embeddings_agree(clinic):
    labels, vectors = embeddings = clinic.embeddings()
    (nearest,) = json.loads(cli("similar", clinic.path, "OTR1", "--top=1", "--json"))
    cosines = vectors @ embeddings["g0"] / np.linalg.norm(vectors, axis=1) / np.linalg.norm(embeddings["g0"])
    assert nearest["entity"] == labels[cosines.argsort()[-2]]
    assert nearest["similarity"] == pytest.approx(np.sort(cosines)[-2], abs=1e-5)


def test_a_new_gene_has_the_signs_that_its_known_disease_leaves_unexplained(train):
    facts = [(f"d{d}", "shows", f"s{d}.{n}") for d in range(80) for n in range(3)]
    facts += [(f"g{d // 2}", "marks", f"s{d}.{n}") for d in range(80) for n in range(3)]
    run = train(facts + [(f"g{d // 2}", "causes", f"d{d}") for d in range(80)], target="causes", steps=20)
    added = [("new", "marks", f"s{d}.{n}") for d in (4, 9) for n in range(3)]
    extended = run.with_facts([*added, ("new", "causes", "d4")])
    asked = extended.graph.ids([("new", "causes", "d9"), ("new", "causes", "d10")])
    unexplained, explained = unexplained_neighbours(extended._statistics, asked)
    assert (unexplained.tolist(), explained.tolist()) == ([3, 3], [0, 3])
