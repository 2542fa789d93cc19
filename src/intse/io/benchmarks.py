"""Graphs by name: the embedded demo graph, and benchmarks that are downloaded once and checked."""

import logging
import os
from pathlib import Path

from intse.errors import IntseError

log = logging.getLogger("intse")

DEMO = "countries"
_CONVE = "https://github.com/TimDettmers/ConvE/raw/f3c0eb286025410fa5b4c04696c918264163d0ca"
_CODEX = (
    "https://raw.githubusercontent.com/tsafavi/codex/3132e426c2a6b643b70bad679905a3a6270be440/data/triples"
)

# A benchmark is an archive or a folder of that name.
_CHECKSUMS = {
    "FB15k-237.tar.gz": "311df7930f842a02979eaa7a802484a6afe62303c07f915f1e6edbc30cbe05e8",
    "WN18RR.tar.gz": "1eb9152f804c140d163462c0d49f65e5a0b30ab5fbb375c5e3353c11a6249060",
    "umls.tar.gz": "26223aa91f0ec8db2324e0f489b9a4425e04d1d0df72ce5cfd62af4b91aee6fd",
    "kinship.tar.gz": "a3cb9ca67213eb38133aebc12901195e283d844ebd59f1a6cbf2d4fa12ced4e6",
    "nations.tar.gz": "feb3e3e027103089934ea7dfb67d2048d8a43e65d6757a86f2e037acb66f640b",
    "codex-s/train.txt": "64f93b7f314f3936a6f65739721429db3f6a7c8f5a1e1104ec3bb544f7434f59",
    "codex-s/valid.txt": "3831c0e57daef03c3a18cdd1a72e370b496f696c5218883d35c7d2ab8a6a772c",
    "codex-s/test.txt": "27127fcb34688c4778e88a39ef3c9b540807da846021e9d9685660ac1838aca1",
}
_ADDRESSES = {
    **dict.fromkeys(("FB15k-237", "WN18RR", "umls", "kinship", "nations"), _CONVE),
    "codex-s": _CODEX,
}
NAMES = (*_ADDRESSES, DEMO)
_DEMO_FILE = Path(__file__).parents[1] / "data" / "countries.tsv"


def is_built_in(source: object) -> bool:
    """Whether this is a graph by name, and not a file of the user's."""
    if isinstance(source, str):
        return source.casefold() in map(str.casefold, NAMES) and not Path(source).exists()
    return source is _DEMO_FILE


def graph_named(name: str) -> Path | None:
    """The file or folder of the graph with this name, in any case, downloaded if need be."""
    known = {known.casefold(): known for known in NAMES}.get(name.casefold())
    if known == DEMO:
        return _DEMO_FILE
    if known is None:
        return None
    address = os.environ.get("INTSE_MIRROR", "").rstrip("/") or _ADDRESSES[known]
    paths = [_fetch(address, file) for file in _CHECKSUMS if file.startswith(known)]
    return paths[0] if len(paths) == 1 else paths[0].parent


def cache_folder() -> Path:
    import pooch

    return Path(os.environ.get("INTSE_CACHE") or pooch.os_cache("intse")).expanduser()


def _fetch(address: str, file: str) -> Path:
    import pooch

    path = cache_folder() / file
    url = f"{address}/{file}"
    if not path.exists():
        log.info("Downloading %s", url)
    pooch.get_logger().setLevel(logging.ERROR)  # it would print to the terminal by itself
    try:
        pooch.retrieve(url, f"sha256:{_CHECKSUMS[file]}", fname=path.name, path=path.parent)
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if "SHA256" in str(error) else f"{error!s:.120}"
        raise IntseError(
            f"Cannot download {url}: {cause}.\nSave that file as {path}, or set INTSE_MIRROR to a copy."
        ) from error
    return path
