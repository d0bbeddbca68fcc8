"""Making an `Environment` from `KIND:PLACE`, and fingerprinting its code."""

import atexit
import multiprocessing
from functools import cache
from pkgutil import resolve_name
from types import ModuleType
from typing import TypeGuard

from nextstate.core.environment import Environment
from nextstate.util.errors import NextstateError, require_extra
from nextstate.util.files import digest
from nextstate.util.files.fingerprints import file_digests, settings_of, unknown_identity
from nextstate.util.files.importing import is_identifiable, load_object

ADAPTERS = {
    "pddl": "nextstate.envs.adapters.pddl:open_pddl",
    "textworld": "nextstate.envs.adapters.textworld:open_textworld",
    "gym": "nextstate.envs.adapters.gym:open_gym",
    "mcp": "nextstate.envs.adapters.mcp.server:open_mcp",
}
"""For each KIND of `--world KIND:PLACE`, the function from the PLACE to an `Environment`."""
_EXTRAS = {"textworld": ("textworld", "jericho"), "gym": ("gymnasium",), "mcp": ("mcp",)}
"""The modules that a kind needs. They come with the extra of its name."""
KINDS = (*ADAPTERS, "py")


def is_spec(item: object) -> TypeGuard[str]:
    """Whether something is a `KIND:PLACE` of a known kind."""
    return isinstance(item, str) and item.startswith(tuple(f"{kind}:" for kind in KINDS))


def load(spec: str) -> tuple[Environment, ModuleType | None]:
    """The environment of a `KIND:PLACE`, and the user's module if it is from one."""
    kind, _, place = spec.partition(":")
    if kind in ADAPTERS:
        require_extra(kind, spec, *_EXTRAS.get(kind, ()))
        return resolve_name(ADAPTERS[kind])(place), None
    made, module = load_object(spec, "MyWorld")
    if not isinstance(made, Environment):
        raise NextstateError(f"{spec} is no world: it must be a nextstate.Environment.")
    return made, module


def reload(spec: str, source: str) -> Environment:
    """For an unpickled world. A worker process loads each `spec` once for each `source`."""
    return _load_in_worker(spec, source) if multiprocessing.parent_process() else load(spec)[0]


@cache
def _load_in_worker(spec: str, source: str) -> Environment:
    environment = load(spec)[0]
    atexit.register(environment.close)
    return environment


def fingerprint(environment: Environment, module: ModuleType | None, spec: str) -> str:
    """A hash of the user's files and the world's `settings`, if those or its `source` tell it."""
    if spec and not module:  # An adapter's `source` says all.
        return ""
    if not (environment.source or is_identifiable(environment, module)):
        return unknown_identity()
    settings = settings_of(environment)
    files = list(file_digests(environment, module).items())
    return digest([files, settings or []]) if files or settings else ""
