"""How to read a file of facts. Every function that reads one takes these keywords, and None means unset."""

from collections.abc import Sequence
from typing import Any, TypedDict


class ReadOptions(TypedDict, total=False):
    columns: Sequence[str | int] | None  # the head, relation and tail, by name or by position from 1
    where: Sequence[str] | str | None  # "COLUMN=VALUE" or "COLUMN!=VALUE": the rows to keep
    encoding: str | None  # of text files that have no byte-order mark


class TableOptions(ReadOptions, total=False):
    """Also the tables that describe a graph. Each is a file, a table, or a mapping from labels."""

    names: Any
    relation_names: Any
    types: Any
    texts: Any
    vectors: Any  # the user's own vector of each entity
    false: Any  # facts known to be false
    name_column: str | int | None
    type_column: str | int | None
    text_column: str | int | None
