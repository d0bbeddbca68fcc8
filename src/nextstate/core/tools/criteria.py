"""How the rows of a log with replies are judged."""

import re
import shlex
from collections.abc import Iterable
from typing import Literal, Self

from msgspec import Struct

from nextstate.core.tools.open_values import Open
from nextstate.util.errors import NextstateError, unknown

Judge = Literal["state", "reply", "both"]

_JUDGES: dict[frozenset[str], Judge] = {
    frozenset({"state"}): "state",
    frozenset({"reply"}): "reply",
    frozenset({"both"}): "both",
    frozenset({"state", "reply"}): "both",
}


class Judging(Struct, frozen=True, omit_defaults=True):
    """`--judge`, `--errors` and `--ignore`. Without `judge`, the log decides."""

    judge: Judge | None = None
    errors: str = ""
    ignore: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, judge: Iterable[str] | None, errors: str | None, ignore: Iterable[str] | None
    ) -> Self:
        """From the flags, checked."""
        named = frozenset(judge or ())
        if named and named not in _JUDGES:
            raise unknown("--judge", ",".join(sorted(named)), ["state", "reply", "both"])
        try:
            re.compile(errors or "")
        except (re.error, RecursionError, OverflowError) as error:
            raise NextstateError(
                f"--errors {errors!r} is no regular expression: {error}."
            ) from None
        return cls(_JUDGES.get(named), errors or "", tuple(sorted(set(ignore or ()))))

    def as_flags(self) -> str:
        """The flags that ask for it."""
        flags = {"judge": self.judge, "errors": self.errors, "ignore": ",".join(self.ignore)}
        return shlex.join(word for k, v in flags.items() if v for word in (f"--{k}", v))


class Criteria(Judging, frozen=True, omit_defaults=True):
    """The same for one row, with what the rest of its log says about it. No simulator sees this.

    `opens` are the open values of a trace's reply. With a state there is no need to keep them, as
    the row alone gives them. `usual` is the commonest reply of the row's tool: the baseline.
    """

    opens: tuple[Open, ...] = ()
    usual: str | None = None
