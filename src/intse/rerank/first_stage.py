"""The first stage: a weighted sum of signals that are cheap enough to have for every entity.

The re-ranker can only be asked about a shortlist. This stage makes it, and is fitted to imitate the
re-ranker, so that the re-ranker's favourite among all entities is nearly always on it.
"""

from collections.abc import Iterator

import numpy as np
import torch

from intse.graph.graph import Ids
from intse.models.parts.products import linear
from intse.models.texts import TextTable
from intse.rerank.text_features import similarities
from intse.rules.arrays import Flags, Floats, runs
from intse.rules.compiling import QUERIES, loop
from intse.rules.lists import SparseRows
from intse.rules.statistics import GraphStatistics

# The weights before fitting, under which the best answers by each kind of evidence get a hearing.
_OF_ENTITIES = {"unanswered": 1.0, "answers": 0.0, "degree": 0.0}
_OF_PAIRS = {
    **{"rules": 1.0, "relative_rules": 3.0},
    **{"overlap": 1.0, "relative_overlap": 6.0},
    **{"traits": 1.0, "relative_traits": 1.0},
}
SIGNALS = {"score": 1.0, **_OF_ENTITIES, **_OF_PAIRS}
STARTING_WEIGHTS = np.array([list(SIGNALS.values())] * 2, np.float32)  # for wide queries, and for narrow
_TEXT_WEIGHT = 4.0  # of the last signal, the texts' cosine, which only a run with texts has

_STIFFNESS = 0.02  # holds the weights near their start
_NEWTON_STEPS = 20


def with_text_weight(weights: Floats, texts: TextTable | None) -> Floats:
    """With a weight for the texts' cosine, where there are texts and none has been fitted."""
    if texts is None or weights.shape[1] > len(SIGNALS):
        return weights
    return np.pad(weights, [(0, 0), (0, 1)], constant_values=_TEXT_WEIGHT)


def add_evidence(
    scores: Floats,
    statistics: GraphStatistics,
    weights: Floats,
    entities: Ids,
    relations: Ids,
    texts: TextTable | None = None,
) -> None:
    """Turn the network's (queries, entities) scores into merits, in place. Queries are by relation."""
    by_query = with_text_weight(weights, texts)[directions_of(statistics, relations)]
    on_score, on_entities, on_pairs = np.split(by_query, [1, 1 + len(_OF_ENTITIES)], axis=1)
    for start, count in zip(*runs(relations), strict=True):
        rows = torch.from_numpy(scores[start : start + count])
        merits = torch.from_numpy(_merits_of_entities(statistics, relations[start], on_entities[start]))
        torch.add(merits, rows, alpha=float(on_score[start, 0]), out=rows)
    if texts is not None:
        asking = texts.vectors[torch.tensor(entities)] * torch.tensor(by_query[:, -1:]).to(
            texts.vectors.device
        )
        with torch.no_grad():
            scores += linear(asking, texts.vectors).cpu().numpy()
    for kind, (table, inverse_bests) in enumerate(_of_pairs(statistics, entities, relations)):
        _add_rows(on_pairs[:, 2 * kind] + on_pairs[:, 2 * kind + 1] * inverse_bests, table, scores)


@loop(3 * QUERIES)
def _add_rows(factors: Floats, table: SparseRows, sums: Floats) -> None:
    for row in range(len(factors)):
        for cell in range(table.bounds[row], table.bounds[row + 1]):
            sums[row, np.uint64(table.columns[cell])] += factors[row] * table.values[cell]


def signals(
    statistics: GraphStatistics,
    entities: Ids,
    relations: Ids,
    answers: Ids,
    scores: Floats,
    texts: TextTable | None = None,
) -> Floats:
    """(queries, places, signals), for (queries, places) answers and the network's scores for them."""
    finder = statistics.finder
    counts = finder.answer_counts(answers.ravel(), np.repeat(finder.inverse(relations), answers.shape[1]))
    of_entities = *_of_counts(counts.reshape(answers.shape)), finder.log_degrees[answers]
    of_pairs = []
    for table, inverse_bests in _of_pairs(statistics, entities, relations):
        roots = np.take_along_axis(table.dense(statistics.entity_count), answers, 1)
        of_pairs += [roots, roots * inverse_bests[:, None]]
    if texts is not None:
        cosines = similarities(texts, np.repeat(entities, answers.shape[1]), answers.ravel())
        of_pairs.append(cosines.reshape(answers.shape))
    return np.dstack([scores, *of_entities, *of_pairs])


def directions_of(statistics: GraphStatistics, relations: Ids) -> Ids:
    """1 for a query in its relation's narrow direction, and 0 for the wide one."""
    return (statistics.narrow[relations % statistics.relation_count] == relations).astype(np.int64)


def fit_weights(signals: Floats, merits: Floats, start: Floats) -> Floats:
    """Weights whose softmax over each query's places is nearest to that of `merits`, by Newton's method.

    A merit of minus infinity marks a place that is empty.
    """
    signals = signals.astype(np.float64)
    padding, wanted = np.where(np.isinf(merits), -np.inf, 0), _softmax(merits)

    def loss(weights: Floats) -> float:
        logits = signals @ weights
        cross_entropy = np.logaddexp.reduce(logits + padding, 1).sum() - (wanted * logits).sum()
        return float(cross_entropy + _STIFFNESS * ((weights - start) ** 2).sum() / 2)

    weights = start.astype(np.float64)
    for _ in range(_NEWTON_STEPS):
        chances = _softmax(signals @ weights + padding)[..., None]
        centred = signals - (chances * signals).sum(1, keepdims=True)
        gradient = -(wanted[..., None] * centred).sum((0, 1)) + _STIFFNESS * (weights - start)
        spread = (np.sqrt(chances) * centred).reshape(-1, len(start))
        step = np.linalg.solve(spread.T @ spread + _STIFFNESS * np.eye(len(start)), gradient)
        before = loss(weights)
        tried = (weights - length * step for length in 0.5 ** np.arange(10))
        if (better := next((w for w in tried if loss(w) < before - 1e-2), None)) is None:
            break
        weights = better
    return weights


def _softmax(values: Floats) -> Floats:
    powers = np.exp(values - values.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def _of_counts(counts: Ids) -> tuple[Flags, Floats]:
    """The signals of how often an entity answers the relation already."""
    return counts == 0, np.log(counts + 1, dtype=np.float32)


def _merits_of_entities(statistics: GraphStatistics, relation: int, weights: Floats) -> Floats:
    """What each entity earns by the facts that it has, of this relation and in all."""
    known, finder, (on_unanswered, on_answers, on_degree) = statistics.known, statistics.finder, weights
    merits = on_degree * finder.log_degrees + on_unanswered
    answering = finder.queries_of(int(finder.inverse(np.array(relation))))
    merits[known.entities[answering]] += on_answers * _of_counts(known.counts[answering])[1] - on_unanswered
    return merits


def _of_pairs(
    statistics: GraphStatistics, entities: Ids, relations: Ids
) -> Iterator[tuple[SparseRows, Floats]]:
    """For each kind of evidence: the root of its strength for each answer, and one over each row's best."""
    for evidence in (statistics.rules, statistics.overlap, statistics.traits):
        table = evidence.answers(entities, relations)
        np.sqrt(table.values, out=table.values)
        filled = np.flatnonzero(np.diff(table.bounds))
        best = np.ones(len(entities), np.float32)
        best[filled] = np.maximum.reduceat(table.values, table.bounds[filled])
        yield table, 1 / best
