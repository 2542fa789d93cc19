import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from graph.samples import ZOO, ZOO_TSV, facts_in

from intse.errors import IntseError
from intse.io.reading import read


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Serves a folder on loopback as the only place to download from, and gives the paths requested."""
    servers, requests = [], []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    def serve(folder):
        server = HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        servers.append(server)
        monkeypatch.setenv("INTSE_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("INTSE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        return requests

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("fb15k-237", (14_541, 237, 272_115, 17_535, 20_466)),
        ("WN18RR", (40_943, 11, 86_835, 3_034, 3_134)),
        ("UMLS", (135, 46, 5_216, 652, 661)),
        ("kinship", (104, 25, 8_544, 1_068, 1_074)),
        ("nations", (14, 55, 1_592, 199, 201)),
        ("CoDEx-S", (2_034, 42, 32_888, 1_827, 1_828)),
    ],
)
def test_a_benchmark_downloads_by_name(mirror, datasets, capfd, name, sizes):
    mirror(datasets)
    graph = read(name)
    assert tuple(map(len, (graph.entities, graph.relations, graph.train, graph.valid, graph.test))) == sizes
    assert capfd.readouterr().out == ""


def test_a_benchmark_is_downloaded_again_only_if_damaged(mirror, datasets, saved):
    requests = mirror(datasets)
    facts = facts_in("nations")
    assert facts_in("nations") == facts
    assert requests == ["/nations.tar.gz"]
    saved("damaged", "cache/nations.tar.gz")
    assert facts_in("nations") == facts
    assert len(requests) == 2


def test_a_wrong_or_missing_download_is_refused_and_not_kept(mirror, saved, tmp_path):
    mirror(saved("something else", "served/umls.tar.gz").parent)
    with pytest.raises(IntseError, match="checksum is wrong"):
        read("umls")
    with pytest.raises(IntseError, match=r"Cannot download .*404"):
        read("nations")
    assert not list((tmp_path / "cache").iterdir())


def test_an_existing_path_wins_over_a_name(saved, monkeypatch):
    monkeypatch.chdir(saved(ZOO_TSV, "countries").parent)
    assert facts_in("countries") == ZOO


def test_the_demo_graph_is_embedded_and_each_label_is_one_kind_of_thing():
    facts = facts_in("Countries")
    assert ("Austria", "borders", "Germany") in facts
    kinds = {(tail, relation) for _, relation, tail in facts} | {(head, "borders") for head, _, _ in facts}
    assert {kind for _, kind in kinds} == {"borders", "is_in", "pays_in", "speaks"}
    assert len(kinds) == len(dict(kinds))


def test_freebase_ids_get_their_names(datasets):
    graph = read([("/m/010016", "near", "/m/0100mt")], names=datasets / "FB15k-237-names.tsv")
    assert graph.entities.names == {"/m/010016": "Denton", "/m/0100mt": "El Paso"}
