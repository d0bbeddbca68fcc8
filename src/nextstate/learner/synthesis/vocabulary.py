"""The words of a world: those that name its actions, and those that only some episodes have."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence, Set

from nextstate.core.json_values import encode, walk
from nextstate.core.tools.calls import as_call
from nextstate.core.tools.generated import is_random
from nextstate.core.tools.replies import is_error, reply_value, tokens
from nextstate.core.transition import Transition
from nextstate.learner.synthesis.examples import state_of
from nextstate.learner.synthesis.operators import parse_call

WORD = re.compile(r"\w+")
LEAST_EPISODES = 3
"""A value that fewer episodes have may be an id or a name, and so is never a constant."""
_SECRET_KEY = re.compile(r"(?i)passw|passph|secret|token|api.?key|(?:\A|_)(?:pin|pwd?)\Z")
_ADDRESS = re.compile(r"\w@[\w-]+\.\w")
_LONGEST_CHECKED = 2000
_MOST_KEYWORDS, _FEW_KEYWORDS = 40, 12
_MOST_NUMBERED_ACTIONS, _MOST_DIRECTIONS = 10, 5


class Vocabulary:
    """`names` are the words that few episodes have. `fields` are the keys that most states have.

    Episodes may all start from one database, so what recurs can be private too: see `is_private`.
    """

    def __init__(self, rows: Iterable[tuple[int, Transition]]) -> None:
        words: dict[int, set[str]] = {}
        keys: dict[int, set[str]] = {}
        self.has_state = True
        self._secrets: set[str] = set()
        for episode, row in rows:
            self.has_state = row.format.has_state
            self._secrets.update(_secrets_in(parse_call(row.action, ())[1]))
            if episode not in words:
                self._secrets.update(_secrets_in(state_of(row)))
                words[episode] = _words_of_state(row)
                keys[episode] = {key for _, key, _ in walk(state_of(row))}
            words[episode].update(WORD.findall(encode(row.action).decode().replace("\\n", " ")))
            if row.criteria and not is_error(text := row.format.observation(row.after)):
                reply = reply_value(text)
                self._secrets.update(_secrets_in(reply))
                words[episode].update(_lone_words(reply))
        least = min(LEAST_EPISODES, len(words))
        word_counts = Counter(word for own in words.values() for word in own)
        key_counts = Counter(key for own in keys.values() for key in own)
        self.names = {word for word, n in word_counts.items() if n < least}
        self.fields = {key for key, n in key_counts.items() if n >= max(least, len(words) / 2)}

    def has_name(self, value: object) -> bool:
        """Whether a text, a number or a key in a JSON value has one of the `names`."""
        return not self.names.isdisjoint(WORD.findall(" ".join(_texts_in(value))))

    def is_private(self, value: object) -> bool:
        """Whether a JSON value has a password, a mail address or a random id."""
        return any(
            text in self._secrets or _ADDRESS.search(text) or any(map(is_random, tokens(text)))
            for text in (text[:_LONGEST_CHECKED] for text in _texts_in(value))
        )


def _texts_in(value: object) -> list[str]:
    """The keys, texts and integers of a JSON value."""
    parts = (part for _, key, leaf in walk(value) for part in (key, leaf))
    return [str(part) for part in parts if type(part) in (str, int)]


def _lone_words(reply: object) -> list[str]:
    """The values of a reply's fields that are one word each, as a name is and a message is not."""
    return [part for at, _, part in walk(reply) if at and type(part) is str and part.isalnum()]


def _secrets_in(value: object) -> list[str]:
    found = (part for _, key, part in walk(value) if _SECRET_KEY.search(key))
    return [str(part) for part in found if type(part) in (str, int) and len(str(part)) > 3]


def keyword_options(rows: Sequence[Transition], names: Set[str]) -> list[tuple[str, ...]]:
    """The sets of words that may name the actions which are no tool calls, the likeliest first.

    One of the `names` is among them only if it opens a command, as a rare verb does.
    """
    in_actions: Counter[str] = Counter()
    in_states: Counter[str] = Counter()
    alone: set[str] = set()
    numbers: set[str] = set()
    for row in rows:
        if as_call(row.action):
            continue
        arguments = parse_call(row.action, ())[1]
        parts = list(arguments.values()) if type(arguments) is dict else arguments
        has_number = any(type(part) is int for part in parts)
        # A letter beside a number is a coordinate, as in `e4`.
        words = [p for p in parts if type(p) is str and not (has_number and len(p) == 1)]
        verb = parts[:1] if type(arguments) is list else []
        words = [word for word in words if word in verb or names.isdisjoint(WORD.findall(word))]
        in_actions.update(words)
        in_states.update(filter(_words_of_state(row).__contains__, words))
        if len(parts) == 1:  # `open` is a verb, even if a door is `open` in every state.
            alone.update(words)
        if has_number and len(parts) == 1:
            numbers.add(str(parts[0]))
    common = [word for word, n in in_actions.most_common(_MOST_KEYWORDS) if n > len(rows) / 200]
    verbs = tuple(sorted(word for word in common if in_states[word] < 0.3 * in_actions[word]))
    options = [verbs]
    if len(verbs) < len(common) < _FEW_KEYWORDS:
        options.insert(0 if alone.issuperset(common) else 1, tuple(sorted(common)))
    if 1 < len(numbers) <= _MOST_NUMBERED_ACTIONS:
        at = 0 if len(numbers) <= _MOST_DIRECTIONS else len(options)
        options.insert(at, (*verbs, *sorted(numbers)))
    return options


def _words_of_state(row: Transition) -> set[str]:
    return set(WORD.findall(encode(state_of(row)).decode()))
