"""What the `funduscope` and `bench` commands share: options, output and error handling."""

import io
import json
import logging
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from funduscope.errors import FunduscopeError, one_line
from funduscope.system.compute import Backend, Precision
from funduscope.system.libraries import explain_import

BundleOption = Annotated[
    Path | None,
    typer.Option("--bundle", metavar="DIR", help="A bundle to use instead of the shipped one."),
]
BackendOption = Annotated[
    Backend, typer.Option(help="auto takes TensorRT when it can, and otherwise the CPU.")
]
PrecisionOption = Annotated[
    Precision, typer.Option(help="fp16 runs on TensorRT, and fp32 on the CPU.")
]
DataDirOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The records' folder. Default: in your user data folder."),
]
DataOption = Annotated[
    list[Path], typer.Option(metavar="DIR", help="A labelled data set; may be repeated.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]


def new_app(description: str) -> typer.Typer:
    return typer.Typer(
        help=description, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )


def show(*things: object) -> None:
    """Print text or tables. Markup is off, so that a file named [red] stays a name."""
    console = Console(markup=False, highlight=False, emoji=False)
    for thing in things:
        console.print(thing, soft_wrap=isinstance(thing, str))


def number_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    """Names in the first column and figures in the rest. None is left empty."""
    table = Table(box=box.SIMPLE_HEAD)
    for position, title in enumerate(header):
        table.add_column(Text(title), justify="right" if position else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(cell_text(cell)) for cell in row))
    return table


def cell_text(value: object) -> str:
    return "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


def show_json(value: object, indent: int | None = None) -> None:
    print(json.dumps(value, indent=indent, allow_nan=False), flush=True)


def complain(message: str) -> None:
    print(" ".join(message.splitlines()), file=sys.stderr, flush=True)


def run(app: Callable[[], object]) -> None:
    """Run a command, turning what the user can fix into one line and exit status 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows pipe cannot encode every name
        sys.stdout.reconfigure(errors="replace")
    # Decoders warn about damage that the result already reports.
    logging.captureWarnings(True)
    logging.getLogger().addHandler(logging.NullHandler())
    log = logging.getLogger("funduscope")
    log.handlers = [logging.StreamHandler()]
    log.setLevel(logging.INFO)
    try:
        app()
    except FunduscopeError as error:
        complain(f"error: {error}")
        sys.exit(1)
    except ImportError as error:
        if not (explanation := explain_import(error)):
            raise
        complain(f"error: {explanation}")
        sys.exit(1)
    except OSError as error:
        subject = f"{error.filename}: " if error.filename else ""
        complain(f"error: {subject}{one_line(error)}")
        sys.exit(1)
