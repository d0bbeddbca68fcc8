"""An episode of planning: search in the simulated world, then act in the real one."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from typing import ClassVar

from msgspec import Struct, structs

from nextstate.core.chance import Chance, Move
from nextstate.core.differences import Difference
from nextstate.core.tools.aliases import Aliases
from nextstate.core.transition import Transition
from nextstate.envs.world import World
from nextstate.evaluate.episodes.comparison import compare, matching_outcome
from nextstate.evaluate.episodes.records import (
    EpisodeStep,
    Plan,
    PlanOutcome,
    compacted,
    first_error,
)
from nextstate.evaluate.episodes.search_model import SearchModel
from nextstate.planner.model import Route
from nextstate.planner.policy import Policy
from nextstate.planner.search import VERSION, find_route
from nextstate.simulators.environment import PredictedStep, SimulatedEnvironment
from nextstate.util.errors import WorldError

MAX_STEPS = 500
"""With replanning, no new plan is made after this many real steps."""
_POLICY_CALLS = 50_000
"""The most that go into a policy, which also takes no more than half of the budget."""
_SEARCHES = 20
"""Under chance, a search that finds no win is made again with other draws, up to so many times."""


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
            agent = _Agent(model, variant, self.seed, self.replan)
            while route := agent.plan():
                agent.follow(route)
                if not agent.replans or agent.ended or len(agent.steps) >= MAX_STEPS:
                    break
            won = world.won(agent.real)
        outcome: PlanOutcome = "no_plan"
        if won:
            outcome = "won"
        elif agent.is_unlucky:
            outcome = "unlucky"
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
            unsteady=outcome == "false_win" and _may_be_chance(world, variant, agent.moves),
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
        elif agent.is_unlucky:
            said = ["Chance went against the plan, in ways that the simulator allows."]
        else:
            standing = agent.world.describe_failure(steps[-1].progress)
            said = [f"The simulator predicted a win, but the real game is {standing}."]
        if plans > 1:
            said.append(f"It took {plans} plans." if won else f"{plans} plans failed.")
        if agent.replans and not won and not steps[-1].progress.over:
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
    """Acts in the real world. `believed` is the step that the next search starts from.

    It `replans` if it was told to, and wherever there is chance.
    """

    def __init__(self, model: SearchModel, variant: int, seed: int, replans: bool) -> None:
        self.model, self.world = model, model.env.inner
        self.replans = replans or self.world.has_chance
        self._search_seed, self._seed = seed, f"plan {variant} {seed}"
        self._policy = Policy(model, min(model.calls_left // 2, _POLICY_CALLS))
        self.real = self.world.start(variant)
        self.task_text = self.real.task_text
        self.believed = model.env.start_from(self.real)
        self.routes: list[Route] = []
        self.moves: list[Move] = []
        self.steps: list[EpisodeStep] = []

    @property
    def ended(self) -> bool:
        return self.real.done or self.world.won(self.real)

    @property
    def is_unlucky(self) -> bool:
        """Whether chance surprised it, and the simulator was never wrong."""
        return any(step.by_chance for step in self.steps) and not first_error(self.steps)

    def plan(self) -> Route | None:
        """Under chance, by a policy if the states are few, and else by one draw of each step."""
        model = self.model
        if not self.world.has_chance:
            return find_route(model, self.believed, self._search_seed)
        model.seed = f"policy {self._seed}"
        asks_freely = model.env.is_sampled and not model.env.simulator.prompted
        if asks_freely and (route := self._policy.route(self.believed)):
            return route
        for attempt in range(_SEARCHES if asks_freely else 1):
            model.seed = f"search {self._seed} {len(self.routes)} {attempt}"
            route = find_route(model, self.believed, self._search_seed)
            if route or model.calls_left <= 0:
                break
        return route

    def follow(self, route: Route) -> None:
        """To its end, or if it `replans`, to the first surprise."""
        self.routes.append(route)
        model, simulated = self.model, self.believed
        wrong: Sequence[Difference] = ()
        for number, (command, predicted) in enumerate(route):
            with Chance(f"{self._seed} {len(self.steps)}") as chance:
                real = self.world.transition(self.real, model.table.action(command))
            response = model.responses.get((simulated, command), "")
            found = compare(model.env, real, PredictedStep(predicted, response), wrong)
            self.replans |= chance.drawn
            surprised, other = not found.record.exact, None
            if surprised and chance.drawn and (other := self._allowed(real, chance.seed)):
                found, predicted = compare(model.env, real, other), other.step
            self.moves.append((real.action, chance.seed))
            self.steps.append(
                structs.replace(found.record, planned=number == 0, by_chance=other is not None)
            )
            believed_before = self.believed
            self.real, self.believed = real.after, real.after.replace(memory=predicted.memory)
            if chance.drawn and model.env.simulator.sees_memory:
                self.believed = real.after
            simulated, wrong = predicted, found.wrong
            if self.ended:
                return
            if self.replans and surprised:
                if not chance.drawn:  # One draw would be taken for the only outcome.
                    model.correct(believed_before, command, self.believed)
                    if self.world.has_chance:
                        self._policy.forget(believed_before)
                return

    def _allowed(self, real: Transition, seed: str) -> PredictedStep | None:
        """The simulator's own form of a real outcome, if it allows that one."""
        env = self.model.env
        if env.simulator.sees_memory:
            return PredictedStep(real.after)
        return matching_outcome(env, self.believed, real, f"check {seed}", Aliases())


def _may_be_chance(world: World, variant: int, moves: list[Move]) -> bool:
    """Whether a false win goes otherwise when played again, in a world not known to be random."""
    if world.random:
        return False
    actions, seeds = [action for action, _ in moves], [seed for _, seed in moves]
    with suppress(WorldError):
        one, other = world.replay(variant, actions, seeds), world.replay(variant, actions, seeds)
        same = len(one) == len(other) and all(map(world.agree, one, other))
        return not same or world.won(one[-1].without_memory())
    return True


def _at_step(number: int, steps: Sequence[EpisodeStep]) -> str:
    step = steps[number - 1]
    return f'at step {number}, "{step.command}": {"; ".join(step.errors)}.'
