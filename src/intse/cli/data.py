"""Commands on a graph alone."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from intse import api
from intse.cli.options import DataFiles, FalseFacts, Json, Reading, with_groups
from intse.cli.output import say, show_json, show_table

_MOST_ROWS = 10


@with_groups
def inspect(data: DataFiles, *, reading: Reading, false: FalseFacts = None, json: Json = False) -> None:
    """Count a graph, and find what would spoil its results."""
    found = api.inspect(api.read(data, false=false, **reading))
    if json:
        return show_json(asdict(found))
    is_split = found.valid + found.test > 0
    say(f"{found.entities:,} entities, {found.relations:,} relations, {found.facts:,} facts")
    if is_split:
        say(f"Splits: {found.train:,} train, {found.valid:,} valid, {found.test:,} test")
    say("Relations by category: " + ", ".join(f"{count} {name}" for name, count in found.categories.items()))
    checks = {"Repeated rows removed": found.repeats, "Self-loops": found.self_loops}
    if found.false_facts:
        checks["Facts known to be false"] = found.false_facts
    if is_split:
        checks |= {
            "Entities missing from training": found.unseen_entities,
            "Relations missing from training": found.unseen_relations,
            "Held-out facts that use one": found.unseen_facts,
            "Facts in two splits": found.facts_in_two_splits,
            "Held-out facts with a twin in training": found.leaked,
        }
    say()
    show_table(["Check", "Count"], [(name, f"{count:,}") for name, count in checks.items()])
    if found.unseen_examples:
        say("Missing from training, for example: " + ", ".join(found.unseen_examples))
    for derived in found.derived:
        say()
        say(derived.sentence())
    if found.twins:
        twins = [(t.kind, t.first, t.second, f"{t.share:.0%}", f"{t.leaked:,}") for t in found.twins]
        title = f"Relations that give each other's facts away{_cut(len(twins))}"
        show_table(["Kind", "Relation", "Twin", "Overlap", "Leaked"], twins[:_MOST_ROWS], title)
    sizes = [(row.relation, f"{row.facts:,}", row.category) for row in found.by_relation]
    title = f"Relations by size{_cut(len(sizes))}"
    return show_table(["Relation", "Facts", "Category"], sizes[:_MOST_ROWS], title)


def _cut(count: int) -> str:
    return f" ({_MOST_ROWS} of {count:,}; --json has all)" if count > _MOST_ROWS else ""


@with_groups
def split(
    files: Annotated[list[str], Argument(metavar="FILE...", help="The facts to split.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where to write train.tsv, valid.tsv and test.tsv.")],
    valid: Annotated[float, Option(help="Share of the facts for validation.")] = 0.1,
    test: Annotated[float, Option(help="Share of the facts for testing.")] = 0.1,
    seed: Annotated[int, Option(help="Another seed gives another split.")] = 0,
    date_column: Annotated[str | None, Option(help="Test on the newest facts, by this column.")] = None,
    *,
    reading: Reading,
    json: Json = False,
) -> None:
    """Split a file into train, valid and test, with no leaks."""
    made = api.split(files, out, valid=valid, test=test, seed=seed, date_column=date_column, **reading)
    if json:
        return show_json(asdict(made))
    rows = [
        ("train", f"{made.train:,}", "-"),
        ("valid", f"{made.valid:,}", f"{made.valid_asked:,}"),
        ("test", f"{made.test:,}", f"{made.test_asked:,}"),
    ]
    show_table(["Split", "Facts", "Asked for"], rows)
    if made.repeats:
        say(f"Repeated rows removed: {made.repeats:,}")
    if untested := made.untested_relations:
        say(f"Relations with no test facts{_cut(len(untested))}: {', '.join(untested[:_MOST_ROWS])}")
    return say(f"Written to {out}")


COMMANDS = (inspect, split)
