"""The table of metrics.

To add a metric, add an entry to `METRICS`. It is then stored with each answer, and shown by `run`,
`score` and `report` in the terminal, in JSON, in CSV and on the page.
"""

from collections.abc import Callable, Iterable
from functools import cache
from pkgutil import resolve_name
from typing import Literal, TypeVar

from msgspec import Struct, defstruct

from nextstate.core.differences import Difference
from nextstate.core.formats.registry import kind_of
from nextstate.core.query import Query
from nextstate.core.step import Step
from nextstate.core.tools.criteria import Judge
from nextstate.core.tools.verdict import ReplyVerdict, ToolJudge
from nextstate.models.base import Reply

StructT = TypeVar("StructT", bound=Struct)


class JudgedAnswer(Struct, gc=False):
    """An answer beside the truth. If `predicted` is None, `problem` says why it holds none."""

    query: Query
    reply: Reply
    truth: Step
    predicted: Step | None
    differences: list[Difference]
    problem: str = ""
    tool: ToolJudge | None = None
    verdict: ReplyVerdict | None = None
    """On the reply, if that is judged. `differences` are those of `strict`."""
    said: str | None = None
    """The predicted reply that has that verdict, if one can be read."""

    @property
    def right(self) -> bool:
        return self.predicted is not None and not self.differences


Compute = Callable[[JudgedAnswer], float | None]


def _word_f1(answer: JudgedAnswer) -> float | None:
    """A right reply has all the words, even if some of them were taken for reasoning."""
    predicted = answer.truth if answer.right else answer.predicted
    return answer.query.format.word_f1(answer.truth, predicted)


def _reply_is_right(answer: JudgedAnswer) -> bool:
    return answer.verdict is not None and answer.verdict.kind == "right"


class Metric(Struct, frozen=True, kw_only=True):
    """One way to score an answer.

    `name` is its key in JSON and CSV. `label` heads its column, and `meaning` explains it there.
    `compute` is a function or its "module:name", and returns None where the metric does not apply.
    With `shapes`, it applies only to those state formats, and it applies only under `judges`.

    A "verdict" is true or false. It is counted, also for the copy baseline, and `--verdict` can
    choose it. A "share" lies between 0 and 1, and its mean gets an interval. A "number" is
    anything else, and gets only a mean.
    """

    name: str
    label: str
    meaning: str
    kind: Literal["verdict", "share", "number"]
    compute: Compute | str
    shapes: tuple[str, ...] = ()
    judges: tuple[Judge, ...] = ("state", "reply", "both")
    stored_as: str = ""

    @property
    def key(self) -> str:
        """Its key in `answers.jsonl`."""
        return self.stored_as or self.name

    @property
    def baseline(self) -> str:
        """The name of a verdict's value for the copy baseline."""
        return f"copy_{self.name}"

    def applies_to(self, shape: str, judge: Judge = "state") -> bool:
        return judge in self.judges and (not self.shapes or kind_of(shape) in self.shapes)

    def explained(self) -> str:
        """A sentence for a caption."""
        return f"{self.label[0].upper()}{self.label[1:]}: {self.meaning}."

    def show(self, mean: float) -> str:
        return f"{mean:,.1f}" if self.kind == "number" else f"{mean:.1%}"


STRICT = Metric(
    name="strict",
    label="strict",
    meaning="the whole prediction is right",
    kind="verdict",
    compute=lambda answer: answer.right,
)
REPLY = Metric(
    name="reply",
    label="reply",
    meaning="the tool's reply is right",
    kind="verdict",
    compute=_reply_is_right,
    judges=("reply", "both"),
    stored_as="reply_right",
)
WHOLE = Metric(
    name="whole",
    label="whole step",
    meaning="the state and the reply are both right",
    kind="verdict",
    compute=lambda answer: answer.right and _reply_is_right(answer),
    judges=("both",),
)
METRICS = (
    STRICT,
    REPLY,
    WHOLE,
    Metric(
        name="paper",
        label="paper",
        meaning="the scorer of the ByteSized32 paper accepts it",
        kind="verdict",
        compute="nextstate.bytesized32.scorer:paper_verdict",
        shapes=("objects",),
    ),
    Metric(
        name="word_f1",
        label="word F1",
        meaning="the mean overlap of the predicted reply's words with the true reply's",
        kind="share",
        compute=_word_f1,
        shapes=("text",),
        judges=("state",),
        stored_as="f1",
    ),
)

VERDICTS = {metric.name: metric for metric in METRICS if metric.kind == "verdict"}
STATE_VERDICTS = {name: metric for name, metric in VERDICTS.items() if "state" in metric.judges}
MEANS = {metric.name: metric for metric in METRICS if metric.kind != "verdict"}


@cache
def metrics_for(shape: str, judge: Judge = "state") -> list[tuple[Metric, Compute]]:
    """The metrics beside `strict` that apply to a state format, each with its function loaded."""
    return [
        (m, resolve_name(m.compute) if isinstance(m.compute, str) else m.compute)
        for m in METRICS
        if m is not STRICT and m.applies_to(shape, judge)
    ]


def with_fields(
    names: Iterable[str], annotation: object = object, default: object = None
) -> Callable[[type[StructT]], type[StructT]]:
    """A class decorator that gives a struct a field for each metric that it does not declare."""

    def extend(base: type[StructT]) -> type[StructT]:
        fields = [(n, annotation, default) for n in names if n not in base.__struct_fields__]
        if not fields:
            return base
        namespace = {"__doc__": base.__doc__}
        extended = defstruct(
            base.__name__, fields, bases=(base,), module=base.__module__, namespace=namespace
        )
        assert issubclass(extended, base)
        return extended

    return extend
