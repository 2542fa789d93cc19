"""Relation categories, from the mean number of heads per tail and of tails per head."""

from weakref import WeakKeyDictionary

import numpy as np

from intse.graph.answers import sorted_distinct
from intse.graph.graph import Graph, Ids
from intse.graph.keys import merged_facts

CATEGORIES = ("1-to-1", "1-to-n", "n-to-1", "n-to-m")
MANY = 1.5  # the mean from which an end counts as "n"


_counted: WeakKeyDictionary[Graph, Ids] = WeakKeyDictionary()  # every evaluation of a graph asks again


def relation_categories(graph: Graph) -> Ids:
    """For each relation, its index in `CATEGORIES`, counted over all splits."""
    if graph not in _counted:
        _counted[graph] = _count(graph)
    return _counted[graph]


def _count(graph: Graph) -> Ids:
    heads, relations, tails = merged_facts(graph).T
    count = len(graph.relations)
    sizes = np.bincount(relations, minlength=count)

    def has_many_per(entities: Ids) -> Ids:
        distinct = np.bincount(sorted_distinct(entities * count + relations) % count, minlength=count)
        return (sizes >= MANY * np.maximum(distinct, 1)).astype(np.int64)

    return 2 * has_many_per(tails) + has_many_per(heads)
