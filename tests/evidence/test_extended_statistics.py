"""Statistics that are extended by facts, against those built from all the facts."""

import numpy as np
import pytest

from intse.graph.answers import AnswerIndex, ExtendedIndex
from intse.graph.graph import Vocabulary
from intse.rules import paths, statistics
from intse.rules.statistics import ExtendedStatistics, GraphStatistics

OLD, ALL, RELATIONS = 16, 19, 2
EVERY_FACT = np.indices((ALL, RELATIONS, ALL)).reshape(3, -1).T.copy()


def random_facts(rng, entities, count):
    return np.unique(rng.integers([entities, RELATIONS, entities], size=(count, 3)), axis=0)


def three_statistics(seed):
    """Of some facts; extended by more, a repeat and a loop among them; and built from them all."""
    rng = np.random.default_rng(seed)
    old = random_facts(rng, OLD, 45)
    more = np.vstack([random_facts(rng, ALL, 3), old[:1], [[16, 0, 17], [16, 1, 3], [5, 1, 16], [17, 0, 17]]])
    base = GraphStatistics((OLD, RELATIONS), old, {})
    extended = ExtendedStatistics(base, more, Vocabulary("entity", list(map(str, range(ALL)))))
    every = np.unique(np.vstack([old, more]), axis=0)
    return base, extended, GraphStatistics((ALL, RELATIONS), every, base.counts())


def test_an_extended_index_holds_the_facts_of_both():
    rng = np.random.default_rng(0)
    old, more = random_facts(rng, OLD, 60), random_facts(rng, ALL, 30)
    index = ExtendedIndex(AnswerIndex(old, OLD, RELATIONS), more, ALL)
    whole = AnswerIndex(np.vstack([old, more]), ALL, RELATIONS)
    assert (index.holds(EVERY_FACT) == whole.holds(EVERY_FACT)).all()
    expected = sorted(zip(*whole.answers_to(index.entities, index.relations), strict=True))
    assert len(index) == len(whole)
    assert sorted(zip(*index.answers_to(index.entities, index.relations), strict=True)) == expected
    assert list(zip(*index.answers_at(np.arange(len(index))), strict=True)) == expected


@pytest.mark.parametrize(("seed", "hub"), [(0, 100), (1, 6), (2, 5)])
def test_paths_are_those_of_the_rebuilt_graph(seed, hub, monkeypatch):
    monkeypatch.setattr(paths, "HUB", hub)
    _, extended, rebuilt = three_statistics(seed)
    for most in (10**6, 4):
        pairs = zip(*(each.finder.between(EVERY_FACT, most) for each in (extended, rebuilt)), strict=True)
        for found, expected in pairs:
            assert len(expected.rows)
            np.testing.assert_equal(vars(found), vars(expected))
    entities, relations, _ = EVERY_FACT[::ALL].T
    for values in (
        lambda each: each.rules.answers(entities, relations).dense(ALL),
        lambda each: each.cooccurrence.plausibility(entities, relations),
        lambda each: each.cooccurrence.chance_of_more(relations, entities % 3),
        lambda each: each.constraints.are_trained(EVERY_FACT) & each.constraints.are_possible(EVERY_FACT),
    ):
        np.testing.assert_array_equal(values(extended), values(rebuilt))


def test_overlap_counts_the_new_links_and_keeps_the_trained_rarities():
    base, extended, rebuilt = three_statistics(0)

    def profile(entity, step):
        vector = np.zeros(ALL)
        for neighbour in rebuilt.known.answers_to(np.array([entity]), np.array([step]))[1]:
            query = np.array([neighbour]), np.array([(step + RELATIONS) % (2 * RELATIONS)])
            counted = base if base.finder.answer_counts(*query)[0] else rebuilt
            vector[neighbour] = np.log1p(
                counted.finder.role_sizes[step] / counted.finder.answer_counts(*query)[0]
            )
        return vector / (np.linalg.norm(vector) or 1)

    first, second = base.overlap.paths[1, 0]
    heads = np.array([profile(entity, first) for entity in range(ALL)])
    tails = np.array([profile(entity, (second + RELATIONS) % (2 * RELATIONS)) for entity in range(ALL)])
    pairs = EVERY_FACT[EVERY_FACT[:, 1] == 1]
    found = extended.overlap.between(pairs[:, 0], pairs[:, 2], np.tile([first, second], (len(pairs), 1)))
    np.testing.assert_allclose(found.cosines.reshape(ALL, ALL), heads @ tails.T, atol=1e-6)
    listed = extended.overlap.cosines(np.arange(ALL), np.ones(ALL, np.int64)).dense(ALL)
    np.testing.assert_allclose(listed, heads @ tails.T, atol=1e-6)


def test_the_peers_of_a_new_entity_are_the_trained_ones_that_share_its_traits():
    base, _, _ = three_statistics(0)
    own = base.facts[(base.facts[:, 0] == 0) != (base.facts[:, 2] == 0)]
    own[:, ::2][own[:, ::2] == 0] = OLD
    extended = ExtendedStatistics(base, own, Vocabulary("entity", list(map(str, range(OLD + 1)))))
    traits = np.column_stack([extended.known.entities, extended.known.relations])
    holders = [{*extended.known.answers_to(*trait[:, None])[1]} for trait in traits]
    trained = np.array([[entity in each for each in holders[: len(base.known)]] for entity in range(OLD)])
    lengths = np.sqrt(trained @ np.where(base.known.counts >= 2, base.known.counts**-0.5, 0)) + 0.3
    squares = np.array([len(each) ** -0.5 * (OLD in each) for each in holders])
    likeness = trained @ squares[: len(base.known)] / lengths / (np.sqrt(squares.sum()) + 0.3)

    rows, votes, totals = extended.traits.peers(np.column_stack([traits, np.full(len(traits), OLD)]))
    assert likeness.argmax() == 0
    assert totals[0] == pytest.approx(likeness.sum())
    expected = [likeness[list(each - {OLD})].sum() for each in holders]
    np.testing.assert_allclose(np.bincount(rows, votes, len(traits)), expected, rtol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_slight_growth_keeps_the_rules_and_indexes_every_fact(seed, monkeypatch):
    every = np.random.default_rng(seed).permutation(random_facts(np.random.default_rng(seed), ALL, 90))
    old = every[20:]
    counts = GraphStatistics((ALL, RELATIONS), old, {}).counts()
    base = GraphStatistics((ALL, RELATIONS), old, counts)
    afresh = GraphStatistics((ALL, RELATIONS), every, statistics.choices_in(counts))
    np.testing.assert_equal(base.grown_to(every).counts(), afresh.counts())

    monkeypatch.setattr(statistics, "_SLIGHT_GROWTH", 2)
    grown = base.grown_to(every)
    assert len(grown.known) > len(base.known)
    np.testing.assert_equal(grown.known.keys, afresh.known.keys)
    np.testing.assert_equal(grown.counts()["rule_hits"], counts["rule_hits"])

    def premises(own):
        rows, traits, hits, holders = own.traits.premises(EVERY_FACT)
        return set(
            zip(rows, own.known.entities[traits], own.known.relations[traits], hits, holders, strict=True)
        )

    vocabulary = Vocabulary("entity", list(map(str, range(ALL))))
    assert premises(grown) == premises(ExtendedStatistics(base, every[:20], vocabulary)) != set()
