"""Facts as TSV files that the reader gives back exactly."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from intse.errors import IntseError
from intse.graph.graph import SPLITS, Facts, Graph
from intse.io import doubts
from intse.io.files import split_named
from intse.io.grid import TEXT
from intse.io.headers import FACTS, HEADER_SEARCH_ROWS
from intse.io.staging import staged

log = logging.getLogger("intse")

FALSE_FILE = "false.tsv"
BATCH_FACTS = 2**18
_NEEDS_QUOTES = re.compile(r'[\t\r\n]|^["#?\ufeff]')


def refuse_existing_splits(folder: Path) -> None:
    """Any split file counts: beside ours, it would be read as part of the same graph."""
    if folder.is_dir() and (taken := [path for path in sorted(folder.iterdir()) if split_named(path.name)]):
        raise IntseError(f"{taken[0]} already exists. Choose another folder with --out.")


def write_splits(graph: Graph, folder: Path) -> None:
    """Write train.tsv, valid.tsv and test.tsv, and false.tsv if any facts are false: all, or none."""
    entities, relations = graph.entities.labels, graph.relations.labels
    if held_nul := next((label for label in (*entities, *relations) if "\0" in label), None):
        raise IntseError(f"The label {held_nul!r:.80} holds a NUL character, which text files cannot.")
    header = ""
    if not _is_plain(graph):
        # A space after it keeps the header apart from any fact that spells the same.
        relation = "relation"
        while relation in relations:
            relation += " "
        header = _quoted_line(("head", relation, "tail"))
        entities, relations = [*map(_quoted, entities)], [*map(_quoted, relations)]
    # Each label carries what follows it on its line.
    fields = [
        pa.array([label + ending for label in labels], TEXT)
        for labels, ending in ((entities, "\t"), (relations, "\t"), (entities, "\n"))
    ]
    with staged(folder) as scratch:
        for name in SPLITS:
            facts = graph.split(name)
            with (scratch / f"{name}.tsv").open("wb") as file:
                file.write(header.encode())
                for start in range(0, len(facts), BATCH_FACTS):
                    file.write(_lines(fields, facts[start : start + BATCH_FACTS]))
        if false := sorted(graph.verdicts.false):
            (scratch / FALSE_FILE).write_bytes("".join(map(_quoted_line, [FACTS.roles, *false])).encode())
    if false:
        log.info("The facts known to be false are in %s. Give it to --false.", folder / FALSE_FILE)


def _is_plain(graph: Graph) -> bool:
    """Whether the usual bare lines, which other tools expect, would be read back as they were."""
    top_facts = (fact for name in SPLITS for fact in graph.label(graph.split(name)[:HEADER_SEARCH_ROWS]))
    labels = (*graph.entities.labels, *graph.relations.labels)
    if any(map(FACTS.is_header, top_facts)) or any(map(_NEEDS_QUOTES.search, labels)):
        return False
    first, rest = graph.train[0], graph.train[1:]
    first_recurs = (rest[:, 1] == first[1]).any() or np.isin(rest[:, ::2], first[::2]).any()
    sample = np.concatenate([graph.train[rows] for rows in doubts.sampled_rows(len(graph.train))])
    labelled = [list(column) for column in zip(*graph.label(sample), strict=True)]
    return bool(first_recurs) and doubts.likely_order(*labelled) == doubts.AS_GIVEN


def _quoted(label: str) -> str:
    return '"' + label.replace('"', '""') + '"'


def _quoted_line(labels: Iterable[str]) -> str:
    return "\t".join(map(_quoted, labels)) + "\n"


def _lines(fields: list[pa.Array], facts: Facts) -> pa.Buffer:
    nothing = pa.scalar("", TEXT)
    lines = pc.binary_join_element_wise(*map(pa.Array.take, fields, facts.T.copy(), strict=True), nothing)
    return pc.binary_join(pa.LargeListArray.from_arrays([0, len(lines)], lines), nothing)[0].as_buffer()
