"""Paths, rules, traits and roles against brute force."""

from collections import Counter, defaultdict

import numpy as np
import pytest

import intse
from intse.graph.answers import both_directions
from intse.rerank.features import DIRECT_LINK, as_matrix, describe
from intse.rules import nearest_rows, path_rules, paths, unexplained
from intse.rules.arrays import find_sorted, grouped, sampled_ranges
from intse.rules.following import follow
from intse.rules.lists import Lists
from intse.rules.mirrors import count_mirrors
from intse.rules.statistics import GraphStatistics, choices_in


def statistics_of(facts):
    graph = intse.read(facts)
    return GraphStatistics(graph.sizes, graph.train, {}, seed=0)


def random_statistics(entities=16, count=45):
    """With loops, and pairs that are linked twice."""
    rows = np.random.default_rng(1).integers([entities, 2, entities], size=(count, 3))
    return statistics_of([(f"e{h}", f"r{r}", f"e{t}") for h, r, t in rows])


def every_path(statistics):
    """As (entities, steps)."""
    links = both_directions(statistics.facts, statistics.relation_count).tolist()
    found, walks = [], [((entity,), ()) for entity in range(statistics.entity_count)]
    for _ in range(statistics.finder.longest):
        walks = [
            ((*visited, end), (*steps, step))
            for visited, steps in walks
            for start, step, end in links
            if start == visited[-1] and end not in visited
        ]
        found += walks
    hubs = set(np.flatnonzero(statistics.finder.degrees > paths.HUB))
    return [(visited, steps) for visited, steps in found if len(steps) < 3 or not hubs & {*visited[1:-1]}]


def steps_of(finder, codes):
    return [tuple(step for step in row if step >= 0) for row in finder.steps(codes).tolist()]


@pytest.mark.parametrize("size", [0, 1, 5000])
def test_just_the_keys_that_are_there_are_found(size):
    rng = np.random.default_rng(0)
    keys, wanted = np.unique(rng.integers(20_000, size=size)), np.arange(20_010)
    rows, places = find_sorted(keys, wanted)
    assert wanted[rows].tolist() == keys[places].tolist() == keys.tolist()


def test_an_item_is_found_in_its_own_list_alone():
    cells = np.unique(np.random.default_rng(0).integers([30, 50], size=(400, 2)), axis=0)
    cells = cells[cells[:, 0] != 7]
    asked = np.indices((33, 52)).reshape(2, -1).T - 1
    places = {tuple(cell): place for place, cell in enumerate(cells.tolist())}
    found = Lists.of(cells[:, 0], cells[:, 1].copy(), 30).places(*asked.T)
    assert found.tolist() == [places.get(tuple(cell), -1) for cell in asked.tolist()]


@pytest.mark.parametrize("highest", [20, 2**62])
def test_grouping_is_a_stable_sort(highest):
    keys = np.random.default_rng(0).integers(highest, size=200)
    np.testing.assert_array_equal(grouped(keys), (np.sort(keys), np.argsort(keys, kind="stable")))


def test_a_long_range_is_sampled_evenly():
    owners, items = sampled_ranges(np.array([0, 10, 50]), np.array([2, 0, 12]), most=4)
    assert (owners.tolist(), items.tolist()) == ([0, 0, 2, 2, 2, 2], [0, 1, 50, 53, 56, 59])


@pytest.mark.parametrize("hub", [100, 6])
def test_the_paths_between_two_entities_are_all_those_that_visit_no_entity_twice(hub, monkeypatch):
    monkeypatch.setattr(paths, "HUB", hub)
    statistics = random_statistics()
    everyone = range(statistics.entity_count)
    facts = np.array([(head, 0, tail) for head in everyone for tail in everyone])
    found = [
        ((facts[row, 0], *inner, facts[row, 2]), steps)
        for some in statistics.finder.between(facts, most=10**6)
        for row, inner, steps in zip(
            some.rows, some.inner.T, steps_of(statistics.finder, some.codes), strict=True
        )
    ]
    assert {len(steps) for _, steps in found} == {1, 2, 3, 4}
    assert sorted(found) == sorted(every_path(statistics))


