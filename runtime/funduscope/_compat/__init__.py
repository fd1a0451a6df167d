"""Keep released import paths working. Nothing in Funduscope itself uses them."""

import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

from funduscope._compat.aliases import ALIASES

_LOST_NAMES = {old.partition(":")[0] for old in ALIASES if ":" in old}


def _add_moved_names(module: ModuleType) -> None:
    """They are looked up on first use, as most now live in a layer above the module."""

    def moved(name: str) -> object:
        if (target := ALIASES.get(f"{module.__name__}:{name}")) is None:
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        return pkgutil.resolve_name(target)

    vars(module)["__getattr__"] = moved


class _MovedModule(Loader):
    def exec_module(self, module: ModuleType) -> None:
        successor = vars(import_module(ALIASES[module.__name__]))
        vars(module).update({name: value for name, value in successor.items() if name[0] != "_"})
        _add_moved_names(module)


class _ModuleThatLostNames(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _add_moved_names(module)


class _Finder(MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in ALIASES:
            return ModuleSpec(name, _MovedModule(), is_package=True)
        if name in _LOST_NAMES and (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _ModuleThatLostNames(name, spec.origin)
            return spec
        return None


sys.meta_path.insert(0, _Finder())
