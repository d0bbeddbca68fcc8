"""What an episode has shown so far, and the numbers that follow from it."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations, product

from nextstate.core.tools.calls import Call, is_id_name
from nextstate.core.tools.replies import token_number, tokens
from nextstate.data.hidden.survey import normal, scalars, words_of

_MOST_OPERANDS = 12
_ARITHMETIC = re.compile(r"[-+*/%^()., 0-9]+")
_KEY_WORD = re.compile(r"[A-Za-z][a-z]+")


@dataclass
class About:
    """What was shown together with one name or id."""

    words: set[str] = field(default_factory=set)
    keys: set[str] = field(default_factory=set)
    """The fields of its record."""
    numbers: deque[float] = field(default_factory=lambda: deque(maxlen=_MOST_OPERANDS))
    """The latest of its amounts that a reply has revealed."""
    sizes: deque[float] = field(default_factory=lambda: deque(maxlen=3 * _MOST_OPERANDS))
    """The lengths of its latest texts and lists."""

    def add(self, value: object) -> None:
        words = words_of(value)
        self.words.update(words)
        if isinstance(value, str) and value:
            self.sizes += len(value), len(value.split()), len(value.splitlines())


class Arguments:
    """A call's arguments: its `words`, the `subjects` that it names, and its `amounts`.

    A call that names nothing is about the world as a whole, whose name is "".
    """

    def __init__(self, call: Call) -> None:
        self.values = scalars(call.arguments)
        self.words = {word for _, value in self.values for word in words_of(value)}
        self.ids: set[str] = set()
        self.amounts: list[float] = []
        self.is_arithmetic = False
        names = []
        for key, value in self.values:
            if is_id_name(key):
                self.ids.add(normal(value))
                names.append(normal(value))
            elif is_number(value):
                self.amounts.append(as_float(value))
            elif isinstance(value, str) and len(value) > 1:
                numbers = [n for n in map(token_number, tokens(value)) if n is not None]
                if len(numbers) > 1 and _ARITHMETIC.fullmatch(value):
                    self.is_arithmetic = True
                else:
                    names.append(normal(value))
        self.subjects = list(dict.fromkeys(names))[:_MOST_OPERANDS] or [""]


class Memory:
    """It grows with each message, call and reply of an episode."""

    def __init__(self) -> None:
        self.words: set[str] = set()
        self.user_words: set[str] = set()
        self.about: defaultdict[str, About] = defaultdict(About)
        self.last: dict[str, object] = {}
        """The latest value at each place."""
        self._by_key_word: defaultdict[str, deque[float]] = defaultdict(lambda: deque(maxlen=2))

    def add_message(self, role: str, text: str) -> None:
        words = words_of(text)
        self.words.update(words)
        if role == "user":
            self.user_words.update(words)

    def add_amount(self, key: str, amount: float, subjects: Iterable[str]) -> None:
        """Note a number that a reply has revealed."""
        for word in _KEY_WORD.findall(key):
            self._by_key_word[word.lower()].append(amount)
        for subject in subjects:
            self.about[subject].numbers.append(amount)

    def gives(self, number: float, key: str, call: Arguments, subjects: Sequence[str]) -> bool:
        """Whether a number is a size, a sum or a product of the call's and the shown amounts."""
        shown = [self.about[subject] for subject in subjects if subject in self.about]
        if any(number in about.sizes for about in shown):
            return True
        others = [amount for about in shown for amount in about.numbers]
        for word in _KEY_WORD.findall(key):  # A `new_balance` follows from a `balance`.
            others += self._by_key_word.get(word.lower(), ())
        results = _results(call.amounts[:_MOST_OPERANDS], others)
        return any(abs(abs(result) - abs(number)) < 0.00501 for result in results)


def _results(amounts: Sequence[float], others: Sequence[float]) -> Iterator[float]:
    own = [*amounts, *(one * other for one, other in combinations(amounts, 2))]
    if len(amounts) > 1:
        yield sum(amounts)
        yield from own[len(amounts) :]
    for one, other in product(own, others):
        yield from (other + one, other - one, other * one)


def is_number(value: object) -> bool:
    return type(value) in (int, float)


def as_float(value: object) -> float:
    """A number as a float. An integer past the range of floats is infinite."""
    return float(str(value))
