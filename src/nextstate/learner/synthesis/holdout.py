"""Learning one tool's rules, and trying them on episodes that were held out."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import structs

from nextstate.learner.synthesis.examples import Example
from nextstate.learner.synthesis.expressions import compiled
from nextstate.learner.synthesis.fitting import Context, ToolFitter, is_right, kind_of
from nextstate.learner.synthesis.program import Rule, Tool
from nextstate.learner.synthesis.source import compile_tool
from nextstate.learner.synthesis.table import spread
from nextstate.util.generic import grouped

HELD_OUT_EVERY = 4
_MOST_FITTED = 1000
"""Of each kind of row. The rules are checked on all, and fitted again with those that they miss."""
_MOST_ARGUMENTS = 12
_LEAST_ROWS = 3
_LEAST_DOUBT = 0.004
"""A rule that is wrong less often than this is sure."""


class LearnedTool(NamedTuple):
    """`wrong` are the examples that its rules, as they end up, get wrong."""

    tool: Tool
    wrong: list[Example]


def learn_tool(examples: list[Example], context: Context, budget: int, seed: int) -> LearnedTool:
    """Rules that are right on the held-out episodes stand. Others are learned again with them."""
    parts = grouped(examples, lambda example: (example.episode + seed + 1) % HELD_OUT_EVERY == 0)
    training, held = (parts[False], parts.get(True, [])) if False in parts else (examples, [])
    sample = _sample(training)
    rules = ToolFitter(sample, context, budget).rules()
    missed = _wrong(rules, held)
    wrong = _wrong(rules, training) + missed
    is_close = len(wrong) - len(missed) < 0.2 * len(training)
    if is_close and set(map(id, wrong)) - set(map(id, sample)):
        chosen = set(map(id, [*_sample(examples), *spread(wrong, _MOST_FITTED // 2)]))
        again = ToolFitter([e for e in examples if id(e) in chosen], context, budget).rules()
        if len(still_wrong := _wrong(again, examples)) < len(wrong):
            rules, wrong = again, still_wrong
    rules = _with_records(rules, examples, set(map(id, wrong + missed)))
    keys = dict.fromkeys(k for e in examples if type(e.arguments) is dict for k in e.arguments)
    names = context.vocabulary.names if len(keys) >= _MOST_ARGUMENTS else ()
    arguments = tuple(key for key in keys if key not in names)
    tool = Tool(rules, arguments, len(examples), len(held), len(held) - len(missed))
    return LearnedTool(tool, wrong)


def _sample(examples: list[Example]) -> list[Example]:
    kinds = grouped(examples, lambda example: (kind_of(example), example.row.after.done))
    chosen = {id(example) for own in kinds.values() for example in spread(own, _MOST_FITTED)}
    return [example for example in examples if id(example) in chosen]


def _wrong(rules: Sequence[Rule], examples: Sequence[Example]) -> list[Example]:
    function = compile_tool(rules)
    return [e for e in examples if not is_right(e, function(e.state, e.arguments)[1:])]


def _with_records(
    rules: Sequence[Rule], examples: list[Example], doubted: set[int]
) -> tuple[Rule, ...]:
    """A row counts against its rule also if it was missed while it was held out."""
    function = compile_tool(rules)
    by_rule = grouped(examples, lambda example: function(example.state, example.arguments)[0])
    wrong = Counter(number for number, own in by_rule.items() for e in own if id(e) in doubted)
    recorded = []
    for number, rule in enumerate(rules):
        own = by_rule.get(number, [])
        unsure = len(own) < _LEAST_ROWS or wrong[number] > _LEAST_DOUBT * len(own)
        tests = [] if unsure else [(test, compiled(test)) for test in rule.expects]
        expects = tuple(t for t, holds in tests if all(holds(e.state, e.arguments) for e in own))
        recorded.append(
            structs.replace(
                rule, rows=len(own), wrong=wrong[number], unsure=unsure, expects=expects
            )
        )
    return tuple(recorded)
