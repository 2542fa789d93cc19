"""Questions and answers by label."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from intse.errors import IntseError
from intse.evaluation.scorer import Scorer
from intse.graph.answers import AnswerIndex, both_directions
from intse.graph.graph import Facts, Graph, Ids, Query
from intse.rerank.calibrated import CalibratedReranker
from intse.rerank.retrieval import SHORTLIST, Shortlister, as_facts, grouped_scores, two_way_scores
from intse.rules.arrays import Flags, Floats, best_in_groups, blocks
from intse.settings import MAX_TOP

log = logging.getLogger("intse")

_HEAD, _RELATION, _TAIL = range(3)
_CANDIDATES_AT_ONCE = 100_000


@dataclass(frozen=True)
class Prediction:
    head: str
    relation: str
    tail: str
    score: float | None  # the network's own, higher for likelier; None where a label is unknown
    known: bool  # whether the graph has this fact, in any split
    probability: float | None = None  # how often candidates like it were hidden facts; None if uncalibrated
    head_name: str | None = field(default=None, repr=False)
    relation_name: str | None = field(default=None, repr=False)
    tail_name: str | None = field(default=None, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Its fields, less the optional ones that are unset."""
        return {name: value for name, value in vars(self).items() if value is not None or name == "score"}


class Predictor:
    def __init__(self, scorer: Scorer, graph: Graph, judge: CalibratedReranker | None = None) -> None:
        self.scorer, self.graph, self.judge = scorer, graph, judge
        if judge and len(judge.knowledge.facts) == graph.fact_count:
            self.known = judge.knowledge.known
        else:
            self.known = AnswerIndex(graph.facts, *graph.sizes)
        self.shortlister = Shortlister(scorer, self.known, judge.knowledge.rules if judge else None)
        self._vocabularies = (graph.entities, graph.relations, graph.entities)

    def predict(
        self, queries: Sequence[Query], *, top: int, include_known: bool, candidates: Iterable[str] | None
    ) -> list[Prediction]:
        """The best answers to each query in turn, best first. A query has None for the part to find."""
        check_top(top)
        if any(query.count(None) != 1 for query in queries):
            raise IntseError("Give exactly two of head, relation and tail; the third is what is predicted.")
        asked = np.array([self.ids(query) for query in queries], np.int64).reshape(-1, 3)
        labels = None if candidates is None else list(candidates)
        answers: dict[int, list[Prediction]] = {}
        if len(of_entities := np.flatnonzero(asked[:, _RELATION] >= 0)):
            found = self._best_entities(asked[of_entities], self._among(_TAIL, labels), top, include_known)
            answers.update(zip(of_entities.tolist(), found, strict=True))
        if len(of_relations := np.flatnonzero(asked[:, _RELATION] < 0)):
            among = self._among(_RELATION, labels)
            for row in of_relations.tolist():
                answers[row] = self._best_relations(asked[row], among, top, include_known)
        return [prediction for row in range(len(asked)) for prediction in answers[row]]

    def score(self, heads: Sequence[str], relations: Sequence[str], tails: Sequence[str]) -> list[Prediction]:
        """One prediction for each row, in order."""
        columns = (heads, relations, tails)
        facts = np.stack(
            [kind.find(texts) for kind, texts in zip(self._vocabularies, columns, strict=True)], 1
        )
        whole = facts.min(1) >= 0
        if unscored := np.flatnonzero(~whole).tolist():
            label = columns[facts[unscored[0]].argmin()][unscored[0]]
            log.warning("%d rows have no score, for an unknown label such as %.80r.", len(unscored), label)
        scored = iter(self.described(facts[whole]))
        rows = zip(whole.tolist(), heads, relations, tails, strict=True)
        return [next(scored) if found else Prediction(h, r, t, None, False) for found, h, r, t in rows]

    def described(self, facts: Facts) -> list[Prediction]:
        found = []
        for block in blocks(len(facts), _CANDIDATES_AT_ONCE):
            found += self._labelled(
                facts[block], *self._weighed(facts[block], np.zeros(len(facts[block]), bool))
            )
        return found

    def ids(self, query: Query) -> list[int]:
        parts = zip(self._vocabularies, query, strict=True)
        return [-1 if text is None else vocabulary.id_of(str(text)) for vocabulary, text in parts]

    def _among(self, part: int, labels: Sequence[str] | None) -> Ids | None:
        if labels is None:
            return None
        if not labels:
            raise IntseError("The list of candidates is empty.")
        return np.unique([self._vocabularies[part].id_of(label) for label in labels])

    def _best_entities(
        self, asked: Facts, among: Ids | None, top: int, include_known: bool
    ) -> Iterable[list[Prediction]]:
        count = len(self.graph.relations)
        width = top if self.judge is None else max(top, SHORTLIST)
        for block in blocks(len(asked), max(1, _CANDIDATES_AT_ONCE // width)):
            for_head = asked[block, _HEAD] < 0
            entities = np.where(for_head, asked[block, _TAIL], asked[block, _HEAD])
            relations = asked[block, _RELATION] + for_head * count
            rows, answers = self.shortlister.answers(
                entities, relations, np.full(len(entities), width), among
            )
            facts = as_facts(entities[rows], relations[rows], answers, count)
            yield from self._ranked(facts, rows, for_head, top, include_known)

    def _best_relations(
        self, query: Ids, among: Ids | None, top: int, include_known: bool
    ) -> list[Prediction]:
        relations = np.arange(len(self.graph.relations)) if among is None else among
        facts = np.where(query < 0, relations[:, None], query)
        return self._ranked(facts, np.zeros_like(relations), np.zeros(1, bool), top, include_known)[0]

    def _ranked(
        self, facts: Facts, rows: Ids, for_head: Flags, top: int, include_known: bool
    ) -> list[list[Prediction]]:
        """The best candidates of each query. `rows` gives their queries, and `for_head` each query's side."""
        if not include_known:
            new = ~self.known.holds(facts)
            facts, rows = facts[new], rows[new]
        scores, probabilities = self._weighed(facts, for_head[rows])
        order, places = best_in_groups(rows, scores if probabilities is None else probabilities)
        best = order[places < top]
        found = self._labelled(
            facts[best], scores[best], None if probabilities is None else probabilities[best]
        )
        bounds = np.searchsorted(rows[best], np.arange(len(for_head) + 1))
        return [found[start:stop] for start, stop in pairwise(bounds)]

    def _weighed(self, facts: Facts, for_head: Flags) -> tuple[Floats, Floats | None]:
        """The network's score for the end that was asked for, and the probability if the run has any."""
        if self.judge is None:
            directed = both_directions(facts, len(self.graph.relations))
            return grouped_scores(self.scorer, directed[np.arange(len(facts)) + for_head * len(facts)]), None
        scores = two_way_scores(self.scorer, facts)
        return np.where(for_head, scores[1], scores[0]), self.judge.probabilities(facts, scores)

    def _labelled(self, facts: Facts, scores: Floats, probabilities: Floats | None) -> list[Prediction]:
        chances = [None] * len(facts) if probabilities is None else probabilities.tolist()
        known = self.known.holds(facts).tolist()
        entity, relation = self.graph.entities.names.get, self.graph.relations.names.get
        return [
            Prediction(h, r, t, score, is_known, chance, entity(h), relation(r), entity(t))
            for (h, r, t), score, is_known, chance in zip(
                self.graph.label(facts), scores.tolist(), known, chances, strict=True
            )
        ]


def check_top(top: int) -> None:
    if not isinstance(top, int | np.integer) or not 1 <= top <= MAX_TOP:
        raise IntseError(f"top must be a whole number from 1 to {MAX_TOP:,}, not {top!r}.")
