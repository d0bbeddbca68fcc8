"""Learning one tool's rules, and trying them on episodes that were held out."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import structs

from nextstate.learner.synthesis.examples import Example
from nextstate.learner.synthesis.expressions import compiled
from nextstate.learner.synthesis.fitting import Context, ToolFitter
from nextstate.learner.synthesis.operators import get
from nextstate.learner.synthesis.program import Rule, Tool
from nextstate.learner.synthesis.source import compile_tool
from nextstate.learner.synthesis.values import as_list, spread
from nextstate.learner.synthesis.vocabulary import LEAST_EPISODES
from nextstate.util.generic import grouped

HELD_OUT_EVERY = 4
_MOST_FITTED = 1000
"""How many rows of each kind the rules are fitted to. They are checked on all."""
_MANY_ARGUMENTS = 12
_LEAST_BATCHES = 10
_LEAST_DOUBT = 0.004
"""A rule that is wrong less often than this is sure."""


class LearnedTool(NamedTuple):
    """`wrong` are the examples that its final rules get wrong."""

    tool: Tool
    wrong: list[Example]


def learn_tool(examples: list[Example], context: Context, budget: int, seed: int) -> LearnedTool:
    """Rules that are nearly right are fitted again, with any unseen rows that they get wrong."""
    training, held = _split(examples, seed)
    fitted = _fit(training, "", context, budget)
    for batch in _batches(training) if _wrong(fitted, training) else ():
        other = _fit(training, batch, context, budget)
        fitted = min(other, fitted, key=lambda each: len(_wrong(each, training)))
    missed = _wrong(fitted, held)
    wrong = _wrong(fitted, training) + missed
    is_nearly_right = len(wrong) - len(missed) < 0.2 * len(training)
    if is_nearly_right and set(map(id, wrong)) - set(map(id, _sample(training))):
        again = _fit(examples, fitted.batch, context, budget, spread(wrong, _MOST_FITTED // 2))
        if len(still_wrong := _wrong(again, examples)) < len(wrong):
            fitted, wrong = again, still_wrong
    return _with_records(fitted, examples, held, missed, wrong, context)


def learn_odds(examples: list[Example], context: Context, budget: int, seed: int) -> LearnedTool:
    """For a tool with chance. The examples must be a fair sample of its outcomes."""
    examples = examples[: 4 * _MOST_FITTED]
    training, held = _split(examples, seed)
    missed = _wrong(Tool(ToolFitter(training, context, budget).chance_rules()), held)
    fitted = Tool(ToolFitter(examples, context, budget).chance_rules())
    return _with_records(fitted, examples, held, missed, _wrong(fitted, examples), context)


def _split(examples: list[Example], seed: int) -> tuple[list[Example], list[Example]]:
    parts = grouped(examples, lambda example: (example.episode + seed + 1) % HELD_OUT_EVERY == 0)
    return (parts[False], parts.get(True, [])) if False in parts else (examples, [])


def _with_records(
    fitted: Tool,
    examples: list[Example],
    held: list[Example],
    missed: list[Example],
    wrong: list[Example],
    context: Context,
) -> LearnedTool:
    """A row counts against its case also if it was `missed` only while it was `held` out."""
    doubted, function = set(map(id, wrong + missed)), compile_tool(fitted.rules, fitted.batch)
    cases = grouped(examples, lambda e: fitted.rules[function(e.state, e.arguments)[0][0]].when)
    rules = tuple(_with_record(rule, cases.get(rule.when, []), doubted) for rule in fitted.rules)
    counts = len(examples), len(held), len(held) - len(missed)
    return LearnedTool(
        Tool(rules, _argument_names(examples, context), *counts, fitted.batch), wrong
    )


def _fit(
    examples: list[Example],
    batch: str,
    context: Context,
    budget: int,
    needed: Sequence[Example] = (),
) -> Tool:
    """On a sample and those that are `needed`. For a `batch`, on calls with one item at most."""
    examples = [example for example in examples if _length(example, batch) <= 1]
    chosen = set(map(id, [*_sample(examples), *needed]))
    fitter = ToolFitter([e for e in examples if id(e) in chosen], context, budget)
    return Tool(fitter.rules(), batch=batch)


def _batches(examples: list[Example]) -> list[str]:
    """The one argument, if any, that often lists several items and often only one."""
    keys = dict.fromkeys(k for e in examples if type(e.arguments) is dict for k in e.arguments)
    lengths = {key: Counter(min(_length(e, key), 2) for e in examples) for key in keys if key}
    found = [key for key, own in lengths.items() if min(own[1], own[2]) >= _LEAST_BATCHES]
    return found if len(found) == 1 else []


def _length(example: Example, key: str) -> int:
    return len(as_list(get(example.arguments, key))) if key else 0


def _argument_names(examples: list[Example], context: Context) -> tuple[str, ...]:
    """Among many, those that few episodes have are data, and are left out."""
    keys = dict.fromkeys(k for e in examples if type(e.arguments) is dict for k in e.arguments)
    rare = context.vocabulary.names if len(keys) >= _MANY_ARGUMENTS else ()
    return tuple(key for key in keys if key not in rare)


def _sample(examples: list[Example]) -> list[Example]:
    kinds = grouped(examples, lambda example: (example.kind, example.row.after.done))
    chosen = {id(example) for own in kinds.values() for example in spread(own, _MOST_FITTED)}
    return [example for example in examples if id(example) in chosen]


def _wrong(tool: Tool, examples: Sequence[Example]) -> list[Example]:
    function = compile_tool(tool.rules, tool.batch)
    return [e for e in examples if not e.is_predicted_by(function)]


def _with_record(rule: Rule, examples: list[Example], doubted: set[int]) -> Rule:
    """A rule with its counts on the examples that it takes, and the expectations that they meet."""
    rows, wrong = len(examples), sum(id(example) in doubted for example in examples)
    episodes = len({example.episode for example in examples})
    unsure = episodes < LEAST_EPISODES or wrong > _LEAST_DOUBT * rows
    tests = [] if unsure else [(test, compiled(test)) for test in rule.expects]
    expects = tuple(t for t, holds in tests if all(holds(e.state, e.arguments) for e in examples))
    return structs.replace(rule, rows=rows, wrong=wrong, unsure=unsure, expects=expects)
