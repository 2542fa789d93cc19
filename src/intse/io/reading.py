"""The one reader of facts, queries, candidates and display names."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Unpack
from unicodedata import normalize

import pyarrow.compute as pc

from intse.errors import IntseError, unknown
from intse.graph.graph import Graph, Query, Vocabulary
from intse.io.encoding import encode
from intse.io.headers import FACTS, LABELS, NAMES, TYPES, Column, Layout
from intse.io.options import ReadOptions, TableOptions
from intse.io.selection import Selection, select
from intse.io.sources import Source, grids_by_split, single_grid

log = logging.getLogger("intse")

ROWS_TO_DOUBT_A_FIRST_LINE = 3


def read(source: Source, **options: Unpack[TableOptions]) -> Graph:
    """Read a graph from a file, folder, archive, benchmark name, table, iterable or mapping of splits.

    `columns` gives the head, relation and tail, by name or by position from 1. `names` is a file or
    mapping of display names.
    """
    if isinstance(source, list) and len(source) == 1 and isinstance(source[0], str):
        source = source[0]
    graph = source if isinstance(source, Graph) else _read_graph(source, options.get("columns"))
    if (names := options.get("names")) is not None:
        graph = _with_names(graph, _read_names(names))
    if (table := options.get("types")) is not None:
        types: dict[str, tuple[str, ...]] = {}
        rows = _rows(table.items() if isinstance(table, Mapping) else table, TYPES)
        for label, kind in zip(*(texts.to_pylist() for texts in rows.columns), strict=True):
            types[label] = (*types.get(label, ()), kind)
        graph = replace(graph, entities=replace(graph.entities, types=types))
    if (texts := options.get("texts")) is not None:
        graph = replace(graph, entities=replace(graph.entities, texts=_read_names(texts)))
    if (false := options.get("false")) is not None:
        facts = graph.verdicts.false.union(zip(*read_triples(false), strict=True))
        graph = replace(graph, verdicts=replace(graph.verdicts, false=facts))
    return graph


def read_triples(source: Source, **options: Unpack[ReadOptions]) -> tuple[list[str], list[str], list[str]]:
    """Heads, relations and tails in the order of their rows, repeats included."""
    rows = _rows(source, FACTS, options.get("columns"))
    rows.refuse_blanks(FACTS.roles)
    heads, relations, tails = (texts.to_pylist() for texts in rows.columns)
    return heads, relations, tails


def read_queries(source: Source, **options: Unpack[ReadOptions]) -> list[Query]:
    """Rows with one field blank or `?`, which becomes None."""
    rows = _rows(source, FACTS, options.get("columns"))
    heads, relations, tails = (
        [None if text.strip() in ("", "?") else text for text in texts.to_pylist()] for texts in rows.columns
    )
    queries = list(zip(heads, relations, tails, strict=True))
    for row, query in enumerate(queries):
        if (count := query.count(None)) != 1:
            raise IntseError(f"{rows.place(row)}: a query has one field blank or '?', but this has {count}.")
    return queries


def read_labels(source: Source) -> list[str]:
    """One label a row."""
    return _rows(source, LABELS).columns[0].to_pylist()


def read_labels_of_type(source: Source, wanted: str, *, type_column: Column | None = None) -> list[str]:
    """From rows of a label and a type, the labels that have this type. A label may have several rows."""
    rows = _rows(source.items() if isinstance(source, Mapping) else source, TYPES)
    labels, types = (texts.to_pylist() for texts in rows.columns)
    # People type these by hand, so `Country ` is `country`.
    spellings = {kind for kind in set(types) if kind.strip().casefold() == wanted.strip().casefold()}
    if not spellings:
        raise unknown("type", wanted, types)
    return [label for label, kind in zip(labels, types, strict=True) if kind in spellings]


def checked_facts(rows: Selection, split: str = "train") -> Selection:
    """The rows, once they are known to be whole facts."""
    rows.refuse_blanks(FACTS.roles)
    if split == "train":
        if not len(rows):
            raise IntseError(f"{rows.grid.origin} has no facts.")
        _warn_of_unknown_header(rows)
    return rows


def _rows(source: Source, layout: Layout, columns: Sequence[Column] | None = None) -> Selection:
    rows = select(single_grid(source, layout), layout, columns)
    if not len(rows):
        log.warning("%s has no rows.", rows.grid.origin)
    return rows


def _read_graph(source: Source, columns: Sequence[Column] | None) -> Graph:
    splits = {
        split: checked_facts(select(grid, FACTS, columns), split).columns
        for split, grid in grids_by_split(source, FACTS)
    }
    graph, _ = encode(splits)
    _warn_of_lookalikes(graph.entities)
    _warn_of_lookalikes(graph.relations)
    return graph


def _warn_of_unknown_header(rows: Selection) -> None:
    """A first line that shares no label with the rest may be a header. Only the user can tell."""
    if rows.has_header or len(rows) < ROWS_TO_DOUBT_A_FIRST_LINE:
        return
    heads, relations, tails = rows.columns[:3]
    head, relation, tail = first = [texts[0].as_py() for texts in (heads, relations, tails)]
    searches = [(relations, relation), (heads, head), (tails, tail), (heads, tail), (tails, head)]
    if all(pc.index(texts[1:], label).as_py() < 0 for texts, label in searches):
        log.warning(
            "%s was read as a fact, though its labels occur nowhere else. If it is a header, "
            "use --columns %r.",
            rows.place(0),
            ",".join(first)[:200],
        )


def _warn_of_lookalikes(vocabulary: Vocabulary) -> None:
    """Stray spaces and accents in another Unicode form make two labels of one, invisibly."""
    plain_forms = {
        label: plain
        for label in vocabulary.labels
        if (plain := " ".join(normalize("NFC", label).split())) != label
    }
    twins = vocabulary.find(plain_forms.values()) >= 0
    if lookalikes := list(compress(plain_forms, twins)):
        log.warning(
            "The %s %.80a differs only in spaces or Unicode form from %.80a (%d such in all). "
            "They are kept apart.",
            vocabulary.kind,
            lookalikes[0],
            plain_forms[lookalikes[0]],
            len(lookalikes),
        )


def _read_names(source: Source) -> dict[str, str]:
    rows = _rows(source.items() if isinstance(source, Mapping) else source, NAMES)
    names: dict[str, str] = {}
    for row, (label, name) in enumerate(zip(*(texts.to_pylist() for texts in rows.columns), strict=True)):
        if name.strip() and names.setdefault(label, name) != name:
            raise IntseError(f"{rows.place(row)}: {label!r:.80} already has the name {names[label]!r:.80}.")
    return names


def _with_names(graph: Graph, names: Mapping[str, str]) -> Graph:
    entities, relations = (
        replace(vocabulary, names={label: names[label] for label in vocabulary.labels if label in names})
        for vocabulary in (graph.entities, graph.relations)
    )
    if not entities.names and not relations.names:
        log.warning("No display name is for a label of this graph. Each row is a label, then its name.")
    return replace(graph, entities=entities, relations=relations)
