"""An answer as the page shows it, and the choice of answers where it cannot hold them all."""

import heapq
import random
from sys import intern
from typing import NamedTuple

from msgspec import UNSET

from nextstate.core.actions import action_text
from nextstate.core.differences import Difference, first_errors, shown
from nextstate.core.excerpts import ON_A_PAGE, ExcerptSize
from nextstate.core.formats.text import Turns
from nextstate.core.tools.replies import reply_value
from nextstate.core.tools.verdict import REPLY_CLASSES
from nextstate.core.transition import Transition
from nextstate.evaluate.one_step.records import Record
from nextstate.evaluate.one_step.stored import StoredRun
from nextstate.evaluate.verdicts import judge_answer
from nextstate.reports.figures.breakdown import verb_name
from nextstate.reports.figures.changes import Change, ChangeOutcome, changes_of
from nextstate.reports.page import wording
from nextstate.reports.page.replies import Marker
from nextstate.util.files import to_json
from nextstate.util.generic import both_ends, clipped

MAX_TEXT = 50_000
"""The most characters of a raw answer, a state or a prompt in the page."""
MAX_ACTION = 1000
MAX_TURNS = 50
MOST_OF_A_KIND = 2000
"""Of one condition's wrong answers, and of its right ones."""
MOST_EXAMPLES = 500

_FAVOUR = 4
"""Where room runs out, a wrong answer is this many times as likely to stay as a right one."""
_MOST_OPEN_WORDS = 50
_LINE_OVERHEAD = 6
_FIRST_BATCH = 250
_LONGEST_WORD = 100
"""Past this, as in Chinese or compact JSON, a marked word would not show where it differs."""
_LONG_REPLY = ExcerptSize(places=20, context=200)
_ALL = "the run folder has them all"


class Card(NamedTuple):
    """`given` are the lines of the answer's input, and `details` are as `card.js` reads them."""

    record: Record
    verb: str
    keys: set[tuple[str, ChangeOutcome]]
    details: list[object]
    given: list[str]


def make_card(row: Transition, record: Record, changes: list[Change], given: list[str]) -> Card:
    details: list[object] = [
        str(record.state_id),  # JavaScript would round a long number.
        clipped(action_text(row.action), MAX_ACTION),
        *wording.lines(changes),
        "" if record.outcome in ("right", "wrong") else " ".join(record.errors),
        shortened(record.response),
    ]
    keys = {(change.key, change.outcome) for change in changes}
    return Card(record, verb_name(row), keys, details, given)


class CardPicker:
    """Chooses which of one condition's answers the page holds, since a log may be of any length.

    They are the first mistake of each kind, the disputed rows, and a seeded sample, in which false
    successes come first.
    """

    def __init__(self, run: StoredRun) -> None:
        self.held_back = 0
        """How many answers got no card from `add`."""
        self.right = 0
        """How many of those are right in all that is judged."""
        self._run = run
        self._random = random.Random(0).random
        self._examples: list[tuple[int, Record]] = []
        self._disputed: list[tuple[int, int, Record]] = []
        self._covered: set[tuple[str, ...]] = set()
        self._heaps: tuple[list[tuple[float, int, Record]], ...] = [], []

    def add(
        self, row: Transition, record: Record, changes: list[Change], priority: int | None
    ) -> Card | None:
        """A card, if it is to be packed at once. A disputed row has a `priority`, lowest first."""
        self.held_back += 1
        verb = verb_name(row)
        mistakes = [(verb, c.key, c.outcome) for c in changes if c.outcome != "right"]
        kinds = {(record.game,), (verb, record.outcome, record.reply_class or ""), *mistakes}
        right = record.all_right
        self.right += right
        if not right and len(self._examples) < MOST_EXAMPLES and kinds - self._covered:
            self._covered |= kinds
            self._examples.append((self.held_back, record))
        elif priority is not None:
            self._disputed.append((priority, self.held_back, record))
        else:
            heap = self._heaps[right]
            draw = self._random() * (_FAVOUR if right else 1)
            if record.reply_class == "false_success":
                draw -= 1
            push = heapq.heappush if len(heap) < MOST_OF_A_KIND else heapq.heappushpop
            push(heap, (-draw, self.held_back, record))
        return None

    def chosen(self, room: int) -> list[Card]:
        """Of the answers that were held back, those that fit in some characters.

        They are in the run's order, but replies go by class, with the most harmful first.
        """
        drawn = sorted((entry for heap in self._heaps for entry in heap), reverse=True)
        waiting = self._examples + [entry[1:] for entry in (*sorted(self._disputed), *drawn)]
        found: dict[int, Card] = {}
        lines: set[str] = set()
        size = _FIRST_BATCH
        while waiting and room >= 0:
            batch, waiting = waiting[:size], waiting[size:]
            size *= 2
            # A row of text is built from the rows before it, so they are read in the run's order.
            cards = {at: _log_card(self._run.row(record), record) for at, record in sorted(batch)}
            for position, _ in batch:
                card = cards[position]
                new = set(card.given) - lines
                room -= len(to_json(card.details)) + sum(map(len, new))
                room -= _LINE_OVERHEAD * len(card.given)
                if room < 0 and found:
                    break
                found[position] = card
                lines |= new
        in_order = (found[position] for position in sorted(found))
        return sorted(in_order, key=lambda c: REPLY_CLASSES.index(c.record.reply_class or "right"))


