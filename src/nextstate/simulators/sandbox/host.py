"""Calling a program's functions in the sandbox, with nothing kept from one call to the next."""

from functools import cache
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Raw, Struct

from nextstate.simulators.sandbox.limits import (
    FUEL,
    FUEL_PER_BYTE,
    MAX_SOURCE,
    MEMORY,
    OUTPUT,
    OutOfFuel,
)
from nextstate.util.errors import Crashed, require_extra
from nextstate.util.files import to_json

if TYPE_CHECKING:
    from nextstate.simulators.sandbox.instances import Sandbox


class Returned(Struct, frozen=True):
    """A function's `value` as JSON. A tuple is that, the two of `earned`, and any `reply`."""

    value: Raw = Raw(b"null")
    earned: tuple[Any, Any] | None = None
    reply: Any = ""
    error: str | None = None
    line: int | None = None


class _Compiled(Struct):
    code: str
    names: frozenset[str]


class Program:
    """Compiled Python. Raises `Crashed` if it does not compile, or defines no `step`."""

    def __init__(self, source: str) -> None:
        if len(source) > MAX_SOURCE:
            raise Crashed(f"a program may have at most {MAX_SOURCE:,} characters")
        fuel = FUEL + FUEL_PER_BYTE * len(source)
        text = source.encode(errors="replace").decode()
        answer = _returned(_sandbox().call(fuel, "prepare", text))
        compiled = msgspec.json.decode(answer.value, type=_Compiled)
        self.source, self._code = source, compiled.code
        self.names = compiled.names
        """The names that its top level mentions."""
        if "step" not in self.names:
            raise Crashed("it defines no function step(state, action)")

    def call(self, name: str, arguments: list[object], task: str = "", seed: int = 0) -> Returned:
        """Call a function on JSON values, with `random` seeded so. Raises `Crashed`."""
        request = to_json(
            [name, arguments, task, seed] if seed else [name, arguments, task]
        ).decode()
        fuel = FUEL + FUEL_PER_BYTE * len(request)
        try:
            text = _sandbox().call(fuel, "call", self._code + request)
        except Crashed as crash:
            # A stopped sandbox can't be looked into, but the same call goes the same way again.
            if isinstance(crash, OutOfFuel):
                fuel //= 4
            if line := _last_line(fuel, self._code + request):
                crash.args = (f"near line {line}: {crash}",)
            raise
        most = OUTPUT + 4 * len(request)
        if len(text) > most:
            raise Crashed(f"{name} returned more than the limit of {most:,} characters of JSON")
        return _returned(text)


def require_sandbox() -> None:
    """Refuse, with the install command. There is no other way to run a program."""
    require_extra("sandbox", "Running a program", "wasmtime", "componentize_py")


@cache
def _sandbox() -> "Sandbox":
    require_sandbox()
    from nextstate.simulators.sandbox.instances import Sandbox

    return Sandbox()


def _last_line(fuel: int, request: str) -> int | None:
    """The last line that a call reaches for the first time, if it crashes."""
    lines: list[int] = []
    try:
        _sandbox().call(fuel, "trace", request, lines)
    except Crashed:
        return next(reversed(lines), None)
    return None


def _returned(text: str) -> Returned:
    try:
        answer = msgspec.json.decode(text, type=Returned)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Crashed(f"it returned what JSON cannot hold: {error}") from None
    if answer.error is None:
        return answer
    message = answer.error[:500]
    if message == "MemoryError":
        message += f" (the limit is {MEMORY >> 20} MB)"
    raise Crashed(f"line {answer.line}: {message}" if answer.line else message)
