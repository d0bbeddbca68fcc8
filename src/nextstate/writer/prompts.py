"""Asking for a program, and for its repair. All prompts about a world begin alike."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import msgspec

from nextstate.core.formats.registry import kind_of
from nextstate.core.rules import Rules
from nextstate.core.transition import Transition
from nextstate.models.base import Prompt
from nextstate.simulators.program import program_state
from nextstate.util.files import digest
from nextstate.writer.material import Material
from nextstate.writer.stored import Mistake, Round, best_of

SHOTS, FEWEST_SHOTS = 8, 3
SHOT_CHARS = 12_000
"""Without `--shots`, there are no more examples than fit into this, or else the fewest."""
MISTAKES = 3

_SMALL_STATE = 400
_TYPICAL_CHARS, _MOST_CHARS = 5000, 32_000

_OPENING = """\
Write a Python program that simulates a world exactly. It defines a function step(state, action), \
which is called for one step at a time. It may change `state` in place. An action can fail.

{shape}

The program runs in a sandbox, which starts afresh for each call, and has no files, clock or \
packages beyond the standard library. It will be tested on steps that you have not seen, so write \
the world's general rules, and no tests or examples.

"""
_EARNED = (
    "step returns the tuple (next state, reward, done): the reward is that of this one step, and "
    "done says whether it ends the episode."
)
_SHAPES = {
    "facts": "The state is a list of strings: all the facts that hold, in any order. " + _EARNED,
    "json": "The state is made of dicts, lists, strings, numbers, booleans and None. " + _EARNED,
    "objects": "The world is a text game, and the action is a command. The state is a dict: "
    "'objects' is a list, 'next_uuid' the next free uuid, 'task_text' the goal, and 'progress' is "
    "{'score': number, 'gameOver': bool, 'gameWon': bool}. An object is {'name': 'cup (ID: 7)', "
    "'uuid': 7, 'type': 'Cup', 'properties': {...}, 'contains': [the names of the objects directly "
    "in it]}. In one step the action takes effect, the world runs by itself for one tick, and the "
    "progress is worked out. step returns the whole next state, in the same form.",
}
_WITH_TASK = " If it needs the episode's task, define it as step(state, action, task)."
_RULES = "# Rules of the world\n{rules}\n\n"
_EXAMPLES = "# Steps of the world\n{steps}\n\n"
_WHOLE = "{given}\nstep must return: {result!r}"
_CHANGED = "{given}\nThe whole state that step must return differs from this one so: {result!r}"
_FIRST = "Write `def step(state, action):` and whatever it needs, in one ```python block."
_PROGRAM = "# Your {which} program\n```python\n{program}```\n\n"
_SCORE = "It gets {correct} of {n} steps right. Here are some of its mistakes.\n\n{mistakes}\n\n"
_CRASHES = "It crashes:\n{crashes}\n\n"
_MISTAKE = "{step}\n{what} ({alike} like this): {errors}"
_WORSE = "Your last change to it made it worse, and was undone. Try another way.\n\n"
_UNUSABLE = "Your last reply could not be used: {fault}.\n\n"
_AGAIN = "This is attempt {number}. Reply with the whole corrected program in one ```python block."

WORDING = digest([v for name, v in sorted(globals().items()) if name.isupper() and name[0] == "_"])
"""Other words are another setting."""


class Brief:
    """What a model is told about one world. Without `examples`, it never sees a row."""

    def __init__(self, material: Material, rules: Rules | None, shots: int | None) -> None:
        self.material = material
        steps = list(map(_step, material.examples(SHOTS if shots is None else shots)))
        if shots is None:
            fitting = sum(size <= SHOT_CHARS for size in accumulate(map(len, steps)))
            steps = list(map(_step, material.examples(max(FEWEST_SHOTS, fitting))))
        self.examples = len(steps)
        self._fewest = 1 if shots is None else self.examples
        row = material.training[0]
        tasked = row.shape != "objects" and row.before.task_text
        self._opening = _OPENING.format(
            shape=_SHAPES[kind_of(row.shape)] + _WITH_TASK * bool(tasked)
        )
        self._rules = _RULES.format(rules=rules) if rules else ""

    def to_mend(self, best: Round) -> list[Mistake]:
        """The mistakes that may be shown. With prose alone, those are only the crashes."""
        return [mistake for mistake in best.mistakes if self.examples or mistake.crashed]

    def prompts(self, rounds: Sequence[Round]) -> list[Prompt]:
        """What to ask after these rounds, and then ever shorter prompts for a small context."""
        answered = [each for each in rounds if each.reply.ending != "too_long"]
        ladder: list[Prompt] = []
        for prompt in self._versions(answered, len(rounds) + 1):
            if not ladder or len(prompt.text) < len(ladder[-1].text):
                ladder.append(prompt)
        most = _crowded_length(answered)
        return [prompt for prompt in ladder if len(prompt.text) < most] or ladder[-1:]

    def likely_repair(self, number: int) -> Prompt:
        """A stand-in for the prompt of a round to come, for an estimate."""
        steps = map(_step, self.material.examples(MISTAKES if self.examples else 0))
        program = "state = 1\n" * (_TYPICAL_CHARS // 10)
        request = program + "\n".join(steps) + _AGAIN.format(number=number)
        return self._prompt(self.examples, request)

    def _versions(self, rounds: Sequence[Round], number: int) -> Iterator[Prompt]:
        """The examples go first, then all mistakes but one, and at last the program itself."""
        halves = [self.examples >> times for times in range(self.examples.bit_length() + 1)]
        if rounds:
            again = _AGAIN.format(number=number)
            request = self._repair(rounds, MISTAKES) + again
            yield from (self._prompt(examples, request) for examples in halves)
            yield self._prompt(0, self._repair(rounds, 1) + again)
            afresh, fewest = f"This is attempt {number}. {_FIRST}", min(1, self.examples)
        else:
            afresh, fewest = _FIRST, self._fewest
        yield from (self._prompt(examples, afresh) for examples in halves if examples >= fewest)

    def _prompt(self, examples: int, request: str) -> Prompt:
        world = self._rules
        if examples:
            steps = map(_step, self.material.examples(examples))
            world += _EXAMPLES.format(steps="\n\n".join(steps))
        return Prompt((self._opening, world, request), None, _TYPICAL_CHARS, _MOST_CHARS)

    def _repair(self, rounds: Sequence[Round], mistakes: int) -> str:
        best, last = best_of(rounds), rounds[-1]
        setback = _WORSE * bool(self.examples and last is not best)
        if last.fault:
            found = re.search(r"line ([0-9]+)", last.fault)
            lines = last.program.split("\n")[int(found[1]) - 1 :] if found else []
            setback = _UNUSABLE.format(fault=last.fault + "".join(f", in {x!r}" for x in lines[:1]))
        if not (best and best.training):
            shown = _PROGRAM.format(which="last", program=last.program) if last.program else ""
            return shown + setback
        # Each round without a gain shows the next few kinds, so that no one of them blocks the way.
        stalled = sum(r.training == best.training for r in rounds if r.round < best.round)
        stalled += sum(r.round > best.round for r in rounds)
        kinds = self.to_mend(best)
        first = mistakes * stalled % len(kinds)
        chosen = (kinds[first:] + kinds[:first])[:mistakes]
        if self.examples:
            told = "\n\n".join(map(self._mistake, chosen))
            score = _SCORE.format(correct=best.training.correct, n=best.training.n, mistakes=told)
        else:
            places = (": ".join(each.errors[0].split(": ")[:2]) for each in chosen)
            score = _CRASHES.format(crashes="\n".join(places))  # A message may quote the row.
        return _PROGRAM.format(which="best", program=best.program) + score + setback

    def _mistake(self, mistake: Mistake) -> str:
        row = next(row for row in self.material.training if row.id == mistake.state_id)
        what = "Your program crashes" if mistake.crashed else "Wrong in your result"
        errors = "; ".join(mistake.errors)
        return _MISTAKE.format(step=_step(row), what=what, alike=mistake.alike, errors=errors)


def _crowded_length(rounds: Sequence[Round]) -> float:
    """That of the shortest prompt which left its reply too little of the context.

    The token limit is the same in every round, so it cuts no reply off sooner than another ended.
    """
    longest = max((each.reply.usage.output_tokens for each in rounds), default=0)
    crowded = (
        len(each.prompt)
        for each in rounds
        if each.reply.ending == "cut_off" and 0 < each.reply.usage.output_tokens < longest
    )
    return min(crowded, default=math.inf)


def _step(row: Transition) -> str:
    """In Python's spelling. A large next state is shown as a diff."""
    query = row.query(rules=None)
    given = f"state = {_plain(program_state(query))!r}\naction = {row.action!r}"
    given += f"\ntask = {query.task_text!r}" * bool(query.task_text)
    if row.shape != "objects" and len(repr(row.after.state)) <= _SMALL_STATE:
        return _WHOLE.format(
            given=given, result=(row.after.state, row.after.reward, row.after.done)
        )
    return _CHANGED.format(given=given, result=_plain(row.format.answer(query, row.after)))


def _plain(value: Any) -> Any:
    return msgspec.json.decode(msgspec.json.encode(value))
