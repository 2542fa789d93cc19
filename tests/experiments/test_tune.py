from dataclasses import replace

import optuna
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from toys import SMALL, split_towns, towns

import intse
from intse import IntseError
from intse.experiments.spaces import grid
from intse.graph.graph import no_facts
from intse.settings import Settings
from intse.training import trainer

QUICK = {**SMALL, "steps": 20}


def test_the_grid_is_the_papers_less_what_is_fixed_or_absent():
    assert len(grid(Settings(), ())) == 4 * 2 * 4 * 4
    assert len(grid(Settings(), ["kernel"])) == 4 * 2 * 4
    assert len(grid(Settings(model="complex"), ())) == 4 * 2


@pytest.mark.parametrize("method", ["bayes", "grid"])
def test_the_winning_config_gives_the_winning_validation_mrr(method, tmp_path):
    result = intse.tune(split_towns(), tmp_path / "search", method=method, trials=3, **QUICK)
    assert result.mrr == max(trial["mrr"] for trial in result.trials)
    assert len({trial["mrr"] for trial in result.trials}) > 1
    graph = replace(split_towns(), test=no_facts())
    run = intse.train(graph, tmp_path / "run", config=result.config, steps=20, evidence=False)
    assert run.evaluate("valid").mrr == result.mrr


def test_an_interrupted_search_resumes_to_the_same_trials(tmp_path):
    evaluations = []

    def interrupt_second_trial(update):
        evaluations.extend([update] * (update.task == "Evaluating"))
        if len(evaluations) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        intse.tune(towns(), tmp_path / "search", trials=3, progress=interrupt_second_trial, **QUICK)
    resumed = intse.tune(towns(), tmp_path / "search", trials=3, **QUICK)
    assert resumed.trials == intse.tune(towns(), tmp_path / "unbroken", trials=3, **QUICK).trials
    with pytest.raises(IntseError, match="steps=20, not 21"):
        intse.tune(towns(), tmp_path / "search", trials=4, **SMALL, steps=21)


def test_a_pruned_trial_does_not_stop_the_search(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "_REPORT_SECONDS", 0)
    monkeypatch.setattr(optuna.Trial, "should_prune", lambda trial: trial.number == 1)
    result = intse.tune(split_towns(), tmp_path, trials=3, **QUICK)
    assert [trial["mrr"] is None for trial in result.trials] == [False, True, False]


def test_a_folder_with_other_files_is_refused(tmp_path):
    (tmp_path / "best.toml").write_text("mine")
    with pytest.raises(IntseError, match="other files"):
        intse.tune(towns(), tmp_path, trials=1, **QUICK)


def test_training_logs_to_tensorboard(tmp_path):
    run = intse.train(split_towns(), tmp_path / "run", tensorboard=tmp_path / "board", **QUICK)
    last = EventAccumulator(str(tmp_path / "board")).Reload().Scalars("valid/mrr")[-1]
    assert (last.step, last.value) == (20, pytest.approx(run.history[-1]["valid_mrr"]))