@pytest.mark.parametrize("hub", [100, 6])
def test_rules_count_the_pairs_that_a_path_joins_and_those_with_the_relation(hub, monkeypatch):
    monkeypatch.setattr(paths, "HUB", hub)
    statistics, joined = random_statistics(), defaultdict(set)
    for visited, steps in every_path(statistics):
        joined[steps].add((visited[0], visited[-1]))
    hits = Counter(
        (steps, relation)
        for head, relation, tail in statistics.facts.tolist()
        for steps, pairs in joined.items()
        if (head, tail) in pairs and steps != (relation,)
    )
    counted = statistics.counts()
    codes, relations = np.divmod(counted["rule_keys"], statistics.relation_count)
    found = zip(
        steps_of(statistics.finder, codes),
        relations,
        counted["rule_hits"],
        counted["rule_pairs"],
        strict=True,
    )
    assert {(steps, relation): (hit, pairs) for steps, relation, hit, pairs in found} == {
        rule: (count, len(joined[rule[0]])) for rule, count in hits.items() if count >= path_rules.LEAST_HITS
    }


def test_pairs_through_a_hub_are_estimated_from_a_sample():
    members = [(f"p{n}", "in", "club") for n in range(3000)]
    statistics = statistics_of(members + [(f"p{n}", "knows", f"p{n + 1}") for n in range(0, 100, 2)])
    assert statistics.rules.pairs.max() == pytest.approx(3000 * 2999, rel=0.03)


def test_walks_through_a_clique_are_capped():
    clique = [(f"p{a}", "knows", f"p{b}") for a in range(30) for b in range(30) if a != b]
    graph = intse.read(clique)
    finder = GraphStatistics(graph.sizes, graph.train, {"longest": np.array(4)}, seed=0).finder
    ends, _ = follow(finder, np.array([0]), np.zeros((1, 4), np.int64), most=3)
    assert 0 < ends.counts[0] <= 9


def test_paths_between_two_hubs_are_capped():
    statistics = statistics_of([(f"p{n}", "in", club) for n in range(1000) for club in ("a", "b")])
    _, two_steps, *_ = statistics.finder.between(np.array([[0, 0, 1]]), most=50)
    assert len(two_steps.rows) == 50


def test_the_best_rules_lead_to_a_missing_answer_from_either_end(coast):
    statistics = GraphStatistics(coast.sizes, coast.train, {}, seed=0)
    otter, crab = coast.entities.ids(["otter", "crab"])
    eats = coast.relations.id_of("eats")
    reached = statistics.rules.answers(np.array([otter, crab]), np.array([eats, eats + 3])).dense(20)
    assert reached[0, crab] > 0
    assert reached[1, otter] > 0


def test_traits_count_the_entities_that_share_them():
    statistics, holders = random_statistics(entities=10), defaultdict(set)
    for entity, relation, answer in both_directions(statistics.facts, 2).tolist():
        holders[entity, relation].add(answer)
    asked = [(*trait, answer) for trait in list(holders) for answer in range(statistics.entity_count)]
    expected = [
        (row, premise, len(having & holders[entity, relation]), len(having))
        for row, (entity, relation, answer) in enumerate(asked)
        for premise, having in holders.items()
        if answer in having and premise[0] != entity and len(having & holders[entity, relation]) >= 2
    ]
    rows, traits, hits, sizes = statistics.traits.premises(np.array(asked))
    premises = zip(statistics.known.entities[traits], statistics.known.relations[traits], strict=True)
    assert sorted(zip(rows, premises, hits, sizes, strict=True)) == sorted(expected) != []


def test_only_peers_that_have_the_trait_vote_for_it():
    facts = [(animal, "lives_in", "sea") for animal in ("otter", "seal", "walrus")]
    facts += [("fox", "lives_in", "wood"), ("owl", "lives_in", "wood"), ("seal", "eats", "crab")]
    graph = intse.read(facts)
    crab, otter, fox = graph.entities.ids(["crab", "otter", "fox"])
    eaten_by = graph.relations.id_of("eats") + 2
    rows, likenesses, totals = statistics_of(facts).traits.peers(
        np.array([[crab, eaten_by, fox], [crab, eaten_by, otter]])
    )
    assert rows.tolist() == [1]
    assert likenesses[0] == pytest.approx(totals[1] / 2)  # the seal does, the walrus does not


