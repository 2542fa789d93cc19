"""Path rules: how often each type of path goes with each relation, and where the best ones lead."""

import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from intse.graph.answers import concatenated_ranges, sorted_distinct
from intse.graph.graph import Arrays, Facts, Ids
from intse.rules.arrays import (
    Floats,
    Integers,
    Map,
    best_in_groups,
    blocks,
    blocks_of_work,
    grouped,
    runs,
    totals,
)
from intse.rules.compiling import LOOK_UPS, loop
from intse.rules.following import follow
from intse.rules.lists import Lists, SparseRows, place_of, summed_lists
from intse.rules.paths import PathFinder, Paths

DOUBT = 5  # pairs added to every rule's count, so that two out of two is not certainty
LEAST_HITS = 2
_MOST_RULES = 200_000
_MOST_FACTS = 500_000
_PATHS_PER_FACT = 2048
# Pairs to count, shared between the path types. A type with more than its share has its count estimated.
_MOST_PAIRS, _PAIRS_PER_FACT = 20_000_000, 500
_STARTS_AT_ONCE = 4096
_RULES_FOLLOWED = 16
BEST_RULES = 3


def confidence(hits: Ids | Floats, pairs: Ids) -> Floats:
    return (hits / (pairs + DOUBT)).astype(np.float32)


class Support(NamedTuple):
    """What the paths of one length say of each fact."""

    paths: Floats  # how many there are
    total: Floats  # the sum of their rules' confidences
    weighted: Floats  # the same, where a path through well-connected entities says less
    rules: Floats  # how many distinct ones they follow
    noisy_or: Floats  # minus the log of the chance that none of those holds
    best: Floats  # (BEST_RULES, facts) confidences, the highest first


class PathRules:
    def __init__(self, finder: PathFinder, arrays: Arrays) -> None:
        self.finder = finder
        codes, relations = np.divmod(arrays["rule_keys"], finder.relation_count)
        relations, order = grouped(relations)
        self._codes = Lists.of(relations, codes[order], finder.relation_count)  # a rule is a place in these
        self.hits, self.pairs = arrays["rule_hits"][order], arrays["rule_pairs"][order]
        self.confidences = confidence(self.hits, self.pairs)
        self._surprises = -np.log1p(-self.confidences)

    def extended(self, finder: PathFinder) -> PathRules:
        """The same rules, followed through a finder that extends this one's."""
        rules = copy.copy(self)
        rules.finder, rules._best = finder, self._best
        return rules

    def matching(self, paths: Paths, relations: Ids) -> tuple[Ids, Ids]:
        """Which paths have a rule for their row's relation, and that rule."""
        rules = self._codes.places(relations[paths.rows], paths.codes)
        matched = np.flatnonzero(rules >= 0)
        return matched, rules[matched]

    def support(self, paths: Paths, relations: Ids) -> Support:
        sums = np.zeros((5 + BEST_RULES, len(relations)), np.float32)
        found = Support._make([*sums[:5], sums[5:]])
        rules = self._codes, self.confidences, self._surprises, np.zeros(len(self.confidences), np.int32)
        _weigh(paths.rows, paths.codes, paths.inner, relations, self.finder.degrees, *rules, found)
        return found

    def confidence_of(self, steps: Ids, conclusions: Ids) -> Floats:
        """For (paths, length) steps, and the relation or inverse that each is to imply."""
        finder, count = self.finder, self.finder.relation_count
        steps = np.where(conclusions[:, None] < count, steps, finder.inverse(steps[:, ::-1]))
        rules = self._codes.places(conclusions % count, finder.codes(steps))
        return np.append(self.confidences, 0)[rules]

    def answers(self, entities: Ids, relations: Ids) -> SparseRows:
        """(queries, entities): the summed confidence of each query's best rules that reach an entity."""
        bounds, steps, confidences = self._best
        asked, rules = concatenated_ranges(bounds[relations], np.diff(bounds)[relations])
        ends, _ = follow(self.finder, entities[asked], steps[rules], most=16)
        shape = len(entities), self.finder.entity_count
        return summed_lists(asked, np.arange(len(asked)), confidences[rules], ends, None, shape)

    @cached_property
    def _best(self) -> tuple[Ids, Ids, Floats]:
        """The best rules of each relation and then of each inverse: bounds, steps and confidences."""
        count = self.finder.relation_count
        relations = np.repeat(np.arange(count), self._codes.counts)
        order, places = best_in_groups(relations, self.confidences)
        best = order[places < _RULES_FOLLOWED]
        steps = self.finder.steps(self._codes.items[best])
        bounds = np.searchsorted(
            np.append(relations[best], relations[best] + count), np.arange(2 * count + 1)
        )
        return bounds, np.vstack([steps, self.finder.backwards(steps)]), np.tile(self.confidences[best], 2)


