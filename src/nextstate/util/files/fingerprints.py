"""What tells one of a user's objects from another: its files, and its values in memory."""

import ast
import hashlib
import inspect
import io
import pickle
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from nextstate.util.files.writing import digest


def code_of(target: Any) -> Any:
    """A function, out of any wrappers such as `functools.cache`, or an object's class."""
    while inner := _wrapped(target):
        target = inner
    return target if inspect.isroutine(target) else type(target)


def _wrapped(value: Any) -> Any:
    return inspect.getattr_static(value, "__wrapped__", None) if callable(value) else None


def source_file(target: Any) -> Path | None:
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


def memory_digest(target: Any) -> str | None:
    """A hash of the code that would run and the values that it reads. None if some has no hash."""
    hashed = _Hashed()
    try:
        _ByValue(hashed).dump(target)
    except Exception:  # Pickling runs the objects' own code, which may raise anything.
        return None
    return hashed.hash.hexdigest()[:16]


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
    yield from [name.rpartition(".")[0]] if "." in name else []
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


class _Hashed(io.RawIOBase):
    def __init__(self) -> None:
        self.hash = hashlib.sha256()

    def write(self, data: Any) -> int:
        self.hash.update(data)
        return len(data)


class _ByValue(pickle.Pickler):
    """Pickle names a function or a class. This spells out the user's own, and never unpickles."""

    def __init__(self, file: _Hashed) -> None:
        super().__init__(file)
        self.fast = True  # Without the memo, equal values give equal bytes. A cycle is an error.
        self._seen: set[int] = set()

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, set | frozenset):  # Their order differs between processes.
            return sorted(map(repr, value))
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, staticmethod | classmethod | property):
            return (getattr(value, "__func__", None) or getattr(value, "fget", None),)
        if not isinstance(value, FunctionType | type):
            return (inner,) if (inner := _wrapped(value)) else None
        file = getattr(sys.modules.get(value.__module__), "__file__", None)
        is_foreign = not _is_own(file) if file else value.__module__ in sys.stdlib_module_names
        if is_foreign and isinstance(value, FunctionType):
            return value.__qualname__, _captured(value)
        if is_foreign or id(value) in self._seen:
            return value.__module__, value.__qualname__
        self._seen.add(id(value))
        if isinstance(value, type):
            dunders = ("__init__", "__call__")
            members = [
                (name, member)
                for name, member in vars(value).items()
                if name in dunders or not name.startswith(("__", "_abc_"))
                if not inspect.ismemberdescriptor(member)
            ]
            return value.__bases__, members
        names = sorted(_names(value.__code__))
        read = {name: value.__globals__[name] for name in names if name in value.__globals__}
        modules = [m for m in read.values() if isinstance(m, ModuleType) and _file_of(m.__name__)]
        inside = [
            vars(module)[name] for module in modules for name in names if name in vars(module)
        ]
        return value.__code__, _captured(value), read, inside


def _captured(function: FunctionType) -> Any:
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    return cells, function.__defaults__, function.__kwdefaults__


def _names(code: CodeType) -> set[str]:
    inner = (_names(value) for value in code.co_consts if isinstance(value, CodeType))
    return set(code.co_names).union(*inner)
