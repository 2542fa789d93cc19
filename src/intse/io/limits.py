"""The sizes past which input is refused. Each is well above real use."""

from intse.errors import IntseError

MAX_SHEET_CELLS = 50_000_000
MAX_SPARSE_CELLS = 5_000_000  # of a table that is mostly empty
CELL_BYTES = 8  # what a cell takes in memory, besides its text
MAX_LABEL_LENGTH = 10_000  # characters
MAX_LITERAL_BYTES = 8 * 2**20  # the RDF parser holds twice this
MAX_COLUMNS = 16_384  # as in Excel
MAX_UNPACKED_BYTES = 2 * 2**30


def check_unpacked_size(origin: str, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise IntseError(
            f"{origin} unpacks to more than the limit of {MAX_UNPACKED_BYTES / 2**30:g} GiB. "
            "Plain text files have no limit: unpack or export it first."
        )


def check_shape(origin: str, rows: int, columns: int, size: int) -> None:
    """Empty cells cost nothing on disk, but do in memory. A filled one takes two of `size` bytes or more."""
    if columns > MAX_COLUMNS:
        raise IntseError(f"{origin} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}.")
    if rows * columns > max(MAX_SPARSE_CELLS, size // 2 + columns):
        raise IntseError(
            f"{origin} has {rows:,} rows of {columns:,} cells, mostly empty. The limit for such a table is "
            f"{MAX_SPARSE_CELLS:,} cells. Delete the empty rows and any stray cells."
        )


def check_id_space(entity_count: int, relation_count: int) -> None:
    """Every fact, and its inverse, is sorted and looked up as one 64-bit integer."""
    if entity_count**2 * 2 * relation_count >= 2**63:
        raise IntseError(
            f"{entity_count:,} entities and {relation_count:,} relations are too many: entities² × 2 × "
            "relations must be below 2⁶³. Check that the relation is the second column, or use --columns."
        )