@loop(LOOK_UPS)
def _weigh(
    rows: Ids,
    codes: Ids,
    inner: Ids,
    relations: Ids,
    degrees: Ids,
    rule_codes: Lists,
    confidences: Floats,
    surprises: Floats,
    last_rows: Integers,
    found: Support,
) -> None:
    for path in range(len(rows)):
        row = rows[path]
        found.paths[row] += 1
        rule = place_of(rule_codes, relations[row], codes[path])
        if rule < 0:
            continue
        value, links = confidences[rule], 0
        for place in range(len(inner)):
            links += degrees[inner[place, path]]
        found.total[row] += value
        found.weighted[row] += value / np.sqrt(np.float32(max(links, 1)))
        if last_rows[rule] == row + 1:
            continue
        last_rows[rule] = row + 1
        found.rules[row] += 1
        found.noisy_or[row] += surprises[rule]
        for place in range(BEST_RULES):
            best = found.best[place, row]
            found.best[place, row], value = max(best, value), min(best, value)


def count_rules(finder: PathFinder, facts: Facts, rng: np.random.Generator, each: Map) -> Arrays:
    """A rule's hits are the facts of its relation that its path joins; its pairs, all that the path joins."""
    sample = facts if len(facts) <= _MOST_FACTS else rng.choice(facts, _MOST_FACTS, replace=False)
    keys, hits = _count_hits(finder, sample, each)
    hits = np.round(hits * len(facts) / len(sample)).astype(np.int64)
    codes, types = np.unique(keys // finder.relation_count, return_inverse=True)
    share = min(_MOST_PAIRS, _PAIRS_PER_FACT * len(facts)) / max(len(codes), 1)
    pairs = _count_pairs(finder, finder.steps(codes), share, rng, each)[types]
    return {"rule_keys": keys, "rule_hits": hits, "rule_pairs": np.maximum(pairs, hits)}


def _count_hits(finder: PathFinder, facts: Facts, each: Map) -> tuple[Ids, Ids]:
    facts = facts[grouped(facts[:, 1])[1]]  # so that blocks share few rules
    # A rule and a row of the block must fit in one integer.
    size = min(2048, 2**63 // (finder.code_base**finder.longest * finder.relation_count))

    def tally(block: slice) -> Ids:
        joined = []
        for paths in finder.between(facts[block], _PATHS_PER_FACT):
            relations = facts[block, 1].take(paths.rows)
            keys = (paths.codes * finder.relation_count + relations) * size + paths.rows
            joined.append(keys[paths.codes != relations + 1])  # a fact is no evidence for itself
        keys = sorted_distinct(np.concatenate(joined)) // size
        starts, counts = runs(keys)
        return np.stack([keys[starts], counts])

    tally(slice(0))  # lists the walks, before any threads would each do so
    keys, counts = np.hstack(list(each(tally, blocks(len(facts), size))))
    keys, owners = np.unique(keys, return_inverse=True)
    hits = np.bincount(owners, counts).astype(np.int64)
    kept = np.sort(np.argsort(-hits, kind="stable")[: min(_MOST_RULES, (hits >= LEAST_HITS).sum())])
    return keys[kept], hits[kept]


def _count_pairs(finder: PathFinder, steps: Ids, share: float, rng: np.random.Generator, each: Map) -> Ids:
    """Walks each type from ever more of its possible starts, until its share of the work is spent."""
    known = finder.known
    shuffled = rng.permutation(len(known))
    entities = known.entities[shuffled[grouped(known.relations[shuffled])[1]]]
    sizes = finder.role_sizes
    firsts, available = (np.cumsum(sizes) - sizes)[steps[:, 0]], sizes[steps[:, 0]]
    tried, work, pairs = np.zeros(len(steps), np.int64), np.zeros(len(steps)), np.zeros(len(steps))

    def walked(types: Ids) -> tuple[Floats, Floats]:
        owners, places = concatenated_ranges(firsts[types] + tried[types], more[types])
        ends, estimates = follow(finder, entities[places], steps[types[owners]], most=64)
        return totals(owners, estimates, len(types)), totals(owners, ends.counts + 1, len(types))

    while len(active := np.flatnonzero((tried < available) & (work < share))):
        more = np.minimum(np.clip(tried, 16, _STARTS_AT_ONCE), available - tried)
        groups = [active[block] for block in blocks_of_work(more[active], _STARTS_AT_ONCE)]
        new_pairs, new_work = np.hstack(list(each(walked, groups)))
        pairs[active] += new_pairs
        work[active] += new_work
        tried[active] += more[active]
    return np.round(pairs * available / tried).astype(np.int64)
