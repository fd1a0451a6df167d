"""The `funduscope` command.

Its subcommands are imported late, so that a library that Windows cannot load gives one line too.
"""

from funduscope.system.console import run


def _start() -> None:
    from funduscope_ui.cli.commands import app

    app()


def main() -> None:
    run(_start)
