"""Questions and answers by label."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from intse.errors import IntseError
from intse.evaluation.fact_scores import tail_scores, two_way_scores
from intse.evaluation.scorer import Scorer
from intse.graph.answers import AnswerIndex, both_directions
from intse.graph.graph import Facts, Graph, Ids, Query
from intse.hardware import ordinary_torch
from intse.rerank.retrieval import Retriever
from intse.rules.arrays import Flags, Floats, blocks, places_in_runs
from intse.rules.compiling import compile_from_now_on
from intse.rules.statistics import GraphStatistics
from intse.settings import MAX_TOP

if TYPE_CHECKING:
    from intse.rerank.calibrated import CalibratedReranker

log = logging.getLogger("intse")

_HEAD, _RELATION, _TAIL = range(3)
_CANDIDATES_AT_ONCE = 100_000
_FACTS_TO_COMPILE = 200  # more take longer to score in plain Python than the compiler takes to load
_RULED_OUT = 1e-9  # the factor on the probability of a fact that is never offered


@dataclass(frozen=True)
class Prediction:
    head: str
    relation: str
    tail: str
    score: float | None  # the network's own, higher for likelier; None where it never saw a label
    known: bool  # whether the graph has this fact, in any split, or a reviewer accepted it
    probability: float | None = None  # that it is one of the graph's missing facts; None if uncalibrated
    head_name: str | None = field(default=None, repr=False)
    relation_name: str | None = field(default=None, repr=False)
    tail_name: str | None = field(default=None, repr=False)
    reason: str | None = field(default=None, repr=False, compare=False)  # in words, for a reviewer

    def to_dict(self) -> dict[str, Any]:
        """Its fields, less the optional ones that are unset."""
        return {name: value for name, value in vars(self).items() if value is not None or name == "score"}


class Predictor:
    """`known` facts are the graph's own and those accepted. `settled` ones include those refused."""

    def __init__(
        self,
        scorer: Scorer,
        graph: Graph,
        statistics: GraphStatistics,
        reranker: CalibratedReranker | None,
        known: AnswerIndex,
        settled: AnswerIndex,
    ) -> None:
        self.scorer, self.graph, self.statistics, self.reranker = scorer, graph, statistics, reranker
        self.known, self.settled = known, settled
        self._vocabularies = (graph.entities, graph.relations, graph.entities)
        self.retriever = Retriever(
            scorer, statistics, self.settled, reranker.first_stage if reranker else None
        )

    @ordinary_torch()
    def predict(
        self,
        queries: Sequence[Query],
        *,
        top: int,
        include_known: bool,
        candidates: Iterable[str] | None = None,
    ) -> list[list[Prediction]]:
        """The best answers to each query, best first. A query has None for the part to find."""
        check_top(top)
        if any(query.count(None) != 1 for query in queries):
            raise IntseError("Give exactly two of head, relation and tail; the third is what is predicted.")
        asked = np.array([self.ids(query) for query in queries], np.int64).reshape(-1, 3)
        answerable = self.statistics.constraints.are_trained(
            np.where(asked < 0, self.statistics.facts[0], asked)
        )
        if not answerable.all():
            log.warning(
                "%d queries have no answers, such as %.200s: training saw no fact of one of its labels.",
                (~answerable).sum(),
                queries[int(answerable.argmin())],
            )
        labels = None if candidates is None else list(candidates)
        answers: dict[int, list[Prediction]] = {}
        if len(rows := np.flatnonzero(answerable & (asked[:, _RELATION] >= 0))):
            found = self._best_entities(asked[rows], self._among(_TAIL, labels), top, include_known)
            answers.update(zip(rows.tolist(), found, strict=True))
        if len(rows := np.flatnonzero(answerable & (asked[:, _RELATION] < 0))):
            among = self._among(_RELATION, labels)
            for row in rows.tolist():
                answers[row] = self._best_relations(asked[row], among, top, include_known)
        return [answers.get(row, []) for row in range(len(queries))]

    def score(self, heads: Sequence[str], relations: Sequence[str], tails: Sequence[str]) -> list[Prediction]:
        """One prediction for each row, in order."""
        columns = (heads, relations, tails)
        ids = [vocabulary.find(texts) for vocabulary, texts in zip(self._vocabularies, columns, strict=True)]
        facts = np.stack(ids, 1)
        in_graph = facts.min(1) >= 0
        described = iter(self.described(facts[in_graph]))
        rows = zip(in_graph.tolist(), heads, relations, tails, strict=True)
        scored = [next(described) if found else Prediction(h, r, t, None, False) for found, h, r, t in rows]
        if unscored := [(row.head, row.relation, row.tail) for row in scored if row.score is None]:
            log.warning(
                "%d rows have no score, for a label that training never saw, as in %.200s.",
                len(unscored),
                unscored[0],
            )
        return scored

    @ordinary_torch()
    def described(self, facts: Facts) -> list[Prediction]:
        """With the score of each tail."""
        if self.reranker and len(facts) > _FACTS_TO_COMPILE:
            compile_from_now_on()
        found = []
        for block in blocks(len(facts), _CANDIDATES_AT_ONCE):
            for_head = np.zeros(len(facts[block]), bool)
            found += self._labelled(facts[block], *self._weighed(facts[block], for_head))
        return found

    def ids(self, query: Query) -> list[int]:
        parts = zip(self._vocabularies, query, strict=True)
        return [-1 if text is None else vocabulary.id_of(str(text)) for vocabulary, text in parts]

    def types_of_new_entities(self) -> dict[str, tuple[str, ...]]:
        """As given, or else as their facts suggest."""
        constraints, labels = self.statistics.constraints, self.graph.entities.labels
        new = np.flatnonzero(constraints.new_entities)
        types = constraints.types.types_of(new) if constraints.types else []
        return {labels[entity]: own for entity, own in zip(new.tolist(), types, strict=False)}

    def probabilities(self, facts: Facts, scores: Floats | None = None) -> Floats:
        """For a run that has them. No other imports the re-ranker."""
        from intse.rerank.new_entities import probabilities

        assert self.reranker is not None
        return probabilities(self.reranker, self.retriever, facts, scores)

    def are_offered(self, facts: Facts, *, include_known: bool = False) -> Flags:
        constraints = self.statistics.constraints
        new = constraints.are_possible(facts) & ~self.settled.holds(facts)
        return constraints.are_trained(facts) & (new | self.known.holds(facts) if include_known else new)

    def _among(self, part: int, labels: Sequence[str] | None) -> Ids | None:
        if labels is None:
            return None
        if not labels:
            raise IntseError("The list of candidates is empty.")
        return np.unique([self._vocabularies[part].id_of(label) for label in labels])

    def _best_entities(
        self, asked: Facts, among: Ids | None, top: int, include_known: bool
    ) -> Iterator[list[Prediction]]:
        """A shortlist that does not depend on `top` comes first, and then the rest in the network's order."""
        entity_count, relation_count = self.graph.sizes
        width = self.reranker.shortlist_width if self.reranker and self.reranker.improves_order else 0
        by_network = Retriever(self.scorer, self.statistics, self.settled)
        for block in blocks(len(asked), max(1, _CANDIDATES_AT_ONCE // max(top, width))):
            for_head = asked[block, _HEAD] < 0
            entities = np.where(for_head, asked[block, _TAIL], asked[block, _HEAD])
            relations = asked[block, _RELATION] + for_head * relation_count
            lists = [self.retriever.shortlists(entities, relations, width, among)] if width else []
            if top > width:
                lists.append(by_network.shortlists(entities, relations, top, among))
            rows, answers, facts, *_ = map(np.concatenate, zip(*lists, strict=True))
            _, firsts = np.unique(rows * entity_count + answers, return_index=True)
            reranked = firsts < (len(lists[0].rows) if width else 0)
            yield from self._ranked(facts[firsts], rows[firsts], reranked, for_head, top, include_known)

    def _best_relations(
        self, query: Ids, among: Ids | None, top: int, include_known: bool
    ) -> list[Prediction]:
        relations = np.arange(len(self.graph.relations)) if among is None else among
        facts = np.where(query < 0, relations[:, None], query)
        rows, reranked = np.zeros_like(relations), np.ones(len(relations), bool)
        return self._ranked(facts, rows, reranked, np.zeros(1, bool), top, include_known)[0]

    def _ranked(
        self, facts: Facts, rows: Ids, reranked: Flags, for_head: Flags, top: int, include_known: bool
    ) -> list[list[Prediction]]:
        """The best candidates of each query. `rows` gives their queries, and `for_head` each query's end."""
        offered = self.are_offered(facts, include_known=include_known)
        facts, rows, reranked = facts[offered], rows[offered], reranked[offered]
        scores, probabilities = self._weighed(facts, for_head[rows])
        merits = scores if probabilities is None else np.where(reranked, probabilities, scores)
        # By query; within one, the re-ranked answers by probability, and then the rest by score.
        order = np.lexsort((-scores, -merits, ~reranked, rows))
        best = order[places_in_runs(rows[order]) < top]
        found = self._labelled(
            facts[best], scores[best], None if probabilities is None else probabilities[best]
        )
        bounds = np.searchsorted(rows[best], np.arange(len(for_head) + 1))
        return [found[start:stop] for start, stop in pairwise(bounds)]

    def _weighed(self, facts: Facts, for_head: Flags) -> tuple[Floats, Floats | None]:
        """The network's score for the end that was asked for, and the probability if the run has any."""
        if self.reranker is None:
            directed = both_directions(facts, len(self.graph.relations))
            for_tails, for_heads = np.split(directed, 2)
            return tail_scores(self.scorer, np.where(for_head[:, None], for_heads, for_tails)), None
        scores = two_way_scores(self.scorer, facts)
        probabilities = self.probabilities(facts, scores)
        probabilities[~self.are_offered(facts, include_known=True)] *= _RULED_OUT
        return np.where(for_head, scores[1], scores[0]), probabilities

    def _labelled(self, facts: Facts, scores: Floats, probabilities: Floats | None) -> list[Prediction]:
        chances = [None] * len(facts) if probabilities is None else probabilities.tolist()
        known, trained = self.known.holds(facts).tolist(), self.statistics.constraints.are_trained(facts)
        entity, relation = self.graph.entities.names.get, self.graph.relations.names.get
        found = []
        for row, (h, r, t) in enumerate(self.graph.label(facts)):
            score, chance = (float(scores[row]), chances[row]) if trained[row] else (None, None)
            found.append(Prediction(h, r, t, score, known[row], chance, entity(h), relation(r), entity(t)))
        return found


def check_top(top: int) -> None:
    if not isinstance(top, int | np.integer) or not 1 <= top <= MAX_TOP:
        raise IntseError(f"top must be a whole number from 1 to {MAX_TOP:,}, not {top!r}.")
