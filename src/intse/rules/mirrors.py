"""The odds of a fact whose twin is known, such as the mirror image of a symmetric relation's fact.

A split keeps twins together, so validation facts say little about these. They can be counted instead.
If a share s of the facts is missing at random, then for every known fact with a known twin, s / (1 - s)
missing facts have one too. They are among the facts that a twin implies and the graph lacks.
"""

from dataclasses import dataclass

import numpy as np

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
    of_all, of_train, of_valid = (_pairs_by_relation(some, sizes) for some in (facts, train, valid))
    hits, misses, separated = np.zeros((3, len(keys)))
    for rule, key in enumerate(keys.tolist()):
        step, conclusion = key // relation_count - 1, key % relation_count
        implied = _implied(of_all, step, sizes)
        hits[rule] = len(find_sorted(of_all[conclusion], implied)[0])
        misses[rule] = len(implied) - hits[rule]
        # Where a split did separate twins, the re-ranker has learnt from them, so they are not counted twice.
        if len(of_valid[conclusion]):
            separated[rule] = len(find_sorted(_implied(of_train, step, sizes), of_valid[conclusion])[0])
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


def _pairs_by_relation(facts: Facts, sizes: tuple[int, int]) -> list[Ids]:
    """For each relation, its heads and tails as sorted keys."""
    span, (heads, relations, tails) = sizes[0] ** 2, facts.T
    keys = np.sort(relations * span + heads * sizes[0] + tails)
    return np.split(keys % span, np.searchsorted(keys, np.arange(1, sizes[1]) * span))


def _implied(pairs: list[Ids], step: int, sizes: tuple[int, int]) -> Ids:
    """The sorted pairs that one step joins. A self-loop is its own mirror image, and is left out."""
    own = pairs[step % sizes[1]]
    heads, tails = np.divmod(own, sizes[0])
    return own[heads != tails] if step < sizes[1] else np.sort((tails * sizes[0] + heads)[heads != tails])
