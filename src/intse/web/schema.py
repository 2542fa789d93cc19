"""What a client may ask, how much of it at once, and the answers that only the server gives."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from intse.answers import explanation
from intse.answers.prediction import Prediction
from intse.graph.graph import Triple
from intse.web.display import Chain

MOST_ANSWERS = 1000
MOST_QUERIES = 100
MOST_FACTS = 1000
MOST_PATHS = 100
MOST_LETTERS = 2000

Label = Annotated[str, Field(min_length=1, max_length=MOST_LETTERS, description="A label or display name.")]
Top = Annotated[int, Field(ge=1, le=MOST_ANSWERS, description="How many answers to give.")]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt option must not pass for its default


class Fact(Request):
    head: Label
    relation: Label
    tail: Label

    @property
    def triple(self) -> Triple:
        return self.head, self.relation, self.tail


Additions = Annotated[
    list[Fact],
    Field(
        default_factory=list,
        max_length=MOST_FACTS,
        description="Answer as if these facts were known too. They may name new entities.",
    ),
]


class Query(Request):
    """Two of the three; the third is predicted."""

    head: Label | None = None
    relation: Label | None = None
    tail: Label | None = None


class Ranking(Request):
    top: Top = 10
    include_known: bool = Field(False, description="Also rank facts that the graph has.")


class PredictOne(Ranking, Query):
    pass


class PredictMany(Ranking):
    queries: list[Query] = Field(min_length=1, max_length=MOST_QUERIES)
    facts: Additions


class Score(Request):
    facts: list[Fact] = Field(min_length=1, max_length=MOST_FACTS, description="The facts to score.")
    with_facts: Additions


class Explain(Fact):
    top: int = Field(5, ge=1, le=MOST_PATHS, description="How many reasons of each kind to give.")


class ExplainWith(Explain):
    facts: Additions


class Known(Query):
    top: Top = 100
    skip: int = Field(0, ge=0, description="How many answers to pass over first.")


class Similar(Request):
    entity: Label
    top: Top = 10


class Search(Request):
    text: str = Field("", max_length=MOST_LETTERS, description="Part of a label or display name.")
    kind: Literal["entity", "relation"] = "entity"
    top: Top = 10
    fuzzy: bool = Field(False, description="If nothing holds the text, give the nearest spellings.")


class About(BaseModel):
    model: str
    entities: int
    relations: int
    facts: int
    calibrated: bool = Field(description="Whether answers have probabilities.")
    note: str = Field(description="What the figures mean.")
    legend: str = Field(description="What the lines of a chain mean.")
    run: str = Field(description="Tells this run from any other, wherever it is served.")


@dataclass(frozen=True, kw_only=True)
class Explained(Prediction):
    paths: list[explanation.Path]
    traits: list[explanation.Path]
    overlaps: list[explanation.SharedNeighbours]
    similar: list[explanation.Similar]
    note: str
    chains: list[Chain]
    sentences: list[str]


class Refusal(BaseModel):
    error: str
