"""From the user's choices and a run's circumstances to its settings, with the reason for each.

Decisions are laid over each other, the user's last. Only values count: restating a default changes nothing.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, ClassVar, Protocol

from intse.errors import IntseError, unknown
from intse.settings import recipe, teaching
from intse.settings.graph_size import GraphSize
from intse.settings.groups import LIMITS, SHAPING, Architecture, Settings
from intse.settings.recipe import Values

Chosen = Mapping[str, Any]  # the settings that the user gave, after `checked`

PRESETS = ("default", "paper", "paper-fb", "paper-wn", "paper-network")
_OUR_TRAINING = ("default", "paper-network")
# The teacher would share these, and a value that is meant for the network could spoil it.
_SHARED_WITH_TEACHER = (
    *("regime", "loss", "smoothing", "penalty", "relation_loss"),
    *("schedule", "embedding_decay"),
)
# Dropout rates are free to change; the rest decide what a parent's weights mean.
_DROPOUTS = [name for name in SHAPING if name.endswith("_dropout")]
_STRUCTURE = [item.name for item in fields(Architecture) if item.name not in _DROPOUTS]
_KEPT_IN_UPDATE = (
    *_DROPOUTS,
    "draw_power",
    "weight_power",
    "smoothing",
    "penalty",
    "penalty_power",
    "relation_loss",
)


class ModelDefaults(Protocol):
    """What `intse.models.Model` declares."""

    published: ClassVar[Mapping[str, Chosen]]
    recipe: ClassVar[Chosen]
    defining: ClassVar[Chosen]
    reads: ClassVar[tuple[str, ...]]


@dataclass(frozen=True)
class SideTrial:
    """Validation MRR after short trainings with and without the map of side information."""

    is_better: bool  # by more than chance
    mrr: float
    mrr_without: float


@dataclass(frozen=True)
class Circumstances:
    size: GraphSize
    can_validate: bool
    holdout: float = Settings.holdout  # the default for this data
    speed: float = 1  # of the device, as `hardware.training_speed` measures it
    on_gpu: bool = False
    parent: Settings | None = None
    new_share: float = 1  # of the facts, that the parent did not train on
    teacher_suits: bool | None = None  # by its trial, if there has been one
    side_kinds: tuple[str, ...] = ()  # of texts, vectors and types, those that a map could learn from
    side_is_parents: bool = False  # whether they mean what they did to the parent
    side_trial: SideTrial | None = None


@dataclass(frozen=True)
class Decision:
    reason: str
    values: Values


class _Finding(Decision):
    """Recorded even if it changes no value."""


@dataclass(frozen=True)
class Resolution:
    settings: Settings
    decisions: list[Decision]  # each with the values that it changed, and that nothing later did
    wants_teacher_trial: bool
    wants_side_trial: bool


def resolve(chosen: Chosen, given: Circumstances, models: Mapping[str, type[ModelDefaults]]) -> Resolution:
    name = chosen.get("model", (given.parent or Settings).model)
    if name not in models:
        raise unknown("model", name, models)
    model = models[name]
    for setting, value in model.defining.items():
        if chosen.get(setting, value) != value:
            raise IntseError(f"{name} always has {setting}={value}. Vary it on --model intse.")

    preset, teacher = chosen.get("preset", Settings.preset), 0
    if preset in _OUR_TRAINING:
        network = {} if preset == "default" else _papers_network(name, model, given.size)
        untaught, taught = recipe.for_graph(given.size), _with_teacher(chosen, given, network)
        teacher, why_none = _default_teacher(name, chosen, given, untaught | taught)
        decisions = [
            *_recipe(untaught, taught if chosen.get("teacher_dimension", teacher) else {}, given.on_gpu),
            *why_none,
            Decision(f"{name}'s own recipe", {**model.recipe}),
            Decision("the published network", network),
        ]
        if (regime := chosen.get("regime", "sampled")) != "sampled":  # a model's own loss may need that one
            decisions.append(Decision(f"the {regime} regime", {"loss": "softmax"}))
        if given.parent and given.parent.model == name:
            decisions += _gentle_update(_combined(decisions), chosen, given.parent, given.new_share)
    else:
        decisions = [_published(name, model, preset, given.size)]
    decisions += _side_map(chosen, given, _combined(decisions))
    decisions.append(Decision(f"what makes it {name}", {**model.defining}))
    decisions.append(Decision("a cap on held-out facts", {"holdout": given.holdout}))
    if given.parent:
        decisions.append(_from_parent(given.parent, name, chosen))
    if given.side_trial and not given.side_trial.is_better:  # the user's own size was on trial too
        chosen = {name: value for name, value in chosen.items() if name != "side_units"}
    _refuse_ignored(name, model, chosen, _combined(decisions))
    decisions.append(Decision("your choices", {**chosen, **_limits(chosen, _combined(decisions))}))

    settings = Settings(**_combined(decisions))
    if settings.teacher_dimension and preset in _OUR_TRAINING:
        shares = teaching.for_distillation(settings, given.parent is not None)
        decisions.insert(1, Decision("what the network has to learn from its teacher", shares))
        settings = Settings(**_combined(decisions))
    is_on_trial = given.teacher_suits is None and 0 < teacher == settings.teacher_dimension
    if settings.side_units and not given.side_kinds:
        raise IntseError("side_units needs --texts, --vectors, or --types with more than a few types.")
    is_side_open = given.can_validate and not given.side_trial and not given.side_is_parents
    wants_side_trial = settings.side_units > 0 and settings.side_trial and is_side_open
    return Resolution(settings, _effective(decisions), is_on_trial, wants_side_trial)


def ignored_by(model: type[ModelDefaults]) -> list[str]:
    return [setting for setting in SHAPING if setting not in model.reads]


def _refuse_ignored(name: str, model: type[ModelDefaults], chosen: Chosen, usual: Values) -> None:
    for setting in ignored_by(model):
        if setting in chosen and chosen[setting] != usual.get(setting, getattr(Settings, setting)):
            raise IntseError(f"{name} has no use for {setting}, so leave that setting out.")


def _with_teacher(chosen: Chosen, given: Circumstances, network: Values) -> Values:
    on_strip = not given.parent and teaching.suits_a_strip({**network, **chosen})
    effort = _effort(chosen, given)
    regime = chosen.get("regime") or teaching.teachers_regime(given.size, effort)
    return teaching.with_teacher(given.size, effort, network.get("dimension"), regime, on_strip=on_strip)


def _recipe(untaught: Values, taught: Values, on_gpu: bool) -> list[Decision]:
    decisions = [Decision("the recipe for the graph's size and density", untaught)]
    if taught:
        decisions.append(Decision("a teacher, sized to the budget", taught))
    if on_gpu:
        decisions.append(Decision("whole batches for a GPU", recipe.for_gpu(_combined(decisions))))
    return decisions


def _effort(chosen: Chosen, given: Circumstances) -> float:
    """The work that the budget buys, against that of a CPU's run with no limit."""
    epochs, steps, seconds = (chosen.get(limit, 0) for limit in LIMITS)
    without_limit = given.speed if given.on_gpu else 1
    if chosen.get("preset") == "paper-network":
        without_limit = max(without_limit, teaching.PAPER_NETWORK_EFFORT)
    return teaching.effort(given.size, epochs, steps, seconds, given.speed) or without_limit


