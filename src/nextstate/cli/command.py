"""From a public function to a command: flags in, one call, print."""

import inspect
import sys
from collections.abc import Callable, Iterable
from contextlib import nullcontext, redirect_stdout
from types import GenericAlias
from typing import Annotated, Any

import msgspec
import typer

import nextstate
from nextstate.api.public import Interface, printing
from nextstate.util.display.result import Result
from nextstate.util.display.table import Block
from nextstate.util.errors import Stopped
from nextstate.util.files import to_json
from nextstate.util.options import Option, Parameter, check_combination
from nextstate.util.terminal import tell

_JSON = Parameter("json", bool, False, Option("Print one JSON document and nothing else."))

Flags = dict[str, Any]


class Command(msgspec.Struct, frozen=True):
    """The function `nextstate.<function>`, with its options as flags."""

    function: str
    example: str
    show: Callable[[Any, Flags], Iterable[Block]] | None = None
    """From the result and the flags to what is printed, where that is not the result's own."""
    call: Callable[[Flags], object] | None = None
    """What to call in the function's place."""
    defaults: dict[str, object] = {}
    """Those that differ from the function's."""
    interactive: bool = False
    """Whether it prints as it goes, and so has no `--json`."""

    def callback(self) -> Callable[..., None]:
        """A function whose signature and docstring tell Typer about the command."""
        function = getattr(nextstate, self.function)
        interface = Interface(function)
        options = list(interface.options.values())
        if not self.interactive:
            options.append(_JSON)
        parameters = [
            inspect.Parameter(
                option.name,
                inspect.Parameter.KEYWORD_ONLY,
                default=self.defaults.get(option.name, _default(option)),
                annotation=_annotation(option, hidden=option.name in interface.refused),
            )
            for option in options
        ]

        def run(**flags: object) -> None:
            if not self.interactive:
                check_combination(interface.options | {"json": _JSON}, flags)
            self._run(function, flags)

        summary = (inspect.getdoc(function) or "").partition("\n\n")[0]
        summary = summary.replace("same call", "same command")
        run.__doc__ = f"{summary}\n\nExample: nextstate {self.example}"
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    def _run(self, function: Callable[..., object], flags: Flags) -> None:
        as_json = flags.pop("json", False)
        token = printing.set("json" if as_json else "text")
        try:
            # What a user's own code prints must not get into our output.
            with nullcontext() if self.interactive else redirect_stdout(sys.stderr):
                if self.call:
                    result = self.call(flags)
                else:
                    result = function(*flags.pop("folders", ()), **flags)
        finally:
            printing.reset(token)
        if as_json:
            for warning in getattr(result, "warnings", ()):
                tell(f"Warning: {warning}")
            print(msgspec.json.format(to_json(result), indent=2).decode())
        elif self.show:
            _print(self.show(result, flags))
        elif isinstance(result, Result):
            _print(result.blocks())
        if isinstance(result, Result):
            if reason := result.unfinished():
                raise Stopped(reason)
            if not result.passed():
                raise typer.Exit(1)


def _print(blocks: Iterable[Block]) -> None:
    from nextstate.util.display.console import print_blocks

    print_blocks(blocks)


def _default(parameter: Parameter) -> object:
    is_required = parameter.default is inspect.Parameter.empty
    if parameter.option.repeatable and not (parameter.option.positional or is_required):
        return None
    return parameter.default


def _annotation(parameter: Parameter, hidden: bool) -> object:
    """A declaration in Typer's terms. A `hidden` flag is there only to say why it is refused."""
    option = parameter.option
    kind = GenericAlias(list, parameter.scalar_type) if option.repeatable else parameter.scalar_type
    if option.positional:
        info = typer.Argument(metavar=option.metavar, help=option.help, show_default=False)
        return Annotated[kind, info]
    spelling = option.spelling or parameter.flag
    if parameter.default is True:
        spelling += f"/--no-{spelling.removeprefix('--')}"
    info = typer.Option(
        spelling,
        help=f"{option.help} Repeatable." if option.repeatable else option.help,
        metavar=option.metavar,
        rich_help_panel=option.section,
        hidden=hidden,
    )
    return Annotated[kind, info]