def test_each_row_keeps_its_strongest_overlaps_in_order():
    rng = np.random.default_rng(0)
    dense, scales = rng.random((40, 12)) * (rng.random((40, 12)) < 0.3), rng.random(40)
    table = nearest_rows.affordable_table(*dense.nonzero(), dense[dense > 0], dense.shape)
    bounds, partners, overlaps = nearest_rows.strongest_overlaps(table, 0.2, scales, 5)
    for row, products in enumerate(dense @ dense.T):
        best = [other for other in np.argsort(-products * scales) if other != row and products[other] >= 0.2]
        assert partners[bounds[row] : bounds[row + 1]].tolist() == best[:5]
        assert overlaps[bounds[row] : bounds[row + 1]] == pytest.approx(products[best[:5]], rel=1e-5)


def test_the_fullest_columns_are_left_out_where_overlaps_would_cost_too_much(monkeypatch):
    monkeypatch.setattr(nearest_rows, "_MOST_WORK", 10)
    table = nearest_rows.affordable_table(
        np.array([0, 1, 2, 3, 0, 1]), np.array([0, 0, 0, 0, 1, 1]), np.ones(6), (4, 2)
    )
    assert table.sum(0).tolist() == [0, 2]


def test_a_relation_is_plausible_for_entities_like_those_that_have_it(coast):
    statistics = GraphStatistics(coast.sizes, coast.train, {}, seed=0)
    plausible = statistics.cooccurrence.plausible_entities(coast.relations.id_of("eats"))
    assert (
        np.flatnonzero(plausible).tolist()
        == np.unique(coast.train[coast.train[:, 1] == coast.relations.id_of("lives_in"), 0]).tolist()
    )


def test_counting_again_on_every_fact_keeps_the_shape_of_the_features(coast):
    before = GraphStatistics(
        coast.sizes, coast.train, {"longest": np.array(2), "narrow": np.array([3, 1, 5])}, 0
    ).counts()
    after = GraphStatistics(coast.sizes, coast.facts, choices_in(before), seed=0)
    assert (after.finder.longest, after.narrow.tolist()) == (2, [3, 1, 5])
    assert after.rules.hits.max() > before["rule_hits"].max()


def test_a_direct_link_shows_in_one_feature_alone():
    """Two candidates differ only in that one pair is linked, by a relation that its ends have anyway."""
    facts = [(f"a{n}", relation, f"b{n}") for n in range(4) for relation in ("likes", "knows")]
    facts += [("c0", "likes", "d0"), ("c1", "likes", "d1")]
    graph = intse.read(facts)
    c0, d0, d1 = graph.entities.ids(["c0", "d0", "d1"])
    knows = graph.relations.id_of("knows")
    features = describe(statistics_of(facts), np.array([[c0, knows, d0], [c0, knows, d1]]), np.zeros((2, 2)))
    linked, apart = as_matrix(features, list(features))
    assert linked[:-1].tolist() == apart[:-1].tolist()
    assert features[DIRECT_LINK].tolist() == [pytest.approx(4 / (6 + 5)), 0]


def test_overlap_is_the_cosine_of_profiles_weighted_by_rarity():
    statistics = random_statistics(count=90)
    links = np.zeros((4, 16, 16))
    for entity, step, neighbour in both_directions(statistics.facts, 2):
        links[step, entity, neighbour] = 1
    weights = links * np.log1p(
        links.any(2).sum(1)[:, None, None] / np.maximum(links.sum(1, keepdims=True), 1)
    )
    profiles = weights / np.maximum(np.linalg.norm(weights, axis=2, keepdims=True), 1e-9)
    heads, tails = np.divmod(np.arange(256), 16)
    for relation in range(4):
        paths = statistics.overlap.paths[relation]
        cosines = [profiles[first] @ profiles[(second + 2) % 4].T for first, second in paths]
        dense = statistics.overlap.answers(np.arange(16), np.full(16, relation)).dense(16)
        assert dense == pytest.approx(sum(cosines), abs=1e-5)
        first, second = paths[0]
        shared = statistics.overlap.between(heads, tails, np.tile(paths[0], (256, 1)))
        assert shared.cosines == pytest.approx(cosines[0].ravel(), abs=1e-5)
        assert shared.counts.tolist() == (links[first] @ links[second]).ravel().tolist()
        assert shared.head_shares == pytest.approx((profiles[first] ** 2 @ links[second]).ravel(), abs=1e-5)


