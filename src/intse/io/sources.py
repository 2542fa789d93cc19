"""Whatever the user passes, as a grid for each split."""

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
from intse.io.headers import Layout

Source = Any  # a path, a name, a table or an iterable of rows: no type covers the tables of every library


def grids_by_split(source: Source, layout: Layout) -> Iterator[tuple[str, Grid]]:
    if isinstance(source, str | os.PathLike):
        for split, file in _files(source).items():
            yield split, grid_of_file(file, layout)
    elif isinstance(source, Mapping):
        splits = [SPLIT_OF_STEM.get(str(name).lower()) for name in source]
        if None in splits:
            raise unknown("split", str(list(source)[splits.index(None)]), SPLITS)
        if "train" not in splits or len(set(splits)) < len(splits):
            raise IntseError("A mapping of splits needs 'train', and may have one 'valid' and one 'test'.")
        for name, part in zip(splits, source.values(), strict=True):
            if part is not None:
                yield str(name), single_grid(part, layout, f"The {name} split")
    else:
        yield "train", single_grid(source, layout)


def single_grid(source: Source, layout: Layout, origin: str = "The input") -> Grid:
    if isinstance(source, str | os.PathLike):
        file, *others = _files(source).values()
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
    return grid_of_rows(source if len(layout.roles) > 1 else zip(source), origin)


def _files(source: str | os.PathLike[str]) -> dict[str, File]:
    with reporting(os.fspath(source)):
        path = Path(source).expanduser()
        if source != "" and path.exists():
            return files_by_split(path)
    if named := benchmarks.graph_named(os.fspath(source)):
        return files_by_split(named)
    if path.suffix or len(path.parts) > 1:
        raise IntseError(f"There is no file or folder {str(path)!r}.")
    raise unknown("file, folder or benchmark", os.fspath(source), benchmarks.NAMES)
