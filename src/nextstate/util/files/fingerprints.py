"""Hashes of the files that a user's simulator or world is made from."""

import ast
import inspect
import re
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any
from uuid import uuid4

from nextstate.util.files.writing import digest

_UNKNOWN = re.compile(r"unknown [0-9a-f]{32}")


def unknown_identity() -> str:
    """A part of an identity that matches no other, for an object that may have changed."""
    return f"unknown {uuid4().hex}"


def has_unknown_identity(text: str) -> bool:
    """Whether a text holds a result of `unknown_identity`."""
    return bool(_UNKNOWN.search(text))


def digest_unless_unknown(source: str, value: object) -> str:
    """A hash of a value made from `source`. An unknown source stays so, for others to see."""
    return source if has_unknown_identity(source) else digest(value)


def settings_of(target: object) -> dict[str, object] | None:
    """The `settings` with which a user's object says what it is, beyond its files."""
    settings = getattr(target, "settings", None)
    return settings if isinstance(settings, dict) else None


def code_of(target: object) -> Any:
    """A function, out of any wrappers such as `functools.cache`, or an object's class."""
    while callable(target) and (inner := inspect.getattr_static(target, "__wrapped__", None)):
        target = inner
    return target if inspect.isroutine(target) else type(target)


def source_file(target: object) -> Path | None:
    """The file that defines a function, or an object's class. A notebook's cell has none."""
    while isinstance(target, partial):
        target = target.func
    module = inspect.getmodule(code_of(target))
    name = getattr(module, "__file__", None)
    return Path(name) if name and Path(name).is_file() else None


def own_modules(module: ModuleType) -> dict[str, Path]:
    """A module and all that it imports, even inside functions, less what is installed."""
    found: dict[str, Path] = {}
    pending = [module.__name__]
    while pending:
        name = pending.pop()
        if name not in found and (path := _file_of(name)):
            found[name] = path
            pending += _imports(name, path)
    return found


def file_digests(
    target: object, module: ModuleType | None, but: Path | None = None
) -> dict[str, str]:
    """By module, the hashes of the user's files behind an object and the module that held it."""
    files: dict[str, Path] = {}
    for root in (inspect.getmodule(code_of(target)), module):
        if root:
            files |= own_modules(root)
    return {name: file_digest(path) for name, path in sorted(files.items()) if path != but}


def file_digest(path: Path | None) -> str:
    return digest(path.read_bytes() if path else b"")


def _file_of(name: str) -> Path | None:
    """Where a module of the user's own is, without importing it."""
    origin = getattr(sys.modules.get(name), "__file__", None)
    if name not in sys.modules:
        places = None
        for part in name.split("."):
            spec = PathFinder.find_spec(part, places)
            places = list((spec and spec.submodule_search_locations) or ())
        origin = spec and spec.origin
    return Path(origin) if origin and _is_own(origin) and Path(origin).is_file() else None


def _imports(name: str, path: Path) -> Iterator[str]:
    package = name if path.stem == "__init__" else name.rpartition(".")[0]
    if "." in name:
        yield name.rpartition(".")[0]
    for value in list(getattr(sys.modules.get(name), "__dict__", {}).values()):
        if isinstance(value, ModuleType):  # As from `import_module`.
            yield value.__name__
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    parent = resolve_name("." * node.level + (node.module or ""), package)
                    yield from (parent, *(f"{parent}.{alias.name}" for alias in node.names))


@cache
def _installed() -> tuple[Path, ...]:
    places = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return (*map(Path, places), Path(__file__).parents[2])


def _is_own(file: str) -> bool:
    return not any(map(Path(file).is_relative_to, _installed()))
