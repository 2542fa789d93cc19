"""Latency of `intse serve` on a run, and its errors and wrong answers under many clients at once.

python benchmarks/server.py RUN
"""

import argparse
import http.client
import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from operator import itemgetter
from urllib.parse import urlencode

import numpy as np
from printing import print_table

import intse

CLIENTS = 32
ALONE = 200  # requests by one client
REQUESTS_EACH = 60
SECONDS_EACH_STAGE = 4


@contextmanager
def serving(folder):
    command = [sys.executable, "-m", "intse", "serve", folder, "--port", "0"]
    with (
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server,
        ThreadPoolExecutor(1) as relay,
    ):
        try:
            for line in server.stderr:
                if announced := re.search(r"http://127\.0\.0\.1:(\d+)", line):
                    break
                sys.stderr.write(line)
            else:
                sys.exit("The server did not start.")
            relay.submit(sys.stderr.writelines, server.stderr)  # a full pipe would stall it
            yield int(announced[1])
        finally:
            server.terminate()


def within_time(items):
    deadline = time.monotonic() + SECONDS_EACH_STAGE
    for item in items:
        yield item
        if time.monotonic() > deadline:
            return


def expected_answers(run, count):
    """Distinct queries of held-out facts, each as its address and the library's own answers."""
    graph = run.graph
    facts = graph.label(graph.test if len(graph.test) else graph.train)
    distinct = list(dict.fromkeys(query for h, r, t in facts for query in ((h, r, None), (None, r, t))))
    queries = [
        distinct[row % len(distinct)]
        for row in np.random.default_rng(0).permutation(max(count, len(distinct)))
    ]
    found = run._predictor.predict(queries[:count], top=10, include_known=False)
    parts = [
        {k: v for k, v in zip(("head", "relation", "tail"), query, strict=True) if v} for query in queries
    ]
    return [
        (f"/api/predict?{urlencode(query)}", [answer.to_dict() for answer in answers])
        for query, answers in zip(parts, found, strict=False)
    ]


def are_alike(answers, expected):
    """Sums are rounded differently in batches of different sizes, and that may reorder a tie."""
    figure = "probability" if expected and "probability" in expected[0] else "score"
    figures = [[row[figure] for row in rows] for rows in (answers, expected)]
    if len(answers) != len(expected) or not np.allclose(*figures, rtol=1e-4, atol=1e-9):
        return False
    fact = itemgetter("head", "relation", "tail")
    return all(
        fact(answer) == fact(own) or np.isclose(figures[1], own[figure], rtol=1e-4).sum() > 1
        for answer, own in zip(answers, expected, strict=True)
    )


def client(port, cases):
    """The body, if any, the expected answers and the milliseconds of each request, over one connection."""
    results = []
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
        for address, expected in within_time(cases):
            start = time.perf_counter()
            try:
                connection.request("GET", address)
                response = connection.getresponse()
                body = response.read()
                body = body if response.status == 200 else None
            except OSError, http.client.HTTPException:
                body = None
                connection.close()
            results.append((body, expected, 1000 * (time.perf_counter() - start)))
    return results


def measure(port, workloads):
    start = time.perf_counter()
    with ThreadPoolExecutor(len(workloads)) as clients:
        results = [
            result for some in clients.map(lambda cases: client(port, cases), workloads) for result in some
        ]
    rate = len(results) / (time.perf_counter() - start)
    faults = sum(body is None or not are_alike(json.loads(body), expected) for body, expected, _ in results)
    latencies = np.quantile([milliseconds for *_, milliseconds in results], [0.5, 0.95])
    return len(workloads), *(f"{latency:.1f}" for latency in latencies), f"{rate:,.0f}", faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="a folder that `intse train` wrote")
    folder = parser.parse_args().run
    cases = expected_answers(intse.load(folder), ALONE + CLIENTS * REQUESTS_EACH)
    with serving(folder) as port:
        rows = [
            measure(port, [cases[:ALONE]]),
            measure(port, [cases[ALONE + n :: CLIENTS] for n in range(CLIENTS)]),
        ]
    print_table(
        ("Clients", "Median, ms", "95% within, ms", "Queries a second", "Errors and wrong answers"), rows
    )


if __name__ == "__main__":
    main()
