"""Calling a program's functions, each time in a new sandbox."""

import threading
from functools import cache
from typing import Any

import msgspec
from msgspec import Raw, Struct

from nextstate.errors import Crashed, require_extra
from nextstate.files import to_json

FUEL = 5_000_000_000
"""WebAssembly instructions in one call, beside `FUEL_PER_BYTE` of its input."""
FUEL_PER_BYTE = 10_000
MEMORY = 256 << 20
OUTPUT = 1_000_000
"""Characters of JSON that a call may return, beside four times its input."""
MAX_SOURCE = 1_000_000

_MOST_LINES = 20_000
_TRAPS = {
    "call stack exhausted": "it nests calls or values too deeply",
    "unreachable": "it asked the system for something (a file, the clock, a random seed, an exit), "
    "and the sandbox has no system",
}


class OutOfFuel(Crashed):
    """The one kind of crash that takes long."""


class Returned(Struct, frozen=True):
    """A function's `value` as JSON. Of a tuple it is the first item, and `earned` the others."""

    value: Raw = Raw(b"null")
    earned: tuple[Any, Any] | None = None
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
        answer = _returned(_machine().call(fuel, "prepare", text))
        compiled = msgspec.json.decode(answer.value, type=_Compiled)
        self._code = compiled.code
        self.names = compiled.names
        """Those that its top level mentions."""
        if "step" not in self.names:
            raise Crashed("it defines no function step(state, action)")

    def call(self, name: str, arguments: list[Any], task: str = "") -> Returned:
        """Call a function on JSON values. Raises `Crashed`."""
        request = to_json([name, arguments, task]).decode()
        fuel, machine = FUEL + FUEL_PER_BYTE * len(request), _machine()
        try:
            text = machine.call(fuel, "call", self._code, request, False)
        except Crashed as crash:
            # A stopped sandbox can't be looked into, but the same call goes the same way again.
            fuel //= 4 if isinstance(crash, OutOfFuel) else 1
            if line := machine.last_line(fuel, self._code, request):
                crash.args = (f"near line {line}: {crash}",)
            raise
        if len(text) > (most := OUTPUT + 4 * len(request)):
            raise Crashed(f"{name} returned more than the limit of {most:,} characters of JSON")
        return _returned(text)


def require_sandbox() -> None:
    """Refuse, with the install command. There is no other way to run a program."""
    require_extra("sandbox", "Running a program", "wasmtime", "componentize_py")


def _returned(text: str) -> Returned:
    try:
        answer = msgspec.json.decode(text, type=Returned)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Crashed(f"it returned what JSON cannot hold: {error}") from None
    if answer.error is None:
        return answer
    limit = f" (the limit is {MEMORY >> 20} MB)" * (answer.error == "MemoryError")
    raise Crashed(f"line {answer.line}: " * bool(answer.line) + answer.error[:500] + limit)


class _Machine:
    """The built sandbox. Its one link to the outside takes a line's number."""

    def __init__(self) -> None:
        require_sandbox()
        import wasmtime
        from wasmtime.component import Linker

        from nextstate.sandbox.build import load_component

        config = wasmtime.Config()
        config.consume_fuel = True
        self._wasmtime, self._engine = wasmtime, wasmtime.Engine(config)
        self._component = load_component(self._engine)
        self._seen = threading.local()
        self._linker = Linker(self._engine)
        with self._linker.root() as root:
            root.add_func("reached", self._reached)

    def call(self, fuel: int, export: str, *arguments: Any) -> str:
        self._seen.lines = []
        with self._wasmtime.Store(self._engine) as store:
            store.set_fuel(fuel)
            store.set_limits(memory_size=MEMORY)
            function = self._linker.instantiate(store, self._component).get_func(store, export)
            assert function
            try:
                return str(function(store, *arguments))
            except self._wasmtime.WasmtimeError as trap:
                raise _explained(str(trap), not store.get_fuel()) from None

    def last_line(self, fuel: int, code: str, request: str) -> int | None:
        """The last line that a call reaches for the first time."""
        try:
            self.call(fuel, "call", code, request, True)
        except Crashed:
            return next(reversed(self._seen.lines), None)
        return None

    def _reached(self, _: object, line: int) -> None:
        if len(self._seen.lines) >= _MOST_LINES:  # Time out here costs no fuel.
            raise Crashed("it called the host too often")
        self._seen.lines.append(line)


def _explained(trap: str, spent: bool) -> Crashed:
    if spent:
        return OutOfFuel("it used up its fuel, as an endless loop does")
    cause = trap.strip().rpartition("\n")[2].strip()
    known = (words for mark, words in _TRAPS.items() if mark in cause)
    return Crashed(next(known, f"the interpreter failed: {cause}"))


_machine = cache(_Machine)
