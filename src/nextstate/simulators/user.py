"""Users' own simulators: `py:MODULE:OBJECT`, or an object passed to the Python API."""

from collections.abc import Callable
from functools import cached_property
from types import ModuleType
from typing import Any, cast

from nextstate.core.query import Query
from nextstate.core.step import Step
from nextstate.models.base import Reply
from nextstate.simulators import queries
from nextstate.simulators.distributions import Answer, Distribution, checked
from nextstate.simulators.protocol import BaseSimulator, Prediction
from nextstate.util.errors import NextstateError, UserCodeError, failure_in
from nextstate.util.files import to_json
from nextstate.util.files.fingerprints import (
    code_of,
    file_digest,
    file_digests,
    settings_of,
    source_file,
    unknown_identity,
)
from nextstate.util.files.importing import is_identifiable


class UserSimulator(BaseSimulator):
    """Wraps an object with a `predict` method, or a plain function of the query.

    It is known by its files and its `settings`. Without `settings`, an object that the caller has
    held may have changed in memory, so its identity matches no other.
    """

    writes_text = True

    def __init__(
        self,
        target: object,
        name: str | None = None,
        concurrency: int = 1,
        module: ModuleType | None = None,
    ) -> None:
        self._target = target
        code = code_of(target)
        self.name = name or f"py:{code.__module__}:{code.__qualname__}"
        self.concurrency = concurrency
        self.in_memory = name is None
        self._loaded = module
        self._identifiable = is_identifiable(target, module)
        predict = getattr(target, "predict", target)
        if not callable(predict):
            raise NextstateError(
                f"{self.name} is not a simulator: it has no predict(query) method."
            )
        self._predict: Callable[..., Prediction | dict[str, object]] = predict

    def predict(self, query: Query, /, *more: object) -> Prediction:
        try:
            predicted = self._predict(queries.Query.of(query.format.copy_query(query)), *more)
            if isinstance(predicted, list) and _is_distribution(query, predicted):
                return self._distribution(query, predicted)
            return self._answer(query, predicted)
        except NextstateError:
            raise
        except Exception as error:
            raise UserCodeError(
                failure_in(f"{self.name} failed on a row of {query.game}", error)
            ) from error

    def _distribution(self, query: Query, pairs: list[Any]) -> Distribution:
        pairs = [(p[0], self._answer(query, p[1])) if _is_pair(p) else p for p in pairs]
        try:
            return checked(pairs)
        except NextstateError as error:
            raise NextstateError(f"{self.name} failed on a row of {query.game}. {error}") from None

    def _answer(self, query: Query, predicted: Any) -> Answer:
        is_reply = query.judge == "reply" and isinstance(predicted, list | int | float)
        if is_reply or isinstance(predicted, dict):
            return to_json(predicted).decode()
        state = query.format.public_type
        if not isinstance(predicted, (state, str, Reply)):
            raise UserCodeError(
                f"{self.name} returned {type(predicted).__name__}. It must return a "
                f"{state.__name__}, or an answer as text or as a dict."
            )
        return cast("Answer", predicted)

    def identity(self) -> dict[str, object]:
        return self._identity

    @cached_property
    def _identity(self) -> dict[str, object]:
        file = source_file(self._target)
        imports = file_digests(self._target, self._loaded, but=file)
        identity: dict[str, object] = {"source": file_digest(file), "imports": imports or None}
        settings = settings_of(self._target)
        if settings is not None:
            identity["settings"] = settings
        if not self._identifiable:
            identity["state"] = unknown_identity()
        return identity


def _is_pair(item: object) -> bool:
    return isinstance(item, tuple | list) and len(item) == 2


def _is_distribution(query: Query, items: list[Any]) -> bool:
    """Where only a reply is asked for, a list may be that reply, as a database's rows are."""
    if query.judge != "reply":
        return any(map(_is_pair, items))
    if any(_is_pair(item) and isinstance(item[1], Step | Reply) for item in items):
        return True
    if not all(isinstance(item, tuple) and len(item) == 2 for item in items):
        return False
    numbers = [first for first, _ in items]
    are_shares = all(isinstance(number, int | float) and 0 <= number <= 1 for number in numbers)
    return are_shares and any(isinstance(number, float) for number in numbers)
