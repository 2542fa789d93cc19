"""Every file format, read into a grid by the library that knows it."""

import json
import re
from dataclasses import replace
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from intse.errors import IntseError
from intse.io import limits
from intse.io.delimited import grid_of_text
from intse.io.files import (
    BY_CONTENT_SUFFIXES,
    PARQUET_SUFFIXES,
    RDF_SUFFIXES,
    SPARQL_SUFFIXES,
    SPREADSHEET_SUFFIXES,
    File,
    reporting,
)
from intse.io.grid import TEXT, Grid, grid_of_rows, grid_of_table
from intse.io.headers import Layout
from intse.io.numbered import grid_of_ids
from intse.io.rdf import grid_of_rdf, grid_of_sparql
from intse.io.spreadsheets import grid_of_spreadsheet

_SPARQL_HEADER = re.compile(rb"\?\S+(\t\?\S+)+[\r\n]+.*(<|_:)")
_MEASURED_ROWS = 512  # of a Parquet file, at a time


def grid_of_file(file: File, layout: Layout) -> Grid:
    if file.id_maps:
        return grid_of_ids(file)
    if file.parts or file.suffix in PARQUET_SUFFIXES:
        return _grid_of_parquet(file)
    if file.suffix in SPREADSHEET_SUFFIXES:
        return grid_of_spreadsheet(file, layout)
    if file.suffix in RDF_SUFFIXES:
        return grid_of_rdf(file, file.utf8().decode())
    if file.suffix == ".obo":
        raise IntseError(
            f"{file.origin}: OBO files are not read. Convert it to Turtle with ROBOT: "
            "robot convert --input ontology.obo --output ontology.ttl"
        )
    content = file.utf8()
    if file.suffix in (".jsonl", ".ndjson"):
        return _grid_of_json_lines(file, content.decode())
    if file.suffix in SPARQL_SUFFIXES or _SPARQL_HEADER.match(content):
        return grid_of_sparql(file, content.decode())
    if file.suffix in BY_CONTENT_SUFFIXES and re.search(rb'sparql-results#|"vars"\s*:', content):
        return grid_of_sparql(file, content.decode())
    if file.suffix == ".xml" and b"rdf-syntax-ns#" in content:
        return grid_of_rdf(file, content.decode())
    # Read as text, these could split at their commas or spaces and pass for facts.
    if file.suffix in (".json", ".xml", ".html", ".graphml", ".gexf", ".gml"):
        raise IntseError(
            f"{file.origin}: this kind of {file.suffix} file is not supported. "
            "Use TSV, CSV, JSON Lines (.jsonl), Parquet, a spreadsheet or RDF."
        )
    return grid_of_text(file, content, layout.least_width)


def _grid_of_json_lines(file: File, text: str) -> Grid:
    # Numbers stay as they are written, where Arrow's reader would make 7 and 7.0 one label.
    decoder = json.JSONDecoder(parse_int=str, parse_float=str)
    records = []
    for line in re.finditer(r"\S[^\r\n]*", text):
        try:
            records.append(decoder.decode(line[0]))
        except (ValueError, RecursionError) as error:
            number = text.count("\n", 0, line.start()) + 1
            raise IntseError(f"{file.origin}, line {number}: this is not one whole JSON value.") from error
    return replace(grid_of_rows(records, file.origin), may_have_header=True)


def _grid_of_parquet(file: File) -> Grid:
    tables, size = [], 0
    with reporting(file.origin, pa.ArrowException, OSError, UnicodeError):
        for part in file.parts or (file,):
            table, size = _read_parquet(part, size)
            # Spark keeps a column's value in the name of a folder, such as relation=eats.
            for name, value in re.findall(
                r"([^/\\=]+)=([^/\\]*)[/\\]", part.origin.removeprefix(file.origin)
            ):
                table = table.append_column(name, pa.repeat(pa.scalar(unquote(value), TEXT), len(table)))
            tables.append(table)
        if len({frozenset(table.column_names) for table in tables}) > 1:
            raise IntseError(
                f"The Parquet files in {file.origin} differ in their columns. Give them by name."
            )
        return grid_of_table(pa.concat_tables(tables, promote_options="permissive"), file.origin)


def _read_parquet(file: File, size: int) -> tuple[pa.Table, int]:
    """The table, and `size` plus its bytes as text. A value that repeats is stored once, so measure first."""
    import pyarrow.parquet

    parquet = pyarrow.parquet.ParquetFile(pa.BufferReader(file.content()))
    metadata, schema = parquet.metadata, parquet.schema_arrow
    stored = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    cell_bytes = metadata.num_rows * metadata.num_columns * limits.CELL_BYTES
    limits.check_unpacked_size(file.origin, max(stored, size + cell_bytes))
    categories = [column.name for column in schema if pa.types.is_dictionary(column.type)]
    for batch in parquet.iter_batches(_MEASURED_ROWS, columns=[*{*schema.names} - {*categories}]):
        size += batch.nbytes
        limits.check_unpacked_size(file.origin, size)
    table = parquet.read()
    for chunk in (chunk for name in categories for chunk in table[name].chunks):
        size += pc.sum(pc.binary_length(chunk.dictionary.cast(TEXT)).take(chunk.indices)).as_py() or 0
    limits.check_unpacked_size(file.origin, size)
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    return table.drop_columns([name for name in schema.names if name in index and name[:2] == "__"]), size
