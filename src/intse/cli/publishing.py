"""Commands that take a run to other people and programs."""

from pathlib import Path
from typing import Annotated

from typer import Option

from intse import api
from intse.cli.options import Device, Json, RunFolder
from intse.cli.output import say, show_json
from intse.cli.progress import showing_progress


def report(
    run: RunFolder,
    out: Annotated[Path | None, Option(metavar="FILE.html", help="By default, in the run folder.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the file if it exists.")] = False,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Write one self-contained HTML page about a run."""
    with showing_progress() as progress:
        page = api.load(run, device=device).report(out, overwrite=overwrite, progress=progress)
    _show_written([page], json)


def serve(
    run: RunFolder,
    port: Annotated[int, Option(help="0 takes any free port.")] = 8000,
    host: Annotated[str, Option(help="The address to listen on. There is no login.")] = "127.0.0.1",
    device: Device = "auto",
) -> None:
    """Serve an explorer page and a JSON API."""
    api.load(run, device=device).serve(port, host)


def export(
    run: RunFolder,
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write into.")],
    onnx: Annotated[bool, Option(help="Also write the scorer as ONNX.")] = True,
    json: Json = False,
) -> None:
    """Write the embeddings as Parquet and NumPy, and the scorer as ONNX."""
    _show_written(api.load(run, device="cpu").export(out, onnx=onnx), json)


def _show_written(paths: list[Path], json: bool) -> None:
    if json:
        show_json({"files": [str(path) for path in paths]})
    else:
        for path in paths:
            say(str(path))


COMMANDS = (report, serve, export)
