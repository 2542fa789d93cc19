"""Whether validation facts show that side information helps: in the rows, and in the re-ranker."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from intse.graph.graph import Arrays, Facts
from intse.models.texts import TextTable
from intse.progress import Progress, Update
from intse.rerank.text_features import TextContext, similarities
from intse.rules.statistics import GraphStatistics
from intse.settings import Settings
from intse.settings.resolving import SideTrial
from intse.training.data import TrainingData
from intse.training.schedule import SHAPES, Budget
from intse.training.trainer import step_from
from intse.training.validation import Validator

_SHARE, _MOST_SHARE = 0.025, 0.1  # of the run's budget, for each training
_LEAST_STEPS, _LEAST_SECONDS = 200, 10
_STANDARD_ERRORS = 2  # by which side information must lead
_ERRORS_OF_TEXTS = 4  # more, since facts that share an entity share its text


def try_side(
    data: TrainingData,
    without: Settings,
    with_side: Settings,
    first_weights: Callable[[Settings], Arrays],
    device: torch.device,
    progress: Progress,
) -> SideTrial:
    """Under a time limit both get the same seconds, so the map has to repay its cost."""
    data = _with_telling_facts(data) if with_side.evidence else data

    def reciprocal_ranks(settings: Settings, done_before: float) -> np.ndarray:
        step = step_from(first_weights(settings), data, settings, device)
        budget, began, number = _budget(settings, step.batches.steps_per_epoch), time.perf_counter(), 0
        while (spent := budget.spent(number + 0.5, time.perf_counter() - began)) < 1:
            step.run(number, settings.learning_rate * SHAPES[settings.schedule](spent))
            number += 1
            progress(Update("Trying side information", done_before + spent / 2))
        return Validator(step, data.valid).reciprocal_ranks().reshape(2, -1).mean(0)

    before, after = reciprocal_ranks(without, 0), reciprocal_ranks(with_side, 0.5)
    return SideTrial(_is_clear(after - before, _STANDARD_ERRORS), float(after.mean()), float(before.mean()))


def texts_tell_facts_apart(data: TrainingData, texts: TextTable) -> bool:
    """Whether validation facts' texts fit each other better than after swapping tails within a relation."""
    facts = np.random.default_rng(0).permutation(data.valid)
    facts = facts[np.argsort(facts[:, 1], kind="stable")]
    swapped = np.column_stack([facts[:, :2], np.roll(facts[:, 2], 1)])
    is_swap = facts[:, 1] == np.roll(facts[:, 1], 1)
    context = TextContext(texts, GraphStatistics(data.sizes, data.train, {}))

    def fit(some: Facts) -> np.ndarray:
        # Not the likeness of the two neighbourhoods, which shared neighbours raise whatever their texts.
        return similarities(texts, some[:, 0], some[:, 2]) + context.likeness_to_neighbours(some)[:2].sum(0)

    # Nor facts whose ends are already linked, where each end is among the other's neighbours.
    counted = is_swap & _are_unlinked(facts, data) & _are_unlinked(swapped, data)
    return not counted.any() or _is_clear(fit(facts[counted]) - fit(swapped[counted]), _ERRORS_OF_TEXTS)


def _is_clear(gains: np.ndarray, standard_errors: float) -> bool:
    return bool(gains.mean() > standard_errors * gains.std() / math.sqrt(len(gains)))


def _are_unlinked(facts: Facts, data: TrainingData) -> np.ndarray:
    pairs, trained = (np.sort(some[:, ::2]) @ [data.sizes[0], 1] for some in (facts, data.train))
    return ~np.isin(pairs, trained)


def _budget(settings: Settings, steps_per_epoch: int) -> Budget:
    steps = min(settings.epochs * steps_per_epoch or math.inf, settings.steps or math.inf)
    seconds = settings.time_limit or math.inf
    return Budget(
        min(steps, max(_SHARE * steps, _LEAST_STEPS)),
        min(_MOST_SHARE * seconds, max(_SHARE * seconds, _LEAST_SECONDS)),
    )


def _with_telling_facts(data: TrainingData) -> TrainingData:
    """Path evidence finds a fact whose ends are already linked, whatever the network makes of it."""
    unlinked = _are_unlinked(data.valid, data)
    return replace(data, valid=data.valid[unlinked]) if unlinked.mean() >= 0.5 else data
