"""Rows as the search sees them: a tool's name, its arguments, and targets that can be predicted."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from nextstate.core.formats.json_patch import identical
from nextstate.core.formats.registry import unordered_keys
from nextstate.core.json_values import decode, encode
from nextstate.core.tools.calls import as_call
from nextstate.core.tools.generated import Shown, generated_values, is_random, may_hold_generated
from nextstate.core.tools.replies import is_error, replace_tokens, reply_value, walk
from nextstate.core.transition import Transition
from nextstate.learner.synthesis.expressions import ARGUMENTS, STATE, Expr, const
from nextstate.learner.synthesis.operators import MISSING, fresh, parse_call
from nextstate.learner.synthesis.program import Style

_MOST_KEYWORDS = 40
_MOST_DIRECTIONS = 5
_MOST_FRESH = 4
_WORD = re.compile(r"\w+")


class Example(NamedTuple):
    """`reply` is its value, or MISSING in a world without replies. `marked` is `Step.error`."""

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


def state_of(row: Transition) -> Any:
    """What a program is given. A trace shows it nothing."""
    return row.before.state if row.format.has_state else {}


def find_keywords(rows: Sequence[Transition]) -> list[tuple[str, ...]]:
    """The likely ways to name the actions that are no tool calls: by their fixed words, or not."""
    named: Counter[str] = Counter()
    shown: Counter[str] = Counter()
    numbers: set[str] = set()
    for row in rows:
        if as_call(row.action):
            continue
        arguments = parse_call(row.action, ())[1]
        parts = list(arguments.values()) if type(arguments) is dict else arguments
        state = set(_WORD.findall(encode(state_of(row)).decode()))
        is_square = any(type(part) is int for part in parts)
        for part in parts:
            if type(part) is str and not (is_square and len(part) == 1):
                named[part] += 1
                shown[part] += part in state
        if len(parts) == 1 and type(parts[0]) is int:
            numbers.add(str(parts[0]))
    common = [word for word, n in named.most_common(_MOST_KEYWORDS) if n > len(rows) / 200]
    words = tuple(sorted(word for word in common if shown[word] < 0.7 * named[word]))
    options = [words]
    if len(common) < 12 and len(words) < len(common):
        options.append(tuple(sorted(common)))
    if 1 < len(numbers) <= 10:
        options.insert(0 if len(numbers) <= _MOST_DIRECTIONS else 2, (*words, *sorted(numbers)))
    return options


class Vocabulary:
    """The words and keys that many episodes have, and the names that only a few do."""

    def __init__(self, rows: Iterable[tuple[int, Transition]]) -> None:
        words: dict[int, set[str]] = {}
        keys: dict[int, set[str]] = {}
        for episode, row in rows:
            if episode not in words:
                words[episode] = set(_WORD.findall(encode(state_of(row)).decode()))
                keys[episode] = {key for _, key, _ in walk(state_of(row))}
            words[episode].update(_WORD.findall(encode(row.action).decode().replace("\\n", " ")))
        least = min(3, len(words))
        self.names = {
            w for w, n in Counter(w for own in words.values() for w in own).items() if n < least
        }
        held = Counter(key for own in keys.values() for key in own)
        self.fields = {key for key, n in held.items() if n >= max(least, len(words) / 2)}


class ExampleMaker:
    """Puts an id that a program can make in the place of each fresh one, and one fixed time."""

    def __init__(self, keywords: Sequence[str]) -> None:
        self._keywords = frozenset(keywords)
        self._times: dict[str, object] = {}
        self._likes: dict[str, None] = {}

    def fresh_ids(self) -> Iterator[Expr]:
        return (("fresh", STATE, ARGUMENTS, const(like)) for like in list(self._likes)[:12])

    def __call__(self, row: Transition, episode: int) -> tuple[str, Example]:
        name, arguments = parse_call(row.action, self._keywords)
        state, text = state_of(row), row.format.observation(row.after)
        after = state
        if row.format.has_state:
            after = _like(state, row.after.state, frozenset(unordered_keys([row.shape])))
        has_reply = row.judged_on("full") != "state"
        reply = reply_value(text) if has_reply else MISSING
        is_new = Shown(state, arguments, row.before.task_text).is_new
        found = [(after, o) for o in generated_values(after, is_new, state)]
        if has_reply and may_hold_generated(text.encode(errors="replace")):
            found += [(reply, o) for o in generated_values(reply, is_new)]
        if found:
            table = self._stand_ins(found, state, arguments)
            after, reply = _replaced(after, table, state), _replaced(reply, table)
        fails = has_reply and is_error(text, row.criteria.errors if row.criteria else "")
        marked = has_reply and row.after.error and not fails
        # `{"success": false, "message": ...}` is as good as an error.
        fails |= type(reply) is dict and len(reply) <= 3 and _is_refusal(reply)
        style = _style(text, reply)
        return name, Example(
            row, episode, state, arguments, after, reply, style, fails or marked, marked
        )

    def _stand_ins(
        self, found: list[tuple[Any, Any]], state: Any, arguments: Any
    ) -> dict[Any, Any]:
        table: dict[Any, Any] = {}
        ids = 0
        for value, opened in found:
            own = next(
                key if opened.kind == "key" else part
                for at, key, part in walk(value)
                if at == opened.path
            )
            for token in opened.words or [own]:
                if token in table:
                    continue
                if isinstance(token, str) and is_random(token):
                    prefix, mark, rest = token.rpartition("_")
                    like = prefix + mark + re.sub("[^-]", str(min(ids, _MOST_FRESH)), rest)
                    self._likes[like], ids = None, ids + 1
                    table[token] = fresh(state, arguments, like)
                else:
                    form = re.sub(r"\w", "0", re.sub(r"\.\d+", "", str(token)))
                    table[token] = self._times.setdefault(form, token)
        return table


def _replaced(value: Any, table: dict[Any, Any], old: Any = None) -> Any:
    if value is old or value is MISSING:
        return value
    if type(value) is dict:
        before = old if type(old) is dict else {}
        return {table.get(k, k): _replaced(part, table, before.get(k)) for k, part in value.items()}
    if type(value) is list:
        kept = set(map(id, old)) if type(old) is list else set()
        return [item if id(item) in kept else _replaced(item, table) for item in value]
    if value in table:
        return table[value]
    return replace_tokens(value, table) if type(value) is str else value


def _like(old: Any, new: Any, unordered: frozenset[str], is_unordered: bool = False) -> Any:
    """A new value that shares with the old one what they have alike, and has its order."""
    if identical(old, new):
        return old
    if type(old) is type(new) is dict:
        return {k: _like(old.get(k), part, unordered, k in unordered) for k, part in new.items()}
    if type(old) is type(new) is list:
        if is_unordered:
            added = [item for item in new if item not in old]
            changed = len(old) == len(new)
            kept = [
                item if item in new else added.pop(0) if changed and added else MISSING
                for item in old
            ]
            ordered = [item for item in kept if item is not MISSING] + added
            new = ordered if len(ordered) == len(new) else new
        return [
            _like(old[at], item, unordered) if at < len(old) else item
            for at, item in enumerate(new)
        ]
    return new


def _is_refusal(reply: dict[str, Any]) -> bool:
    parts = reply.values()
    return any(v is False for v in parts) and any(type(v) is str and " " in v for v in parts)


def _style(text: str, reply: Any) -> Style:
    if reply is MISSING or (type(reply) is str and not text.lstrip().startswith('"')):
        return "text"
    try:
        decode(text)
    except ValueError:
        return "python"
    return "json"
