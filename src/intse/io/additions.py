"""Reading the facts that are added to a trained run, and the tables that describe their new entities."""

from collections.abc import Mapping
from dataclasses import replace

from intse.errors import IntseError
from intse.graph.graph import Graph
from intse.graph.verdicts import with_additions
from intse.io import reading, tables
from intse.io.facts import triples
from intse.io.options import ReadOptions
from intse.io.sources import Source

MOST_ADDED = 100_000


def read_additions(
    graph: Graph, added: int, facts: Source, described: Mapping[str, Source], options: ReadOptions
) -> tuple[Graph, int]:
    """The graph with them, and the count of rows `added` so far with theirs. Any source may be None."""
    encoding = options.get("encoding")
    if facts is not None and not (isinstance(facts, list | tuple) and not facts):
        table = reading.rows_of_facts(facts, options)
        added = _within_limit(added + len(table.rows))
        graph = with_additions(graph, triples(table.true_rows()), table.false_triples())
    if described["texts"] is not None:
        rows = tables.read_pairs(described["texts"], tables.TEXT, None, graph.entities.labels, encoding)
        texts = {
            graph.entities.label_of(key): text for key, text in tables.one_each(rows, tables.TEXT).items()
        }
        entities = graph.entities.extended(texts)
        added = _within_limit(added + len(entities) - len(graph.entities))
        graph = replace(graph, entities=replace(entities, texts={**texts, **entities.texts}))
    if described["types"] is not None or described["vectors"] is not None:
        read = reading.read(graph, types=described["types"], vectors=described["vectors"], encoding=encoding)
        entities = replace(graph.entities, types={**read.entities.types, **graph.entities.types})
        graph = replace(graph, entities=entities, vectors={**graph.vectors, **read.vectors})
    return graph, added


def _within_limit(added: int) -> int:
    if added > MOST_ADDED:
        raise IntseError(
            f"At most {MOST_ADDED:,} facts and texts can be added to a run, and these make {added:,}. "
            "Train on them instead, with --init-from."
        )
    return added
