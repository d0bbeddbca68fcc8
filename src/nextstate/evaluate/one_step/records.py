"""What a one-step run stores about each answer."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from functools import cache, lru_cache
from itertools import product
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType, structs

from nextstate.core.query import Query
from nextstate.core.step import Step
from nextstate.core.tasks import AnswerForm, TaskName, check_form
from nextstate.core.tools.calls import error_kind, tool_name
from nextstate.core.tools.verdict import ReplyClass, ReplyVerdict, ToolJudge
from nextstate.core.transition import Transition
from nextstate.evaluate.metrics import (
    METRICS,
    STRICT,
    VERDICTS,
    Compute,
    JudgedAnswer,
    metrics_for,
    with_fields,
)
from nextstate.evaluate.one_step.proper_score import PROPER_SCORE, Draw, proper_score
from nextstate.evaluate.scores import Score
from nextstate.evaluate.verdicts import (
    JUDGE,
    Outcome,
    all_errors,
    judge_answer,
    measure,
    misordered_keys,
    outcome_of,
)
from nextstate.models.base import Ending, Exchange, Purchase, Reply, Usage
from nextstate.simulators.distributions import checked
from nextstate.simulators.protocol import Prediction, Samples, as_reply
from nextstate.util.files import replacing, to_json
from nextstate.util.generic import clipped, first_few
from nextstate.util.parallel import check_stop

OPEN = "open"
"""Among a score's metrics: whether its reply is open."""

_MOST_ERRORS = 10
_ERROR_CHARS = 1000
_BASELINES = {m.name: m.baseline for m in VERDICTS.values() if m is not STRICT}
"""The keys of the copy baseline's verdicts. Under `strict`, `dynamic` already says it."""
_METRIC_KEYS = {m.key: m.name for m in METRICS} | {key: key for key in _BASELINES.values()}
_metric_values = attrgetter(*_METRIC_KEYS)
scored_fields = attrgetter("game", "dynamic", "outcome", "open", PROPER_SCORE, *_METRIC_KEYS)
"""Equal for records whose scores differ only in their number, errors and usage."""
_VERDICT_FILE_KEYS = (
    *("game", "state_id", "task", "answer", "rules", "dynamic", "outcome", "errors"),
    *("tool", "reply_class", "open", PROPER_SCORE),
    *(metric.key for metric in METRICS),
)


class Condition(Struct, frozen=True, cache_hash=True):
    """A task, the form of its answer, and the source of the rules that the simulator is given."""

    task: TaskName
    answer: AnswerForm
    rules: str

    def __str__(self) -> str:
        return f"{self.task}/{self.answer}/{self.rules}"


def condition_in_words(name: str) -> str:
    """`full/diff/none` as the flags that ask for it."""
    task, answer, rules = name.split("/", 2)
    return f"task {task}, answer {answer}, rules {rules}"


