"""The default recipe follows a graph's size and the time allowed."""

import numpy as np
import pytest

from intse.graph.graph import Graph, Vocabulary
from intse.training.presets import resolve


def settings(entities, facts_each, speed=1, **chosen):
    facts = np.broadcast_to(np.zeros(3, np.int64), (entities * facts_each, 3))
    graph = Graph(Vocabulary("entity", range(entities)), Vocabulary("relation", ["r"]), facts, facts[:1])
    return resolve(graph, chosen, speed)


@pytest.mark.parametrize("facts_each", [2, 10])
def test_a_step_is_the_same_size_at_a_hundred_thousand_entities_and_a_million(facts_each):
    large, larger = (settings(entities, facts_each) for entities in (100_000, 1_000_000))
    assert large.row_rate == larger.row_rate > 0
    assert (large.candidates, large.batch_size) == (larger.candidates, larger.batch_size)
    assert large.candidates == 1000


def test_the_teacher_is_as_wide_as_the_time_for_each_fact_allows():
    widths = [settings(15_000, 20, time_limit=seconds).teacher_dimension for seconds in (0, 60, 600, 3600)]
    assert widths == [0, 0, 512, 1024]
    assert settings(5000, 7, time_limit=200).teacher_dimension == 0
    assert settings(50_000, 20, time_limit=600).teacher_dimension == 0
    assert settings(15_000, 20, speed=10, time_limit=60).teacher_dimension == 512


@pytest.mark.parametrize(
    "chosen", [{"teacher_dimension": 0}, {"steps": 100}, {"loss": "bce"}, {"model": "conve"}]
)
def test_without_a_teacher_the_network_keeps_its_regularisation(chosen):
    untaught = settings(15_000, 20, time_limit=3600, **chosen)
    assert (untaught.teacher_dimension, untaught.penalty, untaught.candidate_dropout) == (0, 0, 0.2)


def test_a_small_graph_is_regularised_less_in_a_few_seconds():
    assert [settings(2000, 20, time_limit=seconds).channel_dropout for seconds in (10, 60)] == [0, 0.2]


def test_a_distance_model_takes_a_loss_that_suits_the_regime():
    assert settings(100, 20, model="transe").loss == "adversarial"
    assert settings(100, 20, model="transe", regime="1-n").loss == "softmax"
