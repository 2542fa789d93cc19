from collections import Counter

import numpy as np
import pytest
import torch
from toys import batch_at

from intse.errors import IntseError
from intse.graph.answers import both_directions
from intse.models.bilinear import DistMult
from intse.settings import Settings
from intse.training.batch import on_device
from intse.training.batches import FactBatches, QueryBatches, SampledBatches
from intse.training.data import TrainingData
from intse.training.objective import Regularisers

ENTITIES = 30


def random_graph(seed):
    rng = np.random.default_rng(seed)
    facts = np.unique(rng.integers([5, 2, ENTITIES], size=(60, 3)), axis=0)
    answers = {}
    for entity, relation, answer in both_directions(facts, 2).tolist():
        answers.setdefault((entity, relation), set()).add(answer)
    return TrainingData((ENTITIES, 2), facts), answers


def epoch(batches, number=0):
    return [
        batch_at(batches, number * batches.steps_per_epoch + step) for step in range(batches.steps_per_epoch)
    ]


def queries(batch):
    return list(zip(batch.entities.tolist(), batch.relations.tolist(), strict=True))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("size", [2, 7, 1000])
def test_an_epoch_has_each_query_once_with_all_its_answers(seed, size):
    data, answers = random_graph(seed)
    found = []
    for batch in epoch(QueryBatches(data, Settings(batch_size=size, seed=seed))):
        assert len(batch.entities) > 1
        found += [(query, set(batch.columns[batch.rows == row])) for row, query in enumerate(queries(batch))]
    assert sorted(found) == sorted(answers.items())


def test_queries_are_drawn_and_weighted_by_their_answers():
    data, answers = random_graph(0)
    batches = QueryBatches(data, Settings(batch_size=1000, draw_power=0.5, weight_power=0.5))
    weight = Counter()
    for number in range(300):
        (batch,) = epoch(batches, number)
        for query, share in zip(queries(batch), batch.weights, strict=True):
            weight[query] += share / 300
    expected = {query: len(tails) / (2 * len(data.train)) for query, tails in answers.items()}
    assert weight == pytest.approx(expected, rel=0.1)


def test_a_shared_sample_marks_every_answer_that_it_holds():
    data, answers = random_graph(1)
    for batch in epoch(QueryBatches(data, Settings(batch_size=4, candidates=3))):
        assert len(batch.candidates) < ENTITIES
        for row, query in enumerate(queries(batch)):
            marked = set(batch.candidates[batch.columns[batch.rows == row]])
            assert batch.answers[row] in marked
            assert marked == answers[query] & set(batch.candidates)
            assert batch.shares[batch.rows == row].sum() == pytest.approx(1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("candidates", [0, 3])
@pytest.mark.parametrize("by_relation", [False, True])
def test_an_epoch_of_1_vs_all_has_each_fact_once_from_each_end(seed, candidates, by_relation):
    data, answers = random_graph(seed)
    settings = Settings(batch_size=8, candidates=candidates, by_relation=by_relation, seed=seed)
    found = []
    for batch in epoch(FactBatches(data, settings)):
        marked = batch.columns if batch.candidates is None else batch.candidates[batch.columns]
        assert batch.rows.tolist() == list(range(len(batch.entities)))
        assert marked.tolist() == batch.answers.tolist()
        found += zip(queries(batch), marked.tolist(), strict=True)
    assert sorted(found) == sorted((query, answer) for query in answers for answer in answers[query])


def test_1_vs_all_states_the_chance_that_each_candidate_had():
    data, _ = random_graph(0)
    batches = FactBatches(data, Settings(batch_size=4, candidates=10))
    counted, steps = np.zeros(ENTITIES), 2000
    for step in range(steps):
        batch = batch_at(batches, step)
        counted[batch.candidates] += 1 / batch.chances
    assert counted / steps == pytest.approx(np.ones(ENTITIES), abs=0.15)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("negatives", [5, 1000])
def test_negatives_are_distinct_and_never_answers(seed, negatives):
    data, answers = random_graph(seed)
    facts = []
    for batch in epoch(SampledBatches(data, Settings(batch_size=16, negatives=negatives, seed=seed))):
        for query, (answer, *drawn) in zip(queries(batch), batch.candidates.tolist(), strict=True):
            assert len(set(drawn)) == min(negatives, ENTITIES - max(map(len, answers.values())))
            assert not set(drawn) & answers[query]
            facts.append((query, answer))
    assert sorted(facts) == sorted((query, answer) for query in answers for answer in answers[query])


def test_negatives_are_uniform():
    batches = SampledBatches(TrainingData((8, 1), np.array([[0, 0, 3], [0, 0, 4]])), Settings(negatives=2))
    drawn = np.concatenate(
        [(batch := batch_at(batches, step)).candidates[batch.entities == 0, 1:] for step in range(1000)]
    )
    assert np.bincount(drawn.ravel()) / drawn.size == pytest.approx(
        np.array([1, 1, 1, 0, 0, 1, 1, 1]) / 6, abs=0.02
    )


def test_a_graph_with_no_negatives_is_refused():
    with pytest.raises(IntseError, match="regime=1-n"):
        SampledBatches(TrainingData((2, 1), np.array([[0, 0, 0], [0, 0, 1]])), Settings())


def test_penalty_power_shifts_the_penalty_to_rare_entities_and_keeps_its_sum():
    # Entity 0 is in three facts, and the others in one. So their shares are as 1/4 to 1/2, of mean 3/8.
    data = TrainingData((4, 1), np.array([[0, 0, 1], [0, 0, 2], [0, 0, 3]]))
    settings = Settings(model="distmult", dimension=2, regime="1-n", penalty=0.1, penalty_power=1)
    batch = batch_at(QueryBatches(data, settings), 0)
    is_hub = np.column_stack([batch.entities, batch.answers]) == 0
    np.testing.assert_allclose(batch.penalty_scales**3, np.where(is_hub, 2 / 3, 4 / 3))

    model = DistMult(4, 1, settings)
    model.entities.initialise(lambda rows: rows.copy_(torch.tensor([[3.0, 0], [1, 0], [1, 0], [1, 0]])))
    model.relations.initialise(torch.nn.init.zeros_)
    penalty = Regularisers(model, settings)(model, on_device(batch, torch.device("cpu")))
    assert penalty.item() == pytest.approx(0.1 * (27 * 2 / 3 + 1 * 4 / 3))
