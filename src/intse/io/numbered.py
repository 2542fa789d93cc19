"""OpenKE and LibKGE folders, whose facts are ids that two maps give labels to."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from intse.errors import IntseError
from intse.io import limits
from intse.io.delimited import grid_of_text
from intse.io.files import File
from intse.io.grid import TEXT, Grid
from intse.io.selection import Table

_COUNT_LINE = re.compile(rb"\A\s*?[0-9]+[ \t]*(?=[\r\n]|\Z)")  # OpenKE's files begin with their length


def grid_of_ids(file: File) -> Grid:
    is_openke = file.suffix == ".txt"
    entities, relations = (_labels_by_id(id_map, is_openke) for id_map in file.id_maps)
    grid = _grid(file, 3)
    rows = Table(grid).select([0, 2, 1] if is_openke else [0, 1, 2], exact_width=3)
    columns = []
    for ids, labels in zip(rows.columns, (entities, relations, entities), strict=True):
        places = pc.index_in(ids, pa.array(list(labels), TEXT))
        if places.null_count:
            row = pc.index(places.is_null(), True).as_py()
            raise IntseError(
                f"{rows.place(row)}: the maps have no label for the id {ids[row].as_py()!r:.80}."
            )
        texts = pa.array(list(labels.values()), TEXT)
        limits.check_unpacked_size(file.origin, pc.sum(pc.binary_length(texts).take(places)).as_py() or 0)
        columns.append(texts.take(places))
    return Grid(file.origin, columns, ["head", "relation", "tail"])


def _grid(file: File, width: int) -> Grid:
    return grid_of_text(file, _COUNT_LINE.sub(b"", file.utf8()), width)


def _labels_by_id(file: File, is_openke: bool) -> dict[str, str]:
    grid = _grid(file, 2)
    rows = Table(grid).select([1, 0] if is_openke else [0, 1])
    rows.check(("id", "label"))
    ids, labels = rows.lists()
    if len(set(ids)) < len(ids):
        raise IntseError(f"{file.origin} gives one id to several labels.")
    return dict(zip(ids, labels, strict=True))
