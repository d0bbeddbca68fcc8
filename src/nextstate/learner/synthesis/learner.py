"""`ProgramLearner`: learns each tool's rules, and tries them on episodes that were held out."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import structs

from nextstate.core.json_values import encode
from nextstate.core.tools.calls import error_kind, tool_name
from nextstate.core.tools.replies import is_error
from nextstate.core.transition import Transition
from nextstate.data.exclusion import Exclusion
from nextstate.data.inputs import query_key
from nextstate.learner.model import GameModel
from nextstate.learner.record import TrainingRecorder
from nextstate.learner.synthesis.boards import find_movers
from nextstate.learner.synthesis.examples import (
    Example,
    ExampleMaker,
    Vocabulary,
    find_keywords,
    state_of,
)
from nextstate.learner.synthesis.fitting import Context, ToolFitter, is_right, kind_of
from nextstate.learner.synthesis.program import Program, Rule, Tool
from nextstate.learner.synthesis.source import compile_tool
from nextstate.learner.synthesis.table import Work, spread
from nextstate.util.parallel import check_stop

_MOST_OF_A_KIND, _FEWEST_OF_A_KIND = 3000, 60
_MOST_BYTES = 100_000_000
"""Past this much text of states, only rows of a kind that has few so far are kept."""
_MOST_TOOLS = 300
_MOST_FITTED = 1000
_HELD_OUT_EVERY = 4
_BLOCKS = 12
"""A log of fewer episodes than are needed to hold some out is cut into so many."""
_WORK = 90_000_000
"""The values that the search may compute for a world: about half a minute's worth."""
_LEAST_DOUBT = 0.004
"""A rule that is wrong less often than this is sure."""


class _Fitted(NamedTuple):
    """`missed` are the held-out examples that the rules learned without them got wrong."""

    tool: Tool
    examples: list[Example]
    missed: list[Example]


