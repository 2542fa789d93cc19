"""A review sheet: what a colleague reads first, then a verdict to fill in, then the labels to read back."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from intse.errors import IntseError, import_extra

MOST_ROWS = 1_048_575  # Excel's limit, less the header
_ROLES = ("head", "relation", "tail")
_LEAST_WIDTH, _MOST_WIDTH, _REASON_WIDTH = 12, 45, 70  # characters


def write_sheet(results: Mapping[str, Sequence[Any]], path: Path) -> None:
    count = len(results["head"])
    if count > MOST_ROWS:
        raise IntseError(f"A sheet holds {MOST_ROWS:,} rows, not {count:,}. Save them as .csv or .parquet.")
    columns = _sheet_columns(results, count)
    with path.open("wb") as file, import_extra("xlsxwriter", "spreadsheets").Workbook(file) as book:
        sheet = book.add_worksheet("Review")
        bold = book.add_format({"bold": True, "bottom": 1})
        for position, (name, cells) in enumerate(columns.items()):
            style = book.add_format(_style(name))
            sheet.set_column(position, position, _width(name, cells), style)
            sheet.write_string(0, position, name, bold)
            for row, cell in enumerate(cells, 1):
                if isinstance(cell, str):
                    sheet.write_string(row, position, cell, style)  # never a formula, number or link
                elif cell is not None:
                    sheet.write_number(row, position, cell, style)
        verdict = list(columns).index("verdict")
        choices = {"validate": "list", "source": ["accept", "reject"]}
        sheet.data_validation(1, verdict, max(count, 1), verdict, choices)
        sheet.autofilter(0, 0, count, len(columns) - 1)
        sheet.freeze_panes(1, 0)


def _sheet_columns(results: Mapping[str, Sequence[Any]], count: int) -> dict[str, Sequence[Any]]:
    nothing = [None] * count
    columns: dict[str, Sequence[Any]] = {}
    for role in _ROLES:
        names = results.get(f"{role}_name", nothing)
        columns[f"{role}_name"] = [name or label for name, label in zip(names, results[role], strict=True)]
    # Two significant digits, so that a small probability does not become 0.
    figure, digits = ("probability", 2) if "probability" in results else ("score", 4)
    columns[figure] = [None if value is None else float(f"{value:.{digits}g}") for value in results[figure]]
    columns["reason"] = results.get("reason", nothing)
    columns["verdict"] = nothing
    return columns | {role: results[role] for role in _ROLES}


def _style(name: str) -> dict[str, Any]:
    style: dict[str, Any] = {"valign": "top"}
    if name in ("probability", "score"):
        return style | {"align": "center"}
    style["num_format"] = "@"  # text, even after someone edits the cell
    if name == "verdict":
        return style | {"bg_color": "#FFF8DC"}
    return style | ({"font_color": "#707070"} if name in _ROLES else {"text_wrap": True})


def _width(name: str, cells: Sequence[Any]) -> int:
    longest = max(len(str(cell)) for cell in (name, *cells))
    return min(max(longest + 3, _LEAST_WIDTH), _REASON_WIDTH if name == "reason" else _MOST_WIDTH)
