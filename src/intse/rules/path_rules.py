"""Path rules: how often each type of path goes with each relation, and where the best ones lead."""

import copy
from functools import cached_property

import numpy as np

from intse.graph.answers import concatenated_ranges
from intse.graph.graph import Arrays, Facts, Ids
from intse.rules.arrays import Floats, KeyIndex, SparseRows, best_in_groups, blocks, runs
from intse.rules.paths import PathFinder, Paths

_DOUBT = 5  # pairs added to every rule's count, so that two out of two is not certainty
LEAST_HITS = 2
_MOST_RULES = 200_000
_MOST_FACTS = 500_000
_PATHS_PER_FACT = 2048
# Pairs to count, shared between the path types. A type with more than its share has its count estimated.
_MOST_PAIRS, _PAIRS_PER_FACT = 20_000_000, 500
_RULES_FOLLOWED = 16


def confidence(hits: Ids | Floats, pairs: Ids) -> Floats:
    return (hits / (pairs + _DOUBT)).astype(np.float32)


class PathRules:
    def __init__(self, finder: PathFinder, arrays: Arrays) -> None:
        self.finder = finder
        self.hits, self.pairs = arrays["rule_hits"], arrays["rule_pairs"]
        self.confidences = confidence(self.hits, self.pairs)
        self._index = KeyIndex(arrays["rule_keys"])
        order = np.argsort(-self.confidences)
        self.ranked_confidences, self.places = self.confidences[order], np.empty_like(order)
        self.places[order] = np.arange(len(order))

    def extended(self, finder: PathFinder) -> "PathRules":
        """The same rules, followed through a finder that extends this one's."""
        rules = copy.copy(self)
        rules.finder, rules._best = finder, self._best
        return rules

    def matching(self, paths: Paths, relations: Ids) -> tuple[Ids, Ids]:
        """Which paths have a rule for their row's relation, and that rule."""
        return self._index.find(paths.codes * self.finder.relation_count + relations[paths.rows])

    def confidence_of(self, steps: Ids, conclusions: Ids) -> Floats:
        """For (paths, length) steps, and the relation or inverse that each is to imply."""
        finder, count = self.finder, self.finder.relation_count
        steps = np.where(conclusions[:, None] < count, steps, finder.inverse(steps[:, ::-1]))
        return self._index.values(finder.codes(steps) * count + conclusions % count, self.confidences)

    def answers(self, entities: Ids, relations: Ids) -> SparseRows:
        """(queries, entities): the summed confidence of each query's best rules that reach an entity."""
        from scipy import sparse

        bounds, steps, confidences = self._best
        asked, rules = concatenated_ranges(bounds[relations], np.diff(bounds)[relations])
        walked, ends, _ = self.finder.follow(entities[asked], steps[rules], most=16)
        shape = len(entities), self.finder.entity_count
        return sparse.csr_array((confidences[rules[walked]], (asked[walked], ends)), shape)

    @cached_property
    def _best(self) -> tuple[Ids, Ids, Floats]:
        """The best rules of each relation and then of each inverse: bounds, steps and confidences."""
        count = self.finder.relation_count
        codes, relations = np.divmod(self._index.keys, count)
        order, places = best_in_groups(relations, self.confidences)
        best = order[places < _RULES_FOLLOWED]
        steps, owners = self.finder.steps(codes[best]), np.append(relations[best], relations[best] + count)
        bounds = np.searchsorted(owners, np.arange(2 * count + 1))
        return bounds, np.vstack([steps, self.finder.backwards(steps)]), np.tile(self.confidences[best], 2)


def count_rules(finder: PathFinder, facts: Facts, rng: np.random.Generator) -> Arrays:
    """A rule's hits are the facts of its relation that its path joins; its pairs, all that the path joins."""
    sample = facts if len(facts) <= _MOST_FACTS else rng.choice(facts, _MOST_FACTS, replace=False)
    keys, hits = _count_hits(finder, sample)
    hits = np.round(hits * len(facts) / len(sample)).astype(np.int64)
    codes, types = np.unique(keys // finder.relation_count, return_inverse=True)
    share = min(_MOST_PAIRS, _PAIRS_PER_FACT * len(facts)) / max(len(codes), 1)
    pairs = _count_pairs(finder, finder.steps(codes), share, rng)[types]
    return {"rule_keys": keys, "rule_hits": hits, "rule_pairs": np.maximum(pairs, hits)}


def _count_hits(finder: PathFinder, facts: Facts) -> tuple[Ids, Ids]:
    tallies = []
    facts = facts[np.argsort(facts[:, 1], kind="stable")]  # so that blocks share few rules
    for block in blocks(len(facts), 2048):
        relations = facts[block, 1]
        for paths in finder.between(facts[block], _PATHS_PER_FACT):
            other = paths.codes != relations[paths.rows] + 1  # a fact is no evidence for itself
            codes, types = np.unique(paths.codes[other], return_inverse=True)
            joined = np.sort(types * len(relations) + paths.rows[other])
            types, rows = np.divmod(joined[runs(joined)[0]], len(relations))
            keys = codes[types] * finder.relation_count + relations[rows]
            starts, counts = runs(keys)
            tallies.append(np.stack([keys[starts], counts]))
    keys, counts = np.concatenate(tallies, axis=1)
    keys, owners = np.unique(keys, return_inverse=True)
    hits = np.bincount(owners, counts).astype(np.int64)
    kept = np.sort(np.argsort(-hits, kind="stable")[: min(_MOST_RULES, (hits >= LEAST_HITS).sum())])
    return keys[kept], hits[kept]


def _count_pairs(finder: PathFinder, steps: Ids, share: float, rng: np.random.Generator) -> Ids:
    """Walks each type from ever more of its possible starts, until its share of the work is spent."""
    known = finder.known
    shuffled = rng.permutation(len(known))
    entities = known.entities[shuffled[np.argsort(known.relations[shuffled], kind="stable")]]
    sizes = finder.role_sizes
    firsts, available = (np.cumsum(sizes) - sizes)[steps[:, 0]], sizes[steps[:, 0]]
    tried, work, pairs = np.zeros(len(steps), np.int64), np.zeros(len(steps)), np.zeros(len(steps))
    while len(active := np.flatnonzero((tried < available) & (work < share))):
        more = np.minimum(np.maximum(tried, 16), available - tried)[active]
        owners, places = concatenated_ranges((firsts + tried)[active], more)
        for block in blocks(len(owners), 2048):
            types = active[owners[block]]
            rows, _, weights = finder.follow(entities[places[block]], steps[types], most=64)
            np.add.at(pairs, types, np.bincount(rows, weights, len(types)))
            np.add.at(work, types, np.bincount(rows, minlength=len(types)) + 1.0)
        tried[active] += more
    return np.round(pairs * available / tried).astype(np.int64)
