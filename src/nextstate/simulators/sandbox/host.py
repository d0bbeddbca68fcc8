"""Calling a program's functions, each time in a new sandbox."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any

import msgspec
from msgspec import Raw, Struct

from nextstate.util.errors import Crashed, require_extra
from nextstate.util.files import to_json

FUEL = 5_000_000_000
"""WebAssembly instructions in one call, beside `FUEL_PER_BYTE` of its input."""
FUEL_PER_BYTE = 10_000
MEMORY = 256 << 20
OUTPUT = 1_000_000
"""Characters of JSON that a call may return, beside four times its input."""
MAX_SOURCE = 1_000_000
STACK = 64 << 20
"""Bytes of machine stack: so many that the interpreter's own limits on recursion come first."""

_MOST_LINES = 20_000
_HOST_STACK = 8 << 20
_STARTING_A_THREAD = threading.Lock()


class OutOfFuel(Crashed):
    """The one kind of crash that takes long."""


class _OutOfStack(Crashed):
    pass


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
        answer = _returned(_call(fuel, "prepare", (text,), []))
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
            text = _call(fuel, "call", (self._code, request, False), [])
        except Crashed as crash:
            # A stopped sandbox can't be looked into, but the same call goes the same way again.
            if isinstance(crash, OutOfFuel):
                fuel //= 4
            if line := _last_line(fuel, self._code, request):
                crash.args = (f"near line {line}: {crash}",)
            raise
        most = OUTPUT + 4 * len(request)
        if len(text) > most:
            raise Crashed(f"{name} returned more than the limit of {most:,} characters of JSON")
        return _returned(text)


def require_sandbox() -> None:
    """Refuse, with the install command. There is no other way to run a program."""
    require_extra("sandbox", "Running a program", "wasmtime", "componentize_py")


def _call(fuel: int, export: str, arguments: tuple[object, ...], lines: list[int]) -> str:
    """Few calls need the large stack, which takes a thread of its own. They are made again."""
    with suppress(_OutOfStack):
        return _sandbox().call(fuel, export, arguments, lines)
    with ThreadPoolExecutor(1) as thread:
        with _STARTING_A_THREAD:  # The size is a setting of the whole process.
            sandbox = _sandbox(STACK)
            usual = threading.stack_size(STACK + _HOST_STACK)
            try:
                answer = thread.submit(sandbox.call, fuel, export, arguments, lines)
            finally:
                threading.stack_size(usual)
        return answer.result()


def _last_line(fuel: int, code: str, request: str) -> int | None:
    """The last line that a call reaches for the first time, if it crashes."""
    lines: list[int] = []
    try:
        _call(fuel, "call", (code, request, True), lines)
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


class _Sandbox:
    """The built sandbox. Its one link to the outside takes a line's number.

    Without a `stack` it takes wasmtime's small one, for which any thread has room.
    """

    def __init__(self, stack: int | None = None) -> None:
        require_sandbox()
        import wasmtime
        from wasmtime.component import Linker

        from nextstate.simulators.sandbox.build import load_component

        config = wasmtime.Config()
        config.consume_fuel = True
        # Other libraries, such as Ray, reset signal handlers. A trap would then kill the process.
        config.signals_based_traps = False
        if stack:
            config.max_wasm_stack = stack
            # wasmtime crashes unless this is as large, and only its C API sets it.
            wasmtime._ffi.wasmtime_config_async_stack_size_set(config.ptr(), stack)
        self._wasmtime = wasmtime
        self._engine = wasmtime.Engine(config)
        self._component = load_component(self._engine)
        self._seen = threading.local()
        self._linker = Linker(self._engine)
        with self._linker.root() as root:
            root.add_func("reached", self._reached)

    def call(self, fuel: int, export: str, arguments: tuple[object, ...], lines: list[int]) -> str:
        """`lines` gets those that a traced call reaches."""
        lines.clear()
        self._seen.lines = lines
        with self._wasmtime.Store(self._engine) as store:
            store.set_fuel(fuel)
            store.set_limits(memory_size=MEMORY)
            function = self._linker.instantiate(store, self._component).get_func(store, export)
            assert function
            try:
                return str(function(store, *arguments))
            except self._wasmtime.WasmtimeError as trap:
                raise _explained(str(trap), not store.get_fuel()) from None

    def _reached(self, _: object, line: int) -> None:
        if len(self._seen.lines) >= _MOST_LINES:  # Time out here costs no fuel.
            raise Crashed("it called the host too often")
        self._seen.lines.append(line)


def _explained(trap: str, out_of_fuel: bool) -> Crashed:
    if out_of_fuel:
        return OutOfFuel("it used up its fuel, as an endless loop does")
    cause = trap.strip().rpartition("\n")[2].strip()
    if "call stack exhausted" in cause:
        return _OutOfStack("RecursionError: it nests calls or values too deeply")
    if "unreachable" in cause:
        return Crashed(
            "it asked the system for something (a file, the clock, a random seed, an exit), and "
            "the sandbox has no system"
        )
    return Crashed(f"the interpreter failed: {cause}")


_sandbox = cache(_Sandbox)
