"""A trained model's public face. Each method imports what it needs when called, so opening a run is quick."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from intse.errors import IntseError, unknown
from intse.io.options import ReadOptions
from intse.progress import Progress, silent
from intse.settings import Settings

if TYPE_CHECKING:
    from intse.answers.embeddings import Neighbour
    from intse.answers.explanation import Explanation
    from intse.answers.prediction import Prediction, Predictor
    from intse.evaluation.metrics import Evaluation
    from intse.evaluation.scorer import Scorer
    from intse.export.results import Results
    from intse.graph.graph import Graph
    from intse.models import Model
    from intse.rerank.calibration import Bin
    from intse.rules.statistics import GraphStatistics

Data = Any  # a path, a benchmark's name, a table, an iterable of triples, a mapping of splits, or a Graph
PathLike = str | os.PathLike[str]


class Run:
    """A trained model, with the graph that it learnt from."""

    def __init__(self, path: PathLike, *, device: str = "auto") -> None:
        from intse.storage.saved import SavedRun

        self._saved, self._device = SavedRun(path), device
        self.path: Path = self._saved.path
        self.graph: Graph = self._saved.graph
        self.settings: Settings = self._saved.settings
        self.history: list[dict[str, Any]] = self._saved.history

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r}, model={self.settings.model!r})"

    @cached_property
    def model(self) -> Model:
        """The PyTorch module, in eval mode."""
        from intse.hardware import choose_device
        from intse.models.weights import restored_model

        return restored_model(self.graph, self.settings, self._saved.weights, choose_device(self._device))

    def summary(self) -> dict[str, Any]:
        """What training did and reached, as `intse train --json` prints it."""
        metrics = {
            split: self.evaluate(split).to_dict() if len(self.graph.split(split)) else None
            for split in ("valid", "test")
        }
        return {**self._saved.summary(), **metrics}

    def evaluate(
        self, split: str = "test", *, hits: Sequence[int] = (), progress: Progress = silent
    ) -> Evaluation:
        """Filtered metrics on held-out facts. `hits` asks for Hits@k besides 1, 3 and 10."""
        from intse.evaluation.metrics import evaluation

        if split == "train":
            raise IntseError("A model is never evaluated on facts that it trained on. Use valid or test.")
        if split not in ("valid", "test"):
            raise unknown("split", split, ("valid", "test"))
        if not len(self.graph.split(split)):
            raise IntseError(f"This run has no {split} facts, so it has no metrics for them.")
        if not self._saved.ranks:  # training stopped before it measured them
            from intse.evaluation.measuring import affordable_facts, measure
            from intse.evaluation.ranking import rank

            most = affordable_facts(self.model)
            self._saved.ranks = measure(partial(rank, self._scorer), self.graph, most, progress)
        ranks, refitted = self._saved.ranks, self._saved.was_refitted
        popularity, rows = ranks[f"{split}.popularity"], ranks.get(f"{split}.rows")
        own, *combined = (
            evaluation(
                self.graph, split, ranks[name], popularity, hits=hits, before_refit=refitted, rows=rows
            )
            for name in (split, f"{split}.evidence")
            if name in ranks
        )
        return replace(own, with_evidence=combined[0]) if combined else own

    def predict(
        self,
        head: str | None = None,
        relation: str | None = None,
        tail: str | None = None,
        *,
        queries: Data = None,
        top: int = 10,
        include_known: bool = False,
        candidates: PathLike | Iterable[str] | None = None,
        type: str | None = None,
        types: Data = None,
        **options: Unpack[ReadOptions],
    ) -> Results:
        """Answers, best first, given two of head, relation and tail, or for each row of `queries`.

        `type` keeps to the entities that `types`, a file or mapping of labels and types, gives that type.
        """
        asked = [(head, relation, tail)]
        if queries is not None:
            from intse.io.reading import read_queries

            if any(asked[0]):
                raise IntseError("Give either queries, or two of head, relation and tail.")
            asked = read_queries(queries, **options)
        labels = None
        if candidates is not None:
            from intse.io.reading import read_labels

            labels = read_labels(candidates)
        if type is not None or types is not None:
            if any(query[1] is None for query in asked):
                raise IntseError("A type limits entities, so it needs a relation in every query.")
            labels = self._of_type(type, types, labels)
        return _results(
            self._predictor.predict(asked, top=top, include_known=include_known, candidates=labels)
        )

    def _of_type(self, type: str | None, types: Data, among: list[str] | None) -> list[str]:
        from intse.io.reading import read_labels_of_type

        if type is None or types is None:
            raise IntseError("Give both --type and --types, a file with rows of a label and its type.")
        entities = self.graph.entities
        ids = set(entities.find(read_labels_of_type(types, type)).tolist()) - {-1}
        if among is not None:
            ids &= set(map(entities.id_of, among))
        if not ids:
            raise IntseError(
                f"No {'candidate' if among else 'entity of this graph'} has the type {type!r:.80}."
            )
        return [entities.labels[entity] for entity in ids]

    def score(self, facts: Data, **options: Unpack[ReadOptions]) -> Results:
        """One result for each row of a file, table or iterable of facts, in order."""
        from intse.io.reading import read_triples

        return _results(self._predictor.score(*read_triples(facts, **options)))

    def suggest(self, relation: str | None = None, *, top: int = 10, progress: Progress = silent) -> Results:
        """The likeliest facts that the graph lacks, of any relation or of one."""
        from intse.answers.suggestion import suggest

        found, note = suggest(self._predictor, self._knowledge, relation, top, progress)
        results = _results(found)
        results.note = note
        return results

    def doubts(self, top: int = 10, *, progress: Progress = silent) -> Results:
        """The least likely of the facts that the model trained on, least likely first."""
        from intse.answers.suggestion import doubts

        return _results(doubts(self._predictor, self._knowledge, top, progress))

    def explain(self, head: str, relation: str, tail: str, *, top: int = 5) -> Explanation:
        """The known facts that support this one: evidence in the graph, not a trace of the network."""
        from intse.answers.explanation import explain

        return explain(self._predictor, self._knowledge, (head, relation, tail), top)

    def calibration(self) -> list[Bin]:
        """Predicted against observed recovery rates of the top candidates. Empty without probabilities."""
        from intse.rerank.calibration import Bin

        rows = self._saved.reranker["bins"].tolist() if self._saved.reranker else []
        return [Bin(predicted, observed, int(count)) for predicted, observed, count in rows]

    def similar(self, entity: str, *, top: int = 10) -> list[Neighbour]:
        """The entities whose embeddings are nearest to this one's."""
        from intse.answers.embeddings import similar

        return similar(self.model, self.graph, entity, top)

    def report(
        self, out: PathLike | None = None, *, overwrite: bool = False, progress: Progress = silent
    ) -> Path:
        """Write one self-contained HTML page about this run, and return its path."""
        from intse.web.report import write_report

        return write_report(self, out, overwrite, progress)

    def serve(self, port: int = 8000, host: str = "127.0.0.1") -> None:
        """Answer over HTTP until stopped: a JSON API and an explorer page."""
        from intse.web.server import serve

        serve(self, host, port)

    def export(self, out: PathLike, *, onnx: bool = True) -> list[Path]:
        """Write the embeddings with their labels, and the scorer as ONNX, into the folder `out`."""
        from intse.export.model import export_model

        return export_model(self.model, self.graph, out, onnx)

    @cached_property
    def _scorer(self) -> Scorer:
        from intse.evaluation.scorer import Scorer

        return Scorer(self.model)

    @cached_property
    def _predictor(self) -> Predictor:
        from intse.answers.prediction import Predictor
        from intse.rerank.calibrated import CalibratedReranker

        fitted = self._saved.reranker
        return Predictor(
            self._scorer,
            self.graph,
            CalibratedReranker(self._scorer, self._knowledge, fitted) if fitted else None,
        )

    @cached_property
    def _knowledge(self) -> GraphStatistics:
        from intse.rules.statistics import GraphStatistics

        facts = self.graph.facts if self._saved.was_refitted else self.graph.train
        return GraphStatistics(self.graph, facts, self._saved.counts, self.settings.seed)


def _results(predictions: Iterable[Prediction]) -> Results:
    from intse.export.results import Results

    return Results(predictions)
