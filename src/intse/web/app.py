"""The JSON API and the explorer page."""

import asyncio
import hashlib
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from starlette.exceptions import HTTPException

from intse.answers.embeddings import Neighbour
from intse.answers.prediction import Prediction
from intse.errors import IntseError
from intse.graph.graph import Triple
from intse.rules.compiling import compile_from_now_on
from intse.web import display, schema
from intse.web.batching import Batcher
from intse.web.guard import Guard, refusal
from intse.web.known import KnownAnswers, KnownPage
from intse.web.search import LabelSearch, Match

if TYPE_CHECKING:
    from intse.run import Run

_STATIC = Path(__file__).parent / "static"
# Stated, because Python would ask Windows' registry, where a script may be text/plain and so never run.
_MEDIA_TYPES = {".css": "text/css", ".html": "text/html", ".js": "text/javascript", ".svg": "image/svg+xml"}


def create_app(run: Run, names: Collection[str]) -> FastAPI:
    """`names` are the host names to answer to, besides localhost and IP addresses."""
    app = FastAPI(
        title="intse",
        summary="Link prediction for one trained run.",
        version=version("intse"),
        docs_url=None,  # both of these pages would load scripts from another site
        redoc_url=None,
        responses={"4XX": {"model": schema.Refusal}},
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys((IntseError, RequestValidationError, HTTPException), _refuse),
    )
    app.add_middleware(Guard, names=names)
    _add_model_routes(app, run)
    _add_graph_routes(app, run)
    _add_page_routes(app)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers at once, however busy the model is."""
        return {"status": "ok"}

    return app


def _add_page_routes(app: FastAPI) -> None:
    files = {path.name: path for path in _STATIC.iterdir() if path.suffix in _MEDIA_TYPES}

    @app.api_route("/static/{name}", methods=["GET", "HEAD"], include_in_schema=False)
    async def static(name: str) -> FileResponse:
        if name not in files:
            raise HTTPException(404)
        return FileResponse(files[name], media_type=_MEDIA_TYPES[files[name].suffix])

    @app.get("/", include_in_schema=False)
    async def explorer() -> FileResponse:
        return await static("index.html")


def _add_model_routes(app: FastAPI, run: Run) -> None:
    # Requests take turns, since each spreads itself over the cores.
    worker = ThreadPoolExecutor(1)
    drawing, known_answers = display.Display(run.graph), KnownAnswers(run)

    async def answer(work: Callable[[], Any]) -> JSONResponse:
        return await asyncio.wrap_future(worker.submit(lambda: JSONResponse(work())))

    # The explorer sends the same facts again with each answer that is opened.
    @lru_cache(1)
    def extended(facts: tuple[Triple, ...]) -> Run:
        return run.with_facts(list(facts))

    def knowing(facts: Sequence[schema.Fact]) -> Run:
        return extended(tuple(fact.triple for fact in facts)) if facts else run

    def ranked(
        queries: Sequence[schema.Query], ranking: tuple[int, bool], facts: Sequence[schema.Fact] = ()
    ) -> list[list[dict[str, Any]]]:
        asked, (top, include_known) = [(query.head, query.relation, query.tail) for query in queries], ranking
        found = knowing(facts)._predictor.predict(asked, top=top, include_known=include_known)
        return [[prediction.to_dict() for prediction in answers] for answers in found]

    batcher = Batcher(worker, ranked)
    # First answers load the model and compile its loops, so that a fault shows now and no client waits.
    compile_from_now_on()
    head, relation, tail = run.graph.label(run._statistics.facts[:1])[0]
    run.predict(head, relation)
    run.explain(head, relation, tail)

    def explained(asked: schema.Explain, facts: Sequence[schema.Fact] = ()) -> dict[str, Any]:
        found = knowing(facts).explain(*asked.triple, top=asked.top)
        return {
            **found.to_dict(),
            "reason": found.reason(run.graph),
            "chains": list(map(asdict, drawing.chains(found))),
            "sentences": drawing.sentences(found),
        }

    @app.get("/api/predict", response_model=list[Prediction])
    async def predict(asked: Annotated[schema.PredictOne, Query()]) -> JSONResponse:
        """Given two of head, relation and tail, rank the third."""
        return JSONResponse(await asyncio.wrap_future(batcher.ask(asked, (asked.top, asked.include_known))))

    @app.post("/api/predict", response_model=list[list[Prediction]])
    async def predict_many(asked: schema.PredictMany) -> JSONResponse:
        """The answers to each query, in order."""
        return await answer(lambda: ranked(asked.queries, (asked.top, asked.include_known), asked.facts))

    @app.post("/api/score", response_model=list[Prediction])
    async def score(asked: schema.Score) -> JSONResponse:
        """One result for each fact, in order. A fact with an unknown label has a null score."""
        facts = [fact.triple for fact in asked.facts]
        return await answer(lambda: [found.to_dict() for found in knowing(asked.with_facts).score(facts)])

    @app.get("/api/explain", response_model=schema.Explained)
    async def explain(asked: Annotated[schema.Explain, Query()]) -> JSONResponse:
        """The known facts that support this one."""
        return await answer(lambda: explained(asked))

    @app.post("/api/explain", response_model=schema.Explained)
    async def explain_with(asked: schema.ExplainWith) -> JSONResponse:
        """The same, as if some more facts were known."""
        return await answer(lambda: explained(asked, asked.facts))

    @app.get("/api/known", response_model=KnownPage)
    async def known(asked: Annotated[schema.Known, Query()]) -> JSONResponse:
        """Given two of head, relation and tail: the graph's facts and accepted verdicts that have them."""
        query = asked.head, asked.relation, asked.tail
        return await answer(lambda: asdict(known_answers.page(query, asked.skip, asked.top)))

    @app.get("/api/similar", response_model=list[Neighbour])
    async def similar(asked: Annotated[schema.Similar, Query()]) -> JSONResponse:
        """The entities whose embeddings are nearest to this one's."""
        return await answer(lambda: [other.to_dict() for other in run.similar(asked.entity, top=asked.top)])


