"""What a search varies. Settings that the user has fixed are left out."""

import itertools
from collections.abc import Container
from typing import Any

from intse.models import model_class
from intse.settings import Settings
from intse.settings.resolving import ignored_by

_PAPER_GRID: dict[str, tuple[float, ...]] = {
    "learning_rate": (0.01, 0.005, 0.001, 0.0001),
    "dimension": (100, 200),
    "kernel": (5, 7, 9, 11),
    "reduction": (2, 4, 8, 16),
}
# A network cannot overfit a teacher's scores.
_AGAINST_OVERFITTING = "embedding_decay", "smoothing", "candidate_dropout", "input_dropout", "hidden_dropout"


def grid(base: Settings, fixed: Container[str]) -> list[dict[str, Any]]:
    """Every point of the paper's grid, along the axes that this model has."""
    useless = ignored_by(model_class(base.model))
    if base.attention in ("none", "eca", "eca-prime"):
        useless.append("reduction")
    axes = {name: values for name, values in _PAPER_GRID.items() if name not in fixed and name not in useless}
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def suggest(trial: Any, base: Settings, fixed: Container[str]) -> dict[str, Any]:
    """One point of the Bayesian search, from an Optuna trial."""
    rate = base.learning_rate
    draws = {
        "learning_rate": lambda name: trial.suggest_float(name, rate / 10, rate * 5, log=True),
        "dimension": lambda name: trial.suggest_categorical(name, (64, 100, 144, 200, 400)),
        "embedding_decay": lambda name: trial.suggest_float(name, 0.003, 1, log=True),
        "candidate_dropout": lambda name: trial.suggest_float(name, 0, 0.5),
        "smoothing": lambda name: trial.suggest_float(name, 0, 0.5),
        "relation_loss": lambda name: trial.suggest_float(name, 0, 4),
        "penalty": lambda name: trial.suggest_float(name, 1e-4, 0.2, log=True),
        "filters": lambda name: trial.suggest_categorical(name, (8, 16, 32)),
        "kernel": lambda name: trial.suggest_categorical(name, (3, 5, 7)),
        "input_dropout": lambda name: trial.suggest_float(name, 0, 0.5),
        "hidden_dropout": lambda name: trial.suggest_float(name, 0, 0.5),
    }
    useless = ignored_by(model_class(base.model))
    if base.teacher_dimension:
        useless += _AGAINST_OVERFITTING
    return {name: draw(name) for name, draw in draws.items() if name not in fixed and name not in useless}
