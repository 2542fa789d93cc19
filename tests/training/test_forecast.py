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
