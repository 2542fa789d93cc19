"""A list of predictions, which a notebook shows as a table and which can be saved for other programs."""

import csv
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from intse.answers.prediction import Prediction
from intse.cells import html_table, inert
from intse.errors import IntseError, import_extra
from intse.export.ntriples import statement
from intse.export.sheet import write_sheet
from intse.io.staging import refuse_existing, staged

_ALWAYS = ("head", "relation", "tail", "score")

Columns = dict[str, list[Any]]


class Results(list[Prediction]):
    note: str | None = None  # says so where a search could not cover the whole graph

    def to_frame(self) -> Any:
        """A pandas data frame with one row for each prediction."""
        try:
            import pandas  # type: ignore[import-untyped]
        except ImportError as error:
            raise IntseError("A data frame needs pandas. Run: pip install pandas") from error
        return pandas.DataFrame([row.to_dict() for row in self], columns=list(self._columns()))

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a new .tsv, .csv, .parquet or .nt file, or an .xlsx sheet for review."""
        target = checked_target(path)
        with staged(target.parent) as scratch:
            _WRITERS[target.suffix.lower()](self._columns(), scratch / target.name)
        return target

    def _repr_html_(self) -> str:
        columns = self._columns()
        return html_table(list(columns), zip(*columns.values(), strict=True))

    def _columns(self) -> Columns:
        """Every field that some row has, in the order in which `Prediction` declares them."""
        records = [row.to_dict() for row in self]
        used = set(_ALWAYS).union(*records)
        names = [name for name in Prediction.__dataclass_fields__ if name in used]
        return {name: [record.get(name) for record in records] for name in names}


def checked_target(path: str | os.PathLike[str]) -> Path:
    """The path, if results can be saved there. Call it before long work whose results go there."""
    target = Path(path).expanduser()
    if target.suffix.lower() not in _WRITERS:
        raise IntseError(f"Cannot tell the format of {target}. End its name in {', '.join(_WRITERS)}.")
    if target.suffix.lower() == ".xlsx":
        import_extra("xlsxwriter", "spreadsheets")
    refuse_existing(target)
    return target


def _write_delimited(delimiter: str, columns: Columns, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerow(columns)
        for row in zip(*columns.values(), strict=True):
            writer.writerow(inert(cell) if isinstance(cell, str) else cell for cell in row)


def _write_parquet(columns: Columns, path: Path) -> None:
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.table(columns), path)


def _write_ntriples(columns: Columns, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(map(statement, columns["head"], columns["relation"], columns["tail"], strict=True))


_WRITERS: dict[str, Callable[[Columns, Path], None]] = {
    ".tsv": partial(_write_delimited, "\t"),
    ".csv": partial(_write_delimited, ","),
    ".parquet": _write_parquet,
    ".nt": _write_ntriples,
    ".xlsx": write_sheet,
}
