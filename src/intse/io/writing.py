"""Facts as TSV files that the reader gives back exactly."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from intse.errors import IntseError
from intse.graph.graph import SPLITS, Facts, Graph
from intse.io.files import split_named
from intse.io.grid import TEXT
from intse.io.headers import FACTS, HEADER_SEARCH_ROWS

BATCH_FACTS = 2**18
_NEEDS_QUOTES = re.compile(r'[\t\r\n]|^["\ufeff]')


def refuse_existing_splits(folder: Path) -> None:
    """Any split file counts: beside ours, it would be read as part of the same graph."""
    if folder.is_dir() and (taken := [path for path in sorted(folder.iterdir()) if split_named(path.name)]):
        raise IntseError(f"{taken[0]} already exists. Choose another folder with --out.")


def write_splits(graph: Graph, folder: Path) -> None:
    """Write train.tsv, valid.tsv and test.tsv: all three, or none."""
    entities, relations = graph.entities.labels, graph.relations.labels
    if held_nul := next((label for label in (*entities, *relations) if "\0" in label), None):
        raise IntseError(f"The label {held_nul!r:.80} holds a NUL character, which text files cannot.")
    header = ""
    if not _is_plain(graph):
        # A space after it keeps the header apart from any fact that spells the same.
        relation = "relation"
        while relation in relations:
            relation += " "
        header = "\t".join(map(_quoted, ("head", relation, "tail"))) + "\n"
        entities, relations = [*map(_quoted, entities)], [*map(_quoted, relations)]
    # Each label carries what follows it on its line.
    fields = [
        pa.array([label + ending for label in labels], TEXT)
        for labels, ending in ((entities, "\t"), (relations, "\t"), (entities, "\n"))
    ]
    written: list[Path] = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in SPLITS:
            path, facts = folder / f"{name}.tsv", graph.split(name)
            with path.open("xb") as file:
                written.append(path)
                file.write(header.encode())
                for start in range(0, len(facts), BATCH_FACTS):
                    file.write(_lines(fields, facts[start : start + BATCH_FACTS]))
        written.clear()
    except OSError as error:
        raise IntseError(f"Cannot write to {folder}: {error.strerror}.") from error
    finally:
        for path in written:
            path.unlink()


def _is_plain(graph: Graph) -> bool:
    """Whether the usual bare lines, which other tools expect, would be read back as they were."""
    top_facts = (fact for name in SPLITS for fact in graph.label(graph.split(name)[:HEADER_SEARCH_ROWS]))
    labels = (*graph.entities.labels, *graph.relations.labels)
    return not any(map(FACTS.is_header, top_facts)) and not any(map(_NEEDS_QUOTES.search, labels))


def _quoted(label: str) -> str:
    return '"' + label.replace('"', '""') + '"'


def _lines(fields: list[pa.Array], facts: Facts) -> pa.Buffer:
    nothing = pa.scalar("", TEXT)
    lines = pc.binary_join_element_wise(*map(pa.Array.take, fields, facts.T.copy()), nothing)
    return pc.binary_join(pa.LargeListArray.from_arrays([0, len(lines)], lines), nothing)[0].as_buffer()
