"""Running the built sandbox. Each call finds an instance just as it was when it was made."""

import os
import threading
from functools import partial

import wasmtime
from wasmtime.component import Component, Func, Linker

from nextstate.simulators.sandbox.build import load_component
from nextstate.simulators.sandbox.limits import FUEL, MEMORY, STACK, OutOfFuel
from nextstate.simulators.sandbox.memory import Memory, use_own_memory
from nextstate.util.errors import Crashed, NextstateError
from nextstate.util.workers import Workers

_HOST_STACK = 8 << 20
_EXPORTS = "prepare", "call", "trace"
_MOST_LINES = 20_000
_STARTING_A_THREAD = threading.Lock()
_seen = threading.local()


class Sandbox:
    """Its one link to the outside takes a line's number.

    Calls run on threads of its own, for their large stack: as many as it has had callers at once.
    """

    def __init__(self) -> None:
        config = wasmtime.Config()
        config.consume_fuel = True
        config.max_wasm_stack = STACK
        # wasmtime crashes unless this is as large, and only its C API sets it.
        wasmtime._ffi.wasmtime_config_async_stack_size_set(config.ptr(), STACK)
        use_own_memory(config, MEMORY)
        engine = wasmtime.Engine(config)
        self._component = load_component(engine)
        self._linker = Linker(engine)
        with self._linker.root() as root:
            root.add_func("reached", _reached)
        self._idle: list[tuple[Workers, _Instance]] = []
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._idle.clear)

    def call(self, fuel: int, export: str, request: str, lines: list[int] | None = None) -> str:
        """`lines` gets those that a traced call reaches. Raises `Crashed`."""
        try:
            thread, instance = self._idle.pop()
        except IndexError:
            thread = _deep_thread()
            instance = thread.submit(partial(_Instance, self._linker, self._component)).result()
        try:
            return thread.submit(partial(instance.call, fuel, export, request, lines)).result()
        finally:
            self._idle.append((thread, instance))


def _deep_thread() -> Workers:
    with _STARTING_A_THREAD:  # The size is a setting of the whole process.
        usual = threading.stack_size(STACK + _HOST_STACK)
        try:
            return Workers()
        finally:
            threading.stack_size(usual)


def _reached(_: object, line: int) -> None:
    if len(_seen.lines) >= _MOST_LINES:  # Time out here costs no fuel.
        raise Crashed("it called the host too often")
    _seen.lines.append(line)


class _Instance:
    """One thread's. All that a call which returns can change is in the memory, which is restored.

    After a call that was stopped halfway, or that enlarged the memory, the instance is made anew.
    """

    def __init__(self, linker: Linker, component: Component) -> None:
        self._linker, self._component = linker, component
        try:
            self._memory = Memory(MEMORY)
        except OSError as error:
            raise NextstateError(f"Cannot map the sandbox's memory: {error.strerror}.") from None
        self._store: wasmtime.Store | None = None
        self._functions: dict[str, Func | None] = {}

    def call(self, fuel: int, export: str, request: str, lines: list[int] | None) -> str:
        _seen.lines = [] if lines is None else lines
        store = self._store = self._store or self._start()
        function, has_returned = self._functions[export], False
        assert function
        store.set_fuel(fuel)
        try:
            text, has_returned = function(store, request), True
            return str(text)
        except wasmtime.WasmtimeError as trap:
            raise _explained(str(trap), not store.get_fuel()) from None
        finally:
            if self._memory.has_grown or not has_returned:
                self._store = None
                store.close()
            self._memory.restore()

    def _start(self) -> wasmtime.Store:
        store = wasmtime.Store(self._linker.engine)
        store.set_fuel(FUEL)
        store.set_limits(memory_size=MEMORY, memories=1)
        made = self._linker.instantiate(store, self._component)
        self._functions = {name: made.get_func(store, name) for name in _EXPORTS}
        if self._memory.has_grown:  # From nothing: this is its first instance.
            self._memory.keep()
        return store


def _explained(trap: str, out_of_fuel: bool) -> Crashed:
    if out_of_fuel:
        return OutOfFuel("it used up its fuel, as an endless loop does")
    cause = trap.strip().rpartition("\n")[2].strip()
    if "call stack exhausted" in cause:
        return Crashed("RecursionError: it nests calls or values too deeply")
    if "unreachable" in cause:
        return Crashed(
            "it asked the system for something (a file, the clock, a random seed, an exit), and "
            "the sandbox has no system"
        )
    return Crashed(f"the interpreter failed: {cause}")
