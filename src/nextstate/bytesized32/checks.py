"""What a game on our engine must do beyond any environment: fair rows, and rules without gaps."""

import re
from collections.abc import Iterator
from dataclasses import replace

from nextstate.bytesized32.engine import Game
from nextstate.bytesized32.environment import GameWorld
from nextstate.bytesized32.twins.altered import unworded_laws
from nextstate.core.formats.objects.state import State
from nextstate.core.formats.objects.steps import state_of
from nextstate.core.formats.objects.tree import children
from nextstate.core.step import Step
from nextstate.core.transition import Transition
from nextstate.envs.conformance import WorldCheck, format_faults

_THOROUGH_VARIANTS = 3
"""In these, every command on offer is tried, which can be thousands in each state."""
_ENOUGH_LAYOUTS = 10


class GameCheck(WorldCheck):
    def __init__(self, world: GameWorld) -> None:
        super().__init__(world)
        self._game = game = world.game
        rules = game.rules
        self._words = set(re.findall(r"\w+", f"{rules.objects} {rules.actions} {rules.scoring}"))
        self._types = {"World", "Agent", *(kind.type for kind in game.kinds)}

    def start_faults(self, start: Step) -> Iterator[str]:
        shown = start.without_memory()
        if faults := list(
            format_faults(Transition(self.world.name, 0, shown, "", shown, "objects"))
        ):
            yield from faults
        elif replace(self._game).start(self.variant) != state_of(start):  # It caches no start.
            yield "the layout is not deterministic: draw only from `dice`"

    def world_faults(self, variants: int) -> Iterator[str]:
        for verb in self._game.verbs:
            if not verb.rule.strip():
                yield f"the verb {verb.syntax!r} has no rule"
        if not self._game.scoring.rule.strip():
            yield "the scoring has no rule"
        for name in unworded_laws(self._game):
            yield f"the law {name!r} changes nothing in the rules"
        layouts = set(map(self._game.start, range(variants)))
        if len(layouts) < min(variants // 2, _ENOUGH_LAYOUTS):
            yield f"{variants} variants have only {len(layouts)} different starts: use `dice` more"

    def state_faults(self, at: Step) -> Iterator[str]:
        game, state = self._game, state_of(at)
        yield from self._tree_faults(state)
        if self.variant >= _THOROUGH_VARIANTS:
            return
        stepper = game.stepper(state)
        for command in game.commands(state):
            self.trying(command)
            step = stepper(command)
            if not game.offers(state, command):
                yield f"{command!r} is on offer, but is not understood"
            if step.acted is not state:
                yield from self._gaps_in_the_rules(state, step.acted)
                if step != game.step(state, command):
                    yield "the same step gives two different results"

    def step_faults(self, transition: Transition[State]) -> Iterator[str]:
        game, state, command = self._game, state_of(transition.before), str(transition.action)
        acted, after = transition.truth("action"), transition.after
        reloaded = state_of(transition.format.copy(transition.before))
        if faults := list(super().step_faults(transition)):
            yield from faults
        elif game.step(reloaded, command).after != state_of(after):
            yield "a state reloaded from its row steps differently"
        elif game.tick(game.act(state, command)).objects != after.state.objects:
            yield "the tick depends on something that the state after the action does not show"
        elif _as_crawled(game, state, command) != state_of(after):
            yield "an action affects the step without changing an object: use `world.say`"
        for old, new in ((transition.before.state, acted.state), (acted.state, after.state)):
            if new is not old:
                yield from self._tree_faults(new)
                yield from self._gaps_in_the_rules(old, new)

    def _tree_faults(self, state: State) -> Iterator[str]:
        children(state.objects)
        if self._game.open(state).freeze() != state.objects:
            yield "the objects do not load back into the same tree"
        if any(item.uuid >= state.next_uuid for item in state.objects):
            yield "an object's uuid is not below the next free one"
        for type in sorted({item.type for item in state.objects} - self._types):
            yield f"the type {type} is not in the game's `kinds`, so it has no rule and no tick"

    def _gaps_in_the_rules(self, before: State, after: State) -> Iterator[str]:
        earlier = {item.uuid: item for item in before.objects}
        for item in after.objects:
            old = earlier.get(item.uuid)
            if old is None:
                needed = [*item.name.partition(" (ID: ")[0].split(), *item.properties]
                for word in filter(self._unmentioned, needed):
                    yield f"a new {item.type} has {word!r}, which the rules do not mention"
            elif old.properties is not item.properties:
                for key in filter(self._unmentioned, old.properties | item.properties):
                    if old.properties.get(key, ...) != item.properties.get(key, ...):
                        yield f"the property {key!r} changes, but the rules do not mention it"

    def _unmentioned(self, text: str) -> bool:
        return not self._words.issuperset(re.findall(r"\w+", text))


def _as_crawled(game: Game, state: State, command: str) -> State:
    """A crawl lets time pass only once for all the commands that seem to do nothing."""
    step = game.stepper(state)
    step("")
    return step(command).after
