import mimetypes
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from web.sample import BORN_IN, CLOSING_TAGS, ITS_PATH, MARKUP, MISSING, PEOPLE, serving

from intse import IntseError
from intse.web import schema
from intse.web.batching import Batcher
from intse.web.guard import MOST_BODY_BYTES
from intse.web.server import listen

FACT = dict(zip(("head", "relation", "tail"), MISSING, strict=True))
QUERY = {"head": MARKUP, "relation": "nationality"}


@pytest.fixture(scope="module")
def client(run):
    with (
        serving(run, ["Graphs.Example"]) as address,
        httpx.Client(base_url=address, trust_env=False, timeout=60) as client,
    ):
        yield client


def plain(results):
    return [result.to_dict() for result in results]


def nearly(results):
    """Sums are rounded differently in batches of different sizes."""
    figures = "score", "probability"
    return [row | {key: pytest.approx(row[key], rel=1e-4) for key in figures} for row in plain(results)]


@pytest.mark.parametrize("blank", FACT)
def test_predict_gives_what_the_library_gives(client, run, blank):
    asked = {part: label for part, label in FACT.items() if part != blank} | {"top": 2, "include_known": True}
    answers = client.get("/api/predict", params=asked).json()
    assert answers == plain(run.predict(**asked))
    assert [0 <= answer["probability"] <= 1 for answer in answers] == [True, True]


def test_a_batch_is_answered_query_by_query(client, run):
    queries = [QUERY, {"relation": BORN_IN, "tail": "city 3"}]
    answers = client.post("/api/predict", json={"queries": queries, "top": 3}).json()
    assert answers == [nearly(run.predict(**query, top=3)) for query in queries]


def test_score_keeps_the_order_and_has_null_for_an_unknown_label(client, run):
    answers = client.post("/api/score", json={"facts": [{**FACT, "head": "nobody"}, FACT]}).json()
    assert answers[0]["score"] is None
    assert answers[1:] == plain(run.score([MISSING]))


def test_explain_draws_each_step_the_way_that_its_fact_points(client):
    explained = client.get("/api/explain", params={**FACT, "top": 100}).json()
    assert ITS_PATH in [path["facts"] for path in explained["paths"]]
    drawn = [[tuple(step.values()) for step in chain["steps"]] for chain in explained["chains"]]
    assert [(BORN_IN, "forward", "city 0"), ("has city", "backward", CLOSING_TAGS)] in drawn
    counts = [len(explained[kind]) for kind in ("paths", "traits", "similar")]
    assert all(counts)
    assert set(explained) <= set(schema.Explained.__dataclass_fields__)
    ends = [(chain["start"], chain["steps"][-1]["entity"]) for chain in explained["chains"]]
    assert set(ends) == {(MARKUP, CLOSING_TAGS)}


def test_explain_gives_the_reason_and_shared_neighbours_in_words(client, run):
    fact = {"head": "Q4", "relation": "has city", "tail": "city 3"}
    explained, own = client.get("/api/explain", params=fact).json(), run.explain(**fact)
    assert explained["sentences"][0].startswith("city 3 shares 20 of its 20 ")
    assert explained["reason"] == own.reason(run.graph)
    assert explained["sentences"] == [overlap.text for overlap in own.overlaps]


def test_added_facts_hold_for_their_request_alone(client, run):
    birth, nationality = ("newcomer", BORN_IN, "city 3"), ("newcomer", "P27", "Q4")
    added, fact = [dict(zip(FACT, birth, strict=True))], dict(zip(FACT, nationality, strict=True))
    query, extended = {"head": "newcomer", "relation": "P27"}, run.with_facts([birth])

    (answers,) = client.post("/api/predict", json={"queries": [query], "facts": added}).json()
    assert answers == plain(extended.predict(**query))
    assert answers[0]["tail"] == "Q4"
    scored = client.post("/api/score", json={"facts": [fact], "with_facts": added}).json()
    assert scored == plain(extended.score([nationality]))
    explained = client.post("/api/explain", json={**fact, "facts": added}).json()
    assert explained["paths"][0]["facts"] == [list(birth), ["Q4", "has city", "city 3"]]

    assert client.post("/api/predict", json={"queries": [query]}).status_code == 400
    assert client.post("/api/score", json={"facts": [fact]}).json()[0]["score"] is None


