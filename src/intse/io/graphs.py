"""Tables of facts, joined into one graph."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from intse.errors import IntseError
from intse.graph.graph import Graph, Triple, Vocabulary
from intse.graph.verdicts import with_false_facts
from intse.io.benchmarks import is_built_in
from intse.io.columns import are_meant_for, parsed_columns
from intse.io.facts import EDGE, FactTable, read_rows, table_of_facts
from intse.io.grid import TEXT, Texts
from intse.io.headers import Column
from intse.io.ids import encode
from intse.io.lookalikes import warn_of_lookalikes
from intse.io.options import ReadOptions
from intse.io.rdf import NAME_PREDICATES, TEXT_PREDICATES, Literal, best_literals
from intse.io.selection import conditions
from intse.io.sources import Source, listed_sources, parts_of

log = logging.getLogger("intse")


def read_graph(source: Source, options: ReadOptions) -> Graph:
    splits: dict[str, list[list[Texts]]] = {}
    false: list[Triple] = []
    literals: list[Literal] = []
    titles: tuple[Column | None, ...] = ()
    sources = listed_sources(source)
    for split, facts in _tables(sources, options):
        rows = facts.true_rows(required=split == "train" and len(sources) == 1)
        splits.setdefault(split, []).append(rows.columns)
        false += facts.false_triples()
        literals += facts.literals
        titles = titles or facts.titles
    del facts, rows  # they hold the columns that were not read
    if not any(len(columns[0]) for columns in splits["train"]):
        raise IntseError("None of these files has a true fact.")
    graph, _ = encode({split: [*map(_joined, zip(*tables, strict=True))] for split, tables in splits.items()})
    warn_of_lookalikes(graph.entities)
    warn_of_lookalikes(graph.relations)
    names, texts = best_literals(literals, NAME_PREDICATES), best_literals(literals, TEXT_PREDICATES)
    entities = replace(
        graph.entities, names=of_known(names, graph.entities), texts=of_known(texts, graph.entities)
    )
    relations = replace(graph.relations, names=of_known(names, graph.relations))
    return with_false_facts(replace(graph, entities=entities, relations=relations, columns=titles), false)


def _joined(columns: Sequence[Texts]) -> Texts:
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], TEXT)


def of_known[Value](values: Mapping[str, Value], vocabulary: Vocabulary) -> dict[str, Value]:
    """Without the labels that the graph lacks."""
    return {label: values[label] for label in vocabulary.labels if label in values} if values else {}


def _tables(sources: Sequence[Source], options: ReadOptions) -> Iterator[tuple[str, FactTable]]:
    """Each table with its split. Of several files, each takes the options that name its own columns."""
    columns, where = parsed_columns(options.get("columns")), conditions(options.get("where"))
    unused = {*map(str, where), *(["--columns"] if columns else [])}
    for source in sources:
        train = None
        for split, grid, ignored_files in parts_of(source, options.get("encoding")):
            own_columns, own_where, edge = columns, where, EDGE
            if len(sources) > 1:
                table = table_of_facts(grid, columns, where)
                own_columns = columns if are_meant_for(table, columns) else ()
                own_where = [condition for condition in where if table.has(condition.column)]
                edge = Path(source).name.partition(".")[0] or EDGE
            unused -= {*map(str, own_where), *(["--columns"] if own_columns else [])}
            if train is None:
                facts = train = read_rows(grid, own_columns, own_where, edge=edge, doubtful=True)
                if not is_built_in(source):
                    log.info("%s", facts.summary(ignored_files))
            else:
                if train.table.header is None and train.positions == [0, 1] and train.table.width == 3:
                    own_columns = own_columns or (1, 2)  # a weighted edge list, like train
                facts = read_rows(grid, own_columns, own_where, edge=edge)
                if len(facts.rows) and len(facts.positions) != len(train.positions):
                    raise IntseError(f"Only one of {grid.origin} and the train split has relations.")
            yield split, facts
    if unused:
        raise IntseError(f"None of these files has the columns that {min(unused)} names.")
