"""How to read a file of facts. Every function that reads one takes these keywords."""

from collections.abc import Sequence
from typing import Any, TypedDict


class ReadOptions(TypedDict, total=False):
    columns: Sequence[str | int] | None  # the head, relation and tail, by name or by position from 1


class TableOptions(ReadOptions, total=False):
    """Also the tables that describe a graph's labels."""

    names: Any
