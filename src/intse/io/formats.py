"""Every file format, read into a grid by the library that knows it."""

import io
import logging
import re
import zipfile
from typing import Any

import pyarrow as pa

from intse.errors import IntseError, import_extra
from intse.io import limits
from intse.io.delimited import grid_of_text, utf8_content
from intse.io.files import PARQUET_SUFFIXES, RDF_SUFFIXES, SPREADSHEET_SUFFIXES, File, reporting
from intse.io.grid import Grid, grid_of_table
from intse.io.headers import HEADER_SEARCH_ROWS, Layout

log = logging.getLogger("intse")

# Read as text, some of these would split at their commas and pass for facts.
UNSUPPORTED_SUFFIXES = (".json", ".jsonl", ".ndjson", ".jsonld", ".xml", ".rdf", ".owl", ".nq", ".html")


def grid_of_file(file: File, layout: Layout) -> Grid:
    if file.suffix in UNSUPPORTED_SUFFIXES:
        raise IntseError(
            f"{file.origin}: {file.suffix} files are not supported. "
            "Use TSV, CSV, Parquet, a spreadsheet, N-Triples or Turtle."
        )
    if file.suffix in PARQUET_SUFFIXES:
        return _grid_of_parquet(file)
    if file.suffix in SPREADSHEET_SUFFIXES:
        return _grid_of_spreadsheet(file, layout)
    if file.suffix in RDF_SUFFIXES:
        return _grid_of_rdf(file)
    return grid_of_text(file, len(layout.roles))


def _grid_of_parquet(file: File) -> Grid:
    import pyarrow.parquet

    with reporting(file.origin, pa.ArrowException, OSError, UnicodeError):
        parquet = pyarrow.parquet.ParquetFile(pa.BufferReader(file.content()))
        groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        limits.check_unpacked_size(file.origin, sum(group.total_byte_size for group in groups))
        table = parquet.read()
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    unnamed_index = [name for name in table.column_names if name in index and name.startswith("__")]
    return grid_of_table(table.drop_columns(unnamed_index), file.origin)


def _grid_of_spreadsheet(file: File, layout: Layout) -> Grid:
    calamine = import_extra("python_calamine", "spreadsheets")
    content = file.content()
    with reporting(file.origin, calamine.CalamineError, zipfile.BadZipFile, OSError):
        if zipfile.is_zipfile(io.BytesIO(content)):
            _check_workbook_size(file.origin, zipfile.ZipFile(io.BytesIO(content)))
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [
            book.get_sheet_by_name(sheet.name, load_merged_cells=False)
            for sheet in book.sheets_metadata
            if sheet.visible == calamine.SheetVisibleEnum.Visible
            and sheet.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        sheets = [sheet for sheet in sheets if sheet.height]
        if not sheets:
            return Grid(file.origin, [])

        def promise(sheet: Any) -> tuple[bool, bool]:
            top = sheet.to_python(nrows=HEADER_SEARCH_ROWS)
            return any(layout.is_header([*map(str, row)]) for row in top), sheet.width >= len(layout.roles)

        chosen = max(sheets, key=promise)
        rows = chosen.to_python(skip_empty_area=False)  # so that row numbers match the sheet's
    if len(sheets) > 1:
        log.warning("%s has %d sheets. Only %r is read.", file.origin, len(sheets), chosen.name)
    columns = [list(map(_as_shown, cells)) for cells in zip(*rows, strict=True)]
    return Grid(file.origin, columns, may_have_header=True)


def _check_workbook_size(origin: str, book: zipfile.ZipFile) -> None:
    """A sheet is read as a full rectangle, so one stray cell far out would exhaust memory."""
    limits.check_unpacked_size(origin, sum(part.file_size for part in book.infolist()))
    for name in book.namelist():
        with book.open(name) as part:
            corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
        if corner:
            width = sum((letter - 64) * 26**place for place, letter in enumerate(corner[1][::-1]))
            if width * int(corner[2]) > limits.MAX_SHEET_CELLS:
                raise IntseError(
                    f"{origin}: a sheet reaches to {b''.join(corner.groups()).decode()}, past the limit of "
                    f"{limits.MAX_SHEET_CELLS:,} cells. Delete the stray cells, or save the facts as CSV."
                )


def _as_shown(cell: object) -> object:
    """A spreadsheet stores 1998 as a float, and shows truth values in capitals."""
    if isinstance(cell, bool):
        return str(cell).upper()
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _grid_of_rdf(file: File) -> Grid:
    rdf = import_extra("pyoxigraph", "rdf")
    content = utf8_content(file)
    written = {name.decode().rstrip(".") for name in re.findall(rb"_:([\w.\x80-\xff-]+)", content)}
    anonymous: dict[str, str] = {}

    def label(node: Any) -> str:
        if isinstance(node, rdf.NamedNode):
            return node.value
        if node.value in written:
            return f"_:{node.value}"
        # The parser names Turtle's [] at random, which would give another graph on every reading.
        return anonymous.setdefault(node.value, f"_:{file.stem}#{len(anonymous) + 1}")

    heads, relations, tails, skipped = [], [], [], 0
    with reporting(file.origin, SyntaxError):
        # Lenient parsing admits relative IRIs, such as <otter>.
        for triple in rdf.parse(content, rdf.RdfFormat.from_extension(file.suffix[1:]), lenient=True):
            if isinstance(tail := triple.object, rdf.NamedNode | rdf.BlankNode):
                heads.append(label(triple.subject))
                relations.append(triple.predicate.value)
                tails.append(label(tail))
            else:
                skipped += 1
    if skipped:
        log.warning("%s: skipped %d triples whose object is a literal, not an entity.", file.origin, skipped)
    return Grid(file.origin, [heads, relations, tails], ["subject", "predicate", "object"], unit="triple")
