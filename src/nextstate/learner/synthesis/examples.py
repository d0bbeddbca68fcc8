"""Rows as the search sees them: a tool's name, its arguments, and targets that can be predicted."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from nextstate.core.formats.json_patch import identical
from nextstate.core.formats.registry import unordered_keys
from nextstate.core.formats.text import ERROR_MARK
from nextstate.core.json_values import decode, plain_copy, walk
from nextstate.core.tools.generated import Shown, generated_values, is_random, may_hold_generated
from nextstate.core.tools.open_values import Open
from nextstate.core.tools.replies import is_error, replace_tokens, reply_value
from nextstate.core.transition import Transition
from nextstate.learner.synthesis.expressions import ARGUMENTS, STATE, Expr, const
from nextstate.learner.synthesis.operators import MISSING, fresh, parse_call, settled
from nextstate.learner.synthesis.program import Style
from nextstate.learner.synthesis.source import Outcome, ToolFunction
from nextstate.learner.synthesis.values import agree, as_list

_MOST_IDS_IN_A_ROW, _MOST_ID_FORMS = 4, 12


class Example(NamedTuple):
    """`reply` is a value, or MISSING in a world without replies.

    `fails` is any kind of error. `marked` is one that only `Step.error` shows, and not the reply.
    """

    row: Transition
    episode: int
    state: Any
    arguments: Any
    after: Any
    reply: Any
    style: Style
    fails: bool
    marked: bool

    @property
    def changes(self) -> bool:
        return self.after is not self.state

    @property
    def kind(self) -> tuple[object, ...]:
        """Examples of one kind are likely to have one rule. Errors are told apart later."""
        keys = sorted(self.reply) if type(self.reply) is dict and len(self.reply) < 4 else []
        return self.fails, self.changes, type(self.reply), *keys

    def is_predicted_by(self, function: ToolFunction) -> bool:
        return any(map(self.has_outcome, function(self.state, self.arguments)))

    def has_outcome(self, outcome: Outcome) -> bool:
        after, reward, done, text = settled(self.state, *outcome[1:])
        if self.reply is not MISSING and not _is_same_reply(self.reply, text):
            return False
        real = self.row.after
        return done == real.done and agree(reward, real.reward) and agree(after, self.after)


def _reply_value(text: str) -> Any:
    """A reply that spells what no constant can hold, such as `1e999`, stays a text."""
    try:
        return plain_copy(reply_value(text))
    except ValueError:
        return text


def _is_same_reply(true: Any, text: str) -> bool:
    got = _reply_value(text.removeprefix(ERROR_MARK))
    if isinstance(true, str) and isinstance(got, str):
        return true.split() == got.split()
    return agree(true, got)


def state_of(row: Transition) -> Any:
    """The state that a program is given. That of a trace is empty."""
    return row.before.state if row.format.has_state else {}


class ExampleMaker:
    """Replaces random ids by ones that a program can make, and clock times by one fixed time."""

    def __init__(self, keywords: Sequence[str]) -> None:
        self._keywords = frozenset(keywords)
        self._times: dict[str, object] = {}
        self._id_forms: dict[str, None] = {}

    def fresh_ids(self) -> list[Expr]:
        """The expressions that make the ids of the examples so far."""
        forms = list(self._id_forms)[:_MOST_ID_FORMS]
        return [("fresh", STATE, ARGUMENTS, const(form)) for form in forms]

    def __call__(self, row: Transition, episode: int) -> tuple[str, Example]:
        name, arguments = parse_call(row.action, self._keywords)
        state, text = state_of(row), row.format.observation(row.after)
        after = state
        if row.format.has_state:
            after = _aligned(state, row.after.state, frozenset(unordered_keys([row.shape])))
        has_reply = row.judged_on("full") != "state"
        reply = _reply_value(text) if has_reply else MISSING
        is_new = Shown(state, arguments, row.before.task_text).is_new
        tokens = _tokens(after, generated_values(after, is_new, state))
        if has_reply and may_hold_generated(text.encode(errors="replace")):
            tokens += _tokens(reply, generated_values(reply, is_new))
        if tokens:
            stand_ins = self._stand_ins(tokens, state, arguments)
            after, reply = _replaced(after, stand_ins, state), _replaced(reply, stand_ins)
        says_error = has_reply and is_error(text, row.criteria.errors if row.criteria else "")
        marked = has_reply and row.after.error and not says_error
        fails = says_error or marked or _is_refusal(reply)
        style = _style(text, reply)
        return name, Example(row, episode, state, arguments, after, reply, style, fails, marked)

    def _stand_ins(self, tokens: list[Any], state: Any, arguments: Any) -> dict[Any, Any]:
        stand_ins, ids = {}, 0
        for token in dict.fromkeys(tokens):
            if isinstance(token, str) and is_random(token):
                prefix, mark, rest = token.rpartition("_")
                form = prefix + mark + re.sub("[^-]", str(min(ids, _MOST_IDS_IN_A_ROW)), rest)
                self._id_forms[form] = None
                stand_ins[token] = fresh(state, arguments, form)
                ids += 1
            else:
                form = re.sub(r"\w", "0", re.sub(r"\.\d+", "", str(token)))
                stand_ins[token] = self._times.setdefault(form, token)
        return stand_ins


def _tokens(value: Any, generated: Iterable[Open]) -> list[Any]:
    """The ids and times themselves, from their places in a value."""
    tokens: list[Any] = []
    for place in generated:
        key, part = next((key, part) for at, key, part in walk(value) if at == place.path)
        tokens += place.words or [key if place.kind == "key" else part]
    return tokens


def _replaced(value: Any, stand_ins: dict[Any, Any], old: Any = None) -> Any:
    """What a value shares with an old one is left as it is."""
    if value is old or value is MISSING:
        return value
    if type(value) is dict:
        before = old if type(old) is dict else {}
        parts = ((key, _replaced(part, stand_ins, before.get(key))) for key, part in value.items())
        return {stand_ins.get(key, key): part for key, part in parts}
    if type(value) is list:
        kept = set(map(id, as_list(old)))
        return [item if id(item) in kept else _replaced(item, stand_ins) for item in value]
    if value in stand_ins:
        return stand_ins[value]
    return replace_tokens(value, stand_ins) if type(value) is str else value


def _aligned(old: Any, new: Any, unordered: frozenset[str], is_unordered: bool = False) -> Any:
    """A new value, made of the old one's own parts wherever they are equal."""
    if identical(old, new):
        return old
    if type(old) is type(new) is dict:
        return {k: _aligned(old.get(k), part, unordered, k in unordered) for k, part in new.items()}
    if type(old) is type(new) is list:
        items = _in_old_order(old, new) if is_unordered else new
        pairs = zip(old, items, strict=False)
        return [_aligned(before, item, unordered) for before, item in pairs] + items[len(old) :]
    return new


def _in_old_order(old: list[Any], new: list[Any]) -> list[Any]:
    """If the length is the same, each new item takes the place of one that has gone."""
    added, ordered = [item for item in new if item not in old], []
    for item in old:
        if item in new:
            ordered.append(item)
        elif added and len(old) == len(new):
            ordered.append(added.pop(0))
    return ordered + added if len(ordered + added) == len(new) else new


def _is_refusal(reply: Any) -> bool:
    """Whether a reply is like `{"success": false, "message": "No such user"}`."""
    parts = reply.values() if type(reply) is dict and len(reply) <= 3 else ()
    return any(v is False for v in parts) and any(type(v) is str and " " in v for v in parts)


def _style(text: str, reply: Any) -> Style:
    if reply is MISSING or (type(reply) is str and not text.lstrip().startswith('"')):
        return "text"
    try:
        decode(text)
    except ValueError:
        return "python"
    return "json"
