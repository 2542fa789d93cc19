import os
import subprocess
import sys
from datetime import date
from random import Random

import pandas as pd
import pytest
from graph.samples import as_tsv, awkward_labels, numbered_facts, parts_of, random_facts

from intse.errors import IntseError
from intse.graph.inspection import inspect
from intse.graph.splitting import split
from intse.io import writing
from intse.io.reading import read
from intse.io.splits import split_by_date, split_to_folder

DISJOINT = [(f"a{number}", "r", f"b{number}") for number in range(10)]
DENSE = sorted(set(numbered_facts(Random(0), 215, 40, 1)))[:200]


def labels_of(facts):
    return {(place % 2, label) for fact in facts for place, label in enumerate(fact)}


def test_facts_that_share_no_entity_stay_in_training():
    assert parts_of(split(read(DISJOINT))) == [DISJOINT, [], []]


def test_the_command_refuses_when_nothing_can_be_held_out(tmp_path):
    with pytest.raises(IntseError, match=r"None of the 10 facts can be held out: .*entity or relation"):
        split_to_folder(DISJOINT, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_shortfall_is_reported(tmp_path):
    facts = [*DISJOINT, ("a0", "r", "b1"), ("a2", "r", "b3"), ("a2", "r", "b3")]
    summary = split_to_folder(facts, tmp_path, valid=0.25, test=0.25)
    assert (summary.valid_asked, summary.test_asked, summary.repeats) == (3, 3, 1)
    assert (summary.train, summary.valid, summary.test) == (10, 1, 1)


@pytest.mark.parametrize("seed", range(100))
def test_a_split_is_a_partition_that_covers_every_label_and_holds_out_what_it_can(seed):
    random = Random(seed)
    facts = set(numbered_facts(random, random.randint(1, 80), random.randint(1, 60), random.randint(1, 4)))
    valid, test = random.choice([(0.1, 0.1), (0.45, 0.45), (0, 0.3), (0.3, 0)])
    graph = read(facts)
    train, *held = parts = parts_of(split(graph, valid=valid, test=test, seed=seed))
    assert sorted(fact for part in parts for fact in part) == sorted(facts)
    assert all(part == sorted(part) for part in parts)
    assert labels_of(train) == labels_of(facts)
    assert all(share or not part for share, part in zip((valid, test), held, strict=True))
    assert all((t, r, h) in part or (t, r, h) not in facts for part in parts for h, r, t in part)
    if len(facts) - len(train) < (valid + test) * len(facts) - 3:
        # Every fact left is needed, even when all that might be its twins go with it.
        for head, _, tail in train:
            assert labels_of(fact for fact in train if {*fact[::2]} != {head, tail}) != labels_of(facts)


def test_a_million_facts_split_to_the_sizes_asked():
    numbers = pd.RangeIndex(1_000_000)
    table = pd.DataFrame({"head": numbers % 997, "relation": numbers % 7, "tail": 1000 + numbers % 1009})
    graph = split(read(table))
    assert (len(graph.train), len(graph.valid), len(graph.test)) == (800_000, 100_000, 100_000)


@pytest.mark.parametrize("seed", range(10))
def test_a_rare_relation_trains_and_is_named(tmp_path, seed):
    summary = split_to_folder([*DENSE, ("e1", "rare", "e2")], tmp_path, seed=seed)
    assert summary.untested_relations == ("rare",)
    assert ("e1", "rare", "e2") in parts_of(read(tmp_path))[0]


def test_a_seed_gives_the_same_files_in_any_process(saved, tmp_path):
    path = saved(as_tsv(DENSE))
    script = "import sys, intse.io.splits as s; s.split_to_folder(*sys.argv[1:], seed=1)"
    for hash_seed in "12":
        environment = {**os.environ, "PYTHONHASHSEED": hash_seed}
        subprocess.run(
            [sys.executable, "-c", script, path, tmp_path / hash_seed], env=environment, check=True
        )
    split_to_folder(path, tmp_path / "other", seed=2)
    first, second, other = (
        [file.read_bytes() for file in sorted((tmp_path / name).iterdir())] for name in ("1", "2", "other")
    )
    assert first == second != other


@pytest.mark.parametrize("seed", range(5))
def test_inverse_and_duplicate_twins_stay_together(seed):
    families = [[(h, "parent", t), (t, "child", h), (h, "mother", t)] for h, _, t in DENSE]
    graph = split(read(fact for family in families for fact in family), seed=seed)
    sides = {fact: side for side, part in enumerate(parts_of(graph)) for fact in part}
    assert all(len({sides[fact] for fact in family}) == 1 for family in families)
    assert (len(graph.valid), len(graph.test)) == pytest.approx((60, 60), abs=6)


@pytest.mark.parametrize("name", ["nations", "kinship", "umls"])
def test_dense_graphs_split_to_size_without_leaks(datasets, name):
    found = inspect(split(read(datasets / f"{name}.tar.gz")))
    assert (found.valid, found.test) == pytest.approx((found.facts / 10,) * 2, rel=0.1)
    assert (found.leaked, found.unseen_facts, found.facts_in_two_splits) == (0, 0, 0)


@pytest.mark.parametrize("options", [{"valid": -0.1}, {"test": 0.9}, {"test": float("nan")}, {"seed": -1}])
def test_impossible_shares_and_seeds_are_refused(options):
    with pytest.raises(IntseError, match="must"):
        split(read(DENSE), **options)


@pytest.mark.parametrize("seed", range(60))
def test_written_splits_are_read_back_exactly(tmp_path, seed):
    random = Random(seed)
    facts = random_facts(random, 40, awkward_labels(random, 6), awkward_labels(random, 2))
    graph = split(read(facts), seed=seed)
    writing.write_splits(graph, tmp_path)
    assert parts_of(read(tmp_path)) == parts_of(graph)


@pytest.mark.parametrize("first", ["head", "a"])
def test_a_fact_that_looks_like_a_header_is_written_safely(tmp_path, first):
    graph = read([(first, "r", "b"), ("head", "relation", "tail"), ("subject", "predicate", "object")])
    writing.write_splits(graph, tmp_path)
    assert parts_of(read(tmp_path)) == parts_of(graph)


def test_ordinary_labels_are_written_as_bare_lines(tmp_path):
    split_to_folder(DENSE, tmp_path)
    assert (tmp_path / "test.tsv").read_text() == as_tsv(parts_of(split(read(DENSE)))[2])


@pytest.mark.parametrize("name", ["test.tsv", "dev.txt"])
def test_existing_splits_are_never_overwritten(saved, tmp_path, name):
    path = saved("mine", name)
    with pytest.raises(IntseError, match="already exists"):
        split_to_folder(DENSE, tmp_path)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "mine")]


