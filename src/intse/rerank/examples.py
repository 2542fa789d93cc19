"""What the re-ranker learns from and is measured on: held-out facts among their rivals."""

from dataclasses import dataclass

import numpy as np

from intse.evaluation.metrics import Ranks
from intse.graph.answers import both_directions
from intse.graph.graph import Arrays, Facts, Ids
from intse.rerank.features import describe
from intse.rerank.model import fold_logits, folds_of
from intse.rerank.retrieval import SHORTLIST, Shortlister, as_facts, two_way_scores
from intse.rules.arrays import Flags, Floats, KeyIndex, places_in_runs
from intse.rules.statistics import GraphStatistics


@dataclass(frozen=True)
class Candidates:
    facts: Facts
    scores: Floats
    features: Floats

    @classmethod
    def of(cls, facts: Facts, shortlister: Shortlister, knowledge: GraphStatistics) -> "Candidates":
        scores = two_way_scores(shortlister.scorer, facts)
        return cls(facts, scores, describe(knowledge, facts, scores))

    def logits(self, reranker: Arrays) -> Floats:
        return fold_logits(reranker, self.features, self.facts[:, 1])

    def out_of_fold(self, logits: Floats) -> Floats:
        """For each candidate, the logit of the one model that never saw it."""
        return logits[folds_of(self.facts), np.arange(len(self.facts))]


@dataclass(frozen=True)
class RankingExamples:
    """Each held-out fact as a tail, then each as a head, against the unknown answers to the same query."""

    candidates: Candidates
    targets: Ids  # each contest's held-out fact, as a row of the candidates
    queries: Ids  # each contest's row in `rivals`
    listed: Flags  # whether the target is on its query's shortlist
    rivals: Ids  # (queries, places): rows of the candidates
    weights: Floats  # (queries, places): 1 on the shortlist, 0 for padding, more for a draw from the rest

    @classmethod
    def of(
        cls,
        facts: Facts,
        shortlister: Shortlister,
        knowledge: GraphStatistics,
        draws: int,
        rng: np.random.Generator,
    ) -> "RankingExamples":
        """`draws` answers from beyond each shortlist stand for the rest, and teach what nonsense is like."""
        count, relation_count = knowledge.entity_count, knowledge.relation_count
        directed = both_directions(facts, relation_count)
        keys, queries = np.unique(directed[:, 1] * count + directed[:, 0], return_inverse=True)
        relations, entities = np.divmod(keys, count)
        rows, answers = shortlister.answers(entities, relations, np.full(len(keys), SHORTLIST))
        shortlist, weights = KeyIndex(rows * count + answers), np.ones(len(rows), np.float32)
        listed = shortlist.values(queries * count + directed[:, 2], weights) > 0

        drawn_rows = np.repeat(np.arange(len(keys)), draws)
        drawn, chances = _draw_answers(knowledge, relations[drawn_rows], rng)
        beyond = shortlist.values(drawn_rows * count + drawn, weights) == 0
        rows, answers = np.append(rows, drawn_rows[beyond]), np.append(answers, drawn[beyond])
        weights = np.append(weights, 1 / (draws * chances[beyond]))

        found = as_facts(entities[rows], relations[rows], answers, relation_count)
        kept = np.flatnonzero(~shortlister.known.holds(found))
        kept = kept[np.argsort(rows[kept], kind="stable")]
        cells = rows[kept], places_in_runs(rows[kept])
        shape = len(keys), cells[1].max(initial=0) + 1
        # A fact may come up from both of its ends, and is described once.
        every = np.vstack([facts, found[kept]])
        _, firsts, owners = np.unique(
            (every[:, 1] * count + every[:, 0]) * count + every[:, 2], return_index=True, return_inverse=True
        )
        rivals, rival_weights = np.zeros(shape, np.int64), np.zeros(shape, np.float32)
        rivals[cells], rival_weights[cells] = owners[len(facts) :], weights[kept]
        candidates = Candidates.of(every[firsts], shortlister, knowledge)
        return cls(candidates, np.tile(owners[: len(facts)], 2), queries, listed, rivals, rival_weights)

    def ranks(self, merits: Floats, models: Ids, network_ranks: Ranks) -> Ranks:
        """Filtered ranks with the shortlist first, in order of merit, and the rest in the network's order.

        `merits` is (models, candidates), and `models` says which of them judges each contest.
        """
        rivals, shortlisted = self.rivals[self.queries], self.weights[self.queries] == 1

        def signs(values: Floats, rows: Ids) -> Floats:
            return np.sign(values[rows[:, None], rivals] - values[rows, self.targets, None])

        ahead = ((1 + signs(merits, models)) / 2 * shortlisted).sum(1)
        sides = np.repeat([0, 1], len(self.targets) // 2)
        overtaking = ((1 - signs(self.candidates.scores, sides)) / 2 * shortlisted).sum(1)
        return np.where(self.listed, 1 + ahead, network_ranks + overtaking)


def _draw_answers(knowledge: GraphStatistics, relations: Ids, rng: np.random.Generator) -> tuple[Ids, Floats]:
    """Half from all entities and half from those that answer each relation, with the chance of each draw."""
    roles = knowledge.finder.inverse(relations)
    sizes = knowledge.role_sizes[roles]
    suited = (rng.random(len(roles)) < 0.5) & (sizes > 0)
    drawn = rng.integers(knowledge.entity_count, size=len(roles))
    by_role = np.concatenate(knowledge.roles.holders)
    starts = np.cumsum(knowledge.role_sizes) - knowledge.role_sizes
    drawn[suited] = by_role[starts[roles[suited]] + rng.integers(sizes[suited])]
    has_role = knowledge.answer_counts(drawn, roles) > 0
    return drawn, (1 / knowledge.entity_count + has_role / np.maximum(sizes, 1)) / 2
