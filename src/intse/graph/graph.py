"""A graph as the rest of the package sees it: labels, and facts as integer ids."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from intse.errors import IntseError, unknown

Ids = NDArray[np.int64]
Facts = NDArray[np.int64]  # (count, 3): head, relation, tail
Arrays = dict[str, NDArray[Any]]  # by name, as a run stores them
Triple = tuple[str, str, str]  # a fact as labels
Query = tuple[str | None, str | None, str | None]  # labels, with None for the part to find

SPLITS = ("train", "valid", "test")


def no_facts() -> Facts:
    return np.empty((0, 3), np.int64)


@dataclass(frozen=True)
class Vocabulary:
    """The labels of one kind. Reading sorts them, so that ids do not depend on the order of a file."""

    kind: str
    labels: Sequence[str] = field(repr=False)
    names: Mapping[str, str] = field(default_factory=dict, repr=False)  # label to display name
    types: Mapping[str, tuple[str, ...]] = field(default_factory=dict, repr=False)  # label to its types
    texts: Mapping[str, str] = field(default_factory=dict, repr=False)  # label to description

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def _ids(self) -> dict[str, int]:
        return dict(zip(self.labels, range(len(self)), strict=True))

    @cached_property
    def _labels_by_name(self) -> dict[str, list[str]]:
        labels: dict[str, list[str]] = {}
        for label, name in self.names.items():
            labels.setdefault(name, []).append(label)
        return labels

    def shown(self, label: str) -> str:
        """Its display name, if it has one."""
        return self.names.get(label, label)

    def extended(self, labels: Iterable[str]) -> Vocabulary:
        """With any new labels after the old ones, whose ids stay as they are."""
        new = sorted({label for label in labels if label not in self._ids})
        grown = replace(self, labels=[*self.labels, *new])
        # Indexing every label and name again would take longer than answering for a new entity.
        grown.__dict__["_ids"] = self._ids | {label: len(self) + place for place, label in enumerate(new)}
        grown.__dict__["_labels_by_name"] = self._labels_by_name
        return grown

    def ids(self, labels: Iterable[str]) -> Ids:
        """The id of each label, or -1."""
        return np.fromiter((self._ids.get(label, -1) for label in labels), np.int64)

    def find(self, texts: Iterable[str]) -> Ids:
        """The id of each label or display name, or -1 where there is not exactly one."""
        return np.fromiter(map(self._find, texts), np.int64)

    def _find(self, text: str) -> int:
        if text in self._ids:
            return self._ids[text]
        labels = self._labels_by_name.get(text, [])
        return self._ids[labels[0]] if len(labels) == 1 else -1

    def label_of(self, text: str) -> str:
        """The label that a label or display name stands for. Any other text is a new label."""
        return self.known_label(text) if text in self._labels_by_name else text

    def known_label(self, text: str) -> str:
        """As `label_of`, but any other text is refused."""
        return self.labels[self.id_of(text)]

    def id_of(self, text: str) -> int:
        """The id of a label or display name, or an error that offers the nearest ones."""
        if (found := self._find(text)) >= 0:
            return found
        if labels := self._labels_by_name.get(text):
            choices = ", ".join(map(repr, labels[:10]))
            raise IntseError(f"Several labels have the name {text!r}. Use one of them: {choices}.")
        raise unknown(self.kind, text, [*self.labels, *self._labels_by_name])


@dataclass(frozen=True)
class Verdicts:
    """What is known of facts that are in no split. By label, since the graph may lack their entities."""

    false: frozenset[Triple] = frozenset()  # negated in a file, or rejected by a reviewer
    accepted: frozenset[Triple] = frozenset()  # by a reviewer or `with_facts`, and not yet trained on
    withdrawn: frozenset[Triple] = frozenset()  # an earlier release of the graph had them


@dataclass(frozen=True, eq=False)
class Graph:
    """Facts in up to three splits, each sorted and free of repeats. A single file fills `train` alone."""

    entities: Vocabulary
    relations: Vocabulary
    train: Facts
    valid: Facts = field(default_factory=no_facts)
    test: Facts = field(default_factory=no_facts)
    repeats: int = 0  # rows dropped on reading, as copies of another in their split
    verdicts: Verdicts = Verdicts()
    columns: tuple[str | int | None, ...] = ()  # of its file: those that gave the head, relation and tail
    vectors: Mapping[str, NDArray[np.float32]] = field(default_factory=dict)  # the user's own, by entity
    texts_are_given: bool = False  # by the user, rather than just found among RDF facts

    @property
    def sizes(self) -> tuple[int, int]:
        """How many entities, and how many relations."""
        return len(self.entities), len(self.relations)

    @property
    def fact_count(self) -> int:
        """Of every split, without copying them as `facts` does."""
        return len(self.train) + len(self.valid) + len(self.test)

    @property
    def is_split(self) -> bool:
        return len(self.valid) + len(self.test) > 0

    @property
    def facts(self) -> Facts:
        """The facts of every split."""
        return np.concatenate([self.train, self.valid, self.test])

    @property
    def settled_facts(self) -> Facts:
        """Those that are never offered as new: the graph's own, and any with a verdict."""
        verdicts = self.verdicts
        return np.concatenate([self.facts, self.ids(verdicts.false | verdicts.accepted | verdicts.withdrawn)])

    def split(self, name: str) -> Facts:
        if name not in SPLITS:
            raise unknown("split", name, SPLITS)
        return getattr(self, name)

    def ids(self, triples: Iterable[Triple]) -> Facts:
        """Sorted, and without the facts that have a label this graph lacks."""
        rows = list(triples)
        kinds = (self.entities, self.relations, self.entities)
        facts = np.column_stack([kind.ids(row[part] for row in rows) for part, kind in enumerate(kinds)])
        return np.unique(facts[(facts >= 0).all(1)], axis=0)

    def label(self, facts: Facts) -> list[Triple]:
        entities, relations = self.entities.labels, self.relations.labels
        return [(entities[head], relations[rel], entities[tail]) for head, rel, tail in facts.tolist()]

    def named(self, fact: Triple) -> Triple:
        """In display names, where there are any."""
        head, relation, tail = fact
        return self.entities.shown(head), self.relations.shown(relation), self.entities.shown(tail)

    def worded(self, fact: Triple) -> str:
        """As in `otter -eats-> crab`."""
        return "{} -{}-> {}".format(*self.named(fact))

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}={len(self.split(name))}" for name in SPLITS)
        return f"Graph(entities={len(self.entities)}, relations={len(self.relations)}, {sizes})"
