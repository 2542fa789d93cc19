"""The answers to a query that need no predicting: the graph's facts, and those that a reviewer accepted."""

import heapq
from dataclasses import dataclass
from typing import TYPE_CHECKING

from intse.errors import IntseError
from intse.graph.graph import Facts, Query

if TYPE_CHECKING:
    from intse.run import Run


@dataclass(frozen=True)
class KnownAnswer:
    label: str
    name: str | None
    accepted: bool  # by a reviewer, and not among the graph's own facts


@dataclass(frozen=True)
class KnownPage:
    count: int  # on all pages
    answers: list[KnownAnswer]
    unseen: list[str]  # the query's labels that training never saw, which leave it without predictions


class KnownAnswers:
    def __init__(self, run: Run) -> None:
        self._run, self._graph = run, run.graph
        self._vocabularies = (run.graph.entities, run.graph.relations, run.graph.entities)
        self._accepted = run.graph.ids(run.graph.verdicts.accepted)

    def page(self, query: Query, skip: int, top: int) -> KnownPage:
        """In order of display name."""
        if query.count(None) != 1:
            raise IntseError("Give exactly two of head, relation and tail; the third is what is listed.")
        blank, graph = query.index(None), self._graph
        given = {part: self._vocabularies[part].id_of(text) for part, text in enumerate(query) if text}
        vocabulary, (first, second) = self._vocabularies[blank], given

        def answers_in(facts: Facts) -> set[str]:
            matching = (facts[:, first] == given[first]) & (facts[:, second] == given[second])
            return {vocabulary.labels[answer] for answer in facts[matching, blank].tolist()}

        stated = answers_in(graph.train) | answers_in(graph.valid) | answers_in(graph.test)
        labels = stated | answers_in(self._accepted)
        ordered = heapq.nsmallest(
            skip + top, labels, lambda label: (vocabulary.shown(label).casefold(), label)
        )
        answers = [
            KnownAnswer(label, vocabulary.names.get(label), label not in stated) for label in ordered[skip:]
        ]
        unseen = [
            self._vocabularies[part].labels[own] for part, own in given.items() if self._is_unseen(part, own)
        ]
        return KnownPage(len(labels), answers, unseen)

    def _is_unseen(self, part: int, own: int) -> bool:
        train = self._graph.train
        if own in (train[:, 1] if part == 1 else train[:, ::2]):
            return False
        # The run may have gone on to train on its held-out facts. If so, it can score a fact with this label.
        probe = train[:1].copy()
        probe[0, part] = own
        return self._run.score(self._graph.label(probe))[0].score is None
