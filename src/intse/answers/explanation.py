"""An explanation: the known facts that support a fact, as data and in words."""

from dataclasses import asdict, dataclass, field
from typing import Any

from intse.answers.prediction import Prediction
from intse.graph.graph import Graph, Triple

METHOD = (
    "This is evidence in the graph, not a trace of the network. Paths and traits are ranked by how often "
    "their rule holds, shared neighbours by their rarity, and similar entities by the cosine of their "
    "embeddings."
)
NO_EVIDENCE = "Nothing in the graph supports this fact: no path, trait, shared neighbour or similar entity."


@dataclass(frozen=True)
class Path:
    """Known facts, and the rule by which they count."""

    facts: list[Triple]  # each as the graph has it; a path's are in order from the head to the tail
    confidence: float
    rule: str
    hits: int  # how many of `pairs` have the relation
    pairs: int  # pairs of entities that the rule applies to
    named_rule: str = ""  # the rule in display names


@dataclass(frozen=True)
class Similar:
    entity: str
    resembles: str  # the head or the tail, whose place it takes in `fact`
    similarity: float
    fact: Triple


@dataclass(frozen=True)
class SharedNeighbours:
    """Entities that both ends of a fact are linked to, counted from the end that has fewer."""

    entity: str  # that end
    relation: str  # which links it to them
    shared: int
    total: int  # how many it has
    rarest: list[str]  # some of those that are shared
    cosine: float  # of the two ends' neighbours, weighted by rarity
    text: str  # all this as a sentence, in display names


@dataclass(frozen=True)
class Explanation:
    fact: Prediction
    paths: list[Path]
    traits: list[Path]  # single facts about one end, such as others with this fact tend to have
    similar: list[Similar]
    overlaps: list[SharedNeighbours] = field(default_factory=list)

    @property
    def note(self) -> str:
        return METHOD if self.paths or self.traits or self.similar or self.overlaps else NO_EVIDENCE

    def reason(self, graph: Graph) -> str:
        """The strongest evidence as a sentence or two, in display names."""
        reasons = [(overlap.cosine, overlap.text) for overlap in self.overlaps[:1]]
        if rule := max(self.paths + self.traits, key=lambda rule: rule.confidence, default=None):
            facts = ", and ".join(map(graph.worded, rule.facts))
            support = f"in {rule.hits:,} of {rule.pairs:,} such cases, this relation holds too"
            reasons.append((rule.confidence, f"{facts}: {support}."))
        if reasons:
            return " ".join(text for _, text in sorted(reasons, reverse=True))
        if self.similar:
            other, shown = self.similar[0], graph.entities.shown
            return (
                f"{graph.worded(other.fact)}, and {shown(other.entity)} resembles {shown(other.resembles)}."
            )
        return NO_EVIDENCE

    def to_dict(self) -> dict[str, Any]:
        paths, traits = (
            [{**asdict(reason), "facts": list(map(list, reason.facts))} for reason in reasons]
            for reasons in (self.paths, self.traits)
        )
        similar = [{**asdict(other), "fact": list(other.fact)} for other in self.similar]
        return {
            **self.fact.to_dict(),
            "paths": paths,
            "traits": traits,
            "overlaps": list(map(asdict, self.overlaps)),
            "similar": similar,
            "note": self.note,
        }

    def _repr_html_(self) -> str:
        from intse.cells import html_table

        rows = [
            [
                "; ".join(map(" ".join, path.facts)),
                f"{path.named_rule}: {path.hits:,} of {path.pairs:,} pairs",
            ]
            for path in self.paths + self.traits
        ]
        rows += [[overlap.text, f"weighted overlap: {overlap.cosine:.2f}"] for overlap in self.overlaps]
        rows += [
            [" ".join(other.fact), f"{other.entity} resembles {other.resembles}: {other.similarity:.2f}"]
            for other in self.similar
        ]
        return f"{html_table(['known facts', 'why they count'], rows)}<p>{self.note}</p>"
