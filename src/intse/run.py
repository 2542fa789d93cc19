"""A trained model's public face. Each method imports what it needs when called, so opening a run is quick."""

from __future__ import annotations  # or `inspect.signature` would fail on names imported only for typing

import copy
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from intse.errors import IntseError, unknown
from intse.io.options import ReadOptions
from intse.progress import Progress, silent
from intse.settings import Settings

if TYPE_CHECKING:
    from intse.answers.embeddings import Embeddings, Neighbour
    from intse.answers.explanation import Explanation
    from intse.answers.extension import Extender
    from intse.answers.prediction import Prediction, Predictor
    from intse.evaluation.metrics import Evaluation
    from intse.evaluation.reliability import Bin
    from intse.evaluation.scorer import Scorer
    from intse.export.results import Results
    from intse.graph.graph import Graph
    from intse.graph.verdicts import Review
    from intse.models import Model
    from intse.rules.statistics import GraphStatistics

Data = Any  # a path, a benchmark's name, a table, an iterable of triples, a mapping of splits, or a Graph
PathLike = str | os.PathLike[str]

_MOST_REASONS = 1000  # suggestions that come with a reason unasked; each takes some milliseconds


class Run:
    """A trained model, with the graph that it learnt from."""

    def __init__(self, path: PathLike, *, device: str = "auto") -> None:
        from intse.storage.saved import SavedRun

        self._saved, self._device = SavedRun(path), device
        self.path: Path = self._saved.path
        self.graph: Graph = self._saved.graph
        self.settings: Settings = self._saved.settings
        self.history: list[dict[str, Any]] = self._saved.history
        self._ranks = self._saved.ranks
        self._original: Run | None = None  # of a run that `with_facts` made
        self._added_count = 0
        self._allowed_encoder: str | None = None

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r}, model={self.settings.model!r})"

    @cached_property
    def model(self) -> Model:
        """The PyTorch module, in eval mode."""
        from intse.hardware import choose_device
        from intse.models.weights import restored_model

        return restored_model(self.graph, self.settings, self._saved.weights, choose_device(self._device))

    def with_facts(
        self,
        facts: Data = None,
        *,
        texts: Data = None,
        types: Data = None,
        vectors: Data = None,
        encoder: str | None = None,
        **options: Unpack[ReadOptions],
    ) -> Run:
        """A run that answers as if these facts were known too. This run and its folder stay as they are.

        Facts may name new entities, which `texts`, `types` and `vectors` describe. One with a text needs no
        facts. `encoder` allows the run's text encoder, if that is not the default one.
        """
        from intse.io.additions import read_additions

        if texts is not None and self.model.entities.texts is None:
            raise IntseError(
                "This run was trained without texts, so it cannot use these. Give facts instead."
            )
        tables = {"texts": texts, "types": types, "vectors": vectors}
        graph, count = read_additions(self.graph, self._added_count, facts, tables, options)
        encoder = encoder or self._allowed_encoder
        predictor = self._extender.predictor(graph, encoder)
        run = copy.copy(self)
        run._original, run._added_count, run._allowed_encoder = self._original or self, count, encoder
        run.graph, run.model = graph, predictor.scorer.model
        run._predictor, run._scorer, run._statistics = predictor, predictor.scorer, predictor.statistics
        return run

    def summary(self) -> dict[str, Any]:
        """What training did and reached, as `intse train --json` prints it."""
        metrics = {
            split: self.evaluate(split).to_dict() if len(self.graph.split(split)) else None
            for split in ("valid", "test")
        }
        return {**self._saved.summary(), **metrics}

    def evaluate(
        self,
        split: str = "test",
        *,
        relation: str | None = None,
        hits: Sequence[int] = (),
        progress: Progress = silent,
    ) -> Evaluation:
        """Filtered metrics on held-out facts. `hits` asks for Hits@k besides 1, 3 and 10.

        `relation` defaults to the run's target, if it has one; "all" stands for every relation.
        """
        from intse.evaluation.metrics import evaluate

        if self._original:
            return self._original.evaluate(split, relation=relation, hits=hits, progress=progress)
        if split == "train":
            raise IntseError("A model is never evaluated on facts that it trained on. Use valid or test.")
        if split not in ("valid", "test"):
            raise unknown("split", split, ("valid", "test"))
        if not len(self.graph.split(split)):
            raise IntseError(f"This run has no {split} facts, so it has no metrics for them.")
        if not self._ranks:  # training stopped before it measured them
            from intse.evaluation.measuring import measure_briefly

            self._ranks = measure_briefly(self._scorer, self._saved.measured_graph, progress)
        chosen, refitted = self._relation_id(relation), self._saved.was_refitted
        return evaluate(self.graph, self._ranks, split, hits=hits, relation=chosen, before_refit=refitted)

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
        type_column: str | int | None = None,
        **options: Unpack[ReadOptions],
    ) -> Results:
        """Answers, best first, given two of head, relation and tail, or for each row of `queries`.

        `type` keeps to the entities of that type: by the run's own types, or by the table `types`.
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

            labels = read_labels(candidates, encoding=options.get("encoding"))
        if type is not None or types is not None:
            from intse.answers.typed import labels_of_type

            if any(query[1] is None for query in asked):
                raise IntseError("A type limits entities, so it needs a relation in every query.")
            labels = labels_of_type(self._predictor, type, types, type_column, labels)
        found = self._predictor.predict(asked, top=top, include_known=include_known, candidates=labels)
        return _results(chain.from_iterable(found))

    def score(self, facts: Data, **options: Unpack[ReadOptions]) -> Results:
        """One result for each row of a file, table or iterable of facts, in order."""
        from intse.io.reading import read_triples

        return _results(self._predictor.score(*read_triples(facts, **options)))

    def suggest(self, relation: str | None = None, *, top: int = 10, progress: Progress = silent) -> Results:
        """The likeliest facts that the graph lacks. `relation` is as in `evaluate`."""
        from intse.answers.suggestion import suggest

        found, note = suggest(self._predictor, self._relation_id(relation), top, progress)
        results = self.with_reasons(found) if len(found) <= _MOST_REASONS else _results(found)
        results.note = note
        return results

    def with_reasons(self, predictions: Iterable[Prediction]) -> Results:
        """The same predictions, each with its `reason` in words."""
        from intse.answers.supporting import with_reasons

        return _results(with_reasons(self._predictor, predictions))

    def review(self, verdicts: Data, **options: Unpack[ReadOptions]) -> Review:
        """Store the verdicts in a sheet or table. Accepted facts become known; rejected ones never return."""
        from intse.graph.verdicts import reviewed
        from intse.io.reading import read_verdicts
        from intse.storage.saved import SavedRun, store_verdicts

        if self._original:
            raise IntseError("Added facts are never stored, so store verdicts through the original run.")
        # From the folder, which another program may have reviewed since this run was opened.
        graph, review = reviewed(SavedRun(self.path).graph, *read_verdicts(verdicts, **options))
        store_verdicts(self.path, graph.verdicts)
        self.graph = replace(self.graph, verdicts=graph.verdicts)
        self.__dict__.pop("_predictor", None)
        return review

    def doubts(self, top: int = 10, *, progress: Progress = silent) -> Results:
        """The least likely of the facts that the model trained on, least likely first."""
        from intse.answers.suggestion import doubts

        return _results(doubts(self._predictor, top, progress))

    def explain(self, head: str, relation: str, tail: str, *, top: int = 5) -> Explanation:
        """The known facts that support this one: evidence in the graph, not a trace of the network."""
        from intse.answers.supporting import explain

        return explain(self._predictor, (head, relation, tail), top)

    def calibration(self) -> list[Bin]:
        """Predicted against observed shares of held-out facts among the top candidates, if it has any."""
        from intse.evaluation.reliability import Bin

        rows = self._saved.reranker["bins"].tolist() if self._saved.reranker else []
        return [Bin(predicted, observed, int(count)) for predicted, observed, count in rows]

    def similar(self, entity: str, *, top: int = 10) -> list[Neighbour]:
        """The entities whose embeddings are nearest to this one's."""
        from intse.answers.embeddings import similar

        return similar(self.model, self.graph, self._statistics.constraints.trained_entities, entity, top)

    def embeddings(self) -> Embeddings:
        """The entities' `vectors`, with their `labels`."""
        from intse.answers.embeddings import embeddings

        return embeddings(self.model, self.graph, self._statistics.constraints.trained_entities)

    def report(
        self, out: PathLike | None = None, *, overwrite: bool = False, progress: Progress = silent
    ) -> Path:
        """Write one self-contained HTML page about this run, and return its path."""
        from intse.web.report import write_report

        return write_report(self._original or self, out, overwrite, progress)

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

        return Scorer.of_trained(self.model)

    @cached_property
    def _predictor(self) -> Predictor:
        return self._extender.predictor(self.graph)

    @cached_property
    def _extender(self) -> Extender:
        from intse.answers.extension import Extender

        return Extender(self._saved, self._scorer, self.graph, self._statistics)

    @cached_property
    def _statistics(self) -> GraphStatistics:
        from intse.rules.statistics import GraphStatistics

        saved, mapped = self._saved, self.model.entities.is_mapped if self.settings.side_units else None
        return GraphStatistics.of(self.graph, saved.trained_facts, saved.counts, self.settings.seed, mapped)

    def _relation_id(self, relation: str | None) -> int | None:
        """None for every relation."""
        relations = self.graph.relations
        label = self.settings.target if relation is None else str(relation)
        if not label or (label == "all" and relations.find([label])[0] < 0):
            return None
        return relations.id_of(label)


def _results(predictions: Iterable[Prediction]) -> Results:
    from intse.export.results import Results

    return Results(predictions)
