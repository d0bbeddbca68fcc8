"""What runs inside the sandbox. The build imports it once, and each call starts from that image.

Nothing here confines a program, which could undo all of it. The sandbox does, by having no system
calls. This file gives the usual attempts a readable error. Every answer is one JSON object.
"""

import binascii
import builtins
import gc
import importlib
import io
import json
import marshal
import os
import random
import sys
from collections.abc import Callable
from types import CodeType, ModuleType
from typing import Any, NoReturn

import wit_world

MODULES = (
    "__future__ abc array ast base64 bisect calendar cmath collections collections.abc contextlib "
    "copy csv dataclasses datetime decimal difflib enum fractions functools graphlib hashlib heapq "
    "io itertools json math numbers operator pprint queue random re shlex statistics "
    "string struct textwrap traceback types typing unicodedata uuid warnings"
)
_NEEDED_BY_THEM = (
    "_strptime annotationlib copyreg encodings.ascii encodings.latin_1 encodings.unicode_escape "
    "encodings.utf_16 encodings.utf_8_sig inspect"
)
_FILE = "<program>"
_MOST_PRINTED = 1_000_000


class _BadReturn(Exception):
    pass


class _Sink(io.TextIOBase):
    written = 0

    def write(self, text: str, /) -> int:
        self.written += len(text)
        if self.written > _MOST_PRINTED:
            raise OSError(f"a step may print at most {_MOST_PRINTED:,} characters")
        return len(text)


class _NoImports:
    def find_spec(self, name: str, *_: Any) -> NoReturn:
        raise ModuleNotFoundError(f"the sandbox has no module {name!r}", name=name)


def _no_files(*_: Any, **__: Any) -> NoReturn:
    raise PermissionError("the sandbox has no files and no input")


def _no_source_file(event: str, _: Any) -> None:
    """To quote a faulty line, the compiler would look for the file."""
    if event == "open":
        _no_files()


class WitWorld(wit_world.WitWorld):  # type: ignore[misc]
    def prepare(self, source: str) -> str:
        """Compile. Nothing of the program runs."""
        sys.addaudithook(_no_source_file)
        try:
            code = compile(source, _FILE, "exec", dont_inherit=True)
        except SyntaxError as error:
            return _failure(f"{type(error).__name__}: {error.msg}", error.lineno)
        except Exception as error:
            return _failure(f"{type(error).__name__}: {error}", None)
        return json.dumps({"value": {"code": _packed(code), "names": code.co_names}})

    def trace(self, request: str) -> str:
        """The same as `call`, but tell the host of each line, the first time that it runs."""
        monitoring: Any = vars(sys)["monitoring"]

        def reached(code: CodeType, line: int) -> Any:
            if code.co_filename == _FILE:
                wit_world.reached(line)
            return monitoring.DISABLE

        monitoring.use_tool_id(0, "lines")
        monitoring.register_callback(0, monitoring.events.LINE, reached)
        monitoring.set_events(0, monitoring.events.LINE)
        return self.call(request)

    def call(self, request: str) -> str:
        """Run the top level, and then one function. The request is a line of code, and JSON."""
        code, _, given = request.partition("\n")
        name, arguments, task, *seed = json.loads(given)
        if seed:
            random.seed(*seed)
        sys.modules["program"] = program = ModuleType("program")
        try:
            exec(marshal.loads(binascii.a2b_base64(code)), vars(program))
            function = getattr(program, name)
            own: CodeType | None = getattr(function, "__code__", None)
            names = own.co_varnames[: own.co_argcount + own.co_kwonlyargcount] if own else ()
            wants_task = "task" in names[len(arguments) :]
            return _spelt(name, function(*arguments, **({"task": task} if wants_task else {})))
        except _BadReturn as error:
            return _failure(str(error), None)
        except BaseException as error:
            line, link = None, error.__traceback__
            while link:
                line = link.tb_lineno if link.tb_frame.f_code.co_filename == _FILE else line
                link = link.tb_next
            return _failure(f"{type(error).__name__}: {error}".removesuffix(": "), line)


def _packed(code: CodeType) -> str:
    """One line, with its end."""
    return binascii.b2a_base64(marshal.dumps(code)).decode()


def _spelt(name: str, result: Any) -> str:
    answer = {"value": result}
    if isinstance(result, tuple):
        if len(result) not in (3, 4):
            raise _BadReturn(
                f"{name} returned a tuple of {len(result)}, not (state, reward, done) or "
                "(state, reward, done, reply)"
            )
        answer = {"value": result[0], "earned": result[1:3]}
        if len(result) == 4:
            answer["reply"] = result[3]
    try:
        return _encode(answer)
    except (TypeError, ValueError, RecursionError) as error:
        raise _BadReturn(f"{name} returned what JSON cannot hold: {error}") from None


def _failure(message: str, line: int | None) -> str:
    return json.dumps({"error": message[:500].encode(errors="replace").decode(), "line": line})


_encode: Callable[[Any], str] = json.JSONEncoder(allow_nan=False, separators=(",", ":")).encode
for _name in f"{MODULES} {_NEEDED_BY_THEM}".split():
    importlib.import_module(_name)
os.environ.clear()
random.seed(0)
sys.stdout = sys.stderr = _Sink()
sys.meta_path.append(_NoImports())
sys.meta_path[:] = [f for f in sys.meta_path if getattr(f, "__name__", "") != "PathFinder"]
builtins.open = builtins.input = _no_files

# Let the interpreter specialise our code now, and keep the collector off all that is here.
_sample = _packed(compile("def step(s, a): return {**s, a: [1.5, None]}, 0, False", _FILE, "exec"))
for _ in range(200):
    WitWorld().call(_sample + '["step", [{"a": true}, "b"], ""]')
# The table of names is all but full. Make it grow now, or it would in every call.
_NAMES = [sys.intern(f"name {number}") for number in range(1000)]
gc.collect()
# Each page that a call writes to has to be restored, so fill the holes that would scatter them.
_FILLING = [[bytes(size) for _ in range(300_000 // size)] for size in (4000, 1000, 300, 100, 40)]
_FINE_FILLING = [bytes(12) for _ in range(20_000)], [float(n) for n in range(20_000)]
gc.freeze()
# A memory cannot shrink, so a call that enlarges it costs its instance. This leaves room for most.
bytes(8 << 20)
