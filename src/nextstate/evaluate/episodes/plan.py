"""An episode of planning: search in the simulator's world, then act in the real one."""

from collections import Counter
from collections.abc import Sequence
from typing import ClassVar

from msgspec import Struct, structs

from nextstate.core.differences import Difference
from nextstate.core.formats.objects.tree import ImpossibleState
from nextstate.core.step import Progress, Step
from nextstate.evaluate.episodes.imagination import Guess, Imagination
from nextstate.evaluate.episodes.records import (
    EpisodeStep,
    Plan,
    PlanOutcome,
    compacted,
    first_error,
)
from nextstate.planner.best_first import VERSION, find_route
from nextstate.planner.model import Route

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

    @property
    def most_calls(self) -> int:
        """In one episode, over all its searches."""
        return self.budget

    def play(self, imagination: Imagination, variant: int, label: str) -> Plan:
        """One episode. It ends when the real game does."""
        adviser = _Adviser(imagination, self.budget)
        real = imagination.world.start(variant)
        player = _Player(adviser, real)
        routes: list[Route] = []
        while route := find_route(adviser, player.believed, self.seed):
            routes.append(route)
            player.follow(route, self.replan)
            if not self.replan or player.ended or len(player.steps) >= MAX_STEPS:
                break
        won = adviser.won(player.real)
        outcome: PlanOutcome = "won" if won else "false_win" if routes else "no_plan"
        return Plan(
            game=imagination.world.name,
            variant=variant,
            task_text=real.task_text,
            outcome=outcome,
            explanation=self._explain(outcome, player.steps, len(routes), adviser),
            calls=self.budget - adviser.calls_left,
            unreadable=adviser.faults["unreadable"],
            impossible=adviser.faults["impossible"],
            plans=len(routes),
            plan=[command for command, _ in routes[0]] if routes else [],
            first_error=first_error(player.steps),
            steps=compacted(player.steps),
            crashed=adviser.faults["crashed"],
        )

    def _explain(
        self, outcome: PlanOutcome, steps: list[EpisodeStep], plans: int, adviser: "_Adviser"
    ) -> str:
        said = []
        if outcome == "no_plan":
            if adviser.calls_left:
                said.append(
                    "The search tried every state that the simulator reached, and none wins."
                )
            else:
                said.append(f"The search found no win within the budget of {self.budget:,} calls.")
            crashes = adviser.faults["crashed"]
            if faults := adviser.faults.total() - crashes:
                said.append(f"Predictions that were unreadable or impossible: {faults:,}.")
            if crashes:
                said.append(f"Crashes: {crashes:,}. The first: {adviser.first_crash}.")
            return " ".join(said)
        if outcome == "won":
            said.append(f"The real game is won at step {len(steps)}.")
        else:
            real = _standing(steps[-1].progress, adviser.imagination.world.shape)
            said.append(f"The simulator predicted a win, but the real game is {real}.")
        if plans > 1:
            said.append(f"It took {plans} plans." if outcome == "won" else f"{plans} plans failed.")
        if self.replan and outcome == "false_win" and not steps[-1].progress.over:
            spent = "the budget ran out" if adviser.calls_left <= 0 else "no other plan was found"
            said.append(f"It gave up: {'too many steps' if len(steps) >= MAX_STEPS else spent}.")
        if number := first_error(steps):
            said.append(f"The simulator first went wrong {_at(number, steps)}")
            if outcome == "false_win" and number < len(steps) and not steps[-1].exact:
                said.append(f"The episode ended {_at(len(steps), steps)}")
        return " ".join(said)


class _Adviser:
    """All that the search is given: commands and predictions, under a budget."""

    def __init__(self, imagination: Imagination, budget: int) -> None:
        self.imagination = imagination
        self.calls_left = budget
        self.objects, self.won = imagination.shape.as_objects, imagination.world.won
        self.faults: Counter[str | None] = Counter()
        self.first_crash = ""
        self.responses: dict[tuple[Step, str], str] = {}
        self.seen: dict[str, list[tuple[Step, Step]]] = {}
        """For a command, the real steps that the simulator got wrong. They overrule it."""

    def commands(self, state: Step) -> list[str]:
        try:
            return self.imagination.commands(state)
        except ImpossibleState:
            self.faults["impossible"] += 1
            return []

    def predict(self, state: Step, command: str) -> Step | None:
        differences = self.imagination.shape.differences
        for before, after in self.seen.get(command, ()):
            if before.memory == state.memory and not differences("full", before, state):
                return after
        self.calls_left -= 1
        guess = self.imagination.guess(state, command)
        # Listing commands is slow, so any other state meets the game only if the search visits it.
        new = guess.state
        if new and new != state and (self.won(new) or self._loose(new) != self._loose(state)):
            guess = self.imagination.playable(guess)
        if guess.fault:
            self.faults[guess.fault] += 1
            if guess.fault == "crashed":
                self.first_crash = self.first_crash or guess.reason
        elif guess.response:
            self.responses[state, command] = guess.response
        return guess.state

    def _loose(self, state: Step) -> int:
        """How many objects nothing holds. Only a game's objects hold any."""
        objects = () if self.imagination.world.plain else self.objects(state)
        return len(objects) - sum(len(item.contains) for item in objects)


class _Player:
    """Acts in the real game. `believed` is the state that the next search starts from."""

    def __init__(self, adviser: _Adviser, real: Step) -> None:
        self._adviser = adviser
        self.real = real
        self.believed = adviser.imagination.opening(real)
        self.steps: list[EpisodeStep] = []

    @property
    def ended(self) -> bool:
        return bool(self.real.done or self._adviser.won(self.real))

    def follow(self, route: Route, until_surprised: bool) -> None:
        imagination = self._adviser.imagination
        wrong: Sequence[Difference] = ()
        imagined = self.believed
        for number, (command, predicted) in enumerate(route):
            before, self.real = self.real, imagination.world.step(self.real, command)
            guess = Guess(predicted, response=self._adviser.responses.get((imagined, command), ""))
            found = imagination.judge(guess, before, command, self.real, wrong)
            self.steps.append(structs.replace(found.step, planned=number == 0))
            asked, self.believed = self.believed, self.real.replace(memory=predicted.memory)
            imagined, wrong = predicted, found.wrong
            if self.ended:
                return
            if until_surprised and not found.step.exact:
                self._adviser.seen.setdefault(command, []).append((asked, self.believed))
                return


def _standing(progress: Progress, shape: str) -> str:
    standing = "lost" if progress.over else "not won"
    return f"{standing}, with score {progress.score:g}" if shape == "objects" else standing


def _at(number: int, steps: Sequence[EpisodeStep]) -> str:
    step = steps[number - 1]
    return f'at step {number}, "{step.command}": {"; ".join(step.errors)}.'
