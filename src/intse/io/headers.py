"""Which row is a header, and which columns it names."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

HEADER_SEARCH_ROWS = 30  # how far down titles may push a header
Column = str | int  # a name, or a position counted from 1

# These win over any other column.
UNMISTAKABLE = (("head", "relation", "tail"), ("subject", "predicate", "object"))
# What people call a head and its tail.
ENDS = (
    ("head", "tail"),
    ("subject", "object"),
    ("subj", "obj"),
    ("start", "end"),
    ("node1", "node2"),
    ("from", "to"),
    ("src", "dst"),
    ("source", "target"),
    ("source", "destination"),
)
RELATIONS = {
    *("relation", "predicate", "type", "pred", "rel", "relationship", "edge", "property"),
    *("label", "metaedge", "interaction"),
}
MEASURES = {
    *("id", "weight", "score", "value", "count", "distance", "confidence", "probability", "rating"),
    *("time", "timestamp", "timeset", "date", "year"),
}
# As often a fact in a small example, so they count only in a row that is known to be a header.
LETTERS = (("s", "p", "o"), ("h", "r", "t"))
# As in head_id or edge_type. A head's type is not the head.
_ENDING = re.compile(
    r"(?<=.)(nodeid|id|label|name|entity|node|iri|uri)$|(?<=relation|tionship)type$|(?<=edge)type$|(?<=rel)type$"
)


@dataclass(frozen=True)
class Layout:
    """A kind of file."""

    roles: tuple[str, ...]
    is_header: Callable[[Sequence[str]], bool]
    least_width: int

    @property
    def usual_width(self) -> int:
        return len(self.roles)


def word(cell: str) -> str:
    """A column's name without case, punctuation, or what Neo4j puts round it: prey:END_ID(Animal)."""
    cell = re.sub(r"^\w+(?=:(START|END)_ID)", "", cell)
    return re.sub(r"(?<=\w)\s*\([^()]*\)\s*$|[\W_]+", "", cell).casefold()


def role_candidates(cells: Sequence[str]) -> list[list[int]]:
    """For the head, the relation and the tail, the cells that could name it."""
    words = [word(cell) for cell in cells]

    def among(names: set[str], forms: Sequence[str]) -> list[int]:
        return [at for at, form in enumerate(forms) if form in names]

    for header in UNMISTAKABLE + LETTERS:
        if set(header) <= set(words):
            return [among({name}, words) for name in header]
    stems = [_ENDING.sub("", name) for name in words]
    head_words, tail_words = {head for head, _ in ENDS}, {tail for _, tail in ENDS}
    heads, relations, tails = (among(names, stems) for names in (head_words, RELATIONS, tail_words))

    def without_details(found: list[int]) -> list[int]:
        """Beside `source`, `source_name` only describes it."""
        return [at for at in found if stems[at] == words[at] or stems[at] not in words]

    # But in source_id, target_id, source, the last may be where the fact came from.
    if among(head_words, words) and among(tail_words, words):
        heads, tails = without_details(heads), without_details(tails)
    return [heads, without_details(relations), tails]


def matching_ends(cells: Sequence[str], heads: Sequence[int], tails: Sequence[int]) -> list[tuple[int, int]]:
    """The heads and tails that are named as a pair, such as start_id and end_id."""
    return [
        (head, tail)
        for head in heads
        for tail in tails
        if any(word(cells[head]).replace(*pair, 1) == word(cells[tail]) for pair in ENDS)
    ]


def _is_header_of_facts(cells: Sequence[str]) -> bool:
    heads, relations, tails = role_candidates(cells)
    if not heads or not tails or len(word(cells[heads[0]])) == 1:
        return False
    # `head above tail` may be a fact.
    has_shape_of_fact = sorted(heads + tails) == [0, 2] and not any(map(str.strip, cells[3:]))
    has_shape_of_fact = has_shape_of_fact and word(cells[1]) not in MEASURES
    return bool(relations) or (not has_shape_of_fact and bool(matching_ends(cells, heads, tails)))


FACTS = Layout(("head", "relation", "tail"), _is_header_of_facts, least_width=2)
QUERIES = Layout(FACTS.roles, _is_header_of_facts, least_width=3)
LABELS = Layout(("label",), lambda _: False, least_width=1)


def is_saved_result(cells: Sequence[str]) -> bool:
    """Whether intse wrote this header: over predictions, or over the explorer's verdicts."""
    return {*FACTS.roles, "score", "known"} <= set(cells) or list(cells) == [*FACTS.roles, "verdict"]


def position_of(column: Column) -> int | None:
    """The position, counted from 0, of a column given by number."""
    return int(column) - 1 if re.fullmatch(r"\s*-?[0-9]{1,9}\s*", str(column)) else None


def positions_named(name: str, cells: Sequence[str]) -> list[int]:
    """The cells that spell the name exactly or, if none does, in another case or with marks before it."""

    def plain(text: str) -> str:
        return text.strip().lstrip("#? ").casefold()

    exact = [at for at, cell in enumerate(cells) if cell == name]
    return exact or [at for at, cell in enumerate(cells) if plain(cell) == plain(name)]
