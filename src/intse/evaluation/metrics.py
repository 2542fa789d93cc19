"""From ranks to the figures that a user reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from intse.errors import IntseError
from intse.graph.categories import CATEGORIES, relation_categories
from intse.graph.graph import Graph, Ids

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
        plain = {item.name: _plain(getattr(self, item.name)) for item in fields(self)}
        hits = {f"hits@{k}": share for k, share in plain.pop("hits").items()}
        return {"mrr": self.mrr, "mr": self.mr, **hits, **plain}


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
    by_direction: dict[str, Metrics] = field(repr=False)
    by_category: dict[str, dict[str, Metrics]] = field(repr=False)  # each for "head", "tail" and "both"
    by_relation: dict[str, Metrics] = field(repr=False)
    # The same for the order that predictions use, which also learns from the validation facts.
    with_evidence: "Evaluation | None" = field(default=None, repr=False)
    sampled_from: int | None = None  # the size of the split, where only `facts` of it were ranked

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in super().to_dict().items() if value is not None}

    @property
    def rankers(self) -> dict[str, Metrics]:
        """The overall figures of each way of ranking, by name."""
        rows = {"this model": self, "with evidence": self.with_evidence, "popularity alone": self.popularity}
        return {name: row for name, row in rows.items() if row is not None}

    def _repr_html_(self) -> str:
        from intse.notebook import html_table

        return html_table(*metrics_table(f"Filtered, {self.split} facts", self.rankers))


def metrics_table(heading: str, rows: Mapping[str, Metrics]) -> tuple[list[str], list[list[str]]]:
    """A header and rows of text."""
    hits = next(iter(rows.values())).hits
    return [heading, "MRR", "MR", *(f"Hits@{k}" for k in hits), "Queries"], [
        [name, f"{row.mrr:.3f}", f"{row.mr:,.1f}", *(f"{row.hits[k]:.3f}" for k in hits), f"{row.queries:,}"]
        for name, row in rows.items()
    ]


def summarise(ranks: Ranks, hits: Sequence[int] = HITS) -> Metrics:
    shares = {k: float(np.mean(ranks <= k)) for k in hits}
    return Metrics(float(np.mean(1 / ranks)), float(np.mean(ranks)), shares, ranks.size)


def evaluation(
    graph: Graph,
    split: str,
    ranks: Ranks,
    popularity: Ranks,
    *,
    hits: Sequence[int],
    before_refit: bool,
    rows: Ids | None = None,
) -> Evaluation:
    """`hits` are reported besides the usual 1, 3 and 10. `rows` are the facts ranked, if not all were."""
    if not all(isinstance(k, int | np.integer) and k >= 1 for k in hits):
        raise IntseError(f"Hits@k needs whole numbers of at least 1, not {list(hits)}.")
    hits = sorted({*HITS, *map(int, hits)})
    facts = graph.split(split) if rows is None else graph.split(split)[rows]
    by_fact = ranks.reshape(2, -1).T

    def by_direction(some: Ranks) -> dict[str, Metrics]:
        return {"tail": summarise(some[:, 0], hits), "head": summarise(some[:, 1], hits)}

    def grouped(groups: Ids, names: Sequence[str]) -> dict[str, Ranks]:
        return {names[group]: by_fact[groups == group] for group in np.unique(groups)}

    categories = grouped(relation_categories(graph)[facts[:, 1]], CATEGORIES)
    relations = grouped(facts[:, 1], graph.relations.labels)
    seen = np.isin(facts[:, ::2], graph.train[:, ::2]).all(1) & np.isin(facts[:, 1], graph.train[:, 1])
    return Evaluation(
        **vars(summarise(ranks, hits)),
        split=split,
        facts=len(facts),
        unseen_facts=int((~seen).sum()),
        mrr_interval=_bootstrap((1 / by_fact).mean(1)),
        before_refit=before_refit,
        sampled_from=None if rows is None else len(graph.split(split)),
        ties=TIE_RULE,
        popularity=summarise(popularity, hits),
        by_direction=by_direction(by_fact),
        by_category={
            name: {**by_direction(some), "both": summarise(some, hits)} for name, some in categories.items()
        },
        by_relation={name: summarise(some, hits) for name, some in relations.items()},
    )


def _bootstrap(values: NDArray[np.float64]) -> tuple[float, float]:
    rng = np.random.default_rng(0)
    means = [values[rng.integers(len(values), size=len(values))].mean() for _ in range(_RESAMPLES)]
    low, high = np.quantile(means, [0.025, 0.975])
    return float(low), float(high)


def _plain(value: Any) -> Any:
    if isinstance(value, Metrics):
        return value.to_dict()
    return {key: _plain(item) for key, item in value.items()} if isinstance(value, dict) else value
