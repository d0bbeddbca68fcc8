"""The figures of a transfer run: whether agents' scores in a simulator carry over."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import permutations
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from msgspec import Struct, structs

from nextstate.core.json_values import Json
from nextstate.core.tools.verdict import ReplyClass
from nextstate.evaluate.runs.summary import RunSummary, left_to_resume
from nextstate.evaluate.transfer.replay import DRAWS
from nextstate.evaluate.transfer.stored import DIVERGENCES_FILE, Pair, TransferFolder
from nextstate.models.base import Usage
from nextstate.models.ledger import ledger_folders, spent
from nextstate.models.server_notes import figure_warnings, read_notes
from nextstate.reports.statistics import (
    EPISODE_REVERSAL,
    LEVEL,
    MeanDifference,
    holm,
    mean_difference,
)
from nextstate.util.display.result import data_frame
from nextstate.util.display.table import Block, Share
from nextstate.util.generic import clipped, grouped


class Agreement(Struct, frozen=True):
    """How often two different repeats of a variant are both won or both lost, as a share."""

    real_with_real: float
    simulated_with_real: float | None
    simulated_with_simulated: float | None


class AgentResult(Struct, frozen=True):
    """Counts of the `episodes` that are finished on both sides. `failed` ones are not among them.

    `crashed`, `ended_early` and `too_many_calls` count the episodes on each side that ended so.
    """

    agent: str
    episodes: int
    real: int
    simulated: int | None
    replayed: int
    false_successes: int | None
    gap: Share | None
    divergences: int
    agreement: Agreement | None
    crashed: dict[str, int]
    ended_early: dict[str, int]
    too_many_calls: dict[str, int]
    failed: int


class FalseSuccess(Struct, frozen=True):
    """An episode, with its first wrong reply, or else its first wrong state. `call` counts from 1.

    The call is None if the simulator differed only in open values.
    """

    agent: str
    variant: int
    repeat: int
    task: str
    call: int | None = None
    action: Json = None
    simulated_reply: str = ""
    real_reply: str = ""
    reply_class: ReplyClass = "right"
    errors: list[str] = []


class TransferSummary(RunSummary, frozen=True):
    """In `failed` episodes the real world hung or died. `left` counts those and the unplayed."""

    simulator: str
    world: str
    verdict: str
    agents: list[AgentResult]
    rank_agreement: float | None
    divergences: int
    variants: int
    repeats: int
    first_wrong_replies: list[FalseSuccess]
    failed: int
    left: int
    warnings: list[str]
    usage: Usage
    folder: str | None
    stopped: str | None = None

    @property
    def has_states(self) -> bool:
        return self.agents[0].simulated is not None

    @property
    def divergences_file(self) -> str | None:
        return self.folder and str(Path(self.folder) / DIVERGENCES_FILE)

    def points(self) -> list[tuple[str, float, float]]:
        """Each agent's real share, and its simulated one, or without states its replayed one."""
        return [
            (each.agent, each.real / each.episodes, other / each.episodes)
            for each in self.agents
            if each.episodes
            for other in [each.replayed if each.simulated is None else each.simulated]
        ]

    def unfinished(self) -> str | None:
        return left_to_resume(self.stopped, "Episodes unfinished", self.left)

    def caveats(self) -> list[str]:
        """For a report."""
        left = f"Unfinished episodes, which are in no figure: {self.left:,}."
        return [*self.warnings, left] if self.left else self.warnings

    def blocks(self) -> Iterator[Block]:
        from nextstate.reports.tables.transfer import summary_blocks  # It imports this.

        return summary_blocks(self)


