"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A file of facts, a folder or archive with train, valid and test files, or a benchmark's name.",
    ),
]
RunFolder = Annotated[Path, Argument(metavar="RUN", help="A folder that `intse train` wrote.")]
Columns = Annotated[
    str | None,
    Option(metavar="A,B,C", help="The head, relation and tail columns, by name or position from 1."),
]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
Json = Annotated[bool, Option("--json", help="Print one JSON value.")]
Top = Annotated[int, Option(help="How many answers to give.")]
