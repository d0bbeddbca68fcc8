"""Asking a simulator about states of its own making, and comparing them with the real ones."""

import traceback
from collections.abc import Sequence
from contextlib import suppress

import msgspec
from msgspec import Struct, structs

from nextstate.data.rule_sources import load_rules
from nextstate.engine import Game
from nextstate.errors import NextstateError, Stopped, unknown
from nextstate.evaluate.episodes.records import EpisodeStep, Flaw, changes, shortened
from nextstate.files import to_json
from nextstate.parallel import check_stop
from nextstate.simulators.protocol import Managed, Prediction, answer_text, predicted_state
from nextstate.simulators.user import UserSimulator
from nextstate.state.differences import Difference
from nextstate.state.objects.answers import Unreadable
from nextstate.state.transition import Query, differences
from nextstate.state.tree import ImpossibleState, children
from nextstate.state.values import ANSWER_FORMS, AnswerForm, Object, Progress, Rules, State

_RESPONSE_CHARS = 8000
_MAX_SCORE = 1e15


class Guess(Struct, frozen=True):
    """A predicted state, or else a fault and its reason. `response` is the raw text, if any."""

    state: State | None
    fault: Flaw | None = None
    reason: str = ""
    response: str = ""


class Imagination(Struct, frozen=True):
    """One game as a simulator sees it. It never runs the game's action, tick or scoring."""

    simulator: Managed
    game: Game
    answer: AnswerForm = "diff"
    rules: Rules | None = None

    def query(self, state: State, command: str) -> Query:
        """The question about one whole step."""
        return Query("full", self.game.name, state, command, None, self.answer, self.rules)

    def guess(self, state: State, command: str) -> Guess:
        """The simulator's next state, once it is known to be a tree of objects."""
        check_stop()
        query = self.query(state, command)
        try:
            prediction = self.simulator.predict(query)
        except NextstateError as error:
            if isinstance(error, Stopped) or (cause := _raised_in_game(error)) is None:
                raise
            return Guess(None, "impossible", _game_fails(cause))
        response = _text(query, prediction)
        try:
            predicted = predicted_state(query, prediction)
            if isinstance(self.simulator.delegated(())[0], UserSimulator):
                predicted = _checked(predicted)
            if not abs(predicted.progress.score) <= _MAX_SCORE:
                raise Unreadable(f"the score is not a number within ±{_MAX_SCORE:g}")
            return Guess(_continuing(state, predicted, bool(response)), response=response)
        except Unreadable as error:
            return Guess(None, "unreadable", str(error), response)
        except ImpossibleState as error:
            return Guess(None, "impossible", str(error), response)

    def commands(self, state: State) -> list[str]:
        """What a state offers. Raises `ImpossibleState` if the game can make nothing of it."""
        try:
            return self.game.commands(state)
        except NextstateError as error:
            raise ImpossibleState(_game_fails(error)) from error

    def view(self, state: State) -> str:
        """What a player would see in a state, in the game's words. A simulator writes no prose."""
        try:
            return f"{self.game.look(state)}\n{self.game.inventory(state)}"
        except NextstateError:
            return "The game cannot describe this state."

    def playable(self, guess: Guess) -> Guess:
        """The same guess, unless it is a state whose commands the game cannot list."""
        try:
            if guess.state is not None:
                self.commands(guess.state)
        except ImpossibleState as error:
            return Guess(None, "impossible", str(error), guess.response)
        return guess


def imagine(simulator: Managed, game: Game, answer: str, rules: str) -> Imagination:
    """Check that a simulator can be asked about a game, with `--answer` and `--rules` as given."""
    form = next((form for form in ANSWER_FORMS if form == answer), None)
    if form is None:
        raise unknown("answer form", answer, ANSWER_FORMS)
    simulator.check({game.name: game})
    text = game.rules if rules == "builtin" else load_rules(rules, [game.name])[game.name]
    return Imagination(simulator, game, form, text)


class Judged(Struct, frozen=True):
    """A step's record, the simulator's state to go on from, and all that is wrong in that state."""

    step: EpisodeStep
    imagined: State | None
    wrong: Sequence[Difference] = ()


def observed(real: State, memory: object = None) -> State:
    """A real state as a simulator may see it: with its own memory, never the engine's."""
    return real.replace(memory=memory)


class Narration(Struct, frozen=True):
    """What a player is told of a predicted step, and the state and memory to go on from."""

    text: str
    state: State
    hidden: object


def narrate(
    imagination: Imagination, before: State, hidden: object, command: str, predicted: State
) -> Narration:
    """The game's reply if it would take the same step, and otherwise a view of the prediction.

    The game speaks from the simulator's state, with the engine's memory `hidden`. So a thermometer
    reads the simulator's temperature, and no refusal tells of a law that the simulator lacks.
    """
    with suppress(NextstateError):
        step = imagination.game.step(before.replace(memory=hidden), command)
        if not differences("full", step.after, predicted):
            state = _in_real_order(predicted, step.after)
            return Narration(step.observation, state, step.after.memory)
    return Narration(imagination.view(predicted), predicted, hidden)