class StoredTransfer(TransferFolder):
    """A transfer run, as `load_run` gives it."""

    def summary(self, stopped: str | None = None) -> TransferSummary:
        about, episodes = self.about, self.episodes()
        pairs = self.pairs(episodes)
        failures = [each for each in episodes if each.ending == "failed"]
        failed = Counter(each.agent for each in failures)
        by_agent = grouped(pairs, lambda pair: pair.real.agent)
        agents = [
            _agent_result(name, by_agent.get(name, []), about.has_states, failed[name])
            for name in about.agents
        ]
        total = 2 * len(about.agents) * about.variants * about.repeats
        warnings = [*about.warnings, *_warnings(pairs, about.max_calls)]
        for folder in ledger_folders(self.folder):  # The simulator's, and then the agents'.
            warnings += figure_warnings(read_notes(folder))
        if failures:
            warnings.append(
                f"The real world failed in {len(failures):,} of the episodes. They and their "
                f"pairs are in no figure. The first: {clipped(failures[0].reason, 300)}"
            )
        return TransferSummary(
            simulator=about.simulator,
            world=about.world,
            verdict=_verdict(agents, list(by_agent.values())),
            agents=agents,
            rank_agreement=_rank_agreement(list(by_agent.values())) if about.has_states else None,
            divergences=sum(each.divergences for each in agents),
            variants=about.variants,
            repeats=about.repeats,
            first_wrong_replies=[_followed(pair) for pair in pairs if pair.is_false_success],
            failed=len(failures),
            left=total - len(episodes) + len(failures),
            warnings=warnings,
            usage=spent(self.folder),
            folder=str(self.folder),
            stopped=stopped,
        )

    def to_pandas(self) -> Any:
        """A line an episode, in the real world or in the simulator."""
        return data_frame(
            structs.asdict(each) | {"divergence": each.divergence is not None}
            for each in self.episodes()
        )


def gap(pairs: Sequence[Pair]) -> MeanDifference:
    """The simulated share less the real one. The episodes of one cluster count as one sample."""
    nets = [
        (len(own), sum(bool(pair.simulated.won) - bool(pair.real.won) for pair in own))
        for own in grouped(pairs, lambda pair: pair.cluster).values()
    ]
    return mean_difference(nets, EPISODE_REVERSAL)


def _agent_result(name: str, pairs: list[Pair], has_states: bool, failed: int) -> AgentResult:
    def endings(ending: str) -> dict[str, int]:
        return {
            "real": sum(pair.real.ending == ending for pair in pairs),
            "simulated": sum(pair.simulated.ending == ending for pair in pairs),
        }

    found = gap(pairs) if pairs and has_states else None
    return AgentResult(
        agent=name,
        episodes=len(pairs),
        real=sum(bool(pair.real.won) for pair in pairs),
        simulated=sum(bool(pair.simulated.won) for pair in pairs) if has_states else None,
        replayed=sum(bool(pair.simulated.replayed) for pair in pairs),
        false_successes=sum(pair.is_false_success for pair in pairs) if has_states else None,
        gap=found and Share(found.value, found.low, found.high),
        divergences=sum(pair.simulated.divergence is not None for pair in pairs),
        agreement=_agreement(pairs, has_states),
        crashed=endings("crashed"),
        ended_early=endings("ended_early"),
        too_many_calls=endings("too_many_calls"),
        failed=failed,
    )


def _agreement(pairs: list[Pair], has_states: bool) -> Agreement | None:
    """The two sides of one repeat may share a model's replies, so they are not compared."""
    variants = grouped(pairs, lambda pair: pair.real.variant).values()
    repeats = [two for own in variants for two in permutations(own, 2)]
    if not repeats:
        return None
    real = fmean(one.real.won == other.real.won for one, other in repeats)
    if not has_states:
        return Agreement(real, None, None)
    return Agreement(
        real,
        fmean(one.simulated.won == other.real.won for one, other in repeats),
        fmean(one.simulated.won == other.simulated.won for one, other in repeats),
    )


def _rank_agreement(by_agent: list[list[Pair]]) -> float | None:
    """Kendall's tau-b, on the episodes that all the agents have finished."""
    counts = Counter((p.real.variant, p.real.repeat) for own in by_agent for p in own)
    shared = [
        [p for p in own if counts[p.real.variant, p.real.repeat] == len(by_agent)]
        for own in by_agent
    ]
    real = [sum(bool(pair.real.won) for pair in own) for own in shared]
    simulated = [sum(bool(pair.simulated.won) for pair in own) for own in shared]
    # Importing SciPy's `kendalltau` would take longer than the rest of a report.
    one, other = (np.sign(np.subtract.outer(wins, wins)).ravel() for wins in (real, simulated))
    untied = (one @ one) * (other @ other)
    return round(float(one @ other / math.sqrt(untied)), 12) if untied else None


