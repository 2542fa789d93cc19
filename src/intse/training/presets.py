"""From a preset, a graph's statistics and the user's choices to the settings of a run."""

from collections.abc import Mapping
from typing import Any

from intse.errors import IntseError, unknown
from intse.graph.graph import Graph
from intse.models import model_class
from intse.settings import Settings
from intse.training.recipe import affordable_teacher, is_dense, recipe

PRESETS = ("default", "paper", "paper-fb", "paper-wn")
LIMITS = ("epochs", "steps", "time_limit")
# A teacher would take these too, and a value that is meant for the network could spoil it.
_UNSUITED_TO_TEACHER = (
    *("epochs", "steps", "regime", "loss", "smoothing", "penalty", "relation_loss"),
    *("optimizer", "learning_rate", "schedule", "embedding_decay"),
)


def resolve(graph: Graph, chosen: Mapping[str, Any], speed: float = 1) -> Settings:
    """`chosen` has been through `settings.checked`. Of held-out facts, only their number plays a part.

    `speed` is the machine's `relative_speed`.
    """
    name, preset = chosen.get("model", Settings.model), chosen.get("preset", Settings.preset)
    model = model_class(name)
    if preset not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    for setting, value in model.defining.items():
        if chosen.get(setting, value) != value:
            raise IntseError(f"{name} always has {setting}={value}. Vary it on --model intse.")
    if preset == "paper":
        preset = "paper-fb" if is_dense(graph) else "paper-wn"
    if preset == "default":
        seconds, teacher = chosen.get("time_limit", 0), 0
        # A trial on the validation facts has the last word, so without any there is no teacher.
        if name == Settings.model and len(graph.valid) and chosen.keys().isdisjoint(_UNSUITED_TO_TEACHER):
            teacher = affordable_teacher(graph, seconds * speed)
        base = {**recipe(graph, seconds, chosen.get("teacher_dimension", teacher)), **model.recipe}
        if chosen.get("regime") == "1-n":  # a model's own loss may need the other regime
            base["loss"] = "softmax"
    elif not (base := dict(model.published.get(preset.removeprefix("paper-"), {}))):
        raise IntseError(f"{name} has no published settings. Use the default preset.")
    # Any limit that the user sets takes the place of the preset's.
    has_limit = any(chosen.get(limit) for limit in LIMITS)
    limits = {limit: (chosen if has_limit else base).get(limit, 0) for limit in LIMITS}
    return Settings(**{**base, **model.defining, **chosen, **limits})
