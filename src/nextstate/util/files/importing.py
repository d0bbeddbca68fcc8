"""Loading `py:MODULE:OBJECT`, for users' simulators and worlds."""

import inspect
import sys
from functools import reduce
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType
from typing import Any

from nextstate.util.errors import NextstateError, failure_in
from nextstate.util.files.fingerprints import file_digest, own_modules

IMPORTED: dict[str, dict[str, tuple[Path, str]]] = {}
"""The hashes of each named module's files, as they were when it was imported."""


def load_object(spec: str, example: str) -> tuple[Any, ModuleType]:
    """The object, and its module. A class is called without arguments."""
    module, _, attribute = spec.removeprefix("py:").rpartition(":")
    if not (module and attribute):
        raise NextstateError(f"Write {spec!r} as py:MODULE:OBJECT, such as py:mine:{example}.")
    folder = Path.cwd()
    if module.endswith(".py"):
        folder, module = Path(module).resolve().parent, Path(module).stem
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        loaded = _import_current(module)
        target = reduce(getattr, attribute.split("."), loaded)
        return target() if inspect.isclass(target) else target, loaded
    except Exception as error:
        raise NextstateError(failure_in(f"Cannot load {spec}", error)) from error


def _import_current(name: str) -> ModuleType:
    """Import a module, and again if its files were edited since: their hashes must fit the code."""
    if name in sys.modules and name not in IMPORTED:
        return sys.modules[name]
    known = IMPORTED.get(name, {})
    if any(not path.exists() or file_digest(path) != was for path, was in known.values()):
        invalidate_caches()
        for stale in known:
            sys.modules.pop(stale, None)
    module = import_module(name)
    IMPORTED[name] = {key: (path, file_digest(path)) for key, path in own_modules(module).items()}
    return module
