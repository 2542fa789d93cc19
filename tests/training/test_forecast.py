import time

import pytest
from toys import SMALL, towns

import intse
from intse.settings.teaching import in_teachers_steps
from intse.training.step import TrainStep


@pytest.mark.parametrize("chosen", [{}, {"teacher_dimension": 8}], ids=str)
def test_the_time_left_is_of_every_stage(chosen, tmp_path, monkeypatch):
    now, updates, step = [0.0], [], TrainStep.run

    def slow_step(*given):
        settings = given[0].settings
        now[0] += in_teachers_steps(settings) if settings.teacher_dimension else 1
        return step(*given)

    monkeypatch.setattr(TrainStep, "run", slow_step)
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    intse.train(
        towns(), tmp_path, **SMALL, **chosen, steps=80, progress=lambda u: updates.append((now[0], u))
    )
    assert all(update.seconds_left is not None for _, update in updates)
    ends = [seconds + update.seconds_left for seconds, update in updates if seconds >= 20]
    assert ends == pytest.approx([now[0]] * len(ends), abs=3)


def test_a_resumed_run_goes_by_its_new_pace(tmp_path, monkeypatch):
    now, seconds_a_step, updates, step = [0.0], [4], [], TrainStep.run

    def slow_step(*given):
        now[0] += seconds_a_step[0]
        return step(*given)

    def stop_halfway(update):
        if update.step == 40:
            raise KeyboardInterrupt

    monkeypatch.setattr(TrainStep, "run", slow_step)
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    chosen = {**SMALL, "steps": 80, "checkpoint_seconds": 0}
    with pytest.raises(KeyboardInterrupt):
        intse.train(towns(), tmp_path, **chosen, progress=stop_halfway)
    seconds_a_step[0], resumed_at = 1, now[0]
    intse.train(towns(), tmp_path, **chosen, resume=True, progress=lambda u: updates.append((now[0], u)))
    ends = [seconds + update.seconds_left for seconds, update in updates if seconds >= resumed_at + 5]
    assert len(ends) > 20
    assert ends == pytest.approx([now[0]] * len(ends), abs=3)
