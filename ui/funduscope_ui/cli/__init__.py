"""The `funduscope` command.

Its subcommands are imported late, so that a library that Windows cannot load gives one line too.
"""

import typer

from funduscope.system.console import run


def _app() -> typer.Typer:
    from funduscope_ui.cli.commands import app

    return app


def __getattr__(name: str) -> typer.Typer:
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _app()


def main() -> None:
    run(lambda: _app()())
