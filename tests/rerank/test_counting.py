"""Paths, rules, traits and roles against brute force."""

from collections import Counter, defaultdict

import numpy as np
import pytest

import intse
from intse.graph.answers import both_directions
from intse.rerank.features import DIRECT, describe
from intse.rules import nearest_rows as overlaps
from intse.rules import path_rules as rules
from intse.rules import paths
from intse.rules.arrays import KeyIndex, sampled_ranges
from intse.rules.statistics import GraphStatistics, recounted


def knowledge_of(facts):
    graph = intse.read(facts)
    return GraphStatistics(graph, graph.train, {}, seed=0)


def random_knowledge(entities=16, count=45):
    """With loops, and pairs that are linked twice."""
    rows = np.random.default_rng(1).integers([entities, 2, entities], size=(count, 3))
    return knowledge_of([(f"e{h}", f"r{r}", f"e{t}") for h, r, t in rows])


def every_path(knowledge):
    """As (entities, steps)."""
    links = both_directions(knowledge.facts, knowledge.relation_count).tolist()
    found, walks = [], [((entity,), ()) for entity in range(knowledge.entity_count)]
    for _ in range(knowledge.finder.longest):
        walks = [
            ((*visited, end), (*steps, step))
            for visited, steps in walks
            for start, step, end in links
            if start == visited[-1] and end not in visited
        ]
        found += walks
    hubs = set(np.flatnonzero(knowledge.finder.degrees > paths.HUB))
    return [(visited, steps) for visited, steps in found if len(steps) < 3 or not hubs & {*visited[1:-1]}]


def steps_of(finder, codes):
    return [tuple(step for step in row if step >= 0) for row in finder.steps(codes).tolist()]


@pytest.mark.parametrize("size", [0, 1, 5000])
def test_a_key_index_finds_just_the_keys_that_it_has(size):
    rng = np.random.default_rng(0)
    keys, wanted = np.unique(rng.integers(20_000, size=size)), np.arange(20_010)
    rows, places = KeyIndex(keys).find(wanted)
    assert wanted[rows].tolist() == keys[places].tolist() == keys.tolist()


def test_a_long_range_is_sampled_evenly():
    owners, items = sampled_ranges(np.array([0, 10, 50]), np.array([2, 0, 12]), most=4)
    assert (owners.tolist(), items.tolist()) == ([0, 0, 2, 2, 2, 2], [0, 1, 50, 53, 56, 59])


@pytest.mark.parametrize("hub", [100, 6])
def test_the_paths_between_two_entities_are_all_those_that_visit_no_entity_twice(hub, monkeypatch):
    monkeypatch.setattr(paths, "HUB", hub)
    knowledge = random_knowledge()
    everyone = range(knowledge.entity_count)
    facts = np.array([(head, 0, tail) for head in everyone for tail in everyone])
    found = [
        ((facts[row, 0], *inner, facts[row, 2]), steps)
        for some in knowledge.finder.between(facts, most=10**6)
        for row, inner, steps in zip(
            some.rows, some.inner.T, steps_of(knowledge.finder, some.codes), strict=True
        )
    ]
    assert {len(steps) for _, steps in found} == {1, 2, 3, 4}
    assert sorted(found) == sorted(every_path(knowledge))


@pytest.mark.parametrize("hub", [100, 6])
def test_rules_count_the_pairs_that_a_path_joins_and_those_with_the_relation(hub, monkeypatch):
    monkeypatch.setattr(paths, "HUB", hub)
    knowledge, joined = random_knowledge(), defaultdict(set)
    for visited, steps in every_path(knowledge):
        joined[steps].add((visited[0], visited[-1]))
    hits = Counter(
        (steps, relation)
        for head, relation, tail in knowledge.facts.tolist()
        for steps, pairs in joined.items()
        if (head, tail) in pairs and steps != (relation,)
    )
    counted = knowledge.tallies()
    codes, relations = np.divmod(counted["rule_keys"], knowledge.relation_count)
    found = zip(
        steps_of(knowledge.finder, codes), relations, counted["rule_hits"], counted["rule_pairs"], strict=True
    )
    assert {(steps, relation): (hit, pairs) for steps, relation, hit, pairs in found} == {
        rule: (count, len(joined[rule[0]])) for rule, count in hits.items() if count >= rules.LEAST_HITS
    }


def test_pairs_through_a_hub_are_estimated_from_a_sample():
    members = [(f"p{n}", "in", "club") for n in range(3000)]
    knowledge = knowledge_of(members + [(f"p{n}", "knows", f"p{n + 1}") for n in range(0, 100, 2)])
    assert knowledge.rules.pairs.max() == pytest.approx(3000 * 2999, rel=0.03)


def test_walks_through_a_clique_are_capped():
    clique = [(f"p{a}", "knows", f"p{b}") for a in range(30) for b in range(30) if a != b]
    graph = intse.read(clique)
    finder = GraphStatistics(graph, graph.train, {"longest": np.array(4)}, seed=0).finder
    _, ends, _ = finder.follow(np.array([0]), np.zeros((1, 4), np.int64), most=3)
    assert 0 < len(ends) <= 9


