"""Reading facts that are added to a trained run."""

from typing import Unpack

from intse.errors import IntseError
from intse.graph.graph import Triple
from intse.io.facts import triples
from intse.io.options import ReadOptions
from intse.io.reading import _rows
from intse.io.sources import Source

MOST_FACTS = 100_000


def read_additions(
    source: Source, already: int, **options: Unpack[ReadOptions]
) -> tuple[list[Triple], list[Triple]]:
    """The true facts, and those marked false. They count towards the limit with those added `already`."""
    facts = _rows(source, options)
    if (count := already + len(facts.rows)) > MOST_FACTS:
        raise IntseError(
            f"At most {MOST_FACTS:,} facts can be added to a run, and {facts.rows.grid.origin} makes "
            f"{count:,}. Train on them instead, with --init-from."
        )
    facts = facts.marked()
    return triples(facts.true_rows()), facts.false_triples()
