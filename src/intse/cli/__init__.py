"""The command line. Results go to standard output; progress, notices and errors to standard error."""

import atexit
import gc
import io
import logging
import os
import runpy
import signal
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand

from intse.cli import answers, data, experiments, publishing, training
from intse.cli.output import Notices, printable
from intse.errors import IntseError


class _Command(TyperCommand):
    """Refuses an option that is given twice, where the parser would keep its last value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple:
                ctx.fail(f"{option.opts[0]} is given {count} times, but may be given only once.")
        return super().parse_args(ctx, args)


app = typer.Typer(
    help="Find the missing facts in a graph of (head, relation, tail). Start with: intse demo",
    add_completion=False,
    rich_markup_mode=None,  # plain help starts much sooner
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (training, data, answers, publishing, experiments):
    for command in module.COMMANDS:
        app.command(cls=_Command)(command)


@app.callback()
def _load_plugins(
    plugin: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE.py", exists=True, dir_okay=False, help="Run a file that registers a model."
        ),
    ] = None,
) -> None:
    for path in plugin or ():
        runpy.run_path(str(path))


def main() -> None:
    # Importing PyTorch makes objects by the hundred thousand, which the collector would scan over and over.
    gc.set_threshold(200_000)
    atexit.register(_skip_last_collection)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    log = logging.getLogger("intse")
    log.addHandler(Notices())
    log.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        status = app(sys.argv[1:] or ["--help"], prog_name="intse", standalone_mode=False)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush on exit would complain
        sys.exit(1)
    except KeyboardInterrupt, typer.Abort:
        sys.exit(130)
    except typer.TyperException as error:
        _fail(f"{error.format_message()} See --help.", 2)
    except IntseError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except MemoryError:
        _fail("Out of memory.")
    except Exception as error:
        if os.environ.get("INTSE_DEBUG"):
            raise
        cause = str(error).partition("\n")[0]
        _fail(f"Unexpected {type(error).__name__}: {cause:.300}\nSet INTSE_DEBUG=1 for the traceback.")
    sys.exit(status)


def _skip_last_collection() -> None:
    """It only delays the exit. But Triton, which an export loads, would report its objects as leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


def _fail(message: str, status: int = 1) -> NoReturn:
    print("Error:", "\n".join(map(printable, message.split("\n", 1))), file=sys.stderr)
    sys.exit(status)
