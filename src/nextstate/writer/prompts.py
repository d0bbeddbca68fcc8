"""Asking for a program, and for its repair. All prompts about a world begin alike."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, takewhile

from nextstate.core.formats.registry import kind_of
from nextstate.core.rules import Rules
from nextstate.core.tools.calls import as_call
from nextstate.core.transition import Transition
from nextstate.models.base import Prompt
from nextstate.writer import texts
from nextstate.writer.split import TrainingSplit
from nextstate.writer.steps import describe_briefly, describe_call, describe_step
from nextstate.writer.stored import Mistake, Round, best_of

SHOTS = 8
FEWEST_SHOTS = 3
SHOT_CHARS = 12_000
"""Without `--shots`, there are no more examples than fit into this, or else the fewest."""
CALL_CHARS = 60_000
"""The same for tool calls, of which the fewest are one for each tool."""
BRIEF_PER_SHOT = 10
"""The kinds of call that find no room are shown briefly: at most so many for each example."""
MISTAKES = 3


class ProgramPrompter:
    """Builds the prompts about one world. Without `examples`, it never sees a row."""

    def __init__(self, split: TrainingSplit, rules: Rules | None, shots: int | None) -> None:
        self._split = split
        self._described: dict[int, str] = {}
        by_default = split.replies and shots is None
        self._kinds = set(map(split.kinds.of_call, split.training)) if by_default else set()
        self.examples = len(split.examples(self._usual_shots() if shots is None else shots))
        self._fewest = 1 if shots is None else self.examples
        row = split.training[0]
        description = texts.SHAPES.get(kind_of(row.shape), texts.SHAPES["json"])
        if split.replies:
            description = _about_replies(row)
        if row.query().task_text:
            description += texts.WITH_TASK
        self._opening = texts.OPENING.format(shape=description)
        self._rules = texts.RULES.format(rules=rules) if rules else ""

    def mistakes_to_show(self, best: Round) -> list[Mistake]:
        """The mistakes that may be shown. With prose alone, those are only the crashes."""
        return [mistake for mistake in best.mistakes if self.examples or mistake.crashed]

    def prompts(self, rounds: Sequence[Round]) -> list[Prompt]:
        """What to ask after these rounds, and then ever shorter prompts for a small context."""
        answered = [each for each in rounds if each.reply.ending != "too_long"]
        prompts: list[Prompt] = []
        for prompt in self._versions(answered, rounds[-1].round + 1 if rounds else 1):
            if not prompts or len(prompt.text) < len(prompts[-1].text):
                prompts.append(prompt)
        most = _crowded_length(answered)
        return [prompt for prompt in prompts if len(prompt.text) < most] or prompts[-1:]

    def likely_repair(self, number: int) -> Prompt:
        """A stand-in for the prompt of a round to come, for an estimate."""
        steps = map(self._describe, self._split.examples(MISTAKES if self.examples else 0))
        program = "state = 1\n" * (texts.TYPICAL_CHARS // 10)
        request = program + "\n".join(steps) + texts.AGAIN.format(number=number)
        return self._prompt(self.examples, request)

    def _usual_shots(self) -> int:
        most, fewest, room = SHOTS, FEWEST_SHOTS, SHOT_CHARS
        if self._split.replies:
            tools = {kind.tool for kind in self._kinds}
            most, fewest, room = max(SHOTS, len(self._kinds)), len(tools), CALL_CHARS
        sizes = accumulate(len(self._describe(row)) for row in self._split.examples(most))
        return max(fewest, len(list(takewhile(lambda size: size <= room, sizes))))

    def _describe(self, row: Transition) -> str:
        if row.id not in self._described:
            self._described[row.id] = (describe_call if self._split.replies else describe_step)(row)
        return self._described[row.id]

    def _versions(self, rounds: Sequence[Round], number: int) -> Iterator[Prompt]:
        """Ever shorter prompts: with fewer examples, then one mistake, then without the program."""
        halves = [self.examples >> times for times in range(self.examples.bit_length() + 1)]
        if rounds:
            again = texts.AGAIN.format(number=number)
            request = self._repair(rounds, MISTAKES) + again
            yield from (self._prompt(examples, request) for examples in halves)
            yield self._prompt(0, self._repair(rounds, 1) + again)
            afresh = f"This is attempt {number}. {texts.FIRST}"
            fewest = min(1, self.examples)
        else:
            afresh = texts.FIRST
            fewest = self._fewest
        yield from (self._prompt(examples, afresh) for examples in halves if examples >= fewest)

    def _prompt(self, examples: int, request: str) -> Prompt:
        world = self._rules
        if examples:
            steps = map(self._describe, self._split.examples(examples))
            world += texts.EXAMPLES.format(steps="\n\n".join(steps))
        if others := self._split.training[examples : len(self._kinds)][: BRIEF_PER_SHOT * examples]:
            world += texts.OTHER_CALLS.format(steps="\n\n".join(map(describe_briefly, others)))
        return Prompt((self._opening, world, request), None, texts.TYPICAL_CHARS, texts.MOST_CHARS)

    def _repair(self, rounds: Sequence[Round], mistakes: int) -> str:
        best, last = best_of(rounds), rounds[-1]
        setback = ""
        if last.fault:
            setback = texts.UNUSABLE.format(fault=_fault_with_its_line(last))
        elif self.examples and last is not best:
            setback = texts.WORSE
        if not (best and best.training):
            shown = texts.PROGRAM.format(which="last", program=last.program) if last.program else ""
            return shown + setback
        # Each round without a gain shows the next few kinds, so that no one of them blocks the way.
        stalled = sum(r.training == best.training for r in rounds if r.round < best.round)
        stalled += sum(r.round > best.round for r in rounds)
        kinds = self.mistakes_to_show(best)
        first = mistakes * stalled % len(kinds)
        chosen = (kinds[first:] + kinds[:first])[:mistakes]
        if self.examples:
            described = "\n\n".join(map(self._mistake, chosen))
            score = texts.SCORE.format(
                correct=best.training.correct, n=best.training.n, mistakes=described
            )
        else:
            places = (": ".join(each.errors[0].split(": ")[:2]) for each in chosen)
            score = texts.CRASHES.format(crashes="\n".join(places))  # A message may quote the row.
        return texts.PROGRAM.format(which="best", program=best.program) + score + setback

    def _mistake(self, mistake: Mistake) -> str:
        row = next(row for row in self._split.training if row.id == mistake.state_id)
        what = "Your program crashes" if mistake.crashed else "Wrong in your result"
        errors = "; ".join(mistake.errors)
        return texts.MISTAKE.format(
            step=self._describe(row), what=what, alike=mistake.alike, errors=errors
        )


def _about_replies(row: Transition) -> str:
    form = "JSON text" if isinstance(row.action, str) else "a dict"
    calls = texts.CALLS.format(form=form) if as_call(row.action) else ""
    state = texts.GIVEN_STATE if row.format.has_state else texts.OWN_MEMORY
    return calls + texts.REPLYING + state


def _crowded_length(rounds: Sequence[Round]) -> float:
    """The length of the shortest prompt that left its reply too little of the context.

    The token limit is the same in every round, so it cuts no reply off sooner than another ended.
    """
    longest = max((each.reply.usage.output_tokens for each in rounds), default=0)
    crowded = (
        len(each.prompt)
        for each in rounds
        if each.reply.ending == "cut_off" and 0 < each.reply.usage.output_tokens < longest
    )
    return min(crowded, default=math.inf)


def _fault_with_its_line(failed: Round) -> str:
    number = re.search(r"line ([0-9]+)", failed.fault)
    lines = failed.program.split("\n")[int(number[1]) - 1 :] if number else []
    return f"{failed.fault}, in {lines[0]!r}" if lines else failed.fault
