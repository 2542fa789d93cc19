"""Facts as single integers, which sort and compare far faster than rows."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from intse.graph.answers import sorted_distinct
from intse.graph.graph import Facts, Graph, Ids, Triple


def fact_keys(heads: Ids, relations: Ids, tails: Ids, entity_count: int, relation_count: int) -> Ids:
    return (heads * relation_count + relations) * entity_count + tails


def distinct_facts(keys: Ids, entity_count: int, relation_count: int) -> Facts:
    """The facts that the keys stand for, sorted and once each."""
    keys = sorted_distinct(keys)
    facts = np.empty((len(keys), 3), np.int64)
    np.divmod(keys, entity_count, out=(keys, facts[:, 2]))
    np.divmod(keys, relation_count, out=(facts[:, 0], facts[:, 1]))
    return facts


def keys_in(graph: Graph, facts: Facts) -> Ids:
    heads, relations, tails = facts.T
    return fact_keys(heads, relations, tails, *graph.sizes)


def merged_facts(graph: Graph) -> Facts:
    """The facts of every split, sorted, with one copy of any that two splits share."""
    if not graph.is_split:
        return graph.train
    return distinct_facts(keys_in(graph, graph.facts), *graph.sizes)


def are_stated(graph: Graph, facts: Facts) -> NDArray[np.bool_]:
    """Whether some split has each fact, which may have -1 for a label that the graph lacks."""
    return (facts >= 0).all(1) & np.isin(keys_in(graph, facts), keys_in(graph, graph.facts))


def stated(graph: Graph, triples: Collection[Triple]) -> frozenset[Triple]:
    """Those that some split has."""
    if not triples:
        return frozenset()
    facts = graph.ids(triples)
    return frozenset(graph.label(facts[are_stated(graph, facts)]))
