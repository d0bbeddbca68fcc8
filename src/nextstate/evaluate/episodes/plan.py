"""An episode of planning: search in the simulated world, then act in the real one."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from typing import ClassVar

from msgspec import Struct, structs

from nextstate.core.differences import Difference
from nextstate.core.json_values import Json
from nextstate.envs.world import World
from nextstate.evaluate.episodes.comparison import compare
from nextstate.evaluate.episodes.records import (
    EpisodeStep,
    Plan,
    PlanOutcome,
    compacted,
    first_error,
)
from nextstate.evaluate.episodes.search_model import SearchModel
from nextstate.planner.model import Route
from nextstate.planner.search import VERSION, find_route
from nextstate.simulators.environment import PredictedStep, SimulatedEnvironment
from nextstate.util.errors import WorldError

MAX_STEPS = 500
"""With replanning, no new plan is made after this many real steps."""


class Plans(Struct, frozen=True):
    """The settings of a plan run, and how to play one of its episodes."""

    kind: ClassVar[str] = "plan"
    labels: ClassVar[Sequence[str]] = ("",)  # A variant has only one episode.

    budget: int
    replan: bool = False
    seed: int = 0
    search: int = VERSION

    def most_calls(self, world: World, variant: int) -> int:
        """In one episode, over all its searches."""
        return self.budget

    def play(self, env: SimulatedEnvironment, variant: int, label: str) -> Plan:
        """One episode. It ends when the real one does."""
        world, model = env.inner, SearchModel(env, self.budget)
        with world.lock if world.random else nullcontext():
            agent = _Agent(model, variant)
            while route := find_route(model, agent.believed, self.seed):
                agent.follow(route, until_wrong=self.replan)
                if not self.replan or agent.ended or len(agent.steps) >= MAX_STEPS:
                    break
            won = world.won(agent.real)
        outcome: PlanOutcome = "no_plan"
        if won:
            outcome = "won"
        elif agent.routes:
            outcome = "false_win"
        sentences = self._no_plan(model) if outcome == "no_plan" else self._acted(agent, won)
        return Plan(
            game=world.name,
            variant=variant,
            task_text=agent.task_text,
            outcome=outcome,
            explanation=" ".join(sentences),
            calls=self.budget - model.calls_left,
            unreadable=model.faults["unreadable"],
            impossible=model.faults["impossible"],
            crashed=model.faults["crashed"],
            plans=len(agent.routes),
            plan=[command for command, _ in agent.routes[0]] if agent.routes else [],
            first_error=first_error(agent.steps),
            steps=compacted(agent.steps),
            unsteady=outcome == "false_win" and _may_be_chance(world, variant, agent.actions),
        )

    def _no_plan(self, model: SearchModel) -> list[str]:
        """Why the search failed."""
        if model.calls_left:
            said = ["The search tried every state that the simulator reached, and none wins."]
        else:
            said = [f"The search found no win within the budget of {self.budget:,} calls."]
        crashes = model.faults["crashed"]
        if faults := model.faults.total() - crashes:
            said.append(f"Predictions that were unreadable or impossible: {faults:,}.")
        if crashes:
            said.append(f"Crashes: {crashes:,}. The first: {model.first_crash}.")
        return said

    def _acted(self, agent: "_Agent", won: bool) -> list[str]:
        """What came of the plans in the real world."""
        steps, plans = agent.steps, len(agent.routes)
        if won:
            said = [f"The real game is won at step {len(steps)}."]
        else:
            standing = agent.world.describe_failure(steps[-1].progress)
            said = [f"The simulator predicted a win, but the real game is {standing}."]
        if plans > 1:
            said.append(f"It took {plans} plans." if won else f"{plans} plans failed.")
        if self.replan and not won and not steps[-1].progress.over:
            if len(steps) >= MAX_STEPS:
                said.append("It gave up: too many steps.")
            elif agent.model.calls_left <= 0:
                said.append("It gave up: the budget ran out.")
            else:
                said.append("It gave up: no other plan was found.")
        if number := first_error(steps):
            said.append(f"The simulator first went wrong {_at_step(number, steps)}")
            if not won and number < len(steps) and not steps[-1].exact:
                said.append(f"The episode ended {_at_step(len(steps), steps)}")
        return said


class _Agent:
    """Acts in the real world. `believed` is the step that the next search starts from."""

    def __init__(self, model: SearchModel, variant: int) -> None:
        self.model, self.world = model, model.env.inner
        self.real = self.world.start(variant)
        self.task_text = self.real.task_text
        self.believed = model.env.start_from(self.real)
        self.routes: list[Route] = []
        self.actions: list[Json] = []
        self.steps: list[EpisodeStep] = []

    @property
    def ended(self) -> bool:
        return self.real.done or self.world.won(self.real)

    def follow(self, route: Route, until_wrong: bool) -> None:
        self.routes.append(route)
        model, simulated = self.model, self.believed
        wrong: Sequence[Difference] = ()
        for number, (command, predicted) in enumerate(route):
            real = self.world.transition(self.real, model.table.action(command))
            response = model.responses.get((simulated, command), "")
            found = compare(model.env, real, PredictedStep(predicted, response), wrong)
            self.actions.append(real.action)
            self.steps.append(structs.replace(found.record, planned=number == 0))
            believed_before = self.believed
            self.real, self.believed = real.after, real.after.replace(memory=predicted.memory)
            simulated, wrong = predicted, found.wrong
            if self.ended:
                return
            if until_wrong and not found.record.exact:
                model.correct(believed_before, command, self.believed)
                return


def _may_be_chance(world: World, variant: int, actions: list[Json]) -> bool:
    """Whether a false win goes otherwise when played again, in a world not known to be random."""
    if world.random:
        return False
    with suppress(WorldError):
        one, other = world.replay(variant, actions), world.replay(variant, actions)
        same = len(one) == len(other) and all(map(world.agree, one, other))
        return not same or world.won(one[-1].without_memory())
    return True


def _at_step(number: int, steps: Sequence[EpisodeStep]) -> str:
    step = steps[number - 1]
    return f'at step {number}, "{step.command}": {"; ".join(step.errors)}.'
