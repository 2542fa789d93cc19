"""From ranks to the figures that a user reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from intse.errors import IntseError
from intse.graph.categories import CATEGORIES, relation_categories
from intse.graph.graph import Arrays, Facts, Graph, Ids

Ranks = NDArray[np.float64]  # of each fact's tail, then of each fact's head

HITS = (1, 3, 10)
TIE_RULE = "mean rank: each rival with an equal score counts as half"
_RESAMPLES = 1000


@dataclass(frozen=True)
class Metrics:
    mrr: float
    mr: float
    hits: dict[int, float]
    queries: int

    def to_dict(self) -> dict[str, Any]:
        """Its fields, less those that are unset."""
        plain = {name: _plain(value) for name, value in vars(self).items() if value is not None}
        hits = {f"hits@{k}": share for k, share in plain.pop("hits").items()}
        return {"mrr": self.mrr, "mr": self.mr, **hits, **plain}


@dataclass(frozen=True)
class RelationMetrics(Metrics):
    mrr_interval: tuple[float, float]
    popularity: Metrics = field(repr=False)
    overlap: Metrics | None = field(repr=False)


@dataclass(frozen=True)
class Evaluation(Metrics):
    """Filtered metrics of one split, over a tail query and a head query for each of its facts."""

    split: str
    facts: int
    unseen_facts: int  # with an entity or relation that training lacks; ranked like the rest
    mrr_interval: tuple[float, float]  # 95%, by resampling the facts
    before_refit: bool  # measured before the model went on to train on these facts too
    ties: str = field(repr=False)
    popularity: Metrics = field(repr=False)
    overlap: Metrics | None = field(repr=False)  # None in a run of format 1
    by_direction: dict[str, Metrics] = field(repr=False)
    by_category: dict[str, dict[str, Metrics]] = field(repr=False)  # each for "head", "tail" and "both"
    by_relation: dict[str, RelationMetrics] = field(repr=False)
    # The same for the order that predictions use, which also learns from the validation facts.
    with_evidence: Evaluation | None = field(default=None, repr=False)
    sampled_from: int | None = None  # the size of the split, where only `facts` of it were ranked
    relation: str | None = None  # where the figures are of one relation alone

    @property
    def as_predicted(self) -> Evaluation:
        """The figures of the order that predictions use."""
        return self.with_evidence or self

    @property
    def rankers(self) -> dict[str, Metrics]:
        """The overall figures of each way of ranking, by name."""
        rows = {
            "this model": self,
            "with evidence": self.with_evidence,
            "popularity alone": self.popularity,
            "overlap alone": self.overlap,
        }
        return {name: row for name, row in rows.items() if row is not None}

    def _repr_html_(self) -> str:
        from intse.cells import html_table

        return html_table(*metrics_table(f"Filtered, {self.split} facts", self.rankers))


def metrics_table(heading: str, rows: Mapping[str, Metrics]) -> tuple[list[str], list[list[str]]]:
    """A header and rows of text."""
    hits = next(iter(rows.values())).hits
    return [heading, "MRR", "MR", *(f"Hits@{k}" for k in hits), "Queries"], [
        [name, f"{row.mrr:.3f}", f"{row.mr:,.1f}", *(f"{row.hits[k]:.3f}" for k in hits), f"{row.queries:,}"]
        for name, row in rows.items()
    ]


def relation_table(evaluation: Evaluation, names: Mapping[str, str]) -> tuple[list[str], list[list[str]]]:
    """A header and rows of text, for the order that predictions use. The largest relation comes first."""
    header = ["Relation", "Facts", "MRR", "95% interval", "Popularity", "Overlap", "Hits@1", "Hits@10"]
    rows = []
    for label, row in sorted(evaluation.as_predicted.by_relation.items(), key=lambda item: -item[1].queries):
        low, high = row.mrr_interval
        rows.append(
            [
                f"{names[label]} ({label})" if label in names else label,
                f"{row.queries // 2:,}",
                f"{row.mrr:.3f}",
                f"{low:.2f} to {high:.2f}",
                *(f"{baseline.mrr:.3f}" if baseline else "-" for baseline in (row.popularity, row.overlap)),
                *(f"{row.hits[k]:.3f}" for k in (1, 10)),
            ]
        )
    return header, rows


def summarise(ranks: Ranks, hits: Sequence[int] = HITS) -> Metrics:
    shares = {k: float(np.mean(ranks <= k)) for k in hits}
    return Metrics(float(np.mean(1 / ranks)), float(np.mean(ranks)), shares, ranks.size)


def ranked_facts(graph: Graph, ranks: Arrays, split: str) -> Facts:
    return graph.split(split)[ranks.get(f"{split}.rows", slice(None))]


def evaluate(
    graph: Graph,
    ranks: Arrays,
    split: str,
    *,
    hits: Sequence[int] = (),
    relation: int | None = None,
    before_refit: bool = False,
) -> Evaluation:
    """From the `ranks` that a run stores. `hits` are reported besides the usual 1, 3 and 10."""
    if not all(isinstance(k, int | np.integer) and k >= 1 for k in hits):
        raise IntseError(f"Hits@k needs whole numbers of at least 1, not {list(hits)}.")
    hits = sorted({*HITS, *map(int, hits)})
    facts, label = ranked_facts(graph, ranks, split), None
    chosen, whole_split = np.ones(len(facts), bool), len(graph.split(split))
    if relation is not None:
        chosen, label = facts[:, 1] == relation, graph.relations.labels[relation]
        whole_split = int((graph.split(split)[:, 1] == relation).sum())
        if not chosen.any():
            raise IntseError(
                f"No {split} fact of the relation {label!r:.80} was ranked, so it has no metrics."
            )
    facts = facts[chosen]
    entities_seen, relations_seen = (np.zeros(count, bool) for count in graph.sizes)
    entities_seen[graph.train[:, ::2]] = relations_seen[graph.train[:, 1]] = True
    seen = entities_seen[facts[:, ::2]].all(1) & relations_seen[facts[:, 1]]

    @cache
    def by_fact(name: str) -> Ranks:
        """(facts, 2): each tail's rank and each head's."""
        return ranks[name].reshape(2, -1).T[chosen]

    def baselines(rows: Ids | slice) -> dict[str, Any]:
        names = {"popularity": f"{split}.popularity", "overlap": f"{split}.overlap"}
        return {
            kind: summarise(by_fact(name)[rows], hits) if name in ranks else None
            for kind, name in names.items()
        }

    relations = _groups(facts[:, 1], graph.relations.labels)
    relation_baselines = {name: baselines(rows) for name, rows in relations.items()}
    categories = _groups(relation_categories(graph)[facts[:, 1]], CATEGORIES)

    def evaluation(own: Ranks, with_evidence: Evaluation | None = None) -> Evaluation:
        return Evaluation(
            **vars(summarise(own, hits)),
            **baselines(slice(None)),
            split=split,
            relation=label,
            facts=len(facts),
            unseen_facts=int((~seen).sum()),
            mrr_interval=_bootstrap((1 / own).mean(1)),
            before_refit=before_refit,
            sampled_from=whole_split if f"{split}.rows" in ranks else None,
            ties=TIE_RULE,
            by_direction=_by_direction(own, hits),
            by_category={
                name: {**_by_direction(own[rows], hits), "both": summarise(own[rows], hits)}
                for name, rows in categories.items()
            },
            by_relation={
                name: RelationMetrics(
                    **vars(summarise(own[rows], hits)),
                    **relation_baselines[name],
                    mrr_interval=_small_sample_interval((1 / own[rows]).mean(1)),
                )
                for name, rows in relations.items()
            },
            with_evidence=with_evidence,
        )

    with_evidence = evaluation(by_fact(f"{split}.evidence")) if f"{split}.evidence" in ranks else None
    return evaluation(by_fact(split), with_evidence)


def _groups(ids: Ids, names: Sequence[str]) -> dict[str, Ids]:
    return {names[group]: np.flatnonzero(ids == group) for group in np.unique(ids)}


def _by_direction(by_fact: Ranks, hits: Sequence[int]) -> dict[str, Metrics]:
    return {"tail": summarise(by_fact[:, 0], hits), "head": summarise(by_fact[:, 1], hits)}


def _small_sample_interval(values: NDArray[np.float64]) -> tuple[float, float]:
    """95%, for a mean of values from 0 to 1. As Agresti and Coull's, it adds two of each extreme."""
    padded = np.append(values, [0, 0, 1, 1])
    centre, margin = padded.mean(), 1.96 * padded.std() / np.sqrt(len(padded))
    low, high = min(centre - margin, values.mean()), max(centre + margin, values.mean())
    return max(0.0, float(low)), min(1.0, float(high))


def _bootstrap(values: NDArray[np.float64]) -> tuple[float, float]:
    rng = np.random.default_rng(0)
    means = [values[rng.integers(len(values), size=len(values))].mean() for _ in range(_RESAMPLES)]
    low, high = np.quantile(means, [0.025, 0.975])
    return float(low), float(high)


def _plain(value: Any) -> Any:
    if isinstance(value, Metrics):
        return value.to_dict()
    return {key: _plain(item) for key, item in value.items()} if isinstance(value, dict) else value
