import numpy as np
import pytest
import torch
from toys import SMALL, towns, usable

import intse
from intse import IntseError
from intse.evaluation import measuring
from intse.evaluation.baselines import overlap_ranks, popularity_ranks
from intse.evaluation.metrics import evaluate
from intse.evaluation.ranking import rank
from intse.evaluation.scorer import Scorer
from intse.graph.answers import AnswerIndex, both_directions
from intse.graph.types import relation_types
from intse.models import Model, model_class
from intse.rules.statistics import GraphStatistics
from intse.settings import Architecture


class Tabled(Model):
    """Reads its scores from an (entity, relation, candidate) table."""

    def __init__(self, table):
        self.table = torch.as_tensor(np.array(table), dtype=torch.float32)
        super().__init__(self.table.shape[0], self.table.shape[1] // 2, Architecture(dimension=4))

    def forward(self, entities, relations, candidates=None):
        return self.table[entities, relations]


def same_for_every_query(scores):
    return Scorer(Tabled(np.broadcast_to(scores, (len(scores), 2, len(scores)))))


def brute_force(table, facts, known):
    relation_count = table.shape[1] // 2
    known = set(map(tuple, both_directions(known, relation_count).tolist()))
    ranks = []
    for s, r, o in both_directions(facts, relation_count).tolist():
        rivals = [table[s, r, e] for e in range(len(table)) if e != o and (s, r, e) not in known]
        ranks.append(1 + sum(score > table[s, r, o] for score in rivals) + rivals.count(table[s, r, o]) / 2)
    return ranks


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_ranks_equal_brute_force(seed, typed):
    rng = np.random.default_rng(seed)
    labelled = [(f"e{h}", f"r{r}", f"e{t}") for h, r, t in rng.integers([9, 3, 9], size=(80, 3))]
    kinds = {f"e{n}": f"kind{n}" for n in range(1, 9)}  # the first has none
    graph = intse.read({"train": labelled[:40], "test": labelled[40:]}, types=kinds if typed else None)
    known, types = AnswerIndex(graph.facts, 9, 3), relation_types(graph.entities, graph.train, 3)
    statistics = GraphStatistics(graph.sizes, graph.train, {}, types=types)
    popularity = np.zeros((9, 6, 9))
    for _, relation, answer in both_directions(graph.train, 3):
        popularity[:, relation, answer] += 1
    taken = (popularity > 0) | (np.arange(9) == 0) | (not typed)

    def expected(table):
        return brute_force(np.where(taken, table, -1), graph.test, graph.facts)

    table = rng.integers(4, size=(9, 6, 9))  # full of ties
    scorer = Scorer(Tabled(table), memory_budget=int(rng.integers(1, 400)))
    assert rank(scorer, graph.test, known, types=types).tolist() == expected(table)
    assert popularity_ranks(statistics, graph.test, known).tolist() == expected(popularity)
    cosines = statistics.overlap.cosines(*np.divmod(np.arange(54), 6)).dense(9).reshape(9, 6, 9)
    assert overlap_ranks(statistics, graph.test, known).tolist() == expected(
        cosines * (1 - np.eye(9))[:, None]
    )


def test_a_constant_model_scores_at_chance_and_the_tie_rule_is_named():
    graph = intse.read({"train": [("c", "r", "d"), ("d", "r", "e")], "test": [("a", "r", "b")]})
    ranks = rank(same_for_every_query([7] * 5), graph.test, AnswerIndex(graph.facts, 5, 1))
    result = evaluate(graph, {"test": ranks, "test.popularity": ranks}, "test")
    assert (result.mr, result.mrr) == (3, pytest.approx(1 / 3))
    assert "half" in result.to_dict()["ties"]


def test_answers_from_every_split_are_filtered():
    graph = intse.read({"train": [("a", "r", "x")], "valid": [("a", "r", "y")], "test": [("a", "r", "z")]})
    scorer = same_for_every_query([0, 3, 2, 1])
    assert rank(scorer, graph.test, AnswerIndex(graph.facts, 4, 1))[0] == 1
    assert rank(scorer, graph.test, None)[0] == 3


@pytest.mark.parametrize("scores", [[0, np.nan, 1], [0, 1, np.nan], [0, np.inf, 1]])
def test_a_nan_score_stops_evaluation(scores):
    with pytest.raises(IntseError, match="NaN"):
        rank(same_for_every_query(scores), np.array([[0, 0, 1]]), None)


@pytest.mark.parametrize("budget", [1, 20_000, 10**9])
def test_identical_entities_tie_whatever_the_chunk_size(budget):
    torch.manual_seed(0)
    model = model_class("intse")(67, 1, Architecture(dimension=50, filters=4, kernel=3)).eval()
    with torch.no_grad():
        model.entities.weight[66] = model.entities.weight[3]
    ranks = rank(Scorer(model, budget), np.array([[head, 0, 3] for head in range(40)]), None)
    assert (ranks[:40] % 1 == 0.5).all()


def test_many_entities_rank_the_same_under_a_small_memory_budget():
    torch.manual_seed(0)
    model = model_class("distmult")(200_000, 2, Architecture(dimension=8)).eval()
    for table in (model.entities, model.relations):  # whole numbers, which no product rounds
        table.weight.data = torch.randint(-20, 20, table.weight.shape).float()
    facts = np.random.default_rng(0).integers([200_000, 2, 200_000], size=(40, 3))
    known, sizes = AnswerIndex(facts, 200_000, 2), []
    unlimited = rank(Scorer(model, 10**12), facts, known)
    model.register_forward_hook(lambda _, __, scores: sizes.append(scores.nbytes))
    assert rank(Scorer(model, 2 << 20), facts, known).tolist() == unlimited.tolist()
    assert max(sizes) <= 2 << 20


def test_metrics_of_an_example_worked_on_paper():
    graph = intse.read(
        {"train": [("a", "has", "b"), ("a", "has", "c")], "test": [("a", "has", "d"), ("b", "is", "c")]}
    )
    ranks = np.array([1, 4, 2, 20.0])  # tails, then heads
    result = evaluate(graph, {"test": ranks, "test.popularity": ranks + 1}, "test", hits=[2])
    assert (result.mrr, result.mr, result.queries) == (pytest.approx(0.45), 6.75, 4)
    assert result.hits == {1: 0.25, 2: 0.5, 3: 0.5, 10: 0.75}
    assert {side: found.mr for side, found in result.by_direction.items()} == {"tail": 2.5, "head": 11}
    assert {name: found.mr for name, found in result.by_relation.items()} == {"has": 1.5, "is": 12}
    assert {name: found["head"].mr for name, found in result.by_category.items()} == {
        "1-to-n": 2,
        "1-to-1": 20,
    }
    assert result.mrr_interval == pytest.approx((0.15, 0.75))
    assert result.popularity.mr == 7.75
    assert result.by_relation["is"].popularity.mr == 13
    assert result.by_relation["is"].mrr_interval == pytest.approx(
        (0.019, 0.841), abs=1e-3
    )  # of 0, 0, 0.15, 1, 1
    assert evaluate(graph, {"test": ranks, "test.popularity": ranks}, "test", relation=1).mr == 12


def test_a_test_fact_with_an_unseen_entity_is_ranked_and_counted(tmp_path):
    test = [*towns()[-2:], ("a stranger", "speaks", "language0")]
    result = intse.train({"train": towns()[:-2], "test": test}, tmp_path, **SMALL, steps=2).evaluate()
    assert (result.facts, result.queries, result.unseen_facts) == (3, 6, 1)


def test_weights_are_saved_before_the_final_evaluation(tmp_path):
    def fail_in_evaluation(update):
        if update.task == "Evaluating":
            raise MemoryError

    with pytest.raises(MemoryError):
        intse.train(towns(), tmp_path / "run", **SMALL, steps=20, refit_share=0, progress=fail_in_evaluation)
    whole = intse.train(towns(), tmp_path / "whole", **SMALL, steps=20, refit_share=0)
    assert intse.load(tmp_path / "run").evaluate() == whole.evaluate()


def test_a_slow_model_ranks_a_sample_and_says_so(tmp_path, monkeypatch, caplog):
    settings = usable(**SMALL, model="convkb", steps=1, holdout=0.4, refit_share=0)
    whole = intse.train(towns(), tmp_path / "whole", **settings)
    monkeypatch.setattr(measuring, "_LEAST_VALUES", 1)
    monkeypatch.setattr(measuring, "_LEAST_FACTS", 20)
    run = intse.train(towns(), tmp_path / "sampled", **{**settings, "evidence": True})
    result, rows = run.evaluate(), run._saved.ranks["test.rows"]
    assert (result.facts, result.sampled_from, result.with_evidence) == (20, 30, None)
    assert result.mr == whole._saved.ranks["test"].reshape(2, -1)[:, rows].mean()
    assert "too slowly" in caplog.text
