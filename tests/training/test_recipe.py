"""The default recipe follows a graph's size and the time allowed."""

from dataclasses import asdict

import pytest

from intse.models import MODELS
from intse.settings import Settings
from intse.settings.recipe import GraphSize
from intse.settings.resolving import Circumstances, resolve


def settings(entities, facts_each, speed=1, on_gpu=False, **chosen):
    given = Circumstances(GraphSize(entities, 237, entities * facts_each), True, speed=speed, on_gpu=on_gpu)
    return resolve(chosen, given, MODELS).settings


@pytest.mark.parametrize("facts_each", [2, 10])
def test_a_step_is_the_same_size_at_a_hundred_thousand_entities_and_a_million(facts_each):
    large, larger = (settings(entities, facts_each) for entities in (100_000, 1_000_000))
    assert large.row_rate == larger.row_rate > 0
    assert (large.candidates, large.batch_size) == (larger.candidates, larger.batch_size)
    assert large.candidates == 1000


def test_the_teacher_is_as_wide_as_the_work_for_each_fact_allows():
    widths = [settings(15_000, 20, time_limit=seconds).teacher_dimension for seconds in (5, 30, 0, 600, 3600)]
    assert widths == [0, 256, 512, 1216, 1536]
    assert settings(50_000, 20, time_limit=600).teacher_dimension == 640
    assert settings(15_000, 20, speed=10, time_limit=60).teacher_dimension == 1216
    assert [settings(entities, 20).teacher_dimension for entities in (4000, 90_000)] == [0, 0]


def test_with_no_limit_a_gpu_does_more_in_whole_batches_and_every_cpu_the_same():
    cpu, gpu = settings(15_000, 20), settings(15_000, 20, speed=4, on_gpu=True)
    assert (gpu.steps, gpu.teacher_dimension) == (2 * cpu.steps, 2 * cpu.teacher_dimension)
    assert (cpu.micro_batches, gpu.micro_batches) == (4, 1)
    assert settings(15_000, 20, speed=0.3) == cpu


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


FB15K_237 = GraphSize(14_541, 237, 272_115)


@pytest.mark.parametrize(
    ("chosen", "more"),
    [
        ({}, {"holdout": 0.07}),
        ({"time_limit": 600}, {}),
        ({}, {"speed": 9, "on_gpu": True}),
        ({"time_limit": 600}, {"teacher_suits": False}),
        ({"model": "transe"}, {}),
        ({"preset": "paper"}, {}),
        ({}, {"parent": Settings(target="Cures"), "new_share": 0.02}),
    ],
    ids=str,
)
def test_restating_any_default_changes_nothing(chosen, more):
    given = Circumstances(FB15K_237, True, **more)
    usual = resolve(chosen, given, MODELS)
    for name, value in asdict(usual.settings).items():
        restated = resolve({**chosen, name: value}, given, MODELS)
        assert (restated.settings, restated.wants_teacher_trial) == (
            usual.settings,
            usual.wants_teacher_trial,
        )


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_the_networks_optimiser_does_not_decide_on_the_teacher(optimizer):
    assert settings(15_000, 20, time_limit=600, optimizer=optimizer).teacher_dimension == 1216


def test_each_value_is_recorded_under_the_reason_that_decided_it():
    resolution = resolve({"time_limit": 600, "filters": 5}, Circumstances(FB15K_237, True), MODELS)
    graph, teacher, user = resolution.decisions
    assert (graph.reason, graph.values["kernel"]) == ("the recipe for a large, dense graph", 5)
    assert (teacher.reason, teacher.values["dimension"]) == ("a teacher, sized to the budget", 242)
    assert (user.reason, user.values) == ("your choices", {"time_limit": 600, "filters": 5, "steps": 0})
    assert Settings(**graph.values, **teacher.values, **user.values) == resolution.settings


def test_an_update_is_shorter_and_gentler_unless_a_limit_is_given():
    given = Circumstances(FB15K_237, True, parent=Settings(), new_share=0.04)
    update, further = (resolve(chosen, given, MODELS).settings for chosen in ({}, {"time_limit": 60}))
    assert (update.steps, update.learning_rate) == (round(0.2 * 5314), pytest.approx(0.002))
    assert (further.steps, further.learning_rate) == (0, 0.01)


def test_a_setting_that_turns_the_teacher_off_is_named():
    reasons = [
        made.reason for made in resolve({"smoothing": 0.2}, Circumstances(FB15K_237, True), MODELS).decisions
    ]
    assert "no teacher, as it would share your smoothing" in reasons