class ProgramLearner:
    """Takes rows at once or in batches."""

    def __init__(self, shape: str, exclusion: Exclusion, seed: int = 0) -> None:
        self._shape, self._seed = shape, seed
        self._recorder = TrainingRecorder(exclusion)
        self._rows: list[Transition] = []
        self._kinds: Counter[Hashable] = Counter()
        self._count = self._bytes = 0

    def __len__(self) -> int:
        return self._count

    def add(self, rows: Iterable[Transition]) -> None:
        for row in rows:
            check_stop()
            self._recorder(row)
            self._count += 1
            reply = row.format.observation(row.after)
            error = error_kind(row.action, reply) if row.after.error or is_error(reply) else ""
            verb = tool_name(row.action) if row.criteria else ""
            kind = verb, error, row.after.done, row.before.state == row.after.state
            self._kinds[kind] += 1
            is_full = self._bytes > _MOST_BYTES
            if self._kinds[kind] <= (_FEWEST_OF_A_KIND if is_full else _MOST_OF_A_KIND):
                self._bytes += len(encode(state_of(row)))
                self._rows.append(row)

    def learn(self, rounds: int = 0) -> GameModel:
        """Of the ways to name the actions, the first that is nearly exact, or else the best."""
        numbered = list(zip(self._episodes(), self._rows, strict=True))
        options = find_keywords(spread(self._rows, 600))
        best: tuple[float, tuple[str, ...], dict[str, _Fitted]] | None = None
        for keywords in options:
            fitted = self._fit_all(numbered, keywords, _WORK // len(options))
            tools = [each.tool for each in fitted.values()]
            score = sum(t.right for t in tools) / max(1, sum(t.held_out for t in tools))
            if best is None or score > best[0]:
                best = score, keywords, fitted
            if score >= 0.995:
                break
        assert best
        first = self._rows[0]
        has_replies = first.judged_on("full") != "state"
        program = Program(_with_doubts(best[2]), best[1], first.format.has_state, has_replies)
        warnings = tuple(self._warnings(program))
        record = self._recorder.record()
        return GameModel(
            rows=self._count, shape=self._shape, warnings=warnings, training=record, program=program
        )

    def _episodes(self) -> list[int]:
        numbers: dict[Hashable, int] = {}
        found = [
            numbers.setdefault(row.episode or n, len(numbers)) for n, row in enumerate(self._rows)
        ]
        if len(numbers) >= _HELD_OUT_EVERY:
            return found
        return [n * _BLOCKS // len(found) for n in range(len(found))]

    def _fit_all(
        self, rows: Sequence[tuple[int, Transition]], keywords: Sequence[str], work: int
    ) -> dict[str, _Fitted]:
        make, by_tool = ExampleMaker(keywords), defaultdict(list)
        for episode, row in rows:
            check_stop()
            name, example = make(row, episode)
            by_tool[name].append(example)
        names = sorted(sorted(by_tool, key=lambda name: -len(by_tool[name]))[:_MOST_TOOLS])
        moves = spread(((e.state, e.after) for own in by_tool.values() for e in own), 3000)
        context = Context(Vocabulary(rows), find_movers(moves), list(make.fresh_ids()), Work())
        fitted = {}
        for name in sorted(names, key=lambda name: len(by_tool[name])):
            share = max(work - context.work.spent, work // 10) // (len(names) - len(fitted) + 3)
            fitted[name] = self._fit(by_tool[name], context, share)
        print("WORK", context.work.spent // 10**6, end=" ")
        return {name: fitted[name] for name in names}

    def _fit(self, examples: list[Example], context: Context, budget: int) -> _Fitted:
        """Rules that are right on the held-out episodes stand. Others are learned again with them."""
        is_held = [
            (e.episode + self._seed) % _HELD_OUT_EVERY == _HELD_OUT_EVERY - 1 for e in examples
        ]
        held = [e for e, own in zip(examples, is_held, strict=True) if own]
        training = [e for e, own in zip(examples, is_held, strict=True) if not own]
        if not training:
            training, held = held, []
        sample = _sample(training)
        rules = ToolFitter(sample, context, budget).rules()
        missed = _wrong(rules, held)
        wrong = _wrong(rules, training) + missed
        unseen = {id(e) for e in wrong} - {id(e) for e in sample}
        if unseen and len(wrong) - len(missed) < 0.2 * len(training):
            chosen = {id(e) for e in (*_sample(examples), *spread(wrong, _MOST_FITTED // 2))}
            again = ToolFitter([e for e in examples if id(e) in chosen], context, budget).rules()
            if len(_wrong(again, examples)) < len(wrong):
                rules = again
        keys = Counter(key for e in examples if type(e.arguments) is dict for key in e.arguments)
        arguments = tuple(
            key for key in keys if key not in context.vocabulary.names or len(keys) < 12
        )
        tool = Tool(rules, arguments, len(examples), len(held), len(held) - len(missed))
        return _Fitted(tool, examples, missed)

    def _warnings(self, program: Program) -> Iterator[str]:
        tools = program.tools
        missed = {name: tool.held_out - tool.right for name, tool in tools.items()}
        if not any(missed.values()) and not any(r.wrong for t in tools.values() for r in t.rules):
            return
        if not program.has_state:
            yield (
                "A trace has no state, so the rules know only fixed replies, echoes of the call and "
                "the forms of errors, and are unsure of the rest. With the database as `state` and "
                "`next_state` in each row, they could learn look-ups, changes, and when a call fails."
            )
            return
        outcomes: dict[int, Transition] = {}
        conflicts = {
            key
            for row in self._rows
            if outcomes.setdefault(key := query_key(row), row).differences("full", row.after)
        }
        if conflicts:
            yield (
                f"Inputs with more than one outcome: {len(conflicts):,}. The world is random or its "
                "states are incomplete, and the learner knows neither chance nor memory."
            )
        if any(missed.values()):
            worst = sorted(
                (name for name in missed if missed[name] and name), key=lambda n: -missed[n]
            )
            where = f", mostly after {', '.join(worst[:3])}" if worst else ""
            held_out = sum(tool.held_out for tool in tools.values())
            yield (
                f"The rules were wrong on {sum(missed.values()):,} of {held_out:,} held-out rows"
                f"{where}. That may be random, depend on what the state leaves out, or be beyond "
                "the rule language. If a list has no order, give --unordered."
            )


def _sample(examples: list[Example]) -> list[Example]:
    """No more of each kind than a search needs."""
    kinds: dict[Hashable, list[int]] = defaultdict(list)
    for at, example in enumerate(examples):
        kinds[kind_of(example), example.row.after.done].append(at)
    chosen = sorted(at for own in kinds.values() for at in spread(own, _MOST_FITTED))
    return [examples[at] for at in chosen]


def _wrong(rules: Sequence[Rule], examples: Sequence[Example]) -> list[Example]:
    function = compile_tool(rules)
    return [e for e in examples if not is_right(e, function(e.state, e.arguments)[1:])]


def _with_doubts(fitted: dict[str, _Fitted]) -> dict[str, Tool]:
    """Each rule's record. It counts as wrong where it was, or where held-out rows were missed."""
    tools = {}
    for name, (tool, examples, missed) in fitted.items():
        function = compile_tool(tool.rules)
        rows: Counter[int] = Counter()
        wrong: Counter[int] = Counter()
        doubted = set(map(id, missed))
        for example in examples:
            number, *outcome = function(example.state, example.arguments)
            rows[number] += 1
            wrong[number] += id(example) in doubted or not is_right(example, tuple(outcome))
        rules = (
            structs.replace(
                rule,
                rows=rows[n],
                wrong=wrong[n],
                unsure=rows[n] < 3 or wrong[n] > _LEAST_DOUBT * rows[n],
            )
            for n, rule in enumerate(tool.rules)
        )
        tools[name] = structs.replace(tool, rules=tuple(rules))
    return tools
