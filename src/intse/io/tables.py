"""Tables that describe labels: their names, types or texts."""

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from intse.errors import IntseError
from intse.graph.graph import Graph, Vocabulary
from intse.io.grid import Grid, is_among, is_blank
from intse.io.headers import Column, Layout, word
from intse.io.lookalikes import are_known
from intse.io.options import TableOptions
from intse.io.rdf import NAME_PREDICATES, TEXT_PREDICATES, best_literals
from intse.io.selection import Selection, Table
from intse.io.sources import Source, single_grid

log = logging.getLogger("intse")

_KEY = re.compile(r"(.*(id|index|identifier))|entity|node|label|relation|iri|uri|curie|code|key")


@dataclass(frozen=True)
class Kind:
    name: str  # a column of just this name wins over the others that match
    pattern: str  # what else the column may be called
    predicates: Sequence[str] = ()  # that give it in RDF

    def positions_in(self, cells: Sequence[str]) -> list[int]:
        # Neo4j's :LABEL is a type.
        words = ["type" if cell.strip() == ":LABEL" else word(cell.removesuffix(":string")) for cell in cells]
        exact = [at for at, name in enumerate(words) if name == self.name]
        return exact or [at for at, name in enumerate(words) if re.fullmatch(self.pattern, name)]


NAME = Kind("name", r".*name|.*label|title|symbol", NAME_PREDICATES)
TYPE = Kind("type", r".*(type|kind|category)|types|class")
TEXT = Kind("text", r".*(text|description|definition)|desc|abstract|summary|comment", TEXT_PREDICATES)


def _is_header(cells: Sequence[str]) -> bool:
    described = {at for kind in (NAME, TYPE, TEXT) for at in kind.positions_in(cells)}
    keys = {at for at, cell in enumerate(cells) if _KEY.fullmatch(word(cell)) or word(cell) == "name"}
    return any(keys - {at} for at in described)


def _is_usual_header(cells: Sequence[str]) -> bool:
    """Stricter for a row of two cells, which could be `orchid, Genotype`."""
    filled = [word(cell) for cell in cells if cell.strip()]
    if len(filled) > 2:
        return _is_header(cells) or bool({"name", "type", "text", "description"} & set(filled))
    usual = r"(\w+[_ ])?(id|entity|node|relation|label|name|type|kind|category|class|text|description)"
    return _is_header(cells) and all(re.fullmatch(usual, cell.strip().lower()) for cell in cells if cell)


LAYOUT = Layout(("label", "value"), _is_usual_header, least_width=2)


def read_pairs(
    source: Source, kind: Kind, column: Column | None, labels: Collection[str], encoding: str | None
) -> Selection:
    """Rows of a label and its name, type or text. `labels` show which column has the labels."""
    if isinstance(source, Mapping):
        many, column = list | tuple | set | frozenset, None
        listed = {label: value if isinstance(value, many) else [value] for label, value in source.items()}
        source = [(label, value) for label in listed for value in listed[label]]
    grid = single_grid(source, LAYOUT, encoding)
    if grid.unit == "triple":
        grid = _literals_of(grid, kind)
    table = Table.of(grid, LAYOUT, [] if column is None else [column])
    value = _value_position(table, kind) if column is None else table.position(column)
    rows = table.select([_label_position(table, value, labels), value])
    rows.check(("label",) if kind is TEXT else ("label", kind.name), allow_blanks=True)
    return rows.only(~is_blank(rows.columns[1]))


def with_descriptions(graph: Graph, options: TableOptions) -> Graph:
    """With the names, types and texts that the options give. Labels that the graph lacks are ignored."""
    entities, relations, encoding = graph.entities, graph.relations, options.get("encoding")
    if (source := options.get("names")) is not None:
        labels = [*entities.labels, *relations.labels]
        names = one_each(_read_known(source, NAME, options.get("name_column"), labels, encoding), NAME)
        # Where entities and relations both count from 0, a label that is both means the entity.
        of_entities = {label: names.pop(label) for label in entities.labels if label in names}
        entities = replace(entities, names={**entities.names, **of_entities})
        relations = replace(relations, names={**relations.names, **names})
    if (source := options.get("relation_names")) is not None:
        rows = _read_known(source, NAME, None, relations.labels, encoding)
        relations = replace(relations, names={**relations.names, **one_each(rows, NAME)})
    if (source := options.get("types")) is not None:
        rows = _read_known(source, TYPE, options.get("type_column"), entities.labels, encoding)
        entities = replace(entities, types={**entities.types, **_types_of_each(rows, entities)})
    if (source := options.get("texts")) is not None:
        rows = _read_known(source, TEXT, options.get("text_column"), entities.labels, encoding)
        entities = replace(entities, texts={**entities.texts, **one_each(rows, TEXT)})
        graph = replace(graph, texts_are_given=True)
    return replace(graph, entities=entities, relations=relations)


