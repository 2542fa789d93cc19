"""Whatever the user passes, as grids."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from intse.errors import IntseError, unknown
from intse.graph.graph import SPLITS, Graph
from intse.io import benchmarks
from intse.io.files import SPLIT_OF_STEM, File, files_by_split, reporting
from intse.io.formats import grid_of_file
from intse.io.grid import Grid, grid_of_rows, grid_of_table
from intse.io.headers import FACTS, LABELS, Layout

Source = Any  # a path, a name, a table or an iterable of rows: no type covers the tables of every library


def is_path(source: Source) -> bool:
    return isinstance(source, str | os.PathLike)


def listed_sources(source: Source) -> list[Source]:
    """The paths in a list of paths. Anything else is one source."""
    if isinstance(source, list | tuple) and source and all(map(is_path, source)):
        return list(source)
    return [source]


def parts_of(source: Source, encoding: str | None) -> Iterator[tuple[str, Grid, list[str]]]:
    """Each split, train first, with its grid and the names of any files that are ignored beside it."""
    if is_path(source):
        files, ignored = _files(source, encoding)
        for split in filter(files.__contains__, SPLITS):
            yield split, grid_of_file(files[split], FACTS), ignored
    elif isinstance(source, Mapping):
        splits = [SPLIT_OF_STEM.get(str(name).lower()) for name in source]
        if None in splits:
            raise unknown("split", str(list(source)[splits.index(None)]), SPLITS)
        if "train" not in splits or len(set(splits)) < len(splits):
            raise IntseError("A mapping of splits needs 'train', and may have one 'valid' and one 'test'.")
        sources = dict(zip(splits, source.values(), strict=True))
        for split in SPLITS:
            if split == "train" or sources.get(split) is not None:
                yield split, single_grid(sources[split], FACTS, encoding, f"The {split} split"), []
    else:
        yield "train", single_grid(source, FACTS, encoding), []


def single_grid(
    source: Source, layout: Layout, encoding: str | None = None, origin: str = "The input"
) -> Grid:
    if layout is not LABELS:
        source, *more = listed_sources(source)
        if more:
            raise IntseError(f"Give one file here, not {len(more) + 1}, or a list of rows that are tuples.")
    if is_path(source):
        file, *others = _files(source, encoding)[0].values()
        if others:
            raise IntseError(f"{source} holds several splits. Give one file.")
        return grid_of_file(file, layout)
    if isinstance(source, Graph):
        return grid_of_rows(source.label(source.facts), origin)
    if hasattr(source, "collect_schema") and hasattr(source, "collect"):  # a lazy Polars frame
        source = source.collect()
    if hasattr(source, "columns"):
        return grid_of_table(source, origin)
    if not isinstance(source, Iterable) or isinstance(source, bytes | Mapping):
        raise IntseError(f"Cannot read a {type(source).__name__}. Give a path, a table or a list of rows.")
    return grid_of_rows(zip(source) if layout is LABELS else source, origin)


def _files(source: str | os.PathLike[str], encoding: str | None) -> tuple[dict[str, File], list[str]]:
    with reporting(os.fspath(source)):
        path = Path(source).expanduser()
        if source != "" and path.exists():
            return files_by_split(path, encoding)
    if named := benchmarks.graph_named(os.fspath(source)):
        return files_by_split(named)
    if path.suffix or len(path.parts) > 1:
        raise IntseError(f"There is no file or folder {str(path)!r}.")
    raise unknown("file, folder or benchmark", os.fspath(source), benchmarks.NAMES)
