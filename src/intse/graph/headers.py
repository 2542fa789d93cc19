"""Which row is a header, and which columns it names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

Column = str | int  # a name, or a position counted from 1


@dataclass(frozen=True)
class Layout:
    """The columns that a kind of file has, and the headers that people give them."""

    roles: tuple[str, ...]
    headers: tuple[tuple[str, ...], ...] = ()  # the likeliest first
    allows_more_columns: bool = False  # without a header to tell them apart

    def positions_in(self, cells: Sequence[str]) -> list[list[int]]:
        """For each role, the cells that could name it. A whole usual header wins over stray words."""
        words = [_word(cell) for cell in cells]
        choices = [[(word,) for word in header] for header in self.headers if set(header) <= set(words)]
        mixed = [tuple(header[role] for header in self.headers) for role in range(len(self.roles))]
        if choices:
            return [[at for at, word in enumerate(words) if word in role] for role in choices[0]]
        stems = [re.sub(r"(?<=.)(id|label|name|entity|node|type|iri|uri)$", "", word) for word in words]
        return [[at for at, stem in enumerate(stems) if stem in role] for role in mixed]

    def is_header(self, cells: Sequence[str]) -> bool:
        return all(self.positions_in(cells))


# Single letters are left out: "h r t" and "s p o" are as often facts in a small example.
FACTS = Layout(
    ("head", "relation", "tail"),
    (
        ("head", "relation", "tail"),
        ("subject", "predicate", "object"),
        ("source", "type", "target"),
        ("subj", "pred", "obj"),
        ("src", "rel", "dst"),
        ("from", "relationship", "to"),
        ("start", "edge", "end"),
        ("source", "property", "destination"),
    ),
)
NAMES = Layout(("label", "name"), (("id", "name"), ("label", "name"), ("entity", "name")), True)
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
