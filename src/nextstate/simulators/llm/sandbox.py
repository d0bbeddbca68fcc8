"""Jinja's sandbox, with limits on the time that a template takes and the text that it builds."""

import math
import time
import traceback
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from nextstate.util.errors import NextstateError

MAX_SECONDS = 5.0
"""Of processor time for one prompt, so that a busy or sleeping machine never trips it."""
MAX_LENGTH = 16_000_000
"""The most characters in a text, items in a list or bits in a number."""

_CACHE_POINT = "\0cache point\0"
_PADDING_FILTERS = ("center", "indent", "batch", "slice")
_CHECK = "within limits"  # No template can spell this filter's name.
_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


class Template:
    """A Jinja template. Its errors name the file and the line. Only ours are `trusted`."""

    def __init__(self, path: Path, source: str, trusted: bool = False) -> None:
        self._path = path
        self.source = source
        kind = jinja2.Environment if trusted else _Sandbox
        environment = kind(undefined=jinja2.StrictUndefined, trim_blocks=True)
        environment.globals["cache_point"] = _CACHE_POINT
        try:
            self._template = environment.from_string(environment.parse(source))
        except (jinja2.TemplateSyntaxError, RecursionError) as error:
            raise NextstateError(f"{path}, line {getattr(error, 'lineno', 1)}: {error}.") from None

    def render(self, **variables: object) -> tuple[str, ...]:
        """The text, cut at each cache point. Any thread may call this."""
        token = _deadline.set(time.thread_time() + MAX_SECONDS)
        try:
            text = self._template.render(variables)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            line = next((f.lineno for f in reversed(frames) if f.filename == "<template>"), None)
            place = f"{self._path}, line {line}" if line else self._path
            raise NextstateError(f"{place}: {str(error) or type(error).__name__}.") from None
        finally:
            _deadline.reset(token)
        parts = tuple(filter(None, text.split(_CACHE_POINT)))
        if not parts:
            raise NextstateError(f"{self._path} gives an empty prompt.")
        return parts


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"+", "*", "**", "%"})

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        del self.globals["lipsum"]  # It loops as often as it is told to.
        self.filters = {name: _bounded(name, apply) for name, apply in self.filters.items()}
        # A filter that takes the context is never worked out ahead, at compile time.
        self.filters[_CHECK] = jinja2.pass_context(lambda _, value: _checked(value))

    def parse(self, *source: Any, **place: Any) -> nodes.Template:
        tree = super().parse(*source, **place)
        _AddChecks().visit(tree).set_environment(self)
        return tree

    def call_binop(self, context: Context, operator: str, left: object, right: object) -> object:
        if operator == "**" and isinstance(left, int) and isinstance(right, int) and abs(left) > 1:
            _check_length(_length(left) * right)
        elif operator == "*":
            for sequence, times in ((left, right), (right, left)):
                if isinstance(times, int) and isinstance(sequence, str | list | tuple):
                    _check_length(len(sequence) * times)
        return _checked(super().call_binop(context, operator, left, right))

    def call(self, context: Context, function: Any, /, *args: object, **kwargs: object) -> object:
        if isinstance(getattr(function, "__self__", None), str):  # Such as `ljust`.
            _check_widths(*args, *kwargs.values())
        return _checked(super().call(context, function, *args, **kwargs))

    @staticmethod
    def concat(pieces: Iterable[str]) -> str:
        """Jinja joins all output with this: that of a macro or a block, and the whole."""
        kept = []
        length = 0
        for piece in pieces:
            length += len(piece)
            if length > MAX_LENGTH:
                _check_length(length)
            kept.append(piece)
        return "".join(kept)


class _AddChecks(NodeTransformer):
    """The sandbox has no hook for a turn of a loop, or for `~`."""

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self.generic_visit(node)
        check = nodes.ExprStmt(self._checking(nodes.Const(None)))
        node.body.insert(0, check.set_lineno(node.lineno))
        return node

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        return self._checking(self.generic_visit(node)).set_lineno(node.lineno)

    def _checking(self, value: nodes.Node) -> nodes.Filter:
        return nodes.Filter(value, _CHECK, [], [], None, None)


def _bounded(name: str, apply: Callable[..., object]) -> Callable[..., object]:
    @wraps(apply)
    def bounded(*args: object, **kwargs: object) -> object:
        if name in _PADDING_FILTERS:
            _check_widths(*args, *kwargs.values())
        return _checked(apply(*args, **kwargs))

    return bounded


def _check_widths(*arguments: object) -> None:
    for argument in arguments:
        if isinstance(argument, int):
            _check_length(argument)


def _checked(value: object) -> object:
    if time.thread_time() > _deadline.get():
        raise jinja2.TemplateRuntimeError(
            f"the template takes more than {MAX_SECONDS:g} seconds for one prompt. "
            "Look for a loop or a macro that does not end"
        )
    _check_length(_length(value))
    return value


def _length(value: object) -> int:
    if isinstance(value, str | list | tuple):
        return len(value)
    return value.bit_length() if isinstance(value, int) else 0


def _check_length(length: int) -> None:
    if length > MAX_LENGTH:
        raise jinja2.TemplateRuntimeError(
            f"the template builds a text, list or number longer than the limit of {MAX_LENGTH:,}"
        )
