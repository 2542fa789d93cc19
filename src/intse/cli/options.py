"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from intse.errors import IntseError
from intse.settings import FIELDS, checked

Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A file of facts, a folder or archive with train, valid and test files, or a benchmark's name.",
    ),
]
DataFiles = Annotated[
    list[str],
    Argument(
        metavar="DATA...",
        help="Files of facts, a folder or archive with train, valid and test files, or a benchmark's name.",
    ),
]
RunFolder = Annotated[Path, Argument(metavar="RUN", help="A folder that `intse train` wrote.")]
Columns = Annotated[
    str | None,
    Option(metavar="A,B,C", help="Head, relation and tail, by name or position from 1. A,B for edges."),
]
Where = Annotated[
    list[str] | None,
    Option(metavar="COLUMN=VALUE", help="Read only these rows. != works too. May be repeated."),
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="Of text files that are not UTF-8, such as cp1252.")
]
Names = Annotated[Path | None, Option(metavar="FILE", help="Rows of a label and its display name.")]
RelationNames = Annotated[
    Path | None, Option(metavar="FILE", help="Rows of a relation and its display name.")
]
Types = Annotated[Path | None, Option(metavar="FILE", help="Rows of a label and its type.")]
Texts = Annotated[Path | None, Option(metavar="FILE", help="Rows of a label and its description.")]
Vectors = Annotated[
    Path | None, Option(metavar="FILE", help="Rows of a label and its own features, as numbers.")
]
FalseFacts = Annotated[Path | None, Option("--false", metavar="FILE", help="Facts known to be false.")]
NameColumn = Annotated[str | None, Option(metavar="COLUMN", help="The column of --names that has the names.")]
TypeColumn = Annotated[str | None, Option(metavar="COLUMN", help="The column of --types that has the types.")]
TextColumn = Annotated[str | None, Option(metavar="COLUMN", help="The column of --texts that has the texts.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
Json = Annotated[bool, Option("--json", help="Print one JSON value.")]
Top = Annotated[int, Option(help="How many answers to give.")]


def _setting(name: str, metavar: str) -> Any:
    return Option(metavar=metavar, help=FIELDS[name].metadata["help"])


ModelName = Annotated[str | None, _setting("model", "NAME")]
Encoder = Annotated[str | None, _setting("encoder", "NAME")]
Preset = Annotated[str | None, _setting("preset", "NAME")]
Epochs = Annotated[int | None, _setting("epochs", "N")]
Steps = Annotated[int | None, _setting("steps", "N")]
TimeLimit = Annotated[float | None, _setting("time_limit", "SECONDS")]
Holdout = Annotated[float | None, _setting("holdout", "FRACTION")]
Seed = Annotated[int | None, _setting("seed", "N")]
Pairs = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="Any of `intse settings`. May be repeated.")
]


def chosen_settings(pairs: list[str] | None, **flags: Any) -> dict[str, Any]:
    """The settings in --set options, and over them the flags that were given."""
    chosen: dict[str, Any] = {}
    for pair in pairs or ():
        name, sign, value = pair.partition("=")
        if not sign:
            raise IntseError(f"--set takes NAME=VALUE, not {pair!r:.80}. `intse settings` lists the names.")
        setting = checked({name: value})
        if setting.keys() & chosen.keys():
            raise IntseError(f"--set gives {name} twice. Give it once.")
        chosen |= setting
    return chosen | checked(flags)