def _side_map(chosen: Chosen, given: Circumstances, usual: Values) -> list[Decision]:
    if not given.side_kinds or chosen.get("side_units") == 0:
        return []
    kinds, trial = " and ".join(given.side_kinds), given.side_trial
    values = recipe.with_side_map(given.size, given.side_kinds, usual)
    if given.parent and given.side_is_parents:
        kept = {name: getattr(given.parent, name) for name in values}
        return [_Finding(f"the parent run's use of {kinds}", kept)]
    if trial:
        is_taught = chosen.get("teacher_dimension", usual.get("teacher_dimension", 0)) > 0
        is_kept = trial.is_better and not is_taught
        gain = (
            "a clear gain" if is_kept else "less than a teacher gains" if trial.is_better else "no clear gain"
        )
        why = f", for {gain} in a trial (validation MRR {trial.mrr:.3f} against {trial.mrr_without:.3f})"
    else:
        is_kept = given.can_validate or not chosen.get("side_trial", True)
        why = "" if is_kept else ", with no validation facts to try them on"
    reason = f"{'' if is_kept else 'no '}{kinds} in the embeddings{why}"
    return [_Finding(reason, values if is_kept else {})]


def _default_teacher(
    model: str, chosen: Chosen, given: Circumstances, usual: Values
) -> tuple[int, list[Decision]]:
    """Its width, given the `usual` settings of a taught run. For an unexpected 0, the reason too."""
    effort = _effort(chosen, given)
    # Its trial needs validation facts, and a new teacher would undo what a parent knows.
    is_possible = model == Settings.model and given.can_validate and not given.parent
    if not is_possible or not teaching.gains_from_teacher(given.size, effort) or _prefers_side(chosen, given):
        return 0, []
    if given.teacher_suits is False:
        return 0, [_Finding("no teacher, which did badly in a trial", {})]
    changed = [name for name in _SHARED_WITH_TEACHER if chosen.get(name, usual[name]) != usual[name]]
    if changed and "teacher_dimension" not in chosen:
        return 0, [_Finding(f"no teacher, as it would share your {changed[0]}", {})]
    return 0 if changed else usual["teacher_dimension"], []