def _read_known(
    source: Source, kind: Kind, column: Column | None, labels: Collection[str], encoding: str | None
) -> Selection:
    rows = read_pairs(source, kind, column, labels, encoding)
    origin, what = rows.grid.origin, kind.name
    rows = rows.only(are_known(origin, rows.columns[0], labels))
    if len(rows):
        label, value = (texts[0].as_py() for texts in rows.columns)
        log.info(f"Read {len(rows):,} {what}s from {origin}. First: {label!r:.80}, {value!r:.80}.")
    else:
        advice = f"Each row is a label, then its {what}."
        log.warning(f"{origin} has no {what} for a label of this graph. {advice}")
    return rows


def _types_of_each(rows: Selection, entities: Vocabulary) -> dict[str, tuple[str, ...]]:
    """People type these by hand, so `Country ` is `country`. The first spelling stands for the rest."""
    spellings = {kind.casefold(): kind for kinds in set(entities.types.values()) for kind in kinds}
    found: dict[str, set[str]] = {}
    for label, kind in zip(*rows.lists(), strict=True):
        found.setdefault(label, set()).add(spellings.setdefault(kind.strip().casefold(), kind.strip()))
    return {label: tuple(sorted(kinds)) for label, kinds in found.items()}


def one_each(rows: Selection, kind: Kind) -> dict[str, str]:
    values: dict[str, str] = {}
    for row, (label, value) in enumerate(zip(*rows.lists(), strict=True)):
        if values.setdefault(label, value) != value:
            raise IntseError(
                f"{rows.place(row)}: {label!r:.80} already has the {kind.name} {values[label]!r:.80}."
            )
    return values


def _literals_of(grid: Grid, kind: Kind) -> Grid:
    triples = zip(*grid.columns, grid.languages[2], strict=True)
    found = best_literals((triple for triple in triples if triple[3] is not None), kind.predicates)
    return Grid(grid.origin, [list(found), list(found.values())], ["id", kind.name])


def _value_position(table: Table, kind: Kind) -> int:
    header = table.header or ()
    found = kind.positions_in(header)
    if table.width <= 2 <= len(table.grid.columns):
        # A name can serve as a text, but neither is a type, and a type is no name.
        is_another_kind = (kind is TYPE and 1 in NAME.positions_in(header)) or (
            kind is NAME and 1 in TYPE.positions_in(header)
        )
        if found == [0] and _KEY.fullmatch(word(str(table.title(1)))):
            return 0
        if found == [1] or not is_another_kind:
            return 1
        found = []
    if len(found) == 1:
        return found[0]
    cause = f"The {kind.name} could be {' or '.join(repr(header[at]) for at in found)}." if found else ""
    raise IntseError(
        f"{table.grid.origin} has the columns {table.listing()}. {cause or f'None is named {kind.name!r}.'}\n"
        f"Choose one with --{kind.name}-column, by name or position."
    )


def _label_position(table: Table, value: int, labels: Collection[str]) -> int:
    """The column that has most of the graph's labels. Where that does not decide, the header does."""
    found = [at for at in range(max(table.width, min(len(table.grid.columns), 2))) if at != value]
    if len(found) > 1 and labels:
        counts = dict.fromkeys(found, 0)
        for at in filter(table.sample, found):
            texts = table.grid.texts(at)
            counts[at] = len(texts.filter(is_among(texts, labels)).unique())
        found = [at for at in counts if counts[at] == max(counts.values())]
        if not any(counts.values()):
            found = found[:1]
    if len(found) > 1:
        found = [at for at in found if _KEY.fullmatch(word(str(table.title(at))))] or found
    if found and (table.header is None or all(_are_same(table, found[0], at) for at in found[1:])):
        return found[0]
    raise IntseError(
        f"{table.grid.origin} has the columns {table.listing()}, and it is not clear which has the labels. "
        "Keep one column of labels."
    )


def _are_same(table: Table, one: int, other: int) -> bool:
    return table.grid.texts(one)[table.start :].equals(table.grid.texts(other)[table.start :])
