"""Replaces the author's modules in a snapshot, for a draft."""

import builtins
import importlib
import io
import json
import linecache
import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from . import _traceback

# A draft has no files, so whatever looks for one needs a whole build.
_FILE_FUNCTIONS = [
    (builtins, "open"),
    (io, "open"),
    *((os, name) for name in ("open", "stat", "lstat", "listdir", "scandir")),
]


class DraftError(Exception):
    pass


class _Modules:
    """Finds and loads the author's modules. It is asked only for those that are not imported."""

    def __init__(self, folder: str, sources: dict[str, str]) -> None:
        self._folder, self._sources = folder, sources
        self.has_missed = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        stem = name.replace(".", "/")
        is_package = f"{stem}/__init__.py" in self._sources
        file = f"{stem}/__init__.py" if is_package else f"{stem}.py"
        if file not in self._sources:
            self.has_missed |= name not in sys.builtin_module_names
            return None
        spec = ModuleSpec(name, self, origin=f"{self._folder}/{file}", is_package=is_package)  # type: ignore[arg-type]
        spec.has_location = True
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        path = str(module.__file__)
        text = self._sources[path.removeprefix(f"{self._folder}/")].removeprefix("\ufeff")
        linecache.cache[path] = (0, None, text.splitlines(keepends=True), path)
        exec(compile(text, path, "exec", dont_inherit=True), module.__dict__)

    def noting(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            self.has_missed = True
            return function(*arguments, **keywords)

        return call


def load(script: str) -> None:
    folder = os.path.dirname(sys.modules["guest"].__file__ or "")
    for name, module in list(sys.modules.items()):
        if (getattr(module, "__file__", None) or "").startswith(f"{folder}/"):
            del sys.modules[name]
    modules, failure = _Modules(folder, json.loads(script)), None
    originals = [(owner, name, getattr(owner, name)) for owner, name in _FILE_FUNCTIONS]
    sys.meta_path.insert(0, modules)
    for owner, name, function in originals:
        setattr(owner, name, modules.noting(function))
    try:
        importlib.import_module("guest")
    except BaseException as error:
        failure = error
    finally:
        sys.meta_path.remove(modules)
        for owner, name, function in originals:
            setattr(owner, name, function)
    if modules.has_missed:
        raise DraftError("it needs a module or a file that its snapshot lacks; build it again")
    if failure:
        raise DraftError(f"its code fails: {_traceback.describe(failure)}")
