"""The calibration set: what a search for suggestions turns up, validation facts included.

Probabilities are fitted on this and not on ranking examples, whose queries are all known to lack an answer.
"""

from dataclasses import dataclass, replace

import numpy as np

from intse.graph.answers import AnswerIndex
from intse.graph.graph import Facts
from intse.hardware import relative_speed
from intse.progress import Progress, counter
from intse.rerank.candidates import Candidates, Describer
from intse.rerank.retrieval import Retriever
from intse.rerank.search import CandidateSearch
from intse.rules.arrays import Flags, Floats

_LEAST_CANDIDATES = 10_000
_LEAST_QUERIES, _MOST_QUERIES = 2000, 60_000
_QUERIES_PER_UNVALIDATED_RELATION = 200
_LACKING_PER_SAMPLED = 1
_MOST_SCORES = 500_000_000  # or rather values worked on; a costly model gets fewer queries


@dataclass(frozen=True)
class CalibrationSample:
    """On a large graph: the candidates of a sample of the queries, and validation facts from the rest."""

    candidates: Candidates
    hidden: Flags  # validation facts
    others: Flags  # in neither training nor validation
    sampled: Flags  # a candidate of a sampled query
    validated: Flags  # for each relation: whether it has validation facts to learn from
    chances: Floats  # for each relation: that one of its queries was sampled
    hidden_chance: float  # that a validation fact's query was asked

    @property
    def negatives(self) -> Flags:
        """Where no fact could have been hidden, a candidate that was not hidden teaches nothing."""
        return self.others & self.validated[self.candidates.facts[:, 1]]

    @property
    def negative_chance(self) -> float:
        return float(self.chances[self.validated][0])

    def knowing(self, facts: AnswerIndex) -> CalibrationSample:
        """The sample for a model that goes on to train on these facts, which stop being candidates."""
        return replace(self, others=self.others & ~facts.holds(self.candidates.facts))


def calibration_sample(
    retriever: Retriever,
    describer: Describer,
    valid: Facts,
    false: Facts,
    rng: np.random.Generator,
    progress: Progress,
) -> CalibrationSample:
    """`retriever` excludes the training and validation facts, and those known to be `false`."""
    statistics = retriever.statistics
    relation_count = statistics.relation_count
    hidden = AnswerIndex(valid, statistics.entity_count, relation_count)
    search = CandidateSearch.plan(statistics, np.arange(relation_count), _LEAST_CANDIDATES)
    relations = search.relations % relation_count
    validated = np.bincount(valid[:, 1], minlength=relation_count) > 0

    scorer = retriever.scorer
    values = _MOST_SCORES * relative_speed(scorer.device)
    affordable = int(values / scorer.model.working_values(statistics.entity_count))
    affordable = int(np.clip(affordable, _LEAST_QUERIES, _MOST_QUERIES))
    query_counts = np.maximum(np.bincount(relations, minlength=relation_count), 1)
    chance = min(1.0, affordable / query_counts[validated].sum())
    chances = np.where(validated, chance, np.minimum(1, _QUERIES_PER_UNVALIDATED_RELATION / query_counts))
    lots = rng.random(len(search))
    is_sampled = lots < chances[relations]
    # Hidden facts are rare, so more of the queries that lack one are asked, for those facts alone.
    is_lacking = hidden.ranges(search.entities, search.relations)[1] > 0
    hidden_chance = min(1.0, max(chance, _LACKING_PER_SAMPLED * affordable / max(int(is_lacking.sum()), 1)))
    is_extra = is_lacking & (lots < hidden_chance) & ~is_sampled

    advance = counter(progress, "Finding candidates", int((is_sampled | is_extra).sum()))
    sampled, extra = [valid[:0]], [valid[:0]]
    for queries, found in search.only(is_sampled).batches(retriever):
        sampled.append(found.facts[found.is_new | hidden.holds(found.facts)])
        advance(len(queries))
    for queries, found in search.only(is_extra).batches(retriever):
        extra.append(found.facts[hidden.holds(found.facts)])
        advance(len(queries))
    facts = np.concatenate([*sampled, *extra, false])
    is_hidden, from_sample = hidden.holds(facts), np.arange(len(facts)) < sum(map(len, sampled))
    return CalibrationSample(
        describer(facts), is_hidden, ~is_hidden, from_sample, validated, chances, hidden_chance
    )
