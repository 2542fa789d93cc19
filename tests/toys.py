"""Small graphs and settings that train in a moment."""

from dataclasses import replace

import intse
from intse.graph.graph import Verdicts
from intse.models import MODELS
from intse.settings.resolving import ignored_by
from intse.training.batch import on_device
from intse.training.gradients import summed

SMALL = {"dimension": 18, "filters": 4, "kernel": 3, "batch_size": 32, "evidence": False}


def usable(**chosen):
    """Without the settings that the chosen model would refuse."""
    ignored = ignored_by(MODELS[chosen.get("model", "intse")])
    return {name: value for name, value in chosen.items() if name not in ignored}


def towns(people=48, count=6):
    """Whoever lives in a town speaks its language and works in its trade."""
    facts = [(f"town{t}", "near", f"town{(t + 1) % count}") for t in range(count)]
    for person in range(people):
        town = person % count
        facts += [
            (f"person{person}", relation, f"{kind}{town}")
            for relation, kind in (("lives_in", "town"), ("speaks", "language"), ("works_in", "trade"))
        ]
    return facts


def split_towns():
    facts = towns()
    held = [fact for fact in facts if fact[1] == "speaks"][:16]
    return intse.read({"train": [f for f in facts if f not in held], "valid": held[:8], "test": held[8:]})


def with_types_and_false(graph):
    """A label's type is the label less its number. Nobody of town 0 speaks language 1."""
    types = {label: (label.rstrip("0123456789"),) for label in graph.entities.labels}
    false = frozenset((f"person{person}", "speaks", "language1") for person in range(0, 48, 6))
    return replace(graph, entities=replace(graph.entities, types=types), verdicts=Verdicts(false=false))


def write_tsv(path, facts):
    path.write_text("".join("\t".join(fact) + "\n" for fact in facts), encoding="utf-8")
    return path


def weights(run):
    return {name: tensor.numpy().tobytes() for name, tensor in run.model.state_dict().items()}


def flags(**settings):
    return [f"--set={name}={value}" for name, value in usable(**SMALL | settings).items()]


def batch_at(batches, step):
    """The first micro-batch of a step."""
    return batches.micro_batches_at(step)[0]()


def gradients_of(train_step, batch):
    """Dense, by name."""
    weights = dict(train_step.trained.named_parameters())
    found = train_step.learners[0].learn(on_device(batch, train_step.device)).gradients
    return {name: summed([gradient], weights[name]) for name, gradient in found.items()}
