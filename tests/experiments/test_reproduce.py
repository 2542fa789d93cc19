import statistics

import pytest
from toys import SMALL, split_towns

import intse
from intse import IntseError
from intse.experiments.printed import FB, TABLES
from intse.training.step import TrainStep

QUICK = {**SMALL, "steps": 2}


@pytest.mark.parametrize("name", ["FB15k-237", "WN18RR"])
def test_table_2_matches_exactly(name, datasets):
    (row,) = intse.reproduce(2, datasets / f"{name}.tar.gz").rows
    assert row.dataset == name
    assert [figure.ours for figure in row.figures.values()] == [
        figure.printed for figure in row.figures.values()
    ]


def test_table_6_matches_to_the_digits_printed(datasets):
    figures = [row.figures["parameters"] for row in intse.reproduce(6, datasets / "FB15k-237.tar.gz").rows]
    assert [f.ours for f in figures] == [
        4_964_095,
        10_706_111,
        18_386_305,
        26_066_499,
        33_746_693,
        10_710_839,
    ]
    assert [f.printed for f in figures] == pytest.approx([f.ours for f in figures], rel=0.0015)


def test_table_4s_categories_average_to_table_3():
    counts = {"1-to-1": 192, "1-to-n": 1293, "n-to-1": 4185, "n-to-m": 14_796}
    rows = [row for row in TABLES[4].rows if row.settings["model"] == "interacte"]
    mean = statistics.fmean([row.printed[FB][0] for row in rows], [counts[row.within[0]] for row in rows])
    assert mean == pytest.approx(0.354, abs=0.002)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("paper")


@pytest.mark.parametrize("number", [3, 4, 5, 7, 8, 9])
def test_every_table_runs_on_any_graph_without_borrowing_printed_figures(number, out):
    result = intse.reproduce(number, split_towns(), out=out, **QUICK)
    assert [row.label for row in result.rows] == [row.label for row in TABLES[number].rows]
    assert all(figure.printed is None for row in result.rows for figure in row.figures.values())
    assert any(row.figures["mrr"].ours for row in result.rows)
    assert [row.label for row in result.rows if row.reconstructed] == ["DMACM", "KMAE", "JointE"] * (
        number == 3
    )


def test_seeds_give_a_mean_and_a_deviation_and_runs_are_shared(tmp_path, monkeypatch):
    result = intse.reproduce(9, split_towns(), out=tmp_path / "paper", seeds=[1, 2], **QUICK)
    alone = [
        intse.train(split_towns(), tmp_path / str(seed), **QUICK, seed=seed).evaluate().mrr for seed in (1, 2)
    ]
    figure = result.rows[1].figures["mrr"]
    assert (figure.by_seed, figure.ours, figure.deviation) == (
        alone,
        statistics.mean(alone),
        statistics.stdev(alone),
    )
    for text in (result.to_markdown(), result.to_latex()):
        for stated in ("your data", "Preset: default", "steps=2", "Seeds: 1, 2", f"{figure.ours:.3f}"):
            assert stated in text
    assert r"batch\_size" in result.to_latex()

    intse.reproduce(8, split_towns(), out=tmp_path / "paper", seeds=[1], **QUICK)
    assert len(list((tmp_path / "paper").iterdir())) == 4 + 3
    monkeypatch.delattr(TrainStep, "run")
    assert intse.reproduce(9, split_towns(), out=tmp_path / "paper", seeds=[1, 2], **QUICK) == result


@pytest.mark.parametrize(
    ("number", "options", "message"),
    [
        (1, {}, "2 to 9"),
        (8, {"attention": "eca"}, "sets attention"),
        (9, {"seeds": [1, 1]}, "different seeds"),
    ],
)
def test_bad_requests_are_refused(number, options, message):
    with pytest.raises(IntseError, match=message):
        intse.reproduce(number, split_towns(), **options)
