"""A small run whose labels would do harm if they were ever taken for markup, and a server for it."""

import threading
from contextlib import contextmanager

from toys import usable

import intse
from intse.web.server import listen, server_for

MARKUP = "<img src=x onerror=\"document.title='run'\">"
CLOSING_TAGS = "</script></style><b>bold</b>"
BORN_IN = "<i>born</i> $\\in{$"
COUNTRIES = [CLOSING_TAGS, "$\\nosuch$ {{ 7*7 }}", "東京\x01 & co", "Q4"]
PEOPLE = [MARKUP, *(f"person {number}" for number in range(1, 240))]
NAMES = {"Q4": "Côte d'Ivoire", "city 1": "Springfield", "city 2": "Springfield", "P27": "nationality"}
# The one fact that the graph lacks, and the path that supports it.
MISSING = (MARKUP, "P27", CLOSING_TAGS)
ITS_PATH = [[MARKUP, BORN_IN, "city 0"], [CLOSING_TAGS, "has city", "city 0"]]
AWKWARD = [
    *("=1+1", "'=1+1", "''@a", "-5", "+1.5", "-x", 'say "hi", twice', "two\nlines", "a;b", "#1", "007", "é"),
    *("http://one.example/terms#X1", "http://two.example/terms#X1"),
]
UNSEEN = ("stranger", "fears", "hub")


def train(out, **settings):
    cities = [(COUNTRIES[city % 4], "has city", f"city {city}") for city in range(12)]
    births = [(person, BORN_IN, f"city {number % 12}") for number, person in enumerate(PEOPLE)]
    nationalities = [(person, "P27", COUNTRIES[number % 4]) for number, person in enumerate(PEOPLE)]
    graph = intse.read([*cities, *births, *nationalities[1:]], names=NAMES)
    small = {"dimension": 8, "filters": 8, "reduction": 1, "kernel": 3, "steps": 40, "precision": "float32"}
    return intse.train(graph, out, device="cpu", **usable(**{**small, "holdout": 0.3, **settings}))


def train_on_splits(out):
    """Awkward labels that nothing else sets apart, and a test fact with labels that training never sees."""
    facts = [(label, "likes", AWKWARD[place - 1]) for place, label in enumerate(AWKWARD)]
    splits = {"train": [*facts, *(("hub", "@has", f"part {n:03}") for n in range(130))], "test": [UNSEEN]}
    return intse.train(splits, out, device="cpu", model="distmult", dimension=8, steps=2, evidence=False)


@contextmanager
def serving(run, names=(), port=0):
    """The address of a real server on loopback. Requests wait in the socket's queue until it has started."""
    with listen("127.0.0.1", port) as listener:
        server = server_for(run, list(names))
        thread = threading.Thread(target=server.run, args=([listener],))
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()
