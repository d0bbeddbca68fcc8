"""Users' own simulators: `py:MODULE:OBJECT`, or an object passed to the Python API."""

import inspect
import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any

import msgspec

from nextstate.errors import NextstateError
from nextstate.files import digest, to_json
from nextstate.models.base import Reply
from nextstate.simulators.protocol import Managed, Prediction
from nextstate.state.transition import Query
from nextstate.state.values import Object, State


class UserSimulator(Managed):
    """Wraps an object with a `predict` method, or a plain function of the query."""

    def __init__(self, target: Any, name: str | None = None, concurrency: int = 1) -> None:
        self._target = target
        self._code = target if inspect.isroutine(target) else type(target)
        self.name = name or f"py:{self._code.__module__}:{self._code.__qualname__}"
        self.concurrency = concurrency
        self._predict: Callable[[Query], Any] = getattr(target, "predict", target)
        if not callable(self._predict):
            raise NextstateError(
                f"{self.name} is not a simulator: it has no predict(query) method."
            )

    def predict(self, query: Query, /) -> Prediction:
        try:
            predicted = self._predict(_private(query))
            if isinstance(predicted, dict):
                return to_json(predicted).decode()
        except NextstateError:
            raise
        except Exception as error:
            raise _failure(f"{self.name} failed on a row of {query.game}", error) from error
        if not isinstance(predicted, State | str | Reply):
            raise NextstateError(
                f"{self.name} returned {type(predicted).__name__}. It must return a State, or an "
                "answer as text or as a dict."
            )
        return predicted

    def identity(self) -> dict[str, Any]:
        """The hash of its source file, so that an edited simulator never resumes stale answers."""
        try:
            source = Path(inspect.getfile(self._code)).read_bytes()
        except (OSError, TypeError):
            source = b""
        settings = getattr(self._target, "settings", None)
        own = {"settings": settings} if isinstance(settings, dict) else {}
        return {"source": digest(source)} | own


def _private(query: Query) -> Query:
    """A copy, since rows share their objects and one changed in place would change the truth."""

    def copied(state: State) -> State:
        objects = msgspec.json.decode(to_json(state.objects), type=tuple[Object, ...])
        return state.replace(objects=objects)

    after = copied(query.after) if query.after else None
    return msgspec.structs.replace(query, state=copied(query.state), after=after)


def load_user_simulator(spec: str, concurrency: int) -> UserSimulator:
    """Import `py:MODULE:OBJECT`. A class is called without arguments."""
    module, _, attribute = spec.removeprefix("py:").rpartition(":")
    if not (module and attribute):
        raise NextstateError(f"Write {spec!r} as py:MODULE:OBJECT, such as py:mine:MySimulator.")
    folder = Path.cwd()
    if module.endswith(".py"):
        folder, module = Path(module).resolve().parent, Path(module).stem
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        with redirect_stdout(sys.stderr):
            target = reduce(getattr, attribute.split("."), import_module(module))
            made = target() if inspect.isclass(target) else target
    except Exception as error:
        raise _failure(f"Cannot load {spec}", error) from error
    return UserSimulator(made, spec, concurrency)


def _failure(what: str, error: Exception) -> NextstateError:
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [f for f in frames if f.filename != __file__ and "importlib" not in f.filename]
    place = f" ({theirs[-1].filename}, line {theirs[-1].lineno})" if theirs else ""
    return NextstateError(f"{what}: {type(error).__name__}: {error}{place}")
