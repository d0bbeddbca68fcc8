"""A learned program as it is stored: for each tool, rules in order."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from typing import Annotated, Literal, Self

from msgspec import Meta, Struct, structs

from nextstate.core.json_values import frozen
from nextstate.learner.synthesis.effects import Effect, effects_of, expressions_in
from nextstate.learner.synthesis.expressions import FALSE, STATE, Expr, const

Style = Literal["text", "json", "python"]

_ZERO = const(0)


class Rule(Struct, frozen=True, omit_defaults=True):
    """What a tool does where all tests of `when` hold, and no earlier rule's do.

    `state` is the next state. The `later` fields of it are then set from that, as `after`. The
    `reply` is written in a `style`. The rule was tried on `rows`, of which it got some `wrong`.
    """

    when: tuple[Expr, ...] = ()
    chance: Annotated[float, Meta(gt=0, le=1)] = 1
    """Rules in a row with the same tests are one case's outcomes, each with this probability."""
    state: Expr = STATE
    later: dict[str, Expr] = {}
    reply: Expr | None = None
    style: Style = "text"
    error: bool = False
    reward: Expr = _ZERO
    done: Expr = FALSE
    rows: int = 0
    wrong: int = 0
    unsure: bool = False
    expects: tuple[Expr, ...] = ()
    """Tests that held on all its rows. Where one does not, the rule is unsure."""

    def effects(self) -> list[Effect]:
        """The state's changes as statements, in their order."""
        found = effects_of(self.state)
        for key, value in self.later.items():
            found += effects_of(value, (const(key),))
        return found

    def outcome_expressions(self) -> Iterator[Expr]:
        """Those of its statements, its reply, its reward and its ending."""
        yield from expressions_in(self.effects())
        yield from (expr for expr in (self.reply, self.reward, self.done) if expr)


def with_draws(rules: Sequence[Rule]) -> Iterator[tuple[Rule, float]]:
    """Each rule, with the uniform draw below which it is chosen, if no earlier one is."""
    for _, case in groupby(rules, lambda rule: rule.when):
        *others, last = case
        highs = (round(high, 12) for high in accumulate(rule.chance for rule in others))
        yield from zip(others, highs, strict=True)
        yield last, 1


class Tool(Struct, frozen=True, omit_defaults=True):
    """`right` counts the `held_out` rows that rules learned without them predicted."""

    rules: tuple[Rule, ...]
    arguments: tuple[str, ...] = ()
    rows: int = 0
    held_out: int = 0
    right: int = 0
    batch: str = ""
    """An argument whose items go through the rules one by one."""

    @property
    def has_chance(self) -> bool:
        """Then a row is right if its outcome is among those that the rules allow."""
        return any(rule.chance < 1 for rule in self.rules)


class Program(Struct, frozen=True, omit_defaults=True):
    """`keywords` name the actions that are no tool calls. See `parse_call`."""

    tools: dict[str, Tool]
    keywords: tuple[str, ...] = ()
    has_state: bool = True
    has_replies: bool = False

    def with_tuples(self) -> Self:
        """As it was before JSON made lists of its expressions."""

        def restored(rule: Rule) -> Rule:
            names = "when", "state", "reply", "reward", "done", "expects"
            later = {key: frozen(value) for key, value in rule.later.items()}
            fields = {name: frozen(getattr(rule, name)) for name in names}
            return structs.replace(rule, **fields, later=later)

        tools = {
            n: structs.replace(t, rules=tuple(map(restored, t.rules)))
            for n, t in self.tools.items()
        }
        return structs.replace(self, tools=tools)
