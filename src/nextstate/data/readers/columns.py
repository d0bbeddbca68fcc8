"""The flags that say how to read a log: `--columns`, `--shape` and `--unordered`."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from nextstate.core.formats.registry import shape_name
from nextstate.core.tools.criteria import Judging
from nextstate.core.tools.schemas import Schema
from nextstate.util.errors import NextstateError, unknown

FIELDS = (
    "world", "episode", "step", "task", "state", "observation", "action", "next_state",
    "next_observation", "reward", "done", "messages", "error",
)  # fmt: skip
KEYS = (*FIELDS, "time", "truncated", "group")
TRACE_KEYS = ("tools", "task_id")
_CALL_KEYS = ("tool", "arguments")
NONE = "none"
"""As a value of `--columns`: the log has no such column, whatever it may seem."""
NULLS = ("absent", "real")
"""The values of `--columns nulls=`."""


class Layout(Struct, frozen=True):
    """`--columns`, from our key to the log's; `--shape`; `--unordered`; and how it is judged."""

    columns: Mapping[str, str] = {}
    shape: str | None = None
    unordered: tuple[str, ...] = ()
    learned_unordered: tuple[str, ...] = ()
    """Keys that a simulator was made with. They need not occur in this log."""
    judging: Judging = Judging()
    tools: tuple[Schema, ...] = ()
    """Those of `--tools`."""

    @classmethod
    def of(
        cls,
        columns: Mapping[str, str] | Iterable[str] | None,
        shape: str | None,
        unordered: Iterable[str] | None,
    ) -> "Layout":
        """From the flags, checked."""
        if not isinstance(columns, Mapping):
            pairs = [item.partition("=") for item in columns or ()]
            if odd := [ours for ours, _, theirs in pairs if not theirs]:
                raise NextstateError(
                    f"--columns takes OURS=YOURS, as in state=obs, not {odd[0]!r}."
                )
            columns = {ours.strip(): theirs.strip() for ours, _, theirs in pairs}
        for ours, theirs in columns.items():
            if ours == "nulls" and theirs not in NULLS:
                raise NextstateError(f"--columns takes nulls=absent or nulls=real, not {theirs!r}.")
            if ours not in (*KEYS, *TRACE_KEYS, *_CALL_KEYS, "nulls"):
                turned = f" Our name goes first: {theirs}={ours}." if theirs in KEYS else ""
                raise NextstateError(f"--columns: {unknown('key', ours, KEYS)}{turned}")
        if "arguments" in columns and "tool" not in columns:
            raise NextstateError("--columns arguments= needs tool=, the column of the tool's name.")
        return cls(dict(columns), shape and shape_name(shape), tuple(unordered or ()))

    def refuse_for(self, source: object) -> None:
        """These flags would be silently untrue of rows of objects."""
        if self.columns or self.shape or self.unordered:
            raise NextstateError(
                f"--columns, --shape and --unordered are for logs: {source} is none."
            )
        if self.judging not in (Judging(), Judging("state")):
            raise NextstateError(f"--judge, --errors and --ignore are for logs: {source} is none.")
        if self.tools:
            raise NextstateError(f"--tools is for logs: {source} is none.")


AS_IT_IS = Layout()


def columns_flag(columns: Mapping[str, str]) -> str:
    """The flag as a user would type it."""
    pairs = ",".join(f"{ours}={theirs}" for ours, theirs in columns.items())
    return f'--columns "{pairs}"' if " " in pairs else f"--columns {pairs}"