def _add_graph_routes(app: FastAPI, run: Run) -> None:
    graph, facts = run.graph, run.graph.facts
    searches = {
        "entity": LabelSearch(graph.entities, facts[:, ::2]),
        "relation": LabelSearch(graph.relations, facts[:, 1]),
    }
    calibrated = run._predictor.reranker is not None
    described = schema.About(
        model=run.settings.model,
        entities=len(graph.entities),
        relations=len(graph.relations),
        facts=len(facts),
        calibrated=calibrated,
        note=display.probability_note(run.settings.missing_share) if calibrated else display.SCORE,
        legend=display.LEGEND,
        run=_fingerprint(run),
    )

    @app.get("/api/about")
    async def about() -> schema.About:
        """The model, and the size of its graph."""
        return described

    @app.get("/api/search")
    def search(asked: Annotated[schema.Search, Query()]) -> list[Match]:
        """Entities or relations whose label or display name holds the text, best first."""
        labels = searches[asked.kind]
        found = labels.find(asked.text, asked.top)
        return labels.nearest(asked.text, asked.top) if asked.fuzzy and not found else found


def _fingerprint(run: Run) -> str:
    """It outlasts a move of the folder, and a review. The history has timings, so two trainings differ."""
    trained = run.history, list(run.graph.entities.labels), list(run.graph.relations.labels)
    return hashlib.sha256(ascii(trained).encode()).hexdigest()[:16]


async def _refuse(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return refusal(error.status_code, f"{error.detail}. /openapi.json lists the routes.", error.headers)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"][1:])) if first["type"] != "json_invalid" else ""
        return refusal(422, f"{place[:200] or 'The body'}: {first['msg']}.")
    return refusal(400, str(error))
