"""The default recipe follows a graph's size and the time allowed."""

from dataclasses import asdict, replace

import numpy as np
import pytest

from intse.models import MODELS
from intse.models.weights import outline
from intse.settings import Settings
from intse.settings.graph_size import GraphSize
from intse.settings.resolving import Circumstances, resolve
from intse.training.distillation import teacher_settings


def settings(entities, facts_each, speed=1, on_gpu=False, **chosen):
    facts = round(entities * facts_each)
    given = Circumstances(GraphSize(entities, 237, facts, facts // 2), True, speed=speed, on_gpu=on_gpu)
    return resolve(chosen, given, MODELS).settings


@pytest.mark.parametrize("facts_each", [2, 10])
def test_a_step_is_the_same_size_at_a_hundred_thousand_entities_and_a_million(facts_each):
    large, larger = (settings(entities, facts_each) for entities in (100_000, 1_000_000))
    assert large.row_rate == larger.row_rate > 0
    assert (large.candidates, large.batch_size) == (larger.candidates, larger.batch_size)
    assert large.candidates == 1000


def test_the_teacher_is_as_wide_as_the_work_for_each_fact_allows():
    runs = [settings(14_500, 20, time_limit=seconds) for seconds in (1, 10, 0, 200, 3600)]
    assert [run.teacher_dimension for run in runs] == [0, 176, 240, 752, 1024]
    assert [run.dimension for run in runs[1:]] == [176, 240, 752, 1024]
    assert settings(14_500, 20, speed=10, time_limit=1) == replace(runs[1], time_limit=1)
    assert [settings(entities, 20).teacher_dimension for entities in (900, 2000, 50_000, 90_000)] == [
        0,
        512,
        240,
        0,
    ]


@pytest.mark.parametrize(
    ("chosen", "share"),
    [
        ({}, 0.97),
        ({"dimension": 128}, 0.65),
        ({"teacher_dimension": 1000}, 0.65),
        ({"last_relu": True}, 0.65),
        ({"filters": 3}, 0.5),
        ({"model": "conve", "teacher_dimension": 242}, 0.5),
        ({"time_limit": 25}, 0.92),  # the network's steps take three times as long
    ],
    ids=str,
)
def test_a_network_that_starts_with_less_of_the_teacher_gets_more_of_the_budget(chosen, share):
    assert settings(14_500, 20, **chosen).teacher_share == share


@pytest.mark.parametrize(
    ("chosen", "shape"),
    [
        ({}, (4, 4)),
        ({"dimension": 128}, (4, 4)),
        ({"filters": 16}, (4, 16)),
        ({"dimension": 101}, (0, 8)),
        ({"kernel": 11}, (0, 8)),
        ({"padding": "zero"}, (0, 8)),
        ({"grid_height": 0}, (0, 8)),
        ({"preset": "paper-network"}, (0, 96)),
    ],
    ids=str,
)
def test_a_taught_network_is_a_strip_unless_that_would_keep_it_from_imitating(chosen, shape):
    run = settings(14_500, 20, **chosen)
    assert (run.grid_height, run.filters) == shape
    assert run.can_imitate


def test_a_query_with_fewer_answers_gives_the_teacher_a_stronger_penalty():
    sizes = (GraphSize(20_000, 10, 100_000, queries) for queries in (20_000, 50_000, 200_000))
    assert [resolve({}, Circumstances(size, True), MODELS).settings.penalty for size in sizes] == [
        0.02,
        0.05,
        0.08,
    ]


def test_a_long_run_holds_its_teacher_back():
    runs = [settings(14_500, 20, time_limit=seconds, regime="1-n") for seconds in (0, 30, 3600)]
    assert [(run.relation_loss, run.teacher_rate) for run in runs] == [
        (0.9, 0.045),
        (0.9, 0.04),
        (3.8, 0.01),
    ]


@pytest.mark.parametrize(
    ("entities", "queries", "chosen", "regime"),
    [
        (2000, 12_000, {"time_limit": 60}, "1-vs-all"),
        (2000, 12_000, {}, "1-n"),
        (2000, 12_000, {"time_limit": 10}, "1-n"),
        (2000, 30_000, {"time_limit": 60}, "1-n"),  # two answers to a query
        (10_000, 12_000, {"time_limit": 60}, "1-vs-all"),
        (20_000, 12_000, {"time_limit": 60}, "1-n"),
        (2000, 12_000, {"time_limit": 60, "regime": "1-n"}, "1-n"),
        (10_000, 12_000, {"regime": "1-vs-all"}, "1-vs-all"),
    ],
    ids=str,
)
def test_in_a_long_run_a_dense_graphs_teacher_takes_one_fact_at_a_time(entities, queries, chosen, regime):
    given = Circumstances(GraphSize(entities, 40, 30_000, queries), True)
    run = resolve(chosen, given, MODELS).settings
    teacher = teacher_settings(run)
    assert (run.regime, run.optimizer, run.schedule) == (regime, "adam", "linear")
    by_regime = {"1-n": ("adam", "linear", 3), "1-vs-all": ("adagrad", "plateau", 0)}
    assert (teacher.optimizer, teacher.schedule, teacher.start_rounds) == by_regime[regime]
    assert teacher.gradient_draws == (0 if (entities, regime) == (2000, "1-vs-all") else 32)
    assert teacher.dimension > 0


@pytest.mark.parametrize("seed", range(5))
def test_graphs_that_are_alike_get_rates_that_are_alike(seed):
    rng = np.random.default_rng(seed)
    for entities, facts_each in np.exp(rng.uniform(np.log([100, 1.5]), np.log([70_000, 40]), (50, 2))):
        one, other = (
            asdict(settings(round(entities * factor), facts_each * factor, teacher_dimension=0))
            for factor in (1, 1.01)
        )
        for name in ("learning_rate", "smoothing", "input_dropout", "embedding_decay", "relation_loss"):
            assert one[name] == pytest.approx(other[name], rel=0.05, abs=0.03)


def test_the_papers_network_is_trained_by_our_recipe():
    ours, papers = (
        resolve({"preset": preset}, Circumstances(FB15K_237, True), MODELS).settings
        for preset in ("paper-network", "paper")
    )
    assert (
        outline((14_541, 237), ours).parameter_count() == 10_710_839 - 14_541 * 201
    )  # it has no entity rows
    for name in ("dimension", "filters", "kernel", "reduction", "last_relu", "attention"):
        assert getattr(ours, name) == getattr(papers, name)
    assert (ours.loss, ours.schedule) == ("softmax", "linear")
    assert ours.teacher_dimension > 2 * ours.dimension


def test_with_no_limit_a_gpu_does_more_in_whole_batches_and_every_cpu_the_same():
    cpu, gpu = settings(15_000, 20), settings(15_000, 20, speed=4, on_gpu=True)
    assert (gpu.steps, gpu.teacher_dimension) == (2 * cpu.steps, 480)
    assert (cpu.micro_batches, gpu.micro_batches) == (4, 1)
    assert settings(15_000, 20, speed=0.3) == cpu


@pytest.mark.parametrize(
    "chosen", [{"teacher_dimension": 0}, {"steps": 100}, {"loss": "bce"}, {"model": "conve"}]
)
def test_without_a_teacher_the_network_keeps_its_regularisation(chosen):
    untaught = settings(15_000, 20, time_limit=3600, **chosen)
    assert (untaught.teacher_dimension, untaught.penalty, untaught.candidate_dropout) == (0, 0, 0.2)


def test_a_distance_model_takes_a_loss_that_suits_the_regime():
    assert settings(100, 20, model="transe").loss == "adversarial"
    assert settings(100, 20, model="transe", regime="1-n").loss == "softmax"


FB15K_237 = GraphSize(14_541, 237, 272_115, 149_689)


@pytest.mark.parametrize(
    ("chosen", "more"),
    [
        ({}, {"holdout": 0.07}),
        ({"time_limit": 600}, {}),
        ({}, {"speed": 9, "on_gpu": True}),
        ({"time_limit": 600}, {"teacher_suits": False}),
        ({"model": "transe"}, {}),
        ({"preset": "paper"}, {}),
        ({"preset": "paper-network"}, {}),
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
    assert settings(15_000, 20, time_limit=600, optimizer=optimizer).teacher_dimension == 1024


def test_each_value_is_recorded_under_the_reason_that_decided_it():
    resolution = resolve({"time_limit": 600, "filters": 5}, Circumstances(FB15K_237, True), MODELS)
    graph, _, teacher, user = resolution.decisions
    assert (graph.reason, graph.values["loss"]) == ("the recipe for the graph's size and density", "softmax")
    assert (teacher.reason, teacher.values["dimension"]) == ("a teacher, sized to the budget", 1024)
    assert (user.reason, user.values) == ("your choices", {"time_limit": 600, "filters": 5, "steps": 0})
    recorded = [pair for decision in resolution.decisions for pair in decision.values.items()]
    assert len(recorded) == len(dict(recorded))
    assert Settings(**dict(recorded)) == resolution.settings


def test_an_update_is_shorter_and_gentler_unless_a_limit_is_given():
    given = Circumstances(FB15K_237, True, parent=Settings(), new_share=0.04)
    update, further = (resolve(chosen, given, MODELS).settings for chosen in ({}, {"time_limit": 60}))
    assert (update.steps, update.learning_rate) == (round(0.2 * 5314), pytest.approx(0.002))
    assert (further.steps, further.learning_rate) == (0, 0.01)


def test_an_update_of_a_taught_run_keeps_its_objective_unless_it_trains_further():
    given = Circumstances(FB15K_237, True, parent=settings(14_500, 20), new_share=0.04)
    update, further = (resolve(chosen, given, MODELS).settings for chosen in ({}, {"time_limit": 60}))
    assert (update.input_dropout, update.candidate_dropout, further.input_dropout) == (0, 0, 0.2)
    assert (update.penalty, update.smoothing, further.penalty) == (given.parent.penalty, 0, 0)


def test_a_setting_that_turns_the_teacher_off_is_named():
    reasons = [
        made.reason for made in resolve({"smoothing": 0.2}, Circumstances(FB15K_237, True), MODELS).decisions
    ]
    assert "no teacher, as it would share your smoothing" in reasons
