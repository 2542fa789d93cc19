"""The odds of a fact whose twin is known, such as the mirror image of a symmetric relation's fact.

A split keeps twins on one side, so validation facts say little about these. They can be counted instead.
If a share s of the facts is missing at random, then for every known fact with a known twin, s / (1 - s)
missing facts have one too. They are among the facts that a twin implies and the graph lacks.
"""

from dataclasses import dataclass

import numpy as np

from intse.graph.answers import AnswerIndex, concatenated_ranges
from intse.graph.graph import Facts, Ids
from intse.graph.twins import Twins
from intse.rules.arrays import Floats, find_sorted, highest
from intse.rules.paths import PathFinder


@dataclass(frozen=True)
class MirrorRules:
    keys: Ids  # sorted; each is a one-step path and the relation that it implies, as a path rule's key
    odds: Floats

    def odds_of(self, finder: PathFinder, facts: Facts) -> tuple[Ids, Floats]:
        """Which facts have a known twin, and their odds."""
        links = finder.direct(facts)
        found, rules = find_sorted(self.keys, links.codes * finder.relation_count + facts[links.rows, 1])
        odds = highest(links.rows[found], self.odds[rules], len(facts))
        return np.flatnonzero(odds), odds[odds > 0]


def count_mirrors(
    train: Facts, valid: Facts, sizes: tuple[int, int], missing_per_known: float, missing_per_valid: float
) -> tuple[MirrorRules, Floats]:
    """The rules, and how many of each relation's missing facts they account for."""
    relation_count, facts = sizes[1], np.concatenate([train, valid])
    keys = _candidate_rules(facts, sizes)
    rules, implied = _implied(keys, facts, relation_count)
    holds = AnswerIndex(facts, *sizes).holds(implied)
    hits, misses = np.bincount(rules, holds, len(keys)), np.bincount(rules, ~holds, len(keys))

    # Where a split did separate twins, the re-ranker has learnt from them, so they are not counted twice.
    rules, implied = _implied(keys, train, relation_count)
    separated = np.bincount(rules, AnswerIndex(valid, *sizes).holds(implied), len(keys))
    expected = hits * missing_per_known - separated * missing_per_valid
    chances = np.minimum(expected / (misses + 1), hits / (hits + misses + 2))

    accounted = np.zeros(relation_count)
    np.maximum.at(accounted, keys % relation_count, chances * misses)
    kept = chances > 0
    return MirrorRules(keys[kept], chances[kept] / (1 - chances[kept])), accounted


def _candidate_rules(facts: Facts, sizes: tuple[int, int]) -> Ids:
    """Each of two twin relations implies the other, and any relation may imply its own reverse."""
    count, twins = sizes[1], Twins(facts, *sizes).relations
    every = np.arange(count)
    premises = np.concatenate([twins.first, twins.second, every])
    conclusions = np.concatenate([twins.second, twins.first, every])
    inverted = np.concatenate([twins.inverted, twins.inverted, np.ones(count, bool)])
    return np.unique((premises + count * inverted + 1) * count + conclusions)


def _implied(keys: Ids, facts: Facts, count: int) -> tuple[Ids, Facts]:
    """Every fact that a rule implies from one of these, with that rule."""
    steps, conclusions = keys // count - 1, keys % count
    facts = facts[facts[:, 0] != facts[:, 2]]  # a self-loop is its own mirror image
    facts, sizes = facts[np.argsort(facts[:, 1], kind="stable")], np.bincount(facts[:, 1], minlength=count)
    starts = np.cumsum(sizes) - sizes
    rules, rows = concatenated_ranges(starts[steps % count], sizes[steps % count])
    implied = np.where(steps[rules, None] < count, facts[rows], facts[rows, ::-1])
    implied[:, 1] = conclusions[rules]
    return rules, implied