def compare(
    imagination: Imagination,
    guess: Guess,
    command: str,
    observation: str,
    before: State,
    after: State,
    wrong_before: Sequence[Difference] = (),
) -> Judged:
    """Judge a guess against the real step from `before` to `after`."""
    step = EpisodeStep(command, observation, after.progress, changes(before, after))
    wrong = differences("full", after, guess.state) if guess.state else []
    if wrong:
        guess = imagination.playable(guess)
    response = guess.response[:_RESPONSE_CHARS]
    if guess.state is None:
        errors = shortened([guess.reason])
        step = structs.replace(step, errors=errors, fault=guess.fault, response=response)
        return Judged(step, None)
    if not wrong:
        return Judged(step, _in_real_order(guess.state, after))
    known = {(found.uuid, found.kind, found.key) for found in wrong_before}
    new = [found for found in wrong if (found.uuid, found.kind, found.key) not in known]
    old = [found for found in wrong if (found.uuid, found.kind, found.key) in known]
    step = structs.replace(
        step,
        errors=shortened([str(found) for found in (*new, *old)]),
        wrong=len(wrong),
        broke=list(dict.fromkeys(found.key for found in new)),
        imagined=guess.state.progress,
        response=response if new else "",
    )
    return Judged(step, guess.state, wrong)


def _text(query: Query, prediction: Prediction) -> str:
    if isinstance(prediction, State):
        return ""
    return prediction if isinstance(prediction, str) else answer_text(query, prediction)


def _checked(state: State) -> State:
    """A copy of a user's state, who could have put anything in it, and may change it later."""
    try:
        hash(state.memory)
    except TypeError:
        kind = type(state.memory).__name__
        raise NextstateError(
            f"A prediction's memory must be hashable, and a {kind} is not."
        ) from None
    try:
        objects, next_uuid, progress = msgspec.json.decode(
            to_json((state.objects, state.next_uuid, state.progress)),
            type=tuple[tuple[Object, ...], int, Progress],
        )
    except (TypeError, ValueError, RecursionError, msgspec.DecodeError) as error:
        raise Unreadable(f"the state is not made of objects and JSON values: {error}") from None
    return State(objects, next_uuid, state.task_text, progress, state.memory)


def _continuing(before: State, predicted: State, written: bool) -> State:
    """Make up for what no verdict asks of a prediction: order, next uuid and task text."""
    objects = predicted.objects
    next_uuid = max(before.next_uuid, predicted.next_uuid)
    if objects is not before.objects and _tree(objects) != _tree(before.objects):
        held = children(objects)
        if written or len({item.name for item in objects}) < len(objects):
            objects = _relisted(before.objects, objects, held)
        next_uuid = max([next_uuid, *(item.uuid + 1 for item in objects)])
    return State(objects, next_uuid, before.task_text, predicted.progress, predicted.memory)


def _tree(objects: Sequence[Object]) -> list[tuple[int, str, tuple[str, ...]]]:
    return [(item.uuid, item.name, item.contains) for item in objects]


def _relisted(
    before: Sequence[Object], objects: tuple[Object, ...], held: list[list[int]]
) -> tuple[Object, ...]:
    """Depth first, as games list things. The order decides which namesake is where.

    A list that is not in that order says nothing about its namesakes (a diff puts new objects
    last), so each of them stays with its earlier holder if it can.
    """
    order = _depth_first(held)
    if order == list(range(len(objects))):
        return objects
    was_in = {
        before[child].uuid: holder.uuid
        for holder, positions in zip(before, children(before), strict=True)
        for child in positions
    }
    places = [(holder, slot) for holder in order for slot in range(len(held[holder]))]
    free: dict[str, list[int]] = {}
    for child in sorted(held[holder][slot] for holder, slot in places):
        if not objects[child].contains:
            free.setdefault(objects[child].name, []).append(child)
    places = [(holder, slot) for holder, slot in places if not objects[held[holder][slot]].contains]
    for only_stayers in (True, False):
        for holder, slot in list(places):
            namesakes = free[objects[held[holder][slot]].name]
            for child in namesakes:
                if not only_stayers or was_in.get(objects[child].uuid) == objects[holder].uuid:
                    held[holder][slot] = child
                    namesakes.remove(child)
                    places.remove((holder, slot))
                    break
    return tuple(objects[position] for position in _depth_first(held))


def _depth_first(held: Sequence[Sequence[int]]) -> list[int]:
    inside = {child for positions in held for child in positions}
    pending = [position for position in reversed(range(len(held))) if position not in inside]
    order = []
    while pending:
        order.append(pending.pop())
        pending += reversed(held[order[-1]])
    return order


def _in_real_order(predicted: State, real: State) -> State:
    """A right prediction, with the real order and next uuid.

    Both can decide a later step, yet neither is judged, and a diff cannot state them.
    """
    own = {item.uuid: item for item in predicted.objects}
    objects = [structs.replace(own[item.uuid], contains=item.contains) for item in real.objects]
    return predicted.replace(objects=objects, next_uuid=real.next_uuid)


def _raised_in_game(error: NextstateError) -> BaseException | None:
    """What a game's code raised, where a simulator that runs the engine has passed that on."""
    cause = error.__cause__ or error
    modules = (
        frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(cause.__traceback__)
    )
    return cause if isinstance(cause, ImpossibleState) or Game.__module__ in modules else None


def _game_fails(error: BaseException) -> str:
    return str(error) if isinstance(error, ImpossibleState) else f"the game fails on it: {error}"
