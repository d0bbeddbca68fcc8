"""Users' own simulators: `py:MODULE:OBJECT`, or an object passed to the Python API."""

import inspect
from collections.abc import Callable
from functools import cached_property
from types import ModuleType
from typing import Any
from uuid import uuid4

from nextstate.core.query import Query
from nextstate.models.base import Reply
from nextstate.simulators import queries
from nextstate.simulators.protocol import UNKNOWN, BaseSimulator, Prediction
from nextstate.util.errors import NextstateError, failure_in
from nextstate.util.files import to_json
from nextstate.util.files.fingerprints import (
    code_of,
    file_digest,
    memory_digest,
    own_modules,
    source_file,
)
from nextstate.util.files.importing import IMPORTED, load_object

_BEFORE_RUN: dict[str, str] = {}
"""A simulator that a run itself changed, by counting or caching, is still the one that began it."""


class UserSimulator(BaseSimulator):
    """Wraps an object with a `predict` method, or a plain function of the query.

    One from a `module` that we imported is made from its files. Any other is whatever it is in
    memory, where the caller may have changed it. With `by_value`, that is enough to know even one
    without a file.
    """

    writes_text = True

    def __init__(
        self,
        target: Any,
        name: str | None = None,
        concurrency: int = 1,
        module: ModuleType | None = None,
        by_value: bool = False,
    ) -> None:
        self._target, self._by_value = target, by_value
        self._code = code_of(target)
        self.name = name or f"py:{self._code.__module__}:{self._code.__qualname__}"
        self.concurrency = concurrency
        self.in_memory = name is None
        self._loaded = module
        self._predict: Callable[..., Any] = getattr(target, "predict", target)
        if not callable(self._predict):
            raise NextstateError(
                f"{self.name} is not a simulator: it has no predict(query) method."
            )

    def predict(self, query: Query, /, *more: Any) -> Prediction:
        try:
            predicted = self._predict(queries.Query.of(query.format.copy_query(query)), *more)
            if isinstance(predicted, dict):
                return to_json(predicted).decode()
        except NextstateError:
            raise
        except Exception as error:
            raise NextstateError(
                failure_in(f"{self.name} failed on a row of {query.game}", error)
            ) from error
        state = query.format.public_type
        if not isinstance(predicted, (state, str, Reply)):
            raise NextstateError(
                f"{self.name} returned {type(predicted).__name__}. It must return a "
                f"{state.__name__}, or an answer as text or as a dict."
            )
        prediction: Prediction = predicted
        return prediction

    def identity(self) -> dict[str, Any]:
        return self._identity

    def close(self) -> None:
        state = vars(self).get("_identity", {}).get("state")
        if state and (now := memory_digest(self._target)) and not state.startswith(UNKNOWN):
            _BEFORE_RUN[now] = state

    @cached_property
    def _identity(self) -> dict[str, Any]:
        file = source_file(self._target)
        modules = [inspect.getmodule(self._code), self._loaded]
        files = {k: v for module in filter(None, modules) for k, v in own_modules(module).items()}
        others = {name: file_digest(path) for name, path in sorted(files.items()) if path != file}
        identity: dict[str, Any] = {"source": file_digest(file), "imports": others or None}
        settings = getattr(self._target, "settings", None)
        if isinstance(settings, dict):
            identity["settings"] = settings
        ours = self._loaded and self._loaded.__name__ in IMPORTED
        if not ours and not (file and isinstance(settings, dict)):
            if state := (file or self._by_value) and memory_digest(self._target):
                identity["state"] = _BEFORE_RUN.get(state, state)
            elif self.in_memory or not file:
                identity["state"] = f"{UNKNOWN} {uuid4()}"
        return identity


def load_user_simulator(spec: str, concurrency: int) -> UserSimulator:
    """Import `py:MODULE:OBJECT`. A class is called without arguments."""
    made, module = load_object(spec, "MySimulator")
    return UserSimulator(made, spec, concurrency, module)