@with_fields(_METRIC_KEYS, bool | float | UnsetType, UNSET)
class Record(Struct, gc=False):
    """One line of `answers.jsonl`: a raw answer, what it cost, and a key for each metric.

    `paper` and `copy_paper` are null where they do not apply, and other metrics are left out. Only
    the rows of a log have an `episode`. Only a method's answer has `replies`, and a vote's a
    `confidence`. `usage` is what this run paid for the row, and `purchases` say what a model's
    replies took, whoever paid. An answer that is wrong only in the order of some lists has their
    keys as `misordered`.

    Where a reply is judged, the record has its `tool`, its `reply_class`, and whether it is `open`.
    A true error has its `error_kind`. `replied` is false if the answer holds no reply. The baseline
    of `copy_reply` and `copy_whole` gives the tool's commonest reply.

    `draws` are a row's samples, or the outcomes that were listed with their probabilities. The
    `response` is one of them. In a random world, the record has its `proper_score`.
    """

    game: str
    state_id: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
    task: TaskName
    answer: AnswerForm
    rules: str
    dynamic: bool
    strict: bool
    paper: bool | None
    copy_paper: bool | None
    outcome: Outcome
    errors: list[str]
    response: str
    ending: Ending
    reasoning: str
    reused: bool
    usage: Usage
    bought: str = ""
    judge: int = 1
    episode: str | UnsetType = UNSET
    confidence: float | UnsetType = UNSET
    replies: tuple[Exchange, ...] | UnsetType = UNSET
    purchases: tuple[Purchase, ...] | UnsetType = UNSET
    misordered: tuple[str, ...] | UnsetType = UNSET
    tool: str | UnsetType = UNSET
    reply_class: ReplyClass | UnsetType = UNSET
    open: bool | UnsetType = UNSET
    error_kind: str | UnsetType = UNSET
    replied: bool | UnsetType = UNSET
    reply_right: bool | UnsetType = UNSET
    whole: bool | UnsetType = UNSET
    copy_reply: bool | UnsetType = UNSET
    copy_whole: bool | UnsetType = UNSET
    draws: tuple[Draw, ...] | UnsetType = UNSET
    proper_score: float | UnsetType = UNSET

    @property
    def condition(self) -> Condition:
        return Condition(self.task, self.answer, self.rules)

    @property
    def all_right(self) -> bool:
        """Whether all that is judged is right: the state, the reply, or both."""
        return self.strict and self.whole is not False

    @property
    def score(self) -> Score:
        metrics = _named(*_metric_values(self)).copy()
        if self.reply_class is not UNSET:
            metrics[OPEN] = self.open
            if self.whole is UNSET:  # `strict` follows the reply.
                metrics[STRICT.baseline] = self.copy_reply
        if self.proper_score is not UNSET:
            metrics[PROPER_SCORE] = self.proper_score
        row = self.game, self.state_id
        return Score(row, "", self.dynamic, metrics, self.outcome, self.errors, self.usage)

    @property
    def reply(self) -> Reply:
        """The reply as it arrived, to judge it again."""
        return Reply(
            text=self.response,
            ending=self.ending,
            usage=self.usage,
            reused=self.reused,
            reasoning=self.reasoning,
            bought=self.bought,
            confidence=None if self.confidence is UNSET else self.confidence,
            replies=self.replies or (),
            purchases=self.purchases or (),
        )


def grid(tasks: Iterable[str], answers: Iterable[str], rules: Iterable[str]) -> list[Condition]:
    """Every combination, with the names checked."""
    conditions = []
    for task, answer, source in product(tasks, answers, rules):
        check_form(task, answer)
        fields = {"task": task, "answer": answer, "rules": str(source)}
        conditions.append(msgspec.convert(fields, Condition))
    return list(dict.fromkeys(conditions))


def make_record(
    row: Transition, condition: Condition, prediction: Prediction, query: Query | None = None
) -> Record:
    """Judge a prediction. `query` is the row's, if that is at hand."""
    task = condition.task
    query = query or row.query(task, condition.answer)
    answer = judge_answer(row, query, prediction)
    reply, right = answer.reply, answer.right
    dynamic = (
        not right if query.judge != "reply" and _is_copy(prediction, query) else row.dynamic(task)
    )
    # By position, since msgspec takes several times as long over so many keywords.
    record = Record(
        row.world,
        row.id,
        task,
        condition.answer,
        condition.rules,
        dynamic,
        right,
        None,
        None,
        outcome_of(answer),
        [] if right and not answer.verdict else _first_errors(answer),
        reply.text,
        reply.ending,
        reply.reasoning,
        reply.reused,
        reply.usage,
        reply.bought,
        JUDGE,
        row.episode or UNSET,
        UNSET if reply.confidence is None else float(reply.confidence),
        reply.replies or UNSET,
        reply.purchases or UNSET,
        misordered_keys(answer) or UNSET,
    )
    fields = measure(answer)
    if answer.tool and answer.verdict:
        fields |= _about_reply(row, answer, answer.tool, answer.verdict, dynamic)
    elif _stored_baselines(row.shape):
        fields |= _baseline_verdicts(row, task)
    for key, value in fields.items():
        setattr(record, key, value)
    return record


