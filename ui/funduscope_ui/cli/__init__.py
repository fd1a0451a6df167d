"""The `funduscope` command.

Its subcommands are imported late, so that a library that Windows cannot load gives one line too.
"""

import typer

from funduscope.system.console import run


def _app() -> typer.Typer:
    from funduscope_ui.cli.commands import app

    return app


def main() -> None:
    run(lambda: _app()())
