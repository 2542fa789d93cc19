"""What a graph holds, and what in it would spoil the figures."""

from dataclasses import dataclass

import numpy as np

from intse.graph.answers import sorted_distinct
from intse.graph.categories import CATEGORIES, relation_categories
from intse.graph.derived import DerivedSummary, derived_summaries
from intse.graph.graph import SPLITS, Graph, Ids
from intse.graph.keys import keys_in, merged_facts
from intse.graph.twins import Twins

EXAMPLES = 5


@dataclass(frozen=True)
class RelationSummary:
    relation: str
    facts: int
    category: str


@dataclass(frozen=True)
class TwinSummary:
    kind: str  # "symmetric", "inverse" or "duplicate"
    first: str
    second: str  # the first again, if symmetric
    share: float  # of the larger relation's facts, that have their twin
    leaked: int  # valid and test facts whose twin is in train


@dataclass(frozen=True)
class Inspection:
    entities: int
    relations: int
    facts: int  # distinct, over all splits
    train: int
    valid: int
    test: int
    repeats: int  # rows dropped as copies of another in their split
    self_loops: int
    unseen_entities: int  # in valid or test, but not in train
    unseen_examples: tuple[str, ...]
    unseen_relations: int
    unseen_facts: int  # valid and test facts with an entity or relation that train lacks
    facts_in_two_splits: int
    leaked: int  # valid and test facts with any twin in train
    categories: dict[str, int]  # how many relations are of each
    twins: tuple[TwinSummary, ...]  # those that leak most first
    by_relation: tuple[RelationSummary, ...]  # the largest first
    false_facts: int
    columns: tuple[str | int | None, ...]  # head, relation and tail, as read; an edge list has no relation
    derived: tuple[DerivedSummary, ...]  # relations that follow from two others


def unseen_labels(graph: Graph) -> tuple[Ids, Ids]:
    """The entities, and the relations, that are in no training fact."""
    of_entities = np.bincount(graph.train[:, ::2].ravel(), minlength=len(graph.entities))
    of_relations = np.bincount(graph.train[:, 1], minlength=len(graph.relations))
    return np.flatnonzero(of_entities == 0), np.flatnonzero(of_relations == 0)


def inspect(graph: Graph) -> Inspection:
    facts = merged_facts(graph)
    keys = keys_in(graph, facts)
    in_split = np.zeros((len(SPLITS), len(facts)), bool)
    for members, name in zip(in_split, SPLITS, strict=True):
        members[np.searchsorted(keys, keys_in(graph, graph.split(name)))] = True
    trained, held_out = in_split[0], in_split[1] | in_split[2]

    new_entities, new_relations = unseen_labels(graph)
    has_unseen = np.isin(facts[:, ::2], new_entities).any(axis=1) | np.isin(facts[:, 1], new_relations)
    twins, leaked = _leaks(graph, Twins(facts, *graph.sizes), trained, held_out)
    categories = relation_categories(graph)
    sizes = np.bincount(facts[:, 1], minlength=len(graph.relations))
    return Inspection(
        entities=len(graph.entities),
        relations=len(graph.relations),
        facts=len(facts),
        train=len(graph.train),
        valid=len(graph.valid),
        test=len(graph.test),
        repeats=graph.repeats,
        self_loops=int((facts[:, 0] == facts[:, 2]).sum()),
        unseen_entities=len(new_entities),
        unseen_examples=tuple(graph.entities.labels[entity] for entity in new_entities[:EXAMPLES]),
        unseen_relations=len(new_relations),
        unseen_facts=int(has_unseen.sum()),
        facts_in_two_splits=int((in_split.sum(axis=0) > 1).sum()),
        leaked=leaked,
        categories={name: int((categories == index).sum()) for index, name in enumerate(CATEGORIES)},
        twins=twins,
        by_relation=tuple(
            RelationSummary(graph.relations.labels[at], int(sizes[at]), CATEGORIES[categories[at]])
            for at in np.argsort(-sizes, kind="stable").tolist()
        ),
        false_facts=len(graph.verdicts.false),
        columns=graph.columns,
        derived=derived_summaries(graph),
    )


def _leaks(
    graph: Graph, twins: Twins, trained: np.ndarray, held_out: np.ndarray
) -> tuple[tuple[TwinSummary, ...], int]:
    """Each pair of twin relations, and the number of held-out facts that any of them gives away."""
    one, other, pairs = twins.links()
    targets, sources, pairs = np.append(one, other), np.append(other, one), np.tile(pairs, 2)
    leaks = held_out[targets] & trained[sources]
    pairs, targets = np.divmod(sorted_distinct(pairs[leaks] * len(trained) + targets[leaks]), len(trained))
    found, labels = twins.relations, graph.relations.labels
    counts = np.bincount(pairs, minlength=len(found.codes))
    kinds = np.select([found.first == found.second, found.inverted], ["symmetric", "inverse"], "duplicate")
    summaries = tuple(
        TwinSummary(
            kind=str(kinds[at]),
            first=labels[found.first[at]],
            second=labels[found.second[at]],
            share=float(found.shares[at]),
            leaked=int(counts[at]),
        )
        for at in np.lexsort((-found.shares, -counts))
    )
    return summaries, len(sorted_distinct(targets))
