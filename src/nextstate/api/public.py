"""What makes a function public: its options are declared, and checked before it runs."""

import errno
import functools
import inspect
from collections.abc import Callable
from contextlib import nullcontext
from contextvars import ContextVar
from typing import Literal, ParamSpec, get_args

from msgspec import Struct

from nextstate.envs.lifetime import closing_environments
from nextstate.models.options import ModelOptions, declared_fields
from nextstate.simulators.options import SimulatorOptions
from nextstate.util.errors import NextstateError, unknown
from nextstate.util.generic import R
from nextstate.util.options import Parameter, check_combination
from nextstate.util.parallel import passing_on_sigterm

P = ParamSpec("P")

printing: ContextVar[Literal["text", "json"] | None] = ContextVar("printing", default=None)
"""Set when the caller is the command line, which owns the process and its signals."""


class ModelUse(Struct, frozen=True):
    """How a function uses its simulator. That decides which options its `**flags` take."""

    predicts: bool = True
    """False where a language model writes a program or rules."""
    knows_all_prompts: bool = True

    def objection(self, field: str, parameter: Parameter) -> str | None:
        """Why an option of simulators cannot be taken here, if it cannot."""
        if not self.predicts and field not in ModelOptions.__struct_fields__:
            return "is for predicting states, and here the model is asked to write"
        if not self.knows_all_prompts and parameter.option.needs_all_prompts:
            return "needs many prompts at once, and here each depends on the answer before it"
        return None


class Interface:
    """The options of a function. `refused` has the reason for each that it does not take."""

    def __init__(self, function: Callable[..., object]) -> None:
        self.options: dict[str, Parameter] = {}
        self.refused: dict[str, str] = {}
        self._name = function.__name__
        self._own = inspect.signature(inspect.unwrap(function))
        for name, parameter in self._own.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                self._add_simulator_options(get_args(parameter.annotation)[1])
            elif name != "progress":
                self.options[name] = Parameter.of(name, parameter.annotation, parameter.default)

    def _add_simulator_options(self, use: ModelUse) -> None:
        for field, parameter in declared_fields(SimulatorOptions).items():
            if parameter.name not in self.options:
                self.options[parameter.name] = parameter
                if objection := use.objection(field, parameter):
                    self.refused[parameter.name] = objection

    def signature(self) -> inspect.Signature:
        """The function's signature, with the keywords that it takes in place of `**flags`."""
        parameters = [p for p in self._own.parameters.values() if p.kind is not p.VAR_KEYWORD]
        for name, option in self.options.items():
            if name not in self._own.parameters and name not in self.refused:
                keyword_only = inspect.Parameter.KEYWORD_ONLY
                parameters.append(inspect.Parameter(name, keyword_only, default=option.default))
        return inspect.Signature([p.replace(annotation=p.empty) for p in parameters])

    def bind(self, *arguments: object, **keywords: object) -> inspect.BoundArguments:
        """The arguments of a call, checked and in their plain forms."""
        known = self.signature().parameters
        for name, value in keywords.items():
            if name in self.refused:
                if (parameter := self.options[name]).is_set(value):
                    flag = parameter.flag
                    raise NextstateError(f"{flag} {self.refused[name]}. Leave out {flag}.")
            elif name not in known:
                raise TypeError(f"{self._name}(): {unknown('keyword', name, known)}")
        call = self._own.bind(*arguments, **keywords)
        flags = call.arguments.get("flags", {})
        for values in (call.arguments, flags):
            for name in values.keys() & self.options.keys():
                values[name] = self.options[name].checked(values[name])
        check_combination(self.options, call.arguments)
        return call


def public(function: Callable[P, R]) -> Callable[P, R]:
    """Check each call against the options that the function's annotations declare."""
    interface = Interface(function)

    @functools.wraps(function)
    def checked(*arguments: P.args, **keywords: P.kwargs) -> R:
        call = interface.bind(*arguments, **keywords)
        try:
            with nullcontext() if printing.get() else passing_on_sigterm(), closing_environments():
                return function(*call.args, **call.kwargs)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            place = error.filename or "a file of the temporary folder or of the output"
            raise NextstateError(f"Cannot write {place}: {error.strerror}.") from None

    checked.__signature__ = interface.signature()  # type: ignore[attr-defined]
    return checked
