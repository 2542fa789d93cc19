"""Questions and answers by label."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from intse.errors import IntseError
from intse.graph.answers import AnswerIndex
from intse.graph.graph import Facts, Graph, Ids
from intse.inference.scorer import Scorer
from intse.settings import MAX_TOP

log = logging.getLogger("intse")

Query = tuple[str | None, str | None, str | None]
_HEAD, _RELATION, _TAIL = range(3)


@dataclass(frozen=True)
class Prediction:
    head: str
    relation: str
    tail: str
    score: float | None  # the network's own, higher for likelier; None where a label is unknown
    known: bool  # whether the graph has this fact, in any split
    head_name: str | None = field(default=None, repr=False)
    relation_name: str | None = field(default=None, repr=False)
    tail_name: str | None = field(default=None, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Its fields, less the optional ones that are unset."""
        return {name: value for name, value in vars(self).items() if value is not None or name == "score"}


class Predictor:
    def __init__(self, scorer: Scorer, graph: Graph) -> None:
        self.scorer, self.graph = scorer, graph
        self.known = AnswerIndex(graph.facts, len(graph.entities), len(graph.relations))
        self._vocabularies = (graph.entities, graph.relations, graph.entities)

    def predict(
        self, queries: Sequence[Query], *, top: int, include_known: bool, candidates: Iterable[str] | None
    ) -> list[Prediction]:
        """The best answers to each query in turn, best first. A query has None for the part to find."""
        if not isinstance(top, int | np.integer) or not 1 <= top <= MAX_TOP:
            raise IntseError(f"top must be a whole number from 1 to {MAX_TOP:,}, not {top!r}.")
        if any(query.count(None) != 1 for query in queries):
            raise IntseError("Give exactly two of head, relation and tail; the third is what is predicted.")
        asked = np.array([self._ids(query) for query in queries], np.int64).reshape(-1, 3)
        labels = None if candidates is None else list(candidates)
        answers: dict[int, list[Prediction]] = {}
        if len(of_entities := np.flatnonzero(asked[:, _RELATION] >= 0)):
            found = self._best_entities(asked[of_entities], self._among(_TAIL, labels), top, include_known)
            answers.update(zip(of_entities.tolist(), found, strict=True))
        if len(of_relations := np.flatnonzero(asked[:, _RELATION] < 0)):
            among = self._among(_RELATION, labels)
            for row in of_relations.tolist():
                answers[row] = self._best_relations(asked[row], among, include_known)[:top]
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
        scored = iter(self._labelled(facts[whole], self.scorer.facts(facts[whole]).tolist()))
        rows = zip(whole.tolist(), heads, relations, tails, strict=True)
        return [next(scored) if found else Prediction(h, r, t, None, False) for found, h, r, t in rows]

    def _ids(self, query: Query) -> list[int]:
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
        for_head = asked[:, _HEAD] < 0
        entities = np.where(for_head, asked[:, _TAIL], asked[:, _HEAD])
        relations = asked[:, _RELATION] + for_head * len(self.graph.relations)
        for chunk, scores in self.scorer.chunks(entities, relations, among):
            if not include_known:
                rows, columns = self.known.answers_to(entities[chunk], relations[chunk])
                if among is not None:
                    listed = np.isin(columns, among)
                    rows, columns = rows[listed], np.searchsorted(among, columns[listed])
                scores[self.scorer.tensor(rows), self.scorer.tensor(columns)] = -torch.inf
            values, places = (part.cpu().numpy() for part in scores.topk(min(top, scores.shape[1])))
            for query, best, found in zip(asked[chunk], values, places, strict=True):
                found = found[best > -np.inf]
                facts = np.where(query < 0, (found if among is None else among[found])[:, None], query)
                yield self._labelled(facts, best[: len(found)].tolist())

    def _best_relations(self, query: Ids, among: Ids | None, include_known: bool) -> list[Prediction]:
        relations = np.arange(len(self.graph.relations)) if among is None else among
        facts = np.where(query < 0, relations[:, None], query)
        scores = self.scorer.facts(facts)
        order = np.argsort(-scores, kind="stable")
        ranked = self._labelled(facts[order], scores[order].tolist())
        return [prediction for prediction in ranked if include_known or not prediction.known]

    def _labelled(self, facts: Facts, scores: Sequence[float]) -> list[Prediction]:
        rows = zip(self.graph.label(facts), scores, self.known.holds(facts).tolist(), strict=True)
        entity, relation = self.graph.entities.names.get, self.graph.relations.names.get
        return [
            Prediction(h, r, t, score, known, entity(h), relation(r), entity(t))
            for (h, r, t), score, known in rows
        ]