def _followed(pair: Pair) -> FalseSuccess:
    played = pair.simulated
    found = FalseSuccess(played.agent, played.variant, played.repeat, played.task)
    wrong = [(number, call) for number, call in enumerate(played.calls, 1) if call.errors]
    if not wrong:
        return found
    number, call = min(wrong, key=lambda each: each[1].reply_class == "right")
    return structs.replace(
        found,
        call=number,
        action=call.action,
        simulated_reply=call.reply,
        real_reply=call.real or "",
        reply_class=call.reply_class,
        errors=call.errors,
    )


def _verdict(agents: list[AgentResult], by_agent: list[list[Pair]]) -> str:
    agents = [each for each in agents if each.episodes]
    if not agents:
        return "No episode is finished on both sides yet."
    episodes, real = sum(each.episodes for each in agents), sum(each.real for each in agents)
    if agents[0].simulated is None:
        return (
            f"The simulator has no states, so it gives no score. The agents won {real:,} of "
            f"{episodes:,} real episodes, and the calls that they made in the simulator won "
            f"{sum(each.replayed for each in agents):,}."
        )
    simulated = sum(each.simulated or 0 for each in agents)
    if false := sum(each.false_successes or 0 for each in agents):
        return (
            f"Scores do not carry over: {false:,} of the {simulated:,} wins in the simulator did "
            "not hold when the same calls were made in the real world."
        )
    if not (real or simulated):
        return (
            "No agent won an episode on either side, so the scores show nothing. A win is decided "
            "by --tasks, or by the world's `won`."
        )
    gaps = list(map(gap, by_agent))
    p, agent = min(zip(holm([g.p for g in gaps]), agents, strict=True), key=lambda two: two[0])
    if p < LEVEL:
        return (
            f"Scores do not carry over: {agent.agent} won {agent.simulated:,} of "
            f"{agent.episodes:,} episodes in the simulator, and {agent.real:,} in the real world."
        )
    reach = math.ceil(100 * max(max(-g.low, g.high) for g in gaps) - 1e-6)
    doubt = f"So few variants leave room for a gap of {reach} points."
    if reach < 10:
        doubt = f"Any gap is likely within {reach} points."
    if widest := max(abs(g.value) for g in gaps):
        return (
            f"Unsettled: no win in the simulator was false, but its scores differ from the real "
            f"ones by up to {100 * widest:.1f} points, which may be chance. {doubt}"
        )
    return f"Scores carried over here: each agent won as often on both sides. {doubt}"


def _warnings(pairs: list[Pair], max_calls: int) -> Iterator[str]:
    variants = {pair.real.variant for pair in pairs}
    if trained := {pair.real.variant for pair in pairs if pair.simulated.trained}:
        yield (
            f"The simulator was trained on states of {len(trained):,} of the {len(variants):,} "
            "variants played. These figures do not show how it does on new ones. --first-variant "
            "or other --tasks choose others."
        )
    if (starts := len({pair.cluster for pair in pairs})) < len(variants):
        yield (
            f"Variants with the same task and first state count as one in the intervals, which "
            f"leaves {starts:,} of {len(variants):,}."
        )
    if drawn := sum(call.chance for pair in pairs for call in pair.simulated.calls):
        yield (
            f"Replayed calls with chance: {drawn:,}. Each was drawn up to {DRAWS} times, until it "
            "gave the simulator's outcome. So `replayed` has the simulator's luck, and a "
            "divergence or a false success rests on an outcome that the real world never gave. "
            "Wrong odds show only against `real`: use --repeats."
        )
    played = (each for pair in pairs for each in (pair.real, pair.simulated))
    for (agent, ending), own in grouped(played, lambda each: (each.agent, each.ending)).items():
        real = sum(each.side == "real" for each in own)
        where = (
            f"in {real:,} real and {len(own) - real:,} simulated episodes, which count by their "
            "last state"
        )
        if ending == "crashed":
            yield f"{agent} crashed {where}. The first: {clipped(own[0].reason, 400)}"
        elif ending == "ended_early":
            causes = Counter(each.reason for each in own).most_common()
            counted = "; ".join(f"{cause} ({times:,})" for cause, times in causes)
            yield f"{agent} ended early {where}: {counted}."
        elif ending == "too_many_calls":
            yield f"{agent} was stopped at --max-calls {max_calls} {where}."
