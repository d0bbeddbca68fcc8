"""Loading `py:MODULE:OBJECT`, for users' simulators and worlds."""

import inspect
import sys
from functools import reduce
from importlib import import_module, invalidate_caches
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from nextstate.util.errors import NextstateError, failure_in
from nextstate.util.files import digest
from nextstate.util.files.fingerprints import file_digest, own_modules, settings_of, source_file

_IMPORTED: dict[str, dict[str, tuple[Path, str]]] = {}
"""The hashes of the files of each module that we imported, as they were then."""


def load_object(spec: str, example: str) -> tuple[Any, ModuleType]:
    """The object, and its module. A class is called without arguments."""
    module, _, attribute = spec.removeprefix("py:").rpartition(":")
    if not (module and attribute):
        raise NextstateError(f"Write {spec!r} as py:MODULE:OBJECT, such as py:mine:{example}.")
    file = Path(module).resolve() if module.endswith(".py") else None
    folder = file.parent if file else Path.cwd()
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        loaded = _import_current(_name_for(file) if file else module, file)
        target = reduce(getattr, attribute.split("."), loaded)
        return target() if inspect.isclass(target) else target, loaded
    except Exception as error:
        raise NextstateError(failure_in(f"Cannot load {spec}", error)) from error


def is_identifiable(target: object, module: ModuleType | None) -> bool:
    """Whether an object's files and `settings` tell it from any other.

    They do if we imported its `module`. What the caller has held may have changed in memory.
    """
    if module and module.__name__ in _IMPORTED:
        return True
    return source_file(target) is not None and settings_of(target) is not None


def _name_for(file: Path) -> str:
    """The file's own name, unless that would import another file."""
    invalidate_caches()
    held = sys.modules.get(file.stem)
    spec = None if held else find_spec(file.stem)
    other = getattr(held, "__file__", "") if held else spec and spec.origin
    if not (held or spec) or (other and Path(other).resolve() == file):
        return file.stem
    return f"{file.stem}_{digest(str(file))[:8]}"


def _import(name: str, file: Path | None) -> ModuleType:
    if file is None or name == file.stem or name in sys.modules:
        return import_module(name)
    spec = spec_from_file_location(name, file)
    assert spec and spec.loader
    module = sys.modules[name] = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _import_current(name: str, file: Path | None) -> ModuleType:
    """Import a module, and again if its files were edited since: their hashes must fit the code."""
    if name in sys.modules and name not in _IMPORTED:
        return sys.modules[name]
    known = _IMPORTED.get(name, {})
    if any(not path.exists() or file_digest(path) != was for path, was in known.values()):
        invalidate_caches()
        for stale in known:
            sys.modules.pop(stale, None)
    earlier = set(sys.modules)
    module = _import(name, file)
    _IMPORTED[name] = _files_of(module)
    for other in _IMPORTED[name].keys() & sys.modules.keys() - earlier - {name}:
        _IMPORTED[other] = _files_of(sys.modules[other])
    return module


def _files_of(module: ModuleType) -> dict[str, tuple[Path, str]]:
    return {name: (path, file_digest(path)) for name, path in own_modules(module).items()}
