"""A transfer run in words and tables."""

import shlex
from collections.abc import Iterator

from nextstate.core.json_values import Json
from nextstate.core.tools.calls import as_call, tool_name
from nextstate.evaluate.runs.summary import last_lines
from nextstate.reports.figures.transfer import FalseSuccess, TransferSummary
from nextstate.reports.statistics import in_points
from nextstate.util.display.table import (
    Block,
    Cell,
    Heading,
    Table,
    Verbatim,
    one_line,
    without_columns,
)
from nextstate.util.files import spaced_json
from nextstate.util.generic import clipped

_FEW = 3
_LINE_CHARS = 300


def title(summary: TransferSummary) -> str:
    return f"Agents in {summary.simulator} and in the real {summary.world}"


def summary_blocks(summary: TransferSummary) -> Iterator[Block]:
    """What the command prints."""
    yield from section(summary, details=False)
    yield from (f"Warning: {warning}" for warning in summary.warnings)
    yield from last_lines(summary.usage, summary.folder)


def section(summary: TransferSummary, details: bool) -> Iterator[Block]:
    """Without `details`, only a few false successes are followed, each of another tool."""
    yield summary.verdict
    yield from tables(summary)
    yield from findings(summary)
    every = summary.first_wrong_replies
    by_tool = {tool_name(each.action): each for each in reversed(every)}
    shown = every if details else [each for each in every if each in by_tool.values()][:_FEW]
    if shown:
        yield Heading("False successes, each at its first wrong reply")
    for each in shown:
        lines = (one_line(clipped(line, _LINE_CHARS)) for line in _followed(each, summary.repeats))
        yield from lines if details else [Verbatim("\n  ".join(lines))]
    if len(shown) < len(every):
        yield f"And {len(every) - len(shown):,} more: `nextstate report --details` shows all."


def tables(summary: TransferSummary) -> Iterator[Table]:
    agents = [each for each in summary.agents if each.episodes]
    rows: list[list[Cell]] = [
        [
            *(each.agent, each.episodes, each.real, each.simulated, each.replayed),
            *(each.false_successes, each.gap and in_points(each.gap)),
        ]
        for each in agents
    ]
    header = "agent", "episodes", "real", "simulated", "replayed", "false successes", "gap"
    caption = "Replayed: the calls made in the simulator, made again in the real world."
    if summary.has_states:
        caption += (
            " A false success is won in the simulator and not in its replay. Gap: the simulated "
            "share less the real one, in points, with its 95% interval over variants."
        )
    table = Table("transfer", "Episodes won", caption, header, rows)
    unused = [] if summary.has_states else ["simulated", "false successes", "gap"]
    if rows:
        yield without_columns(table, unused)
    rows = [
        [each.agent, own.real_with_real, own.simulated_with_real, own.simulated_with_simulated]
        for each in agents
        if (own := each.agreement)
    ]
    caption = (
        "% of the time that two different repeats of a variant are both won or both lost. The "
        "real world's agreement with itself is what a perfect simulator would reach."
    )
    columns = "agent", "real with real", "simulated with real", "simulated with simulated"
    if rows:
        table = Table("agreement", "Agreement between repeats", caption, columns, rows)
        yield table if summary.has_states else without_columns(table, columns[2:])


def findings(summary: TransferSummary) -> Iterator[str]:
    """The rank agreement and the divergences."""
    episodes = sum(each.episodes for each in summary.agents)
    if not episodes:
        return
    if summary.rank_agreement is not None:
        yield (
            f"Rank agreement: {summary.rank_agreement:.2f} (Kendall's tau: 1 if both sides put "
            "the agents in the same order, -1 if in the opposite one)."
        )
    elif summary.has_states and len(summary.agents) > 1:
        yield "Rank agreement: undefined, since the agents all tie on one side."
    words = "Simulated episodes that differ from their replay: "
    words += f"{summary.divergences:,} of {episodes:,}."
    if summary.divergences and summary.divergences_file:
        words += (
            " To learn where each first went wrong, give `learn` or `write` a second "
            f"--data {shlex.quote(summary.divergences_file)}"
        )
    yield words


def call_text(action: Json) -> str:
    call = as_call(action)
    return f"{call.name} {spaced_json(call.arguments)}" if call else spaced_json(action)


def episode_name(each: FalseSuccess, repeats: int) -> str:
    repeat = f", repeat {each.repeat}" if repeats > 1 else ""
    return f"{each.agent}, variant {each.variant}{repeat}"


def _followed(each: FalseSuccess, repeats: int) -> Iterator[str]:
    yield episode_name(each, repeats) + (f": {each.task}" if each.task else "")
    if each.call is None:
        yield "It differs from its replay only in open values, such as fresh ids and times."
        return
    yield f"Call {each.call}: {call_text(each.action)}"
    if each.reply_class == "right":
        yield f"No reply was wrong, but the state after this call was: {each.errors[0]}"
    else:
        yield f"Simulator: {each.simulated_reply}"
        yield f"Real tool: {each.real_reply}"