def record_with_draws(
    row: Transition, condition: Condition, result: Prediction | Samples, scored: bool
) -> Record:
    """Judge samples, a list of outcomes, or one answer. If `scored`, it gets a proper score."""
    query = row.query(condition.task, condition.answer)
    draws: tuple[Draw, ...] = ()
    if isinstance(result, list):
        draws = tuple(Draw.of(as_reply(query, each), p) for p, each in checked(result))
    elif isinstance(result, tuple):
        replies = [as_reply(query, each) for each in result]
        draws = tuple(map(Draw.of, replies)) if len(replies) > 1 else ()
        exchanges = tuple(each for reply in replies for each in reply.replies)
        result = structs.replace(replies[0].paid_as(replies), replies=exchanges)
    return with_draws(make_record(row, condition, result, query), row, draws, scored)


def with_draws(record: Record, row: Transition, draws: tuple[Draw, ...], scored: bool) -> Record:
    """Without any draws, the record's own answer is taken as certain."""
    if scored:
        query = row.query(record.task, record.answer)
        record.proper_score = proper_score(row, query, draws or [Draw.of(record.reply)])
    record.draws = draws or UNSET
    return record


def verdicts_differ(one: Record, other: Record) -> bool:
    """Whether two judgements of one answer disagree."""
    keys = ["dynamic", PROPER_SCORE, *(metric.key for metric in VERDICTS.values())]
    return any(getattr(one, key) != getattr(other, key) for key in keys)


def writing_verdicts(records: Iterable[Record], path: str | Path | None) -> Iterator[Record]:
    """The same records. With a path, their verdicts go into that file as they pass."""
    with replacing(Path(path)) if path else nullcontext() as file:
        for record in records:
            check_stop()
            if file:
                fields = ((key, getattr(record, key)) for key in _VERDICT_FILE_KEYS)
                file.write(to_json({k: v for k, v in fields if v is not UNSET}) + b"\n")
            yield record


@lru_cache(maxsize=1024)
def _named(*values: object) -> dict[str, Any]:
    """The metrics that apply, by name, from a record's values. Most records share theirs."""
    pairs = zip(_METRIC_KEYS.values(), values, strict=True)
    return {name: value for name, value in pairs if value is not None and value is not UNSET}


def _is_copy(prediction: Prediction, query: Query) -> bool:
    """Whether a prediction is its input. Its verdict then says whether the row is dynamic."""
    if type(prediction) is not Step or prediction.state is not query.state:
        return False
    return prediction == query.format.given(query)


def _first_errors(answer: JudgedAnswer) -> list[str]:
    """Only those that are stored are put into words, since that takes longer than judging."""
    if answer.predicted is None:
        return [clipped(answer.problem, _ERROR_CHARS)]
    differences = all_errors(answer)
    errors = [clipped(str(found), _ERROR_CHARS) for found in differences[:_MOST_ERRORS]]
    return first_few(errors, _MOST_ERRORS, len(differences))


def _about_reply(
    row: Transition, answer: JudgedAnswer, tool: ToolJudge, verdict: ReplyVerdict, dynamic: bool
) -> dict[str, object]:
    is_open = bool(tool.open_values())
    usual = tool.usual_is_right(is_open)
    is_silent = verdict.kind == "missing" or (verdict.kind == "right" and not tool.true_reply)
    return {
        "tool": tool_name(row.action),
        "reply_class": verdict.kind,
        "open": is_open,
        "error_kind": error_kind(row.action, tool.true_reply) if tool.fails else UNSET,
        "replied": False if is_silent else UNSET,
        "copy_reply": usual,
        "copy_whole": usual and not dynamic if answer.query.judge == "both" else UNSET,
    }


def _baseline_verdicts(row: Transition, task: TaskName) -> dict[str, bool]:
    """Those of the copy baseline, which are the same in both answer forms."""
    state_format, query, truth = row.format, row.query(task), row.truth(task)
    copied = state_format.given(query)
    reply = Reply(state_format.answer_text(query, copied))
    differences = state_format.differences(task, truth, copied)
    answer = JudgedAnswer(query, reply, truth, copied, differences)
    return {key: bool(compute(answer)) for key, compute in _stored_baselines(row.shape)}


@cache
def _stored_baselines(shape: str) -> list[tuple[str, Compute]]:
    return [(m.baseline, compute) for m, compute in metrics_for(shape) if m.name in _BASELINES]