def test_paths_between_two_hubs_are_capped():
    knowledge = knowledge_of([(f"p{n}", "in", club) for n in range(1000) for club in ("a", "b")])
    _, two_steps, *_ = knowledge.finder.between(np.array([[0, 0, 1]]), most=50)
    assert len(two_steps.rows) == 50


def test_the_best_rules_lead_to_a_missing_answer_from_either_end(coast):
    knowledge = GraphStatistics(coast, coast.train, {}, seed=0)
    otter, crab = coast.entities.ids(["otter", "crab"])
    eats = coast.relations.id_of("eats")
    rows, answers, _ = knowledge.rules.answers(np.array([otter, crab]), np.array([eats, eats + 3]))
    assert crab in answers[rows == 0]
    assert otter in answers[rows == 1]


def test_traits_count_the_entities_that_share_them(monkeypatch):
    monkeypatch.setattr(overlaps, "_WORK_AT_ONCE", 20)
    knowledge, holders = random_knowledge(entities=10), defaultdict(set)
    for entity, relation, answer in both_directions(knowledge.facts, 2).tolist():
        holders[entity, relation].add(answer)
    asked = [(*trait, answer) for trait in list(holders) for answer in range(knowledge.entity_count)]
    expected = [
        (row, premise, len(having & holders[entity, relation]), len(having))
        for row, (entity, relation, answer) in enumerate(asked)
        for premise, having in holders.items()
        if answer in having and premise[0] != entity and len(having & holders[entity, relation]) >= 2
    ]
    rows, traits, hits, sizes = knowledge.traits.premises(np.array(asked))
    premises = zip(knowledge.known.entities[traits], knowledge.known.relations[traits], strict=True)
    assert sorted(zip(rows, premises, hits, sizes, strict=True)) == sorted(expected) != []


def test_only_peers_that_have_the_trait_vote_for_it():
    facts = [(animal, "lives_in", "sea") for animal in ("otter", "seal", "walrus")]
    facts += [("fox", "lives_in", "wood"), ("owl", "lives_in", "wood"), ("seal", "eats", "crab")]
    graph = intse.read(facts)
    crab, otter, fox = graph.entities.ids(["crab", "otter", "fox"])
    eaten_by = graph.relations.id_of("eats") + 2
    rows, likenesses, totals = knowledge_of(facts).traits.peers(
        np.array([[crab, eaten_by, fox], [crab, eaten_by, otter]])
    )
    assert rows.tolist() == [1]
    assert likenesses[0] == pytest.approx(totals[1] / 2)  # the seal does, the walrus does not


def test_the_fullest_columns_are_left_out_where_overlaps_would_cost_too_much(monkeypatch):
    monkeypatch.setattr(overlaps, "_MOST_WORK", 10)
    table = overlaps.affordable_table(
        np.array([0, 1, 2, 3, 0, 1]), np.array([0, 0, 0, 0, 1, 1]), np.ones(6), (4, 2)
    )
    assert table.sum(0).tolist() == [0, 2]


def test_a_relation_is_plausible_for_entities_like_those_that_have_it(coast):
    knowledge = GraphStatistics(coast, coast.train, {}, seed=0)
    plausible = knowledge.roles.plausible_entities(coast.relations.id_of("eats"))
    assert (
        plausible.tolist()
        == np.unique(coast.train[coast.train[:, 1] == coast.relations.id_of("lives_in"), 0]).tolist()
    )


def test_counting_again_on_every_fact_keeps_the_shape_of_the_features(coast):
    before = GraphStatistics(
        coast, coast.train, {"longest": np.array(2), "narrow": np.array([3, 1, 5])}, 0
    ).tallies()
    after = GraphStatistics(coast, coast.facts, recounted(coast, before, seed=0), seed=0)
    assert (after.finder.longest, after.narrow.tolist()) == (2, [3, 1, 5])
    assert after.rules.hits.max() > before["rule_hits"].max()


def test_a_direct_link_shows_in_one_feature_alone():
    """Two candidates differ only in that one pair is linked, by a relation that its ends have anyway."""
    facts = [(f"a{n}", relation, f"b{n}") for n in range(4) for relation in ("likes", "knows")]
    facts += [("c0", "likes", "d0"), ("c1", "likes", "d1")]
    graph = intse.read(facts)
    c0, d0, d1 = graph.entities.ids(["c0", "d0", "d1"])
    knows = graph.relations.id_of("knows")
    linked, apart = describe(
        knowledge_of(facts), np.array([[c0, knows, d0], [c0, knows, d1]]), np.zeros((2, 2))
    )
    assert linked[:DIRECT].tolist() == apart[:DIRECT].tolist()
    assert (linked[DIRECT], apart[DIRECT]) == (pytest.approx(4 / (6 + 5)), 0)
