"""One set of tests over every registered model, and every variant of IntSE."""

import numpy as np
import pytest
import torch
from formulas import FORMULAS
from toys import SMALL, split_towns, usable

import intse
from intse.evaluation.scorer import Scorer
from intse.models import MODELS, model_class
from intse.settings import Settings
from intse.settings.groups import SHAPING
from intse.storage.saved import SavedRun

VARIANTS = {name: {"model": name} for name in MODELS} | {
    name: {"model": "intse", "attention": name} for name in ("senet", "eca", "eca-prime", "sknet", "spatial")
}
every_model = pytest.mark.parametrize("chosen", VARIANTS.values(), ids=VARIANTS)
FB, WN = (14_541, 237), (40_943, 11)


def published(name, benchmark, sizes, **changes):
    model = model_class(name)
    with torch.device("meta"):
        return model(*sizes, Settings(**{**model.published[benchmark], **model.defining, **changes}))


def count(model):
    return sum(weight.numel() for weight in model.parameters())


@pytest.mark.parametrize(
    ("name", "changes", "expected"),
    [
        ("intse", {}, 10_710_839),
        ("interacte", {}, 10_706_111),
        ("interacte", {"permutations": 2}, 18_386_305),
        ("interacte", {"permutations": 3}, 26_066_499),
        ("interacte", {"permutations": 4}, 33_746_693),
        ("intse", {"attention": "senet"}, 10_706_111 + 4_728),
        ("intse", {"attention": "eca"}, 10_706_111 + 3),
        ("intse", {"attention": "eca-prime"}, 10_706_111 + 9_312),
        ("intse", {"attention": "sknet"}, 10_706_111 + 9_720),
        ("intse", {"attention": "spatial"}, 10_710_839 + 98),
        ("intse", {"reshaping": "stacked", "padding": "zero"}, 10_710_839),
        ("conve", {}, 4_964_095),
        ("conv-transe", {}, 7_004_904),
        ("convkb", {}, 1_491_370),
        ("jointe", {}, 4_978_814),
        ("kmae", {}, 6_912_149),
        ("dmacm", {}, 1_615_670),
        ("transe", {}, (14_541 + 237) * 1000),
        ("rotate", {}, 14_541 * 2000 + 237 * 1000),
        ("distmult", {}, (14_541 + 474) * 2000),
        ("complex", {}, (14_541 + 474) * 2000),
        ("tucker", {}, (14_541 + 474) * 200 + 200**3 + 800),
    ],
)
def test_parameter_counts_on_fb15k_237(name, changes, expected):
    assert count(published(name, "fb", FB, **changes)) == expected


def test_parameter_count_on_wn18rr():
    assert count(published("intse", "wn", WN)) == 15_928_765


def shaken(chosen, entity_count=11):
    """A model in eval mode whose weights and running statistics are all away from their initial values."""
    torch.manual_seed(0)
    kind = model_class(chosen["model"])
    settings = Settings(**{**SMALL, "kernel": 5 if "attention" in chosen else 3, **kind.defining, **chosen})
    model = kind(entity_count, 3, settings)
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point():
            tensor.add_(0.3 * (torch.rand_like if "var" in name else torch.randn_like)(tensor))
    return model.eval().requires_grad_(False)


ENTITIES, RELATIONS = torch.tensor([0, 3, 3, 10, 7, 1]), torch.arange(6)