def test_known_answers_come_with_a_count_and_in_pages(client):
    page = client.get("/api/known", params={"head": "Q4", "relation": "has city", "skip": 1, "top": 1}).json()
    assert page == {
        "count": 3,
        "answers": [{"label": "city 3", "name": None, "accepted": False}],
        "unseen": [],
    }


def test_search_guesses_at_a_spelling_only_when_asked(client):
    asked = {"text": "nationalty", "kind": "relation"}
    assert client.get("/api/search", params=asked).json() == []
    assert client.get("/api/search", params={**asked, "fuzzy": True}).json()[0]["label"] == "P27"


def test_the_pages_files_have_their_types_whatever_windows_registry_says(client, monkeypatch):
    mimetypes.guess_type("loads the table")
    for suffix in (".js", ".css", ".svg", ".html"):
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    expected = {
        "/": "text/html",
        "/static/explorer.js": "text/javascript",
        "/static/style.css": "text/css",
        "/static/icon.svg": "image/svg+xml",
    }
    assert {path: client.get(path).headers["Content-Type"].partition(";")[0] for path in expected} == expected
    assert mimetypes.guess_type("explorer.js")[0] == "text/plain"
    assert client.get("/static/nothing.js").status_code == 404


def test_similar_takes_a_display_name(client, run):
    answers = client.get("/api/similar", params={"entity": "Côte d'Ivoire", "top": 3}).json()
    assert answers == plain(run.similar("Q4", top=3))


def test_clients_at_once_each_get_their_own_answer(client, run):
    queries = [{"head": person, "relation": "P27"} for person in PEOPLE[:32]]
    with ThreadPoolExecutor(len(queries)) as clients:
        answers = list(clients.map(lambda query: client.get("/api/predict", params=query).json(), queries))
    assert answers == [nearly(run.predict(**query)) for query in queries]


