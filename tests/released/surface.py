"""Every flag of the commands.

With a release on the path, `python tests/released/surface.py FOLDER` freezes that release's.
"""

import importlib
import json
import sys
from pathlib import Path

import typer

PROGRAMS = {"funduscope": "funduscope_ui.cli.commands", "bench": "funduscope_bench.cli"}


def flags():
    """For each command, its arguments in order and then its options."""

    def walk(name, command):
        yield name, [o for p in command.params for o in (*p.opts, *p.secondary_opts)]
        for word, inner in getattr(command, "commands", {}).items():
            yield from walk(f"{name} {word}", inner)

    apps = {name: importlib.import_module(module).app for name, module in PROGRAMS.items()}
    return dict(c for name, app in apps.items() for c in walk(name, typer.main.get_command(app)))


if __name__ == "__main__":
    Path(sys.argv[1], "flags.json").write_text(json.dumps(flags(), indent=1) + "\n")
