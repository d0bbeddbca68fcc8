"""Judging a simulated step against the real one."""

from collections.abc import Sequence
from copy import deepcopy

from msgspec import Struct, structs

from nextstate.core.actions import action_text
from nextstate.core.differences import Difference, first_errors
from nextstate.core.excerpts import ExcerptSize
from nextstate.core.step import Step
from nextstate.core.tools.aliases import Aliases
from nextstate.core.transition import Transition
from nextstate.evaluate.episodes.records import RESPONSE_CHARS, EpisodeStep
from nextstate.simulators.environment import PredictedStep, SimulatedEnvironment, UnusablePrediction
from nextstate.util.generic import both_ends, clipped, first_few

_STATE_CHARS = 50_000
_LINE_CHARS = 300
_MOST_LINES = 10
_SAMPLES = 200
"""The most that are drawn in the search for the real outcome."""
EXCERPTS = ExcerptSize(places=3, context=60, short=30)


class Comparison(Struct, frozen=True):
    """A step's record, the simulator's step to go on from if any, and what is wrong there."""

    record: EpisodeStep
    step: Step | None
    wrong: Sequence[Difference] = ()


def compare(
    env: SimulatedEnvironment,
    real: Transition,
    predicted: PredictedStep,
    wrong_before: Sequence[Difference] = (),
    aliases: Aliases | None = None,
) -> Comparison:
    """Errors that are not among those of the step before are listed first.

    `aliases` lead from real ids to the simulator's, and gain those that this step makes.
    """
    aliases = Aliases() if aliases is None else aliases
    step, truth = predicted.step, real.after
    if judge := aliases.row(real).tool_judge():
        wrong = judge.differences("full", step)
        aliases.keep(real.action)
        aliases.add(judge.bindings)
        if aliases.count_on(wrong):
            wrong = aliases.row(real).differences("full", step)
        truth = aliases.row(real).after
        if env.format.has_state and real.judged_on("full") == "reply":  # It predicts no state.
            step = step.replace(state=truth.state)
    else:
        wrong = env.format.differences("full", truth, step)
    if not wrong:
        return Comparison(_record(real), env.format.aligned(step, truth))
    try:
        env.check_playable(predicted)
    except UnusablePrediction as error:
        return Comparison(failed_step(real, error), None)
    known = {found.place for found in wrong_before}
    new = [found for found in wrong if found.place not in known]
    old = [found for found in wrong if found.place in known]
    reply = None
    if wrong[0].key.startswith("reply"):  # So much of it holds the first difference.
        length = len(env.format.observation(truth)) + RESPONSE_CHARS
        reply = clipped(env.format.observation(step), length)
    record = structs.replace(
        _record(real),
        errors=first_errors([*new, *old], EXCERPTS),
        reply=reply,
        wrong=len(wrong),
        broke=list(dict.fromkeys(found.key for found in new)),
        imagined=env.format.progress(predicted.step),
        response=both_ends(predicted.response, RESPONSE_CHARS) if new else "",
    )
    return Comparison(record, step, wrong)


def is_right(
    env: SimulatedEnvironment, real: Transition, predicted: PredictedStep, aliases: Aliases
) -> bool:
    """The verdict of `compare`, with the `aliases` left as they are."""
    return compare(env, real, predicted, (), deepcopy(aliases)).record.exact


def matching_outcome(
    env: SimulatedEnvironment, at: Step, real: Transition, seed: str, aliases: Aliases
) -> PredictedStep | None:
    """The real outcome of a step with chance, if the simulator allows it too."""
    if not env.is_sampled:
        return None
    tried: set[Step] = set()
    for _, outcome in env.outcomes(at, aliases.row(real).action, seed, _SAMPLES):
        if outcome.step not in tried:
            tried.add(outcome.step)
            if is_right(env, real, outcome, aliases):
                return outcome
    return None


def failed_step(real: Transition, error: UnusablePrediction) -> EpisodeStep:
    """The record of a step whose prediction cannot be used."""
    return structs.replace(
        _record(real),
        errors=[clipped(error.reason, _LINE_CHARS)],
        fault=error.fault,
        response=both_ends(error.response, RESPONSE_CHARS),
    )


def real_changes(real: Transition) -> list[Difference]:
    """Where a step's outcome differs from nothing happening."""
    return real.format.differences("full", real.format.unchanged(real.before), real.after)


def baseline_errs(real: Transition) -> bool:
    """Whether it is wrong to change nothing, and to give the tool's commonest reply if asked."""
    judge, judged = real.tool_judge(), real.judged_on("full")
    if not judge or judged == "state":
        return bool(real_changes(real))
    if judged == "both" and real.dynamic():
        return True
    return not judge.usual_is_right(bool(judge.open_values()))


def _record(real: Transition) -> EpisodeStep:
    changed = real_changes(real)
    changes = [
        clipped(found.got, _LINE_CHARS) if found.kind == "reply" else found.as_change()
        for found in changed[:_MOST_LINES]
    ]
    state = both_ends("\n".join(real.format.lines(real.before)), _STATE_CHARS)
    return EpisodeStep(
        command=action_text(real.action),
        observation=real.after.observation,
        progress=real.format.progress(real.after),
        changes=first_few(changes, _MOST_LINES, len(changed)),
        before=state if real.format.has_state else None,
        opening=None if real.format.has_state else state,
    )
