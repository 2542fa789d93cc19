"""What a search for suggestions turns up, held-out facts included.

Probabilities are fitted on this and not on contests, whose queries are all known to lack an answer.
"""

from dataclasses import dataclass

import numpy as np

from intse.graph.answers import AnswerIndex
from intse.progress import Progress, counter
from intse.rerank.examples import Candidates
from intse.rerank.retrieval import Shortlister
from intse.rerank.search import CandidateSearch
from intse.rules.arrays import Flags
from intse.rules.statistics import GraphStatistics

_LEAST_CANDIDATES = 10_000
_LEAST_QUERIES, _MOST_QUERIES = 4000, 60_000
_LACKING_PER_SAMPLED = 1
_MOST_SCORES = 2_000_000_000  # or rather values worked on; a costly model gets fewer queries


@dataclass(frozen=True)
class CalibrationSample:
    """On a large graph: a sample of the search's candidates, and the validation facts among the rest."""

    candidates: Candidates
    hidden: Flags  # validation facts
    others: Flags  # in neither training nor validation
    sampled: Flags
    share: float  # the chance that any candidate is here, against that of a validation fact

    @classmethod
    def of(
        cls,
        shortlister: Shortlister,
        knowledge: GraphStatistics,
        valid: AnswerIndex,
        rng: np.random.Generator,
        progress: Progress,
    ) -> "CalibrationSample":
        sweep = CandidateSearch.plan(knowledge, np.arange(knowledge.relation_count), _LEAST_CANDIDATES)
        affordable = _MOST_SCORES // shortlister.scorer.model.working_values(knowledge.entity_count)
        turns = rng.permutation(len(sweep))
        chosen = turns < np.clip(affordable, _LEAST_QUERIES, _MOST_QUERIES)
        lacking = np.bincount(valid.answers_to(sweep.entities, sweep.relations)[0], minlength=len(sweep)) > 0
        reached = min(1.0, max(chosen.mean(), _LACKING_PER_SAMPLED * chosen.sum() / max(lacking.sum(), 1)))
        lacking &= turns < reached * len(sweep)
        advance = counter(progress, "Finding candidates", int((chosen | lacking).sum()))
        found, sampled = [], []
        for asked, is_sample in ((chosen, True), (lacking & ~chosen, False)):
            for queries, facts in sweep.only(asked).batches(shortlister):
                found.append(facts[~knowledge.known.holds(facts) if is_sample else valid.holds(facts)])
                sampled.append(np.full(len(found[-1]), is_sample))
                advance(queries)
        facts = np.concatenate(found)
        candidates, others = Candidates.of(facts, shortlister, knowledge), ~shortlister.known.holds(facts)
        return cls(
            candidates, valid.holds(facts), others, np.concatenate(sampled), float(chosen.mean() / reached)
        )
