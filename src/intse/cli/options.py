"""Arguments that several commands share, alone or in groups."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, TypedDict, is_typeddict

from typer import Argument, Option

from intse.errors import IntseError
from intse.settings import FIELDS, checked


def setting(name: str, metavar: str) -> Any:
    return Option(metavar=metavar, help=FIELDS[name].metadata["help"])


def file_option(help: str, *names: str) -> Any:
    return Option(*names, metavar="FILE", help=help)


DataFiles = Annotated[
    list[str],
    Argument(
        metavar="DATA...",
        help="Files of facts, a folder or archive with train, valid and test files, or a benchmark's name.",
    ),
]
RunFolder = Annotated[Path, Argument(metavar="RUN", help="A folder that `intse train` wrote.")]
FalseFacts = Annotated[Path | None, file_option("Facts known to be false.", "--false")]
TypeColumn = Annotated[str | None, Option(metavar="COLUMN", help="The column of --types with the types.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
Json = Annotated[bool, Option("--json", help="Print one JSON value.")]
ModelName = Annotated[str | None, setting("model", "NAME")]
Seed = Annotated[int | None, setting("seed", "N")]


class Reading(TypedDict):
    columns: Annotated[
        str | None,
        Option(metavar="A,B,C", help="Head, relation and tail, by name or position from 1. A,B for edges."),
    ]
    where: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=VALUE", help="Read only these rows. != works too. May be repeated."),
    ]
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="Of text files that are not UTF-8, such as cp1252.")
    ]


class Training(TypedDict):
    preset: Annotated[str | None, setting("preset", "NAME")]
    epochs: Annotated[int | None, setting("epochs", "N")]
    steps: Annotated[int | None, setting("steps", "N")]
    time_limit: Annotated[float | None, setting("time_limit", "SECONDS")]
    set: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Any of `intse settings`. May be repeated.")
    ]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each TypedDict parameter as one option for each of its fields, unset by default."""
    groups, parameters = {}, []
    for name, parameter in inspect.signature(command).parameters.items():
        if is_typeddict(parameter.annotation):
            groups[name] = parameter.annotation.__annotations__
            for field, annotation in groups[name].items():
                parameters.append(parameter.replace(name=field, annotation=annotation, default=None))
        else:
            parameters.append(parameter)

    @wraps(command)
    def gathering(**given: Any) -> None:
        gathered = {name: {field: given.pop(field) for field in fields} for name, fields in groups.items()}
        command(**given, **gathered)

    gathering.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gathering


def chosen_settings(set: list[str] | None, **flags: Any) -> dict[str, Any]:
    """The settings in --set options, and over them the flags that were given."""
    chosen: dict[str, Any] = {}
    for pair in set or ():
        name, sign, value = pair.partition("=")
        if not sign:
            raise IntseError(f"--set takes NAME=VALUE, not {pair!r:.80}. `intse settings` lists the names.")
        one = checked({name: value})
        if one.keys() & chosen.keys():
            raise IntseError(f"--set gives {name} twice. Give it once.")
        chosen |= one
    return chosen | checked(flags)
