"""What a program can call: every public name with its parameters, and every flag.

With a release on the path, `python tests/released/surface.py FOLDER` freezes that release's.
"""

import ast
import dataclasses
import enum
import importlib
import inspect
import json
import pkgutil
import sys
from pathlib import Path

import pydantic
import typer

PACKAGES = ("funduscope", "funduscope_train", "funduscope_export", "funduscope_bench")
# The kiosk's pages run only inside its own Streamlit script, so no program can call them.
FRONT_ENDS = ("funduscope_ui.cli", "funduscope_ui.kiosk.server")
PROGRAMS = {"funduscope": "funduscope_ui.cli", "bench": "funduscope_bench.cli"}


def parameters(thing):
    """As in `a, b=, *, c`, where `=` marks a default. None for what cannot be called."""
    if inspect.isclass(thing) and issubclass(thing, pydantic.BaseModel):
        fields = thing.model_fields.items()
        return ["*", *(name + "=" * (not field.is_required()) for name, field in fields)]
    if inspect.isclass(thing) and issubclass(thing, enum.Enum):
        return None
    if not (inspect.isfunction(thing) or inspect.ismethod(thing) or inspect.isclass(thing)):
        return None
    try:
        found = inspect.signature(thing).parameters.values()
    except ValueError:
        return None
    names = []
    for each in found:
        if each.kind is each.KEYWORD_ONLY and "*" not in names:
            names.append("*")
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            names.append(each.name + "=" * (each.default is not each.empty))
    return names


def member(owner, name):
    """A field has no parameters of its own, and may not be an attribute of its class."""
    fields = getattr(owner, "model_fields", None) or getattr(owner, "__dataclass_fields__", {})
    return None if name in fields else getattr(owner, name)


def _defined(body):
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name, node
        elif isinstance(node, ast.AnnAssign | ast.Assign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            yield from ((target.id, node) for target in targets if isinstance(target, ast.Name))
        elif isinstance(node, ast.ImportFrom):
            yield from ((name.name, node) for name in node.names if name.asname == name.name)


def names():
    found = {}
    for root in (*PACKAGES, *FRONT_ENDS):
        path = getattr(importlib.import_module(root), "__path__", [])
        for name in (root, *(info.name for info in pkgutil.walk_packages(path, f"{root}."))):
            if "._" in name:
                continue
            module, own = importlib.import_module(name), found.setdefault(name, {})
            exported = dict.fromkeys(getattr(module, "__all__", ()))
            tree = ast.parse(Path(module.__file__).read_text("utf-8"))
            for key, node in (exported | dict(_defined(tree.body))).items():
                if key.startswith("_") or key in ("log", "T", "R"):
                    continue
                thing = getattr(module, key)
                own[key] = parameters(thing)
                for inner, _ in _defined(node.body) if isinstance(node, ast.ClassDef) else ():
                    in_fields = dataclasses.is_dataclass(thing) or hasattr(thing, "model_fields")
                    if not inner.startswith("_") and (in_fields or hasattr(thing, inner)):
                        own[f"{key}.{inner}"] = parameters(member(thing, inner))
    return found


def flags():
    """For each command, its arguments in order and then its options."""

    def walk(name, command):
        yield name, [o for p in command.params for o in (*p.opts, *p.secondary_opts)]
        for word, inner in getattr(command, "commands", {}).items():
            yield from walk(f"{name} {word}", inner)

    apps = {name: importlib.import_module(module).app for name, module in PROGRAMS.items()}
    return dict(c for name, app in apps.items() for c in walk(name, typer.main.get_command(app)))


if __name__ == "__main__":
    lines = (
        f"{module}:{name}" + ("" if taken is None else f"({', '.join(taken)})")
        for module, own in names().items()
        for name, taken in own.items()
    )
    Path(sys.argv[1], "names.txt").write_text("\n".join(lines) + "\n")
    Path(sys.argv[1], "flags.json").write_text(json.dumps(flags(), indent=1) + "\n")
