"""One check for every game, ours or a user's: it plays many variants and reports what is wrong."""

import re
from collections.abc import Generator, Iterator
from dataclasses import replace

import msgspec

from nextstate.engine.dice import Dice
from nextstate.engine.game import Game, Step
from nextstate.errors import NextstateError
from nextstate.state.tree import children
from nextstate.state.values import Object, Progress, State

VARIANTS = 20
_WALK_STEPS = 20
_TRIES_FOR_A_CHANGE = 30
_THOROUGH_VARIANTS = 3
"""In these, every command on offer is tried, which can be thousands in each state."""
_ENOUGH_LAYOUTS = 10


def check(game: Game, variants: int = VARIANTS) -> list[str]:
    """Each different fault in variants 0 to `variants - 1`, with where it first showed."""
    faults: dict[str, str] = {}
    for variant in range(variants if _varies(game) else 1):
        playthrough = _Playthrough(game, variant)
        try:
            for fault in playthrough.faults():
                faults.setdefault(fault, f" ({playthrough.place})")
        except NextstateError as error:
            faults.setdefault(str(error).rstrip("."), f" ({playthrough.place})")
    try:
        faults |= dict.fromkeys(_faults_of_the_whole(game, variants), "")
    except NextstateError as error:
        faults.setdefault(str(error).rstrip("."), "")
    return [fault + place for fault, place in faults.items()]


def _varies(game: Game) -> bool:
    try:
        return game.varies
    except NextstateError:  # Playing variant 0 or 1 meets the same error, and reports it.
        return True


def _faults_of_the_whole(game: Game, variants: int) -> Iterator[str]:
    for verb in game.verbs:
        if not verb.rule.strip():
            yield f"the verb {verb.syntax!r} has no rule"
    if not game.scoring.rule.strip():
        yield "the scoring has no rule"
    layouts = {_stored(game.start(variant)) for variant in range(variants)}
    if len(layouts) < min(variants // 2, _ENOUGH_LAYOUTS):
        yield f"{variants} variants have only {len(layouts)} different starts: use `dice` more"


class _Playthrough:
    """The solver's path through one variant, then a random walk from somewhere on it."""

    def __init__(self, game: Game, variant: int) -> None:
        self.game = game
        self.variant = variant
        self.place = f"variant {variant}"
        rules = game.rules
        self._words = set(re.findall(r"\w+", f"{rules.objects} {rules.actions} {rules.scoring}"))
        self._types = {"World", "Agent", *(kind.type for kind in game.kinds)}

    def faults(self) -> Iterator[str]:
        game, state = self.game, self.game.start(self.variant)
        # A copy of the game has no cached start.
        if _stored(replace(game).start(self.variant)) != _stored(state):
            yield "the layout is not deterministic: draw only from `dice`"
            return
        if state.progress.over:
            yield "the game is over before it starts"
        yield from self._state_faults(state)
        yield from self._command_faults(state)
        path = [state]
        for command in game.solve(self.variant):
            self.place = f"variant {self.variant}, {command!r}"
            if not game.offers(state, command):
                yield "the solver gives a command that is not on offer"
            step = yield from self._step(state, command)
            path.append(state := step.after)
        if not state.progress.won:
            yield "the solver's commands do not win when they are played again"
        dice = Dice(f"check {game.name} {self.variant}")
        state = path[dice.below(len(path))]
        for _ in range(_WALK_STEPS):
            step = yield from self._step(state, self._random_command(state, dice))
            state = step.after
        yield from self._command_faults(state)

    def _step(self, state: State, command: str) -> Generator[str, None, Step]:
        self.place = f"variant {self.variant}, {command!r}"
        game, stored = self.game, _stored(state)
        step = game.step(state, command)
        if _stored(state) != stored:
            yield "a step changes a list or dict in place: assign a new one to the property"
        elif game.step(state, command) != step:
            yield "the same step gives two different results"
        elif game.step(_loaded(stored).replace(memory=state.memory), command) != step:
            yield "a state reloaded from its row steps differently"
        elif game.tick(game.act(state, command)).objects != step.after.objects:
            yield "the tick depends on something that the state after the action does not show"
        for before, after in ((state, step.acted), (step.acted, step.after)):
            if after is not before:
                yield from self._state_faults(after)
                yield from self._gaps_in_the_rules(before, after)
        return step

    def _state_faults(self, state: State) -> Iterator[str]:
        children(state.objects)
        if self.game.open(state).freeze() != state.objects:
            yield "the objects do not load back into the same tree"
        if _loaded(_stored(state)) != state.replace(memory=None):
            yield "the state does not survive JSON: use lists, and dicts with text keys"
        if any(item.uuid >= state.next_uuid for item in state.objects):
            yield "an object's uuid is not below the next free one"
        for type in sorted({item.type for item in state.objects} - self._types):
            yield f"the type {type} is not in the game's `kinds`, so it has no rule and no tick"
        self.game.look(state)
        self.game.inventory(state)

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

    def _command_faults(self, state: State) -> Iterator[str]:
        if self.variant >= _THOROUGH_VARIANTS:
            return
        self.place = f"variant {self.variant}"
        game, world = self.game, self.game.open(state)
        commands = game.commands(state)
        for command in commands:
            if all(verb.parse(world, command) is None for verb in game.verbs):
                yield f"{command!r} is on offer, but is not understood"
        for command, step in game.expand(state, self._noting(commands)):
            if step.acted is not state:
                yield from self._gaps_in_the_rules(state, step.acted)
                if step != game.step(state, command):
                    yield "the same step gives two different results"

    def _noting(self, commands: list[str]) -> Iterator[str]:
        for command in commands:
            self.place = f"variant {self.variant}, {command!r}"
            yield command

    def _random_command(self, state: State, dice: Dice) -> str:
        """Preferably one that changes something, as nearly all commands are refused."""
        game, world = self.game, self.game.open(state)
        drawn = []
        for _ in range(_TRIES_FOR_A_CHANGE):
            verb = game.verbs[dice.below(len(game.verbs))]
            tables = [list(world.cached(slot)) or [""] for slot in verb.slots]
            drawn.append(verb.filled(*(table[dice.below(len(table))] for table in tables)))
        steps = game.expand(state, self._noting(drawn))
        return next((command for command, step in steps if step.acted is not state), drawn[0])


_Row = tuple[tuple[Object, ...], int, str, Progress]


def _stored(state: State) -> bytes:
    """What a row keeps of a state."""
    try:
        return msgspec.json.encode(
            (state.objects, state.next_uuid, state.task_text, state.progress)
        )
    except (TypeError, RecursionError) as error:
        raise NextstateError(f"a property is not a JSON value: {error}") from None


def _loaded(stored: bytes) -> State:
    try:
        return State(*msgspec.json.decode(stored, type=_Row))
    except msgspec.ValidationError as error:
        raise NextstateError(f"the state cannot be read back from JSON: {error}") from None
