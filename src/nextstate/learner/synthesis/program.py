"""A learned program as it is stored: for each tool, rules in order."""

from collections.abc import Iterator
from functools import reduce
from typing import Any, Literal, Self

from msgspec import Struct, structs

from nextstate.learner.synthesis.expressions import NOTHING, STATE, Expr, const

Style = Literal["text", "json", "python"]

_ZERO, _FALSE = const(0), const(False)

Effect = tuple[Any, ...]
"""`("set", PATH, VALUE)`, `("insert", PATH, ITEMS)`, `("delete", PATH)`,
`("for", VAR, KEYS, EFFECTS)`, or `("if", [(TEST, EFFECTS), ...], EFFECTS)`. A path is a tuple of
expressions for keys."""


class Rule(Struct, frozen=True, omit_defaults=True):
    """What a tool does where all tests of `when` hold, and no earlier rule's do.

    `state` is the next state. The `later` fields of it are then set from that, as `after`. The
    `reply` is written in a `style`. The rule was tried on `rows`, of which it got some `wrong`.
    """

    when: tuple[Expr, ...] = ()
    state: Expr = STATE
    later: dict[str, Expr] = {}
    reply: Expr | None = None
    style: Style = "text"
    error: bool = False
    reward: Expr = _ZERO
    done: Expr = _FALSE
    rows: int = 0
    wrong: int = 0
    unsure: bool = False
    expects: tuple[Expr, ...] = ()
    """Tests that held on all its rows. Where one does not, the rule is unsure."""

    def effects(self) -> list[Effect]:
        """The state's changes as statements, in their order."""
        found = list(_effects(self.state, STATE, ()))
        for key, value in self.later.items():
            found += _effects(value, ("get", STATE, const(key)), (const(key),))
        return found

    def shown_expressions(self) -> Iterator[Expr]:
        """Those that its outcome consists of, as statements show it."""
        yield from _expressions(self.effects())
        yield from (expr for expr in (self.reply, self.reward, self.done) if expr)


class Tool(Struct, frozen=True, omit_defaults=True):
    """Of its `held_out` rows, the rules that were learned without them got so many `right`."""

    rules: tuple[Rule, ...]
    arguments: tuple[str, ...] = ()
    rows: int = 0
    held_out: int = 0
    right: int = 0


class Program(Struct, frozen=True, omit_defaults=True):
    """`keywords` name the actions that are no tool calls. See `parse_call`."""

    tools: dict[str, Tool]
    keywords: tuple[str, ...] = ()
    has_state: bool = True
    has_replies: bool = False

    def with_tuples(self) -> Self:
        """As it was before JSON made lists of its expressions."""

        def restored(rule: Rule) -> Rule:
            fields = {
                name: _tuples(getattr(rule, name))
                for name in ("when", "state", "reply", "reward", "done", "expects")
            }
            return structs.replace(
                rule, **fields, later={k: _tuples(v) for k, v in rule.later.items()}
            )

        tools = {
            n: structs.replace(t, rules=tuple(map(restored, t.rules)))
            for n, t in self.tools.items()
        }
        return structs.replace(self, tools=tools)


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list | tuple) else value


def _effects(value: Expr, place: Expr, path: tuple[Expr, ...]) -> Iterator[Effect]:
    """The statements that turn what is at a place into a value."""
    if value == place:
        return
    if value[0] == "cases":
        *branches, default = value[1:]
        pairs = zip(branches[::2], branches[1::2], strict=True)
        guarded = [(test, list(_effects(own, place, path))) for test, own in pairs]
        yield "if", guarded, list(_effects(default, place, path))
    elif value[0] == "put" and _edited(value) == place:
        _, onto, key, part = value
        yield from _effects(onto, place, path)
        yield from _effects(part, ("get", place, key), (*path, key))
    elif value[0] == "put_each" and _edited(value) == place and value[3][0] == "lambda":
        _, onto, keys, (_, item, part) = value
        yield from _effects(onto, place, path)
        yield "for", item, keys, list(_effects(part, ("get", place, item), (*path, item)))
    elif value[:2] == ("concat", place):
        yield "insert", path, value[2]
    elif value == NOTHING:
        yield "delete", path
    else:
        yield "set", path, value


def _expressions(effects: list[Effect]) -> Iterator[Expr]:
    for kind, *rest in effects:
        if kind == "if":
            for test, inner in rest[0]:
                yield from (test, *_expressions(inner))
            yield from _expressions(rest[1])
        elif kind == "for":
            yield from (rest[1], *_expressions(rest[2]))
        else:
            place = reduce(lambda holder, key: ("get", holder, key), rest[0], STATE)
            yield from (place, *rest[1:])


def _edited(value: Expr) -> Expr:
    return _edited(value[1]) if value[0] in ("put", "put_each") else value
