"""The odds of a fact whose twin is known, such as the mirror image of a symmetric relation's fact.

Twins that are held out together never show the re-ranker a hidden fact beside its known twin. So these odds
are counted apart, as if each of those facts had been hidden alone, and added to the re-ranker's.
"""

import numpy as np

from intse.graph.answers import AnswerIndex, concatenated_ranges
from intse.graph.graph import Arrays, Facts, Graph, Ids
from intse.graph.twins import Twins
from intse.rules.arrays import Floats, KeyIndex
from intse.rules.paths import PathFinder


def count_mirrors(graph: Graph, known: AnswerIndex, hidden: AnswerIndex, scale: float) -> Arrays:
    """For each step that implies a relation: the validation facts that it recovers, over its misses."""
    count, facts = len(graph.relations), np.vstack([graph.train, graph.valid])
    twins, every = Twins(facts, len(graph.entities), count).relations, np.arange(count)
    inverted = np.concatenate([twins.inverted, twins.inverted, np.ones(count, bool)])
    steps = np.concatenate([twins.first, twins.second, every]) + count * inverted
    keys = np.unique((steps + 1) * count + np.concatenate([twins.second, twins.first, every]))

    rules, premises, implied = _applied(keys, graph.valid, count)
    hits = np.bincount(rules, hidden.holds(implied) & (premises[:, 0] != premises[:, 2]), len(keys))
    keys, hits = keys[hits > 0], hits[hits > 0]
    rules, _, implied = _applied(keys, facts, count)
    misses = np.bincount(rules, ~known.holds(implied), len(keys))
    return {"mirror_keys": keys, "mirror_odds": scale * hits / (misses + 1)}


def _applied(keys: Ids, facts: Facts, count: int) -> tuple[Ids, Facts, Facts]:
    """Each rule with each fact that it starts from, and the fact that follows."""
    steps, relations = keys // count - 1, keys % count
    facts = facts[np.isin(facts[:, 1], steps % count)]
    facts, sizes = facts[np.argsort(facts[:, 1], kind="stable")], np.bincount(facts[:, 1], minlength=count)
    rules, rows = concatenated_ranges((np.cumsum(sizes) - sizes)[steps % count], sizes[steps % count])
    premises = facts[rows]
    implied = np.where(steps[rules, None] < count, premises, premises[:, ::-1])
    implied[:, 1] = relations[rules]
    return rules, premises, implied


class Mirrors:
    def __init__(self, finder: PathFinder, arrays: Arrays) -> None:
        self._finder, self._index, self._odds = finder, KeyIndex(arrays["mirror_keys"]), arrays["mirror_odds"]

    def log_odds(self, facts: Facts) -> Floats:
        links = self._finder.direct(facts)
        found, rules = self._index.find(links.codes * self._finder.relation_count + facts[links.rows, 1])
        log_odds = np.full(len(facts), -np.inf)
        np.maximum.at(log_odds, links.rows[found], np.log(self._odds[rules]))
        return log_odds
