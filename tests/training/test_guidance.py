"""What a target, types and known false facts do to training."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from toys import SMALL, batch_at, gradients_of, split_towns, towns, with_types_and_false

import intse
from intse import IntseError
from intse.models.weights import new_model
from intse.settings import Settings
from intse.training.batch import on_device
from intse.training.batches import REGIMES
from intse.training.data import TrainingData
from intse.training.distillation import Distillation
from intse.training.losses import LOSSES
from intse.training.planning import settings_for
from intse.training.step import TrainStep
from intse.training.validation import Validator

GRAPH = with_types_and_false(split_towns())
DATA = TrainingData.of(GRAPH)
CPU = torch.device("cpu")


def test_a_single_files_held_out_facts_are_a_share_of_the_target_alone(tmp_path):
    graph = intse.read(towns())
    graph = replace(graph, relations=replace(graph.relations, names={"speaks": "Is Fluent In"}))
    run = intse.train(graph, tmp_path, **SMALL, steps=1, target="Is Fluent In", holdout=0.25)
    assert run.settings.target == "speaks"
    for facts in (run.graph.valid, run.graph.test):
        assert [relation for _, relation, _ in run.graph.label(facts)] == ["speaks"] * 6
    assert intse.train(graph, tmp_path, resume=True, target="Is Fluent In").settings == run.settings


def test_an_unknown_target_is_refused_with_suggestions(tmp_path):
    with pytest.raises(IntseError, match=r"Unknown relation 'Speaks'\. Did you mean 'speaks'"):
        intse.train(towns(), tmp_path / "run", target="Speaks")
    assert not (tmp_path / "run").exists()


def test_validation_keeps_to_the_target_and_to_its_types():
    data = replace(DATA, valid=GRAPH.facts, target=GRAPH.relations.id_of("near"))
    settings = settings_for(GRAPH, SMALL)
    validator = Validator(TrainStep(new_model(GRAPH, settings), data, settings), data.valid)
    assert [relation for _, relation, _ in GRAPH.label(validator.facts)] == ["near"] * 6
    assert validator.mrr() >= 1 / 6  # untrained, but there are only six towns


@pytest.mark.parametrize("regime", REGIMES)
def test_the_targets_examples_are_drawn_so_many_times_as_often(regime):
    target = GRAPH.relations.id_of("near")
    settings = Settings(target_weight=5, draw_power=1, negatives=2)
    batches = REGIMES[regime](replace(DATA, target=target), settings)
    relations = np.concatenate([batch_at(batches, step).relations for step in range(200)])
    assert np.mean(relations % 4 == target) == pytest.approx(5 * 6 / (5 * 6 + len(GRAPH.train) - 6), rel=0.05)


def cells(batch):
    """Each (query, candidate) as a fact, which may use an inverse relation."""
    candidates = np.arange(len(GRAPH.entities)) if batch.candidates is None else batch.candidates
    return np.stack(np.broadcast_arrays(batch.entities[:, None], batch.relations[:, None], candidates), 2)


@pytest.mark.parametrize(
    "chosen",
    [
        *({"regime": regime, "candidates": count} for regime in ("1-n", "1-vs-all") for count in (0, 2)),
        {"negatives": 16},
    ],
    ids=str,
)
def test_false_facts_are_among_their_querys_candidates_and_marked(chosen):
    settings = Settings(batch_size=4, **chosen)
    batches, marked = REGIMES[settings.regime](DATA, settings), 0
    for batch in map(partial(batch_at, batches), range(batches.steps_per_epoch)):
        rows, false = batches.false.answers_to(batch.entities, batch.relations)
        found = cells(batch)[batch.false_rows, batch.false_columns, 2]
        assert set(zip(batch.false_rows, found, strict=True)) == set(zip(rows, false, strict=True))
        marked += len(rows)
    assert marked >= 8


def test_sampled_negatives_have_the_relations_types_and_are_never_answers():
    batches = REGIMES["sampled"](DATA, Settings(negatives=20, batch_size=1000))
    negatives = cells(batch_at(batches, 0))[:, 1:].reshape(-1, 3)
    assert not batches.index.holds(negatives).any()
    assert DATA.types.allows(negatives[:, 1], negatives[:, 2]).mean() > 0.85  # uniform ones: under a half


@pytest.mark.parametrize("candidates", [0, 20])
@pytest.mark.parametrize("loss", ["softmax", "bce"])
def test_other_types_take_no_part_in_the_loss_and_false_facts_get_no_smoothing(loss, candidates):
    settings = Settings(smoothing=0.2, candidates=candidates, batch_size=16 if candidates else 1000)
    batches = REGIMES["1-n"](DATA, settings)
    drawn = next(batch for batch in map(partial(batch_at, batches), range(99)) if len(batch.false_rows))
    facts, batch = cells(drawn), on_device(drawn, CPU)
    allowed = torch.from_numpy(DATA.types.allows(facts[..., 1], facts[..., 2]))
    possible = allowed & ~torch.from_numpy(batches.false.holds(facts.reshape(-1, 3))).view(allowed.shape)
    scores = torch.randn(allowed.shape, generator=torch.Generator().manual_seed(0), requires_grad=True)
    answers = torch.zeros(allowed.shape).index_put_((batch.rows, batch.columns), batch.shares)
    if loss == "softmax":
        chances = batch.chances if candidates else torch.ones(())
        wanted = 0.8 * answers + 0.2 * F.normalize(possible / chances, p=1)
        by_query = -(wanted * (scores - chances.log()).masked_fill(~allowed, -1e9).log_softmax(1)).sum(1)
    else:
        wanted = 0.8 * answers.sign() + possible / 66
        by_query = (allowed * F.binary_cross_entropy_with_logits(scores, wanted, reduction="none")).mean(1)
    expected = batch.weights @ by_query
    found = LOSSES[loss](scores.detach(), batch, settings, 66)
    torch.testing.assert_close(found, (expected, *torch.autograd.grad(expected, scores)))


def test_a_teacher_that_believes_a_false_fact_does_not_teach_it():
    settings = settings_for(
        GRAPH,
        {**SMALL, "teacher_dimension": 8, "batch_size": 1000, "micro_batches": 1, "precision": "float32"},
    )
    step = TrainStep(new_model(GRAPH, settings), DATA, settings, Distillation)
    batch, gradients = batch_at(step.batches, 0), []
    false = torch.from_numpy(batch.false_rows), torch.from_numpy(batch.false_columns)
    step.objective.teacher.register_forward_hook(
        lambda _, __, scores: scores.index_put(false, torch.tensor(50.0))
    )
    step.model.register_forward_hook(lambda _, __, scores: scores.register_hook(gradients.append) and None)
    gradients_of(step, batch)
    assert len(batch.false_rows)
    assert (gradients[0][false] > 0).all()


def test_a_false_fact_is_not_trained_on_as_a_mirror_image():
    facts = np.array([[0, 0, 1], [1, 0, 0], [2, 0, 3], [3, 0, 2], [4, 0, 5], [4, 0, 6]])
    trained = TrainingData((7, 1), facts, false=np.array([[5, 0, 4]])).with_mirror_images(0.6).tolist()
    assert ([6, 0, 4] in trained, [5, 0, 4] in trained) == (True, False)