def test_waiting_questions_go_together_by_kind_and_a_bad_one_fails_alone():
    batches, is_free = [], threading.Event()

    def divided(numbers, dividend):
        batches.append(numbers)
        return [dividend // number for number in numbers]

    with ThreadPoolExecutor(1) as worker:
        worker.submit(is_free.wait)
        batcher = Batcher(worker, divided)
        *replies, bad, dropped = [batcher.ask(*asked) for asked in ((1, 6), (2, 8), (3, 6), (0, 8), (6, 6))]
        dropped.cancel()
        is_free.set()
    assert [reply.result() for reply in replies] == [6, 4, 2]
    assert isinstance(bad.exception(), ZeroDivisionError)
    assert batches == [[1, 3], [2, 0], [2], [0]]


@pytest.mark.parametrize(
    ("route", "asked", "status", "message"),
    [
        ("predict", {**QUERY, "head": "persn 7"}, 400, "Did you mean 'person 7'"),
        ("predict", {**QUERY, "head": "Springfield"}, 400, "Several labels"),
        ("predict", {"head": MARKUP}, 400, "exactly two"),
        ("predict", {**QUERY, "top": schema.MOST_ANSWERS + 1}, 422, "top: .* 1000"),
        ("predict", {**QUERY, "top": 0}, 422, "top: "),
        ("predict", {**QUERY, "topp": 3}, 422, "topp: "),
        ("known", FACT, 400, "exactly two"),
        ("known", {**QUERY, "skip": -1}, 422, "skip: "),
        ("explain", QUERY, 422, "tail: Field required"),
        ("similar", {"entity": "x" * (schema.MOST_LETTERS + 1)}, 422, "entity: .* at most"),
        ("search", {"kind": "colour"}, 422, "kind: "),
        ("score", {}, 405, "Not Allowed"),
        ("nothing", {}, 404, "openapi.json"),
    ],
)
def test_a_bad_question_is_refused_with_its_reason(client, route, asked, status, message):
    response = client.get(f"/api/{route}", params=asked)
    assert response.status_code == status
    assert re.search(message, response.json()["error"])


@pytest.mark.parametrize(
    ("route", "body", "status", "message"),
    [
        ("predict", {"json": {"queries": [QUERY] * (schema.MOST_QUERIES + 1)}}, 422, "queries: .* at most"),
        ("score", {"json": {"facts": [FACT] * (schema.MOST_FACTS + 1)}}, 422, "facts: .* at most"),
        ("score", {"json": {"facts": [{**FACT, "tail": 7}]}}, 422, r"facts\.0\.tail: "),
        ("explain", {"json": {**FACT, "facts": [FACT] * (schema.MOST_FACTS + 1)}}, 422, "facts: .* at most"),
        ("explain", {"json": {**FACT, "facts": [{**FACT, "relation": "P99"}]}}, 400, "Unknown relation"),
        ("score", {"content": b"{"}, 422, "The body: JSON"),
        ("predict", {"content": rb'{"queries": [{"head": "\ud800"}]}'}, 422, "head: "),
        ("predict", {"content": rb'{"queries": [{}], "\ud800": 1}'}, 422, "string"),
        ("score", {"content": b" " * (MOST_BODY_BYTES + 1)}, 413, "at most"),
        ("score", {"content": [b"{", b"}"]}, 411, "Content-Length"),
    ],
)
def test_a_bad_body_is_refused_with_its_reason(client, route, body, status, message):
    response = client.post(f"/api/{route}", headers={"Content-Type": "application/json"}, **body)
    assert response.status_code == status
    assert re.search(message, response.json()["error"])


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((host, 200) for host in ("localhost:1", "127.0.0.1", "[::1]:8000", "graphs.example:80")),
        *((host, 400) for host in ("other.example", "localhost.example", "127.0.0.1.example", "[", "")),
    ],
)
def test_only_addresses_and_its_own_names_are_answered(client, host, status):
    assert client.get("/health", headers={"Host": host}).status_code == status


@pytest.mark.parametrize("path", ["/", "/static/explorer.js", "/api/about", "/nothing"])
def test_other_sites_can_neither_read_nor_add_to_a_response(client, path):
    headers = client.get(path, headers={"Origin": "http://other.example"}).headers
    assert headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
    assert "Access-Control-Allow-Origin" not in headers


def test_openapi_describes_the_routes_and_no_page_loads_it_from_outside(client):
    routes = {
        f"/api/{name}" for name in ("predict", "score", "explain", "known", "similar", "search", "about")
    }
    assert set(client.get("/openapi.json").json()["paths"]) == {*routes, "/health"}
    assert [client.get(page).status_code for page in ("/docs", "/redoc")] == [404, 404]


def test_the_command_serves_a_run_without_probabilities_on_loopback_until_interrupted(unmeasured_run):
    command = [sys.executable, "-m", "intse", "serve", unmeasured_run.path, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", server.stderr.readline())[0]
            with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
                assert not client.get("/api/about").json()["calibrated"]
                assert "probability" not in client.get("/api/predict", params=QUERY).json()[0]
        finally:
            server.send_signal(signal.SIGINT)
        assert not server.stderr.read().strip()


def test_a_port_that_cannot_be_had_is_explained(run):
    with listen("127.0.0.1", 0) as taken, pytest.raises(IntseError, match="in use"):
        run.serve(taken.getsockname()[1])
    with pytest.raises(IntseError, match="from 0 to 65535"):
        run.serve(70_000)
