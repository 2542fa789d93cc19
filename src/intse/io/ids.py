"""Labels to ids."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from intse.graph.graph import SPLITS, Graph, Ids, Vocabulary
from intse.graph.keys import distinct_facts, fact_keys
from intse.io import limits
from intse.io.grid import TEXT, Texts


def sorted_ids(columns: Sequence[Texts]) -> tuple[list[str], list[Ids]]:
    """The distinct texts of all the columns, sorted, and each column as positions among them."""
    chunks = [chunk for column in columns for chunk in column.chunks]
    encoded = pa.chunked_array(chunks, TEXT).dictionary_encode().chunks  # they share one dictionary
    order = pc.sort_indices(encoded[0].dictionary).to_numpy()  # UTF-8 sorts as Python's strings do
    ranks = np.empty(len(order), np.int32)  # small enough to stay in the processor's cache
    ranks[order] = np.arange(len(order))
    ids = np.concatenate([ranks.take(chunk.indices.to_numpy()) for chunk in encoded], dtype=np.int64)
    ends = np.cumsum([len(column) for column in columns])
    return encoded[0].dictionary.take(order).to_pylist(), np.split(ids, ends[:-1])


def encode(splits: Mapping[str, Sequence[Texts]]) -> tuple[Graph, dict[str, Ids]]:
    """The graph of each split's heads, relations and tails, and the key of every row that went in."""
    entities, ends = sorted_ids([columns[end] for columns in splits.values() for end in (0, 2)])
    relations, middles = sorted_ids([columns[1] for columns in splits.values()])
    counts = len(entities), len(relations)
    limits.check_id_space(*counts)
    keys = {
        name: fact_keys(heads, middle, tails, *counts)
        for name, heads, middle, tails in zip(splits, ends[::2], middles, ends[1::2], strict=True)
    }
    del ends, middles  # the largest arrays, and no longer needed
    train, valid, test = (distinct_facts(keys.get(name, np.empty(0, np.int64)), *counts) for name in SPLITS)
    repeats = sum(map(len, keys.values())) - len(train) - len(valid) - len(test)
    graph = Graph(
        Vocabulary("entity", entities), Vocabulary("relation", relations), train, valid, test, repeats
    )
    return graph, keys