def test_a_failed_write_leaves_no_part_behind(tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(writing, "_lines", full_disk)
    with pytest.raises(IntseError, match="No space left"):
        split_to_folder(DENSE, tmp_path)
    assert not list(tmp_path.iterdir())


def dated(dates):
    """One fact a date, given oldest first and listed newest first."""
    return [("a", "r", f"t{number}", when) for number, when in enumerate(dates)][::-1]


@pytest.mark.parametrize(
    "dates",
    [
        ["2023-12-31", "2024-01-02", "2024-02-01"],
        ["2024-01-01T12:00+05:00", "2024-01-01T08:00Z", "2024-01-01 09:00"],
        ["31/12/2023", "02/01/2024", "01/02/2024"],
        ["12/31/2023", "1/2/2024 9:00 AM", "1/2/2024 1:00 PM"],
        ["2023", "2024-02", "2024/2/3"],
        ["31 Dec 2023", "January 2, 2024", "1-Feb-2024"],
        [9, 10, 100],
        [20231231, 20240102, 20240201],
        [date(2023, 12, 31), date(2024, 1, 2), date(2024, 2, 1)],
    ],
)
def test_the_oldest_facts_train(dates):
    graph = split_by_date(dated(dates), 4, valid=0.3, test=0.3)
    assert parts_of(graph) == [[("a", "r", f"t{number}")] for number in range(3)]


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (["01/02/2024", "02/01/2024"], "row 1: '02/01/2024' could have the day or the month first"),
        (["13/01/2024", "01/13/2024"], "other dates have the month first"),
        (["soon", "2024-01-01"], "row 2: 'soon' is not a date"),
        (["13/01/24", "14/01/24"], "four-digit year"),
        (["31122023", "13012024"], "is not a date"),
        (["", "2024-01-01"], "row 2: the date is empty"),
        (["2024", "2024"], "same moment"),
    ],
)
def test_unclear_dates_are_refused(tmp_path, dates, message):
    with pytest.raises(IntseError, match=message):
        split_to_folder(dated(dates), tmp_path, date_column=4)


def test_a_fact_dates_from_its_first_mention_or_its_twin(saved, caplog):
    rows = ["year,head,relation,tail", "1,a,r,b", "9,a,r,b", "9,b,r,a", "2,a,r,c", "3,c,r,d", "3,d,r,b"]
    graph = split_by_date(saved("\n".join(rows), "a.csv"), "year", valid=0.2, test=0.2)
    assert parts_of(graph) == [
        [("a", "r", "b"), ("b", "r", "a")],
        [("a", "r", "c")],
        [("c", "r", "d"), ("d", "r", "b")],
    ]
    assert "2 entities and 0 relations first appear after" in caplog.text


def test_one_relations_facts_are_held_out_with_their_twins_and_no_others():
    cures = [(f"drug{n % 10}", "cures", f"illness{n // 10}") for n in range(100)]
    others = [(f"drug{n % 10}", "causes", f"effect{n // 10}") for n in range(100)]
    graph = read([*cures, *others, *((tail, "cured_by", head) for head, _, tail in cures)])
    parts = split(graph, valid=0.1, test=0.2, relation=graph.relations.id_of("cures"))
    for facts, count in ((parts.valid, 10), (parts.test, 20)):
        assert sorted(fact[1] for fact in graph.label(facts)) == ["cured_by"] * count + ["cures"] * count