def couples(numbers):
    return [fact for n in numbers for fact in ((f"a{n}", "wed", f"b{n}"), (f"b{n}", "wed", f"a{n}"))]


@pytest.mark.parametrize(("one_way", "chance"), [(19, 200 * 0.05 / 20), (1, 200 / 203)])
def test_mirror_odds_share_the_missing_facts_among_the_mirror_images_that_are_lacking(one_way, chance):
    lone = [(f"c{n}", "wed", f"d{n}") for n in range(one_way)]
    graph = intse.read({"train": couples(range(90)) + lone, "valid": couples(range(90, 100))})
    rules, accounted = count_mirrors(graph.train, graph.valid, graph.sizes, 0.05, 1)
    assert rules.odds.tolist() == pytest.approx([chance / (1 - chance)])
    assert accounted.tolist() == pytest.approx([chance * one_way])


def test_mirror_images_that_the_validation_facts_show_are_not_counted_twice():
    facts = couples(range(100))
    graph = intse.read({"train": facts[1::2] + facts[20::2], "valid": facts[:20:2]})
    assert count_mirrors(graph.train, graph.valid, graph.sizes, 0.05, 1)[0].keys.tolist() == []


def test_known_answers_explain_neighbours_away_but_a_fact_does_not_explain_itself():
    """Each gene has the signs of its two diseases, which have two each. The first gene lacks one disease."""
    facts = [(f"d{d}", "shows", f"s{d}.{n}") for d in range(80) for n in range(2)]
    facts += [(f"g{d // 2}", "marks", f"s{d}.{n}") for d in range(80) for n in range(2)]
    facts += [(f"g{d // 2}", "causes", f"d{d}") for d in range(1, 80)]
    graph = intse.read(facts)
    asked = graph.ids(
        [("g0", "causes", "d0"), ("g0", "causes", "d1"), ("g1", "causes", "d0"), ("g1", "marks", "d0")]
    )
    left, explained = unexplained.unexplained_neighbours(statistics_of(facts), asked)
    assert (left.tolist(), explained.tolist()) == ([2, 4, 0, 0], [2, 2, 0, 0])


@pytest.mark.parametrize(("most_neighbours", "most_answers"), [(512, 32), (1, 32), (5, 2)])
def test_unexplained_neighbours_are_those_that_sets_give(most_neighbours, most_answers, monkeypatch):
    monkeypatch.setattr(unexplained, "_MOST_NEIGHBOURS", most_neighbours)
    monkeypatch.setattr(unexplained, "_MOST_ANSWERS", most_answers)
    rng = np.random.default_rng(0)
    signs = [set(rng.integers(300, size=rng.integers(1, 20))) for _ in range(60)]
    diseases = [set(rng.integers(60, size=rng.integers(1, 5))) for _ in range(100)]
    facts = [(f"d{d}", "shows", f"s{s}") for d, own in enumerate(signs) for s in own]
    facts += [(f"g{g}", "marks", f"s{s}") for g, own in enumerate(diseases) for d in own for s in signs[d]]
    facts += [
        (f"g{g}", "causes", f"d{d}") for g, own in enumerate(diseases) for d in own if rng.random() < 0.9
    ]
    answers = defaultdict(set)
    for head, relation, tail in facts:
        answers[head, relation].add(tail)

    def some(entity, relation, most):
        every = sorted(answers[entity, relation])
        return {every[int(place * max(len(every) / most, 1))] for place in range(min(most, len(every)))}

    graph, wanted = intse.read(facts), []
    asked = rng.permutation(graph.ids([(f"g{g}", "causes", f"d{d}") for d in range(60) for g in range(10)]))
    for gene, _, disease in graph.label(asked):
        others = some(gene, "causes", most_answers) - {disease}
        left = some(gene, "marks", most_neighbours).difference(*(answers[d, "shows"] for d in others))
        wanted.append([len(left), len(left & answers[disease, "shows"])])
    found = unexplained.unexplained_neighbours(statistics_of(facts), asked)
    assert np.transpose(found).tolist() == wanted
    assert np.any(wanted, 0).all()