def _log_card(row: Transition, record: Record) -> Card:
    before, after = row.given(record.task), row.truth(record.task)
    changes = changes_of(row, record)
    facts: dict[str, object] = {
        "world": clipped(record.game, MAX_ACTION),
        "episode": clipped(row.episode, MAX_ACTION),
    }
    if record.reply_class:
        facts |= _judged_reply(row, record)
    if row.format.answers_in_json:
        facts["earned"] = [shown(after.reward), after.done]
        lines = _first_lines(row.format.lines(before))
    elif record.reply_class:
        lines = _latest_turns(before.state)
    else:
        true = "\n".join(row.format.lines(after))
        said = next((change.predicted for change in changes if change.outcome != "right"), true)
        facts["replies"] = replies(true, None if said is UNSET else said)
        facts["f1"] = record.score.metrics["word_f1"]
        changes = []
        lines = _latest_turns(before.state)
    if before.task_text:
        lines = [f"Task: {shortened(before.task_text)}", *lines]
    card = make_card(row, record, changes, list(map(intern, lines)))
    card.details.append(facts)
    return card


def _judged_reply(row: Transition, record: Record) -> dict[str, object]:
    """Both replies, where they differ, and whether a state is judged beside them."""
    answer = judge_answer(row, row.query(record.task, record.answer), record.reply)
    assert answer.tool
    assert answer.verdict
    true, said, opens = answer.tool.true_reply, answer.said, answer.tool.open_values()
    found = [each for each in answer.verdict.differences if each.kind != "missing"]
    errors = first_errors(found, ON_A_PAGE)
    sides: dict[str, object]
    if found and found[0].kind == "reply":  # Two texts, which the page compares word by word.
        words = [word for each in opens if each.kind == "words" for word in each.words]
        sides, errors = replies(true, said) | {"open": words[:_MOST_OPEN_WORDS]}, []
    else:
        marker = Marker((each.name.removeprefix("reply") for each in found), opens)
        sides = tool_replies(true, said, marker)
    return {
        "replies": sides,
        "paths": errors,
        "open": bool(opens),
        "state": answer.query.judge == "both",
    }


def tool_replies(true: str, said: str | None, marker: Marker) -> dict[str, object]:
    """Two replies as values, so that their spelling does not show."""
    if max(len(true), len(said or "")) > MAX_TEXT:
        return {"pieces": [text and [(shortened(text), "")] for text in (true, said)]}
    return {"pieces": [text and marker.pieces(reply_value(text)) for text in (true, said)]}


def replies(true: str, said: str | None) -> dict[str, object]:
    """The page marks the words that differ. It gets excerpts where that would not show enough."""
    if said is None or said == true:
        return {"true": shortened(true), "said": said and shortened(said)}
    unspaced = any(len(word) > _LONGEST_WORD for word in set(true.split()) ^ set(said.split()))
    if unspaced or max(len(true), len(said)) > MAX_TEXT:
        true, said = Difference("reply", "reply", expected=true, got=said).excerpts(_LONG_REPLY)
        return {"true": true, "said": said, "marked": True}
    return {"true": true, "said": said, "alike": wording.first_difference(true, said)}


def shortened(text: str) -> str:
    """Both ends of a very long text: an answer comes after its reasoning."""
    return both_ends(text, MAX_TEXT)


def _first_lines(lines: list[str]) -> list[str]:
    """The start of a state."""
    room = MAX_TEXT
    for count, line in enumerate(lines):
        if len(line) > room:
            rest = sum(map(len, lines[count:])) - room
            return [*lines[:count], line[:room], f"[{rest:,} characters left out; {_ALL}]"]
        room = max(0, room - len(line) - 1)
    return lines


def _latest_turns(turns: Turns) -> list[str]:
    """The end of an episode so far."""
    kept: list[str] = []
    room = MAX_TEXT
    for turn in reversed(turns[-MAX_TURNS:]):
        action = f"\n> {action_text(turn['action'])}\n" if "action" in turn else ""
        told = (f"\n\n{each['role']}: {each['content']}" for each in turn.get("told", ()))
        text = shortened(action + turn["observation"] + "".join(told))
        room -= len(text)
        if room < 0 and kept:
            break
        kept.append(text)
    if earlier := len(turns) - len(kept):
        kept.append(f"[Earlier steps left out: {earlier:,}; {_ALL}]")
    return kept[::-1]
