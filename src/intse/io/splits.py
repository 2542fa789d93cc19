"""Splitting a file into a folder of train, valid and test files."""

import logging
import os
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Unpack

import numpy as np

from intse.errors import IntseError
from intse.graph.graph import Graph
from intse.graph.inspection import unseen_labels
from intse.graph.splitting import sizes_asked, split, split_in_order
from intse.graph.verdicts import with_false_facts
from intse.io.columns import parsed_columns
from intse.io.dates import date_ranks
from intse.io.facts import read_rows
from intse.io.headers import FACTS, Column
from intse.io.ids import encode
from intse.io.options import ReadOptions
from intse.io.reading import read
from intse.io.selection import conditions
from intse.io.sources import Source, single_grid
from intse.io.writing import refuse_existing_splits, write_splits

log = logging.getLogger("intse")


@dataclass(frozen=True)
class SplitSummary:
    """Sizes are numbers of facts."""

    train: int
    valid: int
    test: int
    valid_asked: int
    test_asked: int
    repeats: int  # rows dropped as copies of another
    untested_relations: tuple[str, ...]  # those left with no test facts


def split_by_date(
    source: Source,
    date_column: Column,
    *,
    valid: float = 0.1,
    test: float = 0.1,
    **options: Unpack[ReadOptions],
) -> Graph:
    """The oldest facts train and the newest test. A fact dates from its first mention, or its twin's."""
    grid = single_grid(source, FACTS, options.get("encoding"))
    columns, where = parsed_columns(options.get("columns")), conditions(options.get("where"))
    facts = read_rows(grid, columns, where, extra=date_column, doubtful=True)
    log.info("%s", facts.summary())
    rows = facts.true_rows(required=True)
    rows.check((*FACTS.roles, "date"))
    dates = date_ranks(rows.columns[-1], rows.place)
    graph, row_keys = encode({"train": rows.columns})
    graph = with_false_facts(graph, facts.false_triples())
    rows_facts = np.unique(row_keys["train"], return_inverse=True)[1]
    graph = split_in_order(graph, rows_facts, dates, valid=valid, test=test)
    if any(unseen := [len(labels) for labels in unseen_labels(graph)]):
        log.warning("%d entities and %d relations first appear after the training dates.", *unseen)
    return graph


def split_to_folder(
    source: Source,
    out: str | os.PathLike[str],
    *,
    valid: float = 0.1,
    test: float = 0.1,
    seed: int = 0,
    date_column: Column | None = None,
    **options: Unpack[ReadOptions],
) -> SplitSummary:
    """Split at random, or by `date_column`, and write train.tsv, valid.tsv and test.tsv into `out`."""
    folder = Path(out).expanduser()
    refuse_existing_splits(folder)
    if sizes_asked(1, valid, test) == (0, 0):
        raise IntseError("The valid and test shares are both 0, so there is nothing to split.")
    if date_column is None:
        graph = split(read(source, **options), valid=valid, test=test, seed=seed)
        obstacle = "each, with its twins, is all that training would know of some entity or relation"
    else:
        graph = split_by_date(source, date_column, valid=valid, test=test, **options)
        obstacle = "they all date from the same moment"
    if not graph.is_split:
        raise IntseError(
            f"None of the {len(graph.train):,} facts can be held out: {obstacle}. "
            "Add facts, or train on all of them without metrics."
        )
    write_splits(graph, folder)
    sizes = len(graph.train), len(graph.valid), len(graph.test)
    tested = np.bincount(graph.test[:, 1], minlength=len(graph.relations))
    untested = tuple(compress(graph.relations.labels, tested == 0))
    return SplitSummary(*sizes, *sizes_asked(sum(sizes), valid, test), graph.repeats, untested)
