"""One line of a file of answers: which row it answers, and under which condition."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import UNSET, Struct

from nextstate.core.formats.objects.wire import row_id
from nextstate.core.tasks import ANSWER_FORMS, TASKS
from nextstate.data.rules import NAMED_RULES
from nextstate.data.store import RowKey
from nextstate.evaluate.one_step.records import Condition, grid
from nextstate.util.terminal import tell

_CHOICES: dict[str, tuple[str, ...]] = {
    "task": tuple(TASKS),
    "answer": ANSWER_FORMS,
    "rules": NAMED_RULES,
}
_PART_OF = {word: part for part, words in _CHOICES.items() for word in words}
_FILLERS = {"request", "req", "row", "game", "id", "task", "answer", "rules"}
_LONGEST_LABEL = 255


class Line(Struct):
    """Users' files hold anything under these keys, so most are checked only where they are used."""

    game: str | None = None
    world: object = None
    state_id: int | float | str | None = None
    custom_id: object = None
    task: object = None
    answer: object = None
    answer_form: object = None
    rules: object = None
    model: object = None
    response: object = UNSET
    predicted_state_raw: object = UNSET
    result: object = None
    error: object = None
    exception: object = None
    status: object = None
    status_code: object = None
    ending: object = None
    finish_reason: object = None
    stop_reason: object = None
    reasoning: object = None
    truth: object = None

    def __post_init__(self) -> None:
        if self.game is None and isinstance(self.world, str):
            self.game = self.world
        if self.custom_id is None and (self.game is None or self.state_id is None):
            raise ValueError("the answer needs `game` and `state_id`, or a batch's `custom_id`")


class Flags(NamedTuple):
    """The condition as the user gave it. None leaves a part to each line."""

    task: str | None = None
    answer: str | None = None
    rules: str | None = None

    def condition(self) -> Condition:
        """With the defaults filled in, and the names checked."""
        task = "full" if self.task is None else self.task
        answer = "diff" if self.answer is None else self.answer
        return grid([task], [answer], [self.rules or "unknown"])[0]


class LineResolver:
    """Works out the row and the condition of each line of one file."""

    def __init__(self, games: Iterable[str], flags: Flags) -> None:
        self._flags = flags
        self._games: dict[str, list[str]] = defaultdict(list)
        for game in games:
            self._games["".join(_words(game))].append(game)
        self._relabelled: set[str] = set()
        self._warned: set[str] = set()

    def place(self, line: Line) -> tuple[RowKey, Condition]:
        """Raises `ValueError` with the cause."""
        readings = self._readings(line.custom_id)
        if line.game is not None and line.state_id is not None:
            key = line.game, row_id(line.state_id)
            own = next((parts for named, parts in readings if named == key), {})
        elif len(readings) == 1:
            ((key, own),) = readings
        else:
            raise ValueError(
                f"cannot tell which row the custom_id {line.custom_id!r:.100} names. It must hold "
                "a game of the data and one state_id, and may hold a task and an answer form, as "
                "in boil-water_12 or boil-water_12_tick_diff. Or add `game` and `state_id` to "
                "each line"
            )
        return key, self._condition(own | self._own_parts(line))

    def _own_parts(self, line: Line) -> dict[str, str]:
        """A key counts where it holds one of our names. Anything else in it is the user's own."""
        own = {}
        given = {"task": line.task, "answer": line.answer_form or line.answer, "rules": line.rules}
        for part, value in given.items():
            if isinstance(value, str) and value.strip().lower() in _CHOICES[part]:
                own[part] = value.strip().lower()
            elif part != "rules" and isinstance(value, str) and re.fullmatch(r"\S{1,30}", value):
                self._warn(part, value)
        rules = line.rules
        if not isinstance(rules, str) or own.keys() != {"task", "answer"}:
            return own
        if 0 < len(rules) <= _LONGEST_LABEL and "\n" not in rules:  # A run's folder of rules.
            own["rules"] = rules
        return own

    def _warn(self, part: str, value: str) -> None:
        if part not in self._warned and getattr(self._flags, part) is None:
            self._warned.add(part)
            tell(
                f"Note: `{part}` holds {value!r:.60}, which is none of {', '.join(_CHOICES[part])}."
                f" Such lines are judged as --{part} {getattr(self._flags.condition(), part)}."
            )

    def _condition(self, own: dict[str, str]) -> Condition:
        # Task `score` has one answer form, whichever is named.
        for part in ("task",) if own.get("task") == "score" else ("task", "answer"):
            flag = getattr(self._flags, part)
            if flag is not None and own.get(part, flag) != flag:
                raise ValueError(
                    f"the line's {part} is {own[part]}, but --{part} is {flag}. Leave out --{part} "
                    "to judge each line as it was made"
                )
        if self._flags.rules and "rules" in own:
            self._relabelled.add(own.pop("rules"))
            if len(self._relabelled) > 1:
                raise ValueError(
                    f"--rules would pool answers made with {' and '.join(sorted(self._relabelled))}"
                    " rules. Leave it out"
                )
        return self._flags._replace(**own).condition()

    def _readings(self, custom_id: object) -> list[tuple[RowKey, dict[str, str]]]:
        """Every way to read an id. No word is skipped: it could be part of another game's name."""
        if not isinstance(custom_id, str) or len(custom_id) > _LONGEST_LABEL:
            return []
        words = _words(custom_id)
        readings = []
        for start in range(len(words)):
            for end in range(start + 1, len(words) + 1):
                for game in self._games.get("".join(words[start:end]), ()):
                    if rest := _number_and_parts(words[:start] + words[end:]):
                        readings.append(((game, rest[0]), rest[1]))
        return readings


def _words(text: str) -> list[str]:
    return re.findall(r"[0-9]+|[^\W0-9_]+", text.lower().replace("state_id", "id"))


def _number_and_parts(words: list[str]) -> tuple[int, dict[str, str]] | None:
    numbers: list[int] = []
    parts: dict[str, str] = {}
    for word in words:
        if re.fullmatch(r"[0-9]{1,18}", word):
            numbers.append(int(word))
        elif word == "state" and not numbers and "task" not in parts:
            return None  # In boil-water_state_12, it may be the answer form or mean the id.
        elif word in _PART_OF and _PART_OF[word] not in parts:
            parts[_PART_OF[word]] = word
        elif word not in _FILLERS:
            return None
    return (numbers[0], parts) if len(numbers) == 1 else None
