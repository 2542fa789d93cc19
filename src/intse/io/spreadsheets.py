"""Excel and OpenDocument workbooks, through Calamine."""

import io
import logging
import re
import zipfile
from typing import Any

from intse.errors import IntseError, import_extra
from intse.io import limits
from intse.io.files import File, reporting
from intse.io.grid import Grid
from intse.io.headers import HEADER_SEARCH_ROWS, Layout

log = logging.getLogger("intse")

_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})([0-9]+)"[^>/]*>')
_SHARED_STRING = re.compile(rb"<(?:\w+:)?si[\s/>]")
_SHARED_CELL = re.compile(rb"""\st=["']s["'][^<>]*>\s*<(?:\w+:)?v>\s*([0-9]{1,9})""")


def grid_of_spreadsheet(file: File, layout: Layout) -> Grid:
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
            return any(layout.is_header([*map(str, row)]) for row in top), sheet.width >= layout.usual_width

        chosen = max(sheets, key=promise)
        rows = chosen.to_python(skip_empty_area=False)  # so that row numbers match the sheet's
    if len(sheets) > 1:
        log.warning("%s has %d sheets. Only %r is read.", file.origin, len(sheets), chosen.name)
    columns = [list(map(_as_shown, cells)) for cells in zip(*rows, strict=True)]
    return Grid(file.origin, columns, may_have_header=True)


def _check_workbook_size(origin: str, book: zipfile.ZipFile) -> None:
    """A sheet is read as a full rectangle, so one stray cell far out would exhaust memory."""
    size = sum(part.file_size for part in book.infolist())
    limits.check_unpacked_size(origin, size)
    strings = b"".join(book.read(name) for name in book.namelist() if "sharedstrings" in name.lower())
    lengths = dict(enumerate(map(len, _SHARED_STRING.split(strings)[1:])))
    for name in book.namelist():
        if "worksheets/" not in name:
            continue
        xml = book.read(name)
        # A text is stored once, however many cells have it, but is read once for each.
        size += sum(lengths.get(int(cell[1]), 0) for cell in _SHARED_CELL.finditer(xml))
        limits.check_unpacked_size(origin, size)
        height, last_column = 0, b""
        for cell in _FILLED_CELL.finditer(xml):
            height = max(height, int(cell[2]))
            last_column = max(last_column, cell[1].rjust(3))
        letters = last_column.strip()
        width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
        sheet = f"{origin}: a sheet that reaches to {letters.decode()}{height}"
        limits.check_shape(sheet, height, width, len(xml))
        if height * width > limits.MAX_SHEET_CELLS:
            raise IntseError(
                f"{sheet} is past the limit of {limits.MAX_SHEET_CELLS:,} cells. Save it as CSV."
            )


def _as_shown(cell: object) -> object:
    """A spreadsheet stores 1998 as a float, and shows truth values in capitals."""
    if isinstance(cell, bool):
        return str(cell).upper()
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