def assert_close(scores, expected):
    torch.testing.assert_close(scores, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", VARIANTS)
def test_scores_follow_the_formula(name):
    model = shaken(VARIANTS[name])
    queries = zip(ENTITIES.tolist(), RELATIONS.tolist(), strict=True)
    expected = [[FORMULAS[name](model, s, r, o) for o in range(11)] for s, r in queries]
    assert_close(model(ENTITIES, RELATIONS), torch.tensor(expected))


@every_model
@pytest.mark.parametrize("entity_count", [11, 300])
def test_scoring_some_candidates_equals_scoring_all(chosen, entity_count):
    model = shaken(chosen, entity_count)
    everything = model(ENTITIES, RELATIONS)
    shared, own = torch.tensor([9, 2, 4]), torch.randint(11, (6, 2))
    assert_close(model(ENTITIES, RELATIONS, shared), everything[:, shared])
    assert_close(model(ENTITIES, RELATIONS, own), everything.gather(1, own))


@every_model
def test_a_score_does_not_depend_on_its_batch(chosen):
    model = shaken(chosen)
    alone = torch.cat([model(ENTITIES[[row]], RELATIONS[[row]]) for row in range(6)])
    assert_close(alone, model(ENTITIES, RELATIONS))


@every_model
def test_scores_stay_float32_when_the_network_works_in_bfloat16(chosen):
    model = shaken(chosen)
    ((_, scores),) = Scorer(model, dtype=torch.bfloat16).chunks(ENTITIES.numpy(), RELATIONS.numpy())
    exact = model(ENTITIES, RELATIONS)
    assert scores.dtype == torch.float32
    assert (scores - exact).norm() < 0.05 * exact.norm()


@every_model
def test_head_queries_cost_as_much_as_tail_queries(chosen):
    model, work = shaken(chosen), []
    for relations in (RELATIONS % 3, RELATIONS % 3 + 3):
        with torch.profiler.profile(record_shapes=True) as profile:
            model(ENTITIES, relations)
        work.append([(event.name, event.input_shapes) for event in profile.events()])
    assert work[0]
    assert work[0] == work[1]


@every_model
def test_learns_a_small_graph_and_survives_saving(chosen, tmp_path):
    graph = split_towns()
    run = intse.train(graph, tmp_path, **usable(**SMALL | chosen, margin=2), steps=200, learning_rate=0.03)
    result = run.evaluate("test")
    assert result.by_direction["tail"].mrr > 0.6 > result.popularity.mrr

    # The ranks were measured on the model in memory; these come from the saved one.
    for (head, relation, tail), rank in zip(
        graph.label(graph.test), SavedRun(tmp_path).ranks["test"], strict=False
    ):
        ranked = intse.load(tmp_path).predict(head, relation, top=100, include_known=True)
        assert [answer.tail for answer in ranked].index(tail) + 1 == rank


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("preset", ["paper-fb", "paper-wn", "default"])
def test_every_preset_trains(name, preset, tmp_path):
    small = usable(model=name, filters=4, batch_size=8, evidence=False)
    run = intse.train(split_towns(), tmp_path, preset=preset, steps=2, **small)
    assert np.isfinite(run.history[-1]["loss"])
    assert run.summary()["steps"] == 2
    assert run.summary()["reconstructed"] == (name in ("jointe", "kmae", "dmacm"))


@pytest.mark.parametrize("name", MODELS)
def test_a_model_declares_the_settings_that_it_is_built_from(name):
    model, read = model_class(name), set()

    class Watched(Settings):
        def __getattribute__(self, setting):
            read.add(setting)
            return super().__getattribute__(setting)

    settings = Watched(**{"dimension": 36, "filters": 2, "kernel": 3, **model.defining})
    read.clear()
    model(5, 2, settings)
    # Every model builds a dropout for its candidates, which not all of them apply.
    assert (read & set(SHAPING)) - set(model.reads) <= {"candidate_dropout"}
    if model.__module__.startswith("intse."):
        assert set(model.reads) <= read


@pytest.mark.parametrize(
    ("name", "setting"), [("complex", "filters"), ("intse", "margin"), ("conve", "reduction")]
)
def test_a_setting_that_the_model_would_ignore_is_refused(name, setting, tmp_path):
    with pytest.raises(intse.IntseError, match=f"{name} has no use for {setting}"):
        intse.train(split_towns(), tmp_path / "run", model=name, **{setting: 3})
    assert not (tmp_path / "run").exists()
