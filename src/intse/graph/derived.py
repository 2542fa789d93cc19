"""Relations that follow from two others, as a gene's phenotypes do from its diseases and theirs.

A held-out fact of such a relation can be looked up rather than predicted, which flatters the figures.
"""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from intse.graph.answers import concatenated_ranges
from intse.graph.graph import Facts, Graph, Ids
from intse.graph.keys import merged_facts

LEAST_CONFIDENCE = 0.9  # the share of the pairs that a path joins, that are facts
LEAST_COVERAGE = 0.8  # the share of the relation's facts, that a path joins
LEAST_FACTS = 30
MOST_RELATIONS = 300  # the largest are examined
PROBES = 16  # facts of a relation, whose paths are the candidates
MOST_CANDIDATES = 4
MOST_HEADS = 2000  # from which a candidate is measured
MOST_PATHS = 1_000_000  # that one measurement follows


@dataclass(frozen=True)
class Derivation:
    """A step is a relation, or the inverse of one: its id plus the number of relations."""

    relation: int
    steps: tuple[int, int]
    confidence: float
    coverage: float


@dataclass(frozen=True)
class DerivedSummary:
    relation: str
    first: str
    second: str
    first_inverted: bool
    second_inverted: bool
    confidence: float
    coverage: float

    def sentence(self) -> str:
        first = self.first + " (reversed)" * self.first_inverted
        second = self.second + " (reversed)" * self.second_inverted
        return (
            f"{self.relation} follows from {first} and then {second}: that rule holds "
            f"{self.confidence:.0%} of the time, and gives {self.coverage:.0%} of its facts. "
            "This flatters the figures."
        )


def derived_notes(graph: Graph) -> list[str]:
    return [summary.sentence() for summary in derived_summaries(graph)]


def derived_summaries(graph: Graph) -> tuple[DerivedSummary, ...]:
    labels, count = graph.relations.labels, len(graph.relations)
    summaries = []
    for found in derived_relations(merged_facts(graph), *graph.sizes):
        first, second = found.steps
        names = labels[found.relation], labels[first % count], labels[second % count]
        summaries.append(
            DerivedSummary(*names, first >= count, second >= count, found.confidence, found.coverage)
        )
    return tuple(summaries)


def derived_relations(facts: Facts, entity_count: int, relation_count: int) -> list[Derivation]:
    """For each relation that has one, a path of two others that gives nearly just its facts."""
    if relation_count < 2:
        return []
    links = _Links(facts, entity_count, relation_count)
    matrix = lru_cache(16)(links.matrix)
    sizes = np.bincount(facts[:, 1], minlength=relation_count)
    random = np.random.default_rng(0)
    found = []
    for relation in np.argsort(-sizes, kind="stable")[:MOST_RELATIONS].tolist():
        if sizes[relation] < LEAST_FACTS:
            break
        for steps in _candidates(links, relation, random):
            matrices = [matrix(step) for step in (relation, *steps)]
            confidence = _share_of_pairs(matrices, random, of_paths=True)
            if confidence < LEAST_CONFIDENCE:
                continue
            coverage = _share_of_pairs(matrices, random, of_paths=False)
            if coverage >= LEAST_COVERAGE:
                found.append(Derivation(relation, steps, confidence, coverage))
                break
    return found


class _Links:
    """The facts in both directions: by entity, and as a sparse matrix for each step."""

    def __init__(self, facts: Facts, entity_count: int, relation_count: int) -> None:
        self.entity_count, self.relation_count = entity_count, relation_count
        heads, relations, tails = facts.T
        # Sorted by entity, then by neighbour, then by step.
        forwards = (heads * entity_count + tails) * 2 * relation_count + relations
        backwards = (tails * entity_count + heads) * 2 * relation_count + relations + relation_count
        self._keys = np.concatenate([forwards, backwards])
        self._keys.sort()
        self._facts = facts
        self._by_relation = np.argsort(relations.astype(np.min_scalar_type(relation_count)), kind="stable")
        self._starts = np.append(0, np.bincount(relations, minlength=relation_count).cumsum())

    def facts_of(self, relation: int) -> Facts:
        return self._facts[self._by_relation[self._starts[relation] : self._starts[relation + 1]]]

    def matrix(self, step: int) -> Any:
        from scipy import sparse

        heads, _, tails = self.facts_of(step % self.relation_count).T
        cells = (heads, tails) if step < self.relation_count else (tails, heads)
        return sparse.csr_array((np.ones(len(heads), bool), cells), (self.entity_count,) * 2)

    def paths(self, head: int, tail: int) -> tuple[Ids, Ids]:
        """The first and second step of every path from `head` to `tail`."""
        step_count = 2 * self.relation_count
        span = self.entity_count * step_count
        near, far = (
            self._keys[slice(*self._keys.searchsorted([end * span, (end + 1) * span]))]
            for end in (head, tail)
        )
        is_swapped = len(near) > len(far)  # a hub is searched, never walked
        if is_swapped:
            near, far, tail = far, near, head
        middles, near_steps = np.divmod(near % span, step_count)
        wanted = tail * span + middles * step_count
        starts = far.searchsorted(wanted)
        counts = far.searchsorted(wanted + step_count) - starts
        near_places, far_places = concatenated_ranges(starts, counts)
        steps = near_steps[near_places], far[far_places] % step_count
        from_head, from_tail = steps[::-1] if is_swapped else steps
        return from_head, (from_tail + self.relation_count) % step_count


def _candidates(links: _Links, relation: int, random: np.random.Generator) -> list[tuple[int, int]]:
    """The pairs of other steps that join most of a few of the relation's facts. Fewest paths first."""
    count = links.relation_count
    joined: Counter[int] = Counter()
    path_counts: Counter[int] = Counter()
    for head, _, tail in random.choice(links.facts_of(relation), PROBES, replace=False):
        first, second = links.paths(head, tail)
        others = (first % count != relation) & (second % count != relation)
        codes, counts = np.unique(first[others] * 2 * count + second[others], return_counts=True)
        joined.update(codes.tolist())
        path_counts.update(dict(zip(codes.tolist(), counts.tolist(), strict=True)))
    likely = [code for code in joined if joined[code] >= 0.6 * PROBES]
    likely.sort(key=lambda code: (-joined[code], path_counts[code]))
    return [divmod(code, 2 * count) for code in likely[:MOST_CANDIDATES]]


def _share_of_pairs(matrices: list[Any], random: np.random.Generator, of_paths: bool) -> float:
    """From a sample of heads: the share of joined pairs that are facts, or of facts that are joined."""
    facts, first, second = matrices
    heads = random.permutation(np.flatnonzero(np.diff((first if of_paths else facts).indptr)))[:MOST_HEADS]
    onward_counts = np.diff(second.indptr).astype(np.int64)
    path_counts = first[heads] @ onward_counts
    heads = heads[: max(1, path_counts.cumsum().searchsorted(MOST_PATHS))]
    middles, known = first[heads], facts[heads]
    if of_paths:  # paths through a hub take longest to follow, and plainly join too many pairs
        least_pairs = np.maximum.reduceat(onward_counts[middles.indices] - 1, middles.indptr[:-1]).sum()
        if known.nnz < LEAST_CONFIDENCE * least_pairs:
            return 0
    joined = middles @ second
    hits = joined.multiply(known).count_nonzero()
    if not of_paths:
        return float(hits / known.nnz)
    # A path back to its start, such as to one's parent's child, claims nothing.
    own = np.arange(len(heads)), heads
    returns = np.count_nonzero(joined[own] & ~known[own])
    return float(hits / max(joined.nnz - returns, 1))
