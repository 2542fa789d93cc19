"""What a user waits for on finished runs: by the command line in a new process, from Python, and over HTTP.

python benchmarks/commands.py RUN [RUN ...]
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

from printing import print_table
from server import serving

import intse

SCORED_FACTS, ADDED_FACTS = 1000, 10
NEWCOMER = "a new entity"
PARTS = "head", "relation", "tail"


def seconds(work):
    """The median of three, unless that would be a long wait."""
    times = []
    while len(times) < 3 and sum(times) < 3:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def python(*arguments):
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def ask(port, route, query, body=None):
    address = f"http://127.0.0.1:{port}/api/{route}?{urlencode(query)}"
    request = Request(address, body and json.dumps(body).encode(), {"Content-Type": "application/json"})
    with build_opener(ProxyHandler({})).open(request) as response:
        response.read()


def written(path, rows):
    path.write_text("".join("\t".join(row) + "\n" for row in rows), "utf-8")
    return path


def named(facts):
    return [dict(zip(PARTS, fact, strict=True)) for fact in facts]


def features(run, scratch):
    """For each: its command's arguments after the run, its call, and its request if it has one."""
    graph = run.graph
    facts = graph.label(graph.test[:SCORED_FACTS])
    head, relation, tail = facts[0]
    of_head = graph.train[graph.train[:, 0] == graph.test[0, 0]]
    added = [(NEWCOMER, *fact[1:]) for fact in graph.label(of_head[:ADDED_FACTS])]
    scored, with_file = written(scratch / "facts.tsv", facts), written(scratch / "added.tsv", added)
    verdicts = written(scratch / "verdicts.tsv", [(*PARTS, "verdict"), (head, relation, head, "reject")])
    page, sheet, exported = (scratch / "out" / name for name in ("report.html", "review.xlsx", "export"))
    query, new_query = ({"head": entity, "relation": relation} for entity in (head, NEWCOMER))
    fact = {**query, "tail": tail}

    def options(values):
        return [f"--{name}={value}" for name, value in values.items()]

    return {
        "evaluate": ([], run.evaluate, None),
        "predict": (options(query), partial(run.predict, **query), ("predict", query)),
        "predict --with": (
            [*options(new_query), "--with", with_file],
            lambda: run.with_facts(added).predict(**new_query),
            ("predict", {}, {"queries": [new_query], "facts": named(added)}),
        ),
        "explain": (options(fact), partial(run.explain, **fact), ("explain", fact)),
        "score": ([scored], partial(run.score, scored), ("score", {}, {"facts": named(facts)})),
        "similar": ([head], partial(run.similar, head), ("similar", {"entity": head})),
        "suggest": ([], run.suggest, None),
        "suggest --out review.xlsx": (
            ["--top=100", f"--relation={relation}", "--out", sheet],
            lambda: run.with_reasons(run.suggest(relation, top=100)),
            None,
        ),
        "report": (["--out", page], partial(run.report, page), None),
        "export": (["--out", exported], partial(run.export, exported), None),
        "review": ([verdicts], partial(run.review, verdicts), None),
    }


def column(source):
    def timed(work):
        out = scratch / "out"
        return seconds(lambda: (out.mkdir(), work(), shutil.rmtree(out)))

    with tempfile.TemporaryDirectory() as folder, serving(source) as port:
        scratch, cells = Path(folder), {}
        path = shutil.copytree(source, scratch / "run")  # a review changes it
        for name, (arguments, call, request) in features(intse.load(path), scratch).items():
            command = partial(python, "-m", "intse", name.split()[0], path, *arguments)
            cells[name] = f"{timed(command):.1f}; {timed(call):.2f}"
            cells[name] += f"; {timed(partial(ask, port, *request)):.2f}" if request else ""
    return cells


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path)
    runs = parser.parse_args().runs
    columns = [column(run) for run in runs]
    print_table(
        (
            "Command line; Python; HTTP",
            *(f"{len(intse.load(run).graph.entities):,} entities" for run in runs),
        ),
        [(f"`{name}`", *(column[name] for column in columns)) for name in columns[0]],
    )
    helping, importing = (
        seconds(partial(python, *call)) for call in (("-m", "intse", "-h"), ("-c", "import torch"))
    )
    print(f"\n`intse --help` takes {helping:.2f} s, and importing PyTorch alone {importing:.2f} s.")
