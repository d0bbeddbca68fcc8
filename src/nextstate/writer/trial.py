"""Finding the program in a reply, and trying it on rows."""

import re
import textwrap
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from msgspec import structs

from nextstate.core.actions import verb_of
from nextstate.core.answers.reasoning import split_reasoning
from nextstate.core.transition import Transition
from nextstate.models.base import ENDINGS, Reply
from nextstate.simulators.conventions import run_program
from nextstate.simulators.sandbox.host import Program
from nextstate.simulators.sandbox.limits import OutOfFuel
from nextstate.util.errors import Crashed, Unreadable
from nextstate.util.generic import clipped, first_few, grouped
from nextstate.util.parallel import check_stop
from nextstate.writer.blocks import joined
from nextstate.writer.split import Kinds, TrainingSplit
from nextstate.writer.stored import Counts, Mistake, Round

MOST_ENDLESS = 10
"""A program that uses up its fuel on so many training rows is given up, as each takes a second."""

_KINDS_KEPT = 30
_FENCED = re.compile(
    r"""(?: ^[ \t]*+(?:```|~~~)[^`\n]*+ | ```\w*+[ \t]*+ ) \n
        (.*?)
        (?: (^[ \t]*+(?:```|~~~) | ```[ \t]*+$) | (?=</think>) | \Z )""",
    re.MULTILINE | re.DOTALL | re.VERBOSE,
)
_STEP = re.compile(r"^(?:def step\b|step *=)", re.MULTILINE)


def score_round(answered: Round, split: TrainingSplit, best: Round | None) -> Round:
    """A round that has its reply or its program, with its scores. A tie goes to the later one."""
    source = answered.program
    try:
        source = source or program_in(answered.reply)
        program = Program(source)
        training, mistakes = _try_on_rows(program, split.training, split.kinds, MOST_ENDLESS)
    except Unreadable as fault:
        return structs.replace(answered, program=source, fault=str(fault))
    better = not (best and best.training) or training.merit >= best.training.merit
    held_out = _try_on_rows(program, split.held_out, split.kinds)[0] if better else None
    return structs.replace(
        answered, program=source, training=training, held_out=held_out, mistakes=mistakes
    )


def program_in(reply: Reply) -> str:
    """The last block that defines `step`, outside any reasoning, and its helpers from others.

    Raises `Unreadable`.
    """
    blocks: list[str] = []

    def set_aside(block: re.Match[str]) -> str:
        """Code may hold what looks like a mark of reasoning, such as `x[stop_reason]`."""
        whole = block[2] or reply.ending == "complete"
        blocks.append(textwrap.dedent(block[1]) if whole else "")
        return f"\0{len(blocks) - 1}\0"

    text = _FENCED.sub(set_aside, reply.text.replace("\0", "").replace("\r\n", "\n"))
    answer = split_reasoning(text)[0]
    found = [blocks[int(number)] for number in re.findall("\0([0-9]+)\0", answer)]
    if not found and reply.ending == "complete":
        found = [answer]
    for at, code in reversed(list(enumerate(found))):
        if _STEP.search(code):
            return joined(found[:at], code, found[at + 1 :]).strip("\n") + "\n"
    raise Unreadable(ENDINGS.get(reply.ending, "the reply holds no function step(state, action)"))


def count_right(rows: Iterable[tuple[Transition, bool]], kinds: Kinds) -> Counts:
    """From rows, each with whether it was right."""
    count: Counter[tuple[str, bool]] = Counter()
    for row, right in rows:
        count["dynamic" if kinds.is_dynamic(row) else "static", right] += 1
        if not row.format.has_state and (judge := row.tool_judge()):
            count["open" if judge.open_values() else "known", right] += 1
    names = ["dynamic", "static"]
    if any(name in ("known", "open") for name, _ in count):
        names += "known", "open"
    return Counts(**{k: (count[k, True] + count[k, False], count[k, True]) for k in names})


def _try_on_rows(
    program: Program, rows: Sequence[Transition], kinds: Kinds, most_endless: int | None = None
) -> tuple[Counts, list[Mistake]]:
    """There is one mistake of each kind: crashes first, then the most common."""
    verdicts = []
    endless = 0
    wrong: list[tuple[Hashable, Mistake]] = []
    for row in rows:
        check_stop()
        try:
            predicted = run_program(program, row.query())
        except Crashed as crash:
            if isinstance(crash, OutOfFuel):
                endless += 1
            if endless == most_endless:
                raise Crashed(f"{crash}, on {endless} rows") from None
            wrong.append((str(crash)[:20], Mistake(row.id, [str(crash)], True)))
            verdicts.append((row, False))
            continue
        if errors := row.differences("full", row.format.to_step(predicted)):
            what = verb_of(row.action) if row.judged_on("full") == "state" else kinds.of_call(row)
            kind = what, frozenset(error.key for error in errors)
            shown = first_few([clipped(str(error), 300) for error in errors])
            wrong.append((kind, Mistake(row.id, shown, False)))
        verdicts.append((row, not errors))
    groups = list(grouped(wrong, lambda each: each[0]).values())
    groups.sort(key=lambda alike: (alike[0][1].crashed, len(alike)), reverse=True)
    mistakes = [structs.replace(alike[0][1], alike=len(alike)) for alike in groups[:_KINDS_KEPT]]
    return count_right(verdicts, kinds), mistakes
