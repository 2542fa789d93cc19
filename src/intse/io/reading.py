"""The one reader of facts, queries, candidates, verdicts, and tables that describe labels."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Unpack

import pyarrow as pa

from intse.errors import IntseError, unknown
from intse.graph.graph import Graph, Query, Triple
from intse.graph.verdicts import with_false_facts
from intse.io import tables
from intse.io.columns import are_meant_for, parsed_columns
from intse.io.facts import FactTable, read_rows, table_of_facts, triples
from intse.io.graphs import read_graph
from intse.io.grid import is_blank
from intse.io.headers import FACTS, LABELS, QUERIES, Column, Layout
from intse.io.marks import NO, YES
from intse.io.options import ReadOptions, TableOptions
from intse.io.selection import Table, conditions
from intse.io.sources import Source, single_grid
from intse.io.vectors import read_vectors

log = logging.getLogger("intse")


def read(source: Source, **options: Unpack[TableOptions]) -> Graph:
    """Read a graph from files, a folder, archive, benchmark name, table, iterable or mapping of splits."""
    _check_keywords(options, TableOptions.__optional_keys__)
    graph = source if isinstance(source, Graph) else read_graph(source, options)
    if isinstance(source, Graph) and options.get("where"):
        raise IntseError("`where` chooses rows as a file is read, but this graph is already read.")
    graph = tables.with_descriptions(graph, options)
    if options.get("vectors") is not None:
        vectors = read_vectors(options["vectors"], graph.entities.labels, options.get("encoding"))
        graph = replace(graph, vectors=vectors)
    if options.get("false") is not None:
        graph = with_false_facts(graph, _read_false(options))
    pa.default_memory_pool().release_unused()  # or it keeps about twice the file's size
    return graph


def read_triples(source: Source, **options: Unpack[ReadOptions]) -> tuple[list[str], list[str], list[str]]:
    """Heads, relations and tails in the order of their rows, with repeats and rows that are marked false."""
    heads, relations, tails = rows_of_facts(source, options).rows.lists()
    return heads, relations, tails


def read_queries(source: Source, **options: Unpack[ReadOptions]) -> list[Query]:
    """Rows with one field blank or `?`, which becomes None."""
    rows = rows_of_facts(source, options, QUERIES).rows
    heads, relations, tails = (
        [None if text.strip() in ("", "?") else text for text in texts] for texts in rows.lists()
    )
    queries = list(zip(heads, relations, tails, strict=True))
    for row, query in enumerate(queries):
        if (count := query.count(None)) != 1:
            raise IntseError(f"{rows.place(row)}: a query has one field blank or '?', but this has {count}.")
    return queries


def read_verdicts(source: Source, **options: Unpack[ReadOptions]) -> tuple[list[Triple], list[Triple]]:
    """The accepted and the rejected facts of a table with a `verdict` column. Blank verdicts are skipped."""
    rows = rows_of_facts(source, options, QUERIES, extra="verdict").rows
    rows = rows.only(~is_blank(rows.columns[3]))  # first, so that a note under the table does no harm
    rows.check(FACTS.roles)
    verdicts: dict[Triple, bool] = {}
    for row, (fact, cell) in enumerate(zip(triples(rows), rows.columns[3].to_pylist(), strict=True)):
        verdict = cell.strip().casefold()
        if verdict not in YES and verdict not in NO:
            raise IntseError(
                f"{rows.place(row)}: {cell!r:.80} is no verdict. Write accept, reject or nothing."
            )
        if verdicts.setdefault(fact, verdict in YES) != (verdict in YES):
            raise IntseError(f"{rows.place(row)}: an earlier row has the opposite verdict on {fact!r:.200}.")
    return [fact for fact in verdicts if verdicts[fact]], [fact for fact in verdicts if not verdicts[fact]]


def read_labels(source: Source, *, encoding: str | None = None) -> list[str]:
    """One label a row."""
    table = Table.of(single_grid(source, LABELS, encoding), LABELS)
    if table.header is not None and table.width > 1:
        raise IntseError(
            f"{table.grid.origin} has the columns {table.listing()}. It needs just one, of labels."
        )
    rows = table.select([0], exact_width=1)
    rows.check(LABELS.roles)
    if not len(rows):
        log.warning("%s has no rows.", table.grid.origin)
    return rows.columns[0].to_pylist()


def read_labels_of_type(
    source: Source,
    wanted: str,
    *,
    type_column: Column | None = None,
    encoding: str | None = None,
    labels: Collection[str] = (),
) -> list[str]:
    """The labels that a table gives this type. In a wide table, the graph's `labels` find their column."""
    rows = tables.read_pairs(source, tables.TYPE, type_column, labels, encoding)
    typed, types = rows.lists()
    # People type these by hand, so `Country ` is `country`.
    spellings = {kind for kind in set(types) if kind.strip().casefold() == wanted.strip().casefold()}
    if not spellings:
        raise unknown("type", wanted, types)
    return [label for label, kind in zip(typed, types, strict=True) if kind in spellings]


def _check_keywords(options: Mapping[str, object], known: Collection[str]) -> None:
    if stray := options.keys() - set(known):
        raise unknown("option", min(stray), known)
    for kind in ("name", "type", "text"):
        if options.get(f"{kind}_column") is not None and options.get(f"{kind}s") is None:
            raise IntseError(f"--{kind}-column chooses a column of --{kind}s, which was not given.")


def rows_of_facts(
    source: Source, options: ReadOptions, layout: Layout = FACTS, extra: str | None = None
) -> FactTable:
    _check_keywords(options, ReadOptions.__optional_keys__)
    grid = single_grid(source, layout, options.get("encoding"))
    columns, where = parsed_columns(options.get("columns")), conditions(options.get("where"))
    facts = read_rows(grid, columns, where, layout=layout, extra=extra)
    if not len(facts.rows):
        log.warning("%s has no rows.", grid.origin)
    return facts


def _read_false(options: TableOptions) -> list[Triple]:
    """All its rows or, where a column marks them, the false ones. It takes --columns if it has them."""
    grid = single_grid(options["false"], FACTS, options.get("encoding"))
    columns = parsed_columns(options.get("columns"))
    fits = are_meant_for(table_of_facts(grid, columns, []), columns)
    facts = read_rows(grid, columns if fits else (), [])
    false = facts.false_triples() if facts.marks.positions else triples(facts.rows)
    log.info(f"Read {len(false):,} facts known to be false from {grid.origin}.")
    return false
