"""Which row is a header, and which columns it names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

HEADER_SEARCH_ROWS = 30  # how far down titles may push a header
Column = str | int  # a name, or a position counted from 1
# As in head_id or edge_type. A head's type is not the head.
_QUALIFIER = re.compile(r"(id|label|name|entity|node|iri|uri)$|(?:(?<=relation)|(?<=ship)|(?<=edge))type$")


@dataclass(frozen=True)
class Layout:
    """The columns that a kind of file has, and the headers that people give them."""

    roles: tuple[str, ...]
    unmistakable: tuple[tuple[str, ...], ...] = ()  # each wins over any other column, the first most
    synonyms: tuple[tuple[str, ...], ...] = ()  # may be mixed with those, and with each other
    allows_more_columns: bool = False  # without a header to tell them apart

    def positions_in(self, cells: Sequence[str]) -> list[list[int]]:
        """For each role, the cells that could name it."""
        words = [_word(cell) for cell in cells]
        whole = [header for header in self.unmistakable if set(header) <= set(words)]
        headers = whole[:1] or self.headers

        def matches(names: set[str]) -> list[int]:
            exact = [at for at, word in enumerate(words) if word in names]
            return exact or [at for at, word in enumerate(words) if _QUALIFIER.sub("", word) in names]

        return [matches({header[role] for header in headers}) for role in range(len(self.roles))]

    @property
    def headers(self) -> tuple[tuple[str, ...], ...]:
        return self.unmistakable + self.synonyms

    def is_header(self, cells: Sequence[str]) -> bool:
        return all(self.positions_in(cells))


# Single letters are left out: "h r t" and "s p o" are as often facts in a small example.
FACTS = Layout(
    ("head", "relation", "tail"),
    unmistakable=(("head", "relation", "tail"), ("subject", "predicate", "object")),
    synonyms=(
        ("source", "type", "target"),
        ("subj", "pred", "obj"),
        ("src", "rel", "dst"),
        ("from", "relationship", "to"),
        ("start", "edge", "end"),
        ("source", "property", "destination"),
    ),
)
NAMES = Layout(
    ("label", "name"),
    unmistakable=(("id", "name"), ("label", "name"), ("entity", "name")),
    allows_more_columns=True,
)
TYPES = Layout(
    ("label", "type"),
    unmistakable=(("entity", "type"), ("id", "type"), ("label", "type")),
    allows_more_columns=True,
)
LABELS = Layout(("label",))


def _word(cell: str) -> str:
    return re.sub(r"[\W_]+", "", cell).casefold()


def position_of(column: Column) -> int | None:
    """The position, counted from 0, of a column given by number."""
    return int(column) - 1 if re.fullmatch(r"\s*-?[0-9]{1,9}\s*", str(column)) else None


def positions_named(name: str, cells: Sequence[str]) -> list[int]:
    """The cells that spell the name exactly or, if none does, in another case or with spaces round it."""
    exact = [at for at, cell in enumerate(cells) if cell == name]
    return exact or [
        at for at, cell in enumerate(cells) if cell.strip().casefold() == name.strip().casefold()
    ]
