"""From a public function to a command: flags in, one call, print."""

import copy
import inspect
import sys
from collections.abc import Callable, Iterable
from contextlib import nullcontext, redirect_stdout
from typing import Annotated, Any, get_args

import msgspec
import typer

import nextstate
from nextstate.api.calls import printing
from nextstate.cli.flags import FLAGS
from nextstate.util.display.result import Result
from nextstate.util.display.table import Block
from nextstate.util.errors import Stopped
from nextstate.util.files import to_json
from nextstate.util.terminal import tell

Show = Callable[[Any, dict[str, Any]], Iterable[Block]]
"""From what a function returned, and the flags, to what is printed."""


class Subcommand:
    """The keywords of `nextstate.<function>` as flags. `flags` are the command's own."""

    def __init__(
        self,
        function: Any,
        example: str,
        *,
        shown: Show | None = None,
        json: bool = True,
        **flags: Any,
    ) -> None:
        self._function, self.example, self._show, self._json = function, example, shown, json
        self._flags = FLAGS | flags

    def callback(self) -> Callable[..., None]:
        """What Typer takes."""
        named = isinstance(self._function, str)
        function = getattr(nextstate, self._function) if named else self._function
        keywords = [
            p for p in inspect.signature(function).parameters.values() if p.name != "progress"
        ]
        if self._json:
            keywords.append(
                inspect.Parameter("json", inspect.Parameter.KEYWORD_ONLY, default=False)
            )
        parameters = list(map(self._declared, keywords))

        def call(**given: Any) -> None:
            as_json = given.pop("json", False)
            token = printing.set("json" if as_json else "text")
            # What a user's own code prints must not spoil ours. Only `play` prints as it goes.
            try:
                with redirect_stdout(sys.stderr) if self._json else nullcontext():
                    result = function(*given.pop("folders", ()), **given)
            finally:
                printing.reset(token)
            self._finish(result, given, as_json)

        summary = (inspect.getdoc(function) or "").partition("\n\n")[0]
        call.__doc__ = (
            f"{summary.replace('same call', 'same command')}\n\nExample: nextstate {self.example}"
        )
        call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        call.__annotations__ = {p.name: p.annotation for p in parameters}
        return call

    def _declared(self, keyword: inspect.Parameter) -> inspect.Parameter:
        kind, flag = get_args(self._flags[keyword.name])
        if keyword.default is False:  # Not --no-json as well.
            flag = copy.copy(flag)
            flag.default = "--" + keyword.name.replace("_", "-")
        return keyword.replace(kind=keyword.KEYWORD_ONLY, annotation=Annotated[kind, flag])

    def _finish(self, result: Any, given: dict[str, Any], as_json: bool) -> None:
        if as_json:
            for warning in getattr(result, "warnings", ()):
                tell(f"Warning: {warning}")
            print(msgspec.json.format(to_json(result), indent=2).decode())
        elif result is not None:
            from nextstate.util.display.console import print_blocks

            print_blocks(self._show(result, given) if self._show else result.blocks())
        if isinstance(result, Result):
            if reason := result.unfinished():
                raise Stopped(reason)
            if not result.passed():
                raise typer.Exit(1)