def _prefers_side(chosen: Chosen, given: Circumstances) -> bool:
    """A teacher knows nothing of side information, so it would teach the network to ignore it."""
    if trial := given.side_trial:
        return (
            trial.is_better and trial.mrr > teaching.teachers_lead(_effort(chosen, given)) * trial.mrr_without
        )
    return bool(given.side_kinds) and not chosen.get("side_trial", True) and chosen.get("side_units") != 0


def _gentle_update(usual: Values, chosen: Chosen, parent: Settings, new_share: float) -> list[Decision]:
    """Unless the user asks for another length, which is a wish to train further."""
    gentle = recipe.for_update(usual, new_share)
    if _limits(chosen, gentle) != _limits({}, gentle):
        return []
    # Or these few steps would go on getting used to another objective, and would move every probability.
    gentle |= {name: getattr(parent, name) for name in _KEPT_IN_UPDATE}
    return [Decision(f"a gentle update, as {new_share:.1%} of the facts are new", gentle)]


def _published(name: str, model: type[ModelDefaults], preset: str, size: GraphSize) -> Decision:
    if preset not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    if preset == "paper":
        preset = "paper-fb" if size.is_dense else "paper-wn"
    if not (values := model.published.get(preset.removeprefix("paper-"))):
        raise IntseError(f"{name} has no published settings. Use the default preset.")
    return Decision(f"the published settings ({preset})", {**values})


def _papers_network(name: str, model: type[ModelDefaults], size: GraphSize) -> Values:
    published = _published(name, model, "paper", size).values
    return {part: published.get(part, getattr(Settings, part)) for part in _STRUCTURE if part != "model"}


def _from_parent(parent: Settings, model: str, chosen: Chosen) -> Decision:
    """Another model takes only the dimension of its architecture."""
    structure = _STRUCTURE if model == parent.model else ["dimension"]
    for name in structure:
        if chosen.get(name, kept := getattr(parent, name)) != kept:
            raise IntseError(f"--init-from keeps the run's {name}, which is {kept}, not {chosen[name]}.")
    values = {name: getattr(parent, name) for name in (*structure, "target", "missing_share")}
    return Decision("what the parent run had", values)


def _limits(chosen: Chosen, defaults: Values) -> Values:
    """Any limit that the user sets takes the place of the default ones."""
    source = chosen if any(chosen.get(limit) for limit in LIMITS) else defaults
    return {limit: source.get(limit, 0) for limit in LIMITS}


def _combined(decisions: list[Decision]) -> Values:
    return {name: value for decision in decisions for name, value in decision.values.items()}


def _effective(decisions: list[Decision]) -> list[Decision]:
    """Without the values that changed nothing or were changed again, and the decisions left with none."""
    values, decided_by = asdict(Settings()), {}
    for decision in decisions:
        for name, value in decision.values.items():
            if value != values[name]:
                values[name], decided_by[name] = value, decision
    effective = []
    for decision in decisions:
        own = {name: values[name] for name, by in decided_by.items() if by is decision}
        if own or isinstance(decision, _Finding):
            effective.append(Decision(decision.reason, own))
    return effective
