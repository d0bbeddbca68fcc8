"""The paper's format, in which a step's state is a game's `State`."""

from collections.abc import Iterator
from functools import lru_cache

import msgspec
from msgspec import structs

from nextstate.core.answers.attempts import last_attempt
from nextstate.core.answers.keys import Keys
from nextstate.core.differences import Difference, progress_differences
from nextstate.core.formats.objects import answers, tree, wire
from nextstate.core.formats.objects.compare import object_differences
from nextstate.core.formats.objects.state import Object, State, shared_between_rows
from nextstate.core.formats.objects.steps import state_of, step_of
from nextstate.core.json_values import Json, hash_json
from nextstate.core.query import Query
from nextstate.core.renaming import Renaming, texts_in
from nextstate.core.rules import Rules
from nextstate.core.state_format import USUAL_DIFF, Rendering, StateFormat, Wording
from nextstate.core.step import Progress, Step
from nextstate.core.tasks import TASKS, AnswerForm, TaskName
from nextstate.core.transition import Transition
from nextstate.util.files import spaced_json, to_json


class ObjectsFormat(StateFormat[State]):
    """A list of objects, each with a name, a uuid, a type, properties and what it contains.

    The state also holds the score so far, so the reward and the ending are judged as its progress.
    """

    tasks = tuple(TASKS)
    public_type = State
    wording = Wording(template="objects")

    def differences(
        self, task: TaskName, expected: Step[State], got: Step[State]
    ) -> list[Difference]:
        judged = TASKS[task].judged
        found = []
        if "state" in judged:
            found = object_differences(expected.state.objects, got.state.objects)
        if "reward" in judged:
            found += progress_differences(expected.state.progress, got.state.progress)
        return found

    def key(self, state: State) -> int:
        """The task text, the progress, the next uuid and every order are ignored."""
        return _objects_key(state.objects)

    def query(
        self, transition: Transition[State], task: TaskName, answer: AnswerForm, rules: Rules | None
    ) -> Query:
        state, given = state_of(transition.given(task)), TASKS[task].given
        if "reward" not in TASKS[task].judged:
            state = State(state.objects, state.next_uuid, state.task_text)
        action = transition.action if "action" in given else ""
        after = None
        if "next_state" in given:
            after = transition.after.state.replace(progress=state.progress)
        return Query(task, transition.world, state, action, after, answer, rules)

    def given(self, query: Query) -> Step[State]:
        return step_of(query.state)

    def render(self, query: Query, history: int) -> Rendering:
        state: State = query.state
        objects = _one_a_line(state)
        fields: dict[str, object] = {
            "game": query.game,
            "task_text": state.task_text,
            "objects": objects,
            "objects_after": _one_a_line(query.after) if query.after else "",
            "next_uuid": state.next_uuid,
            "progress": spaced_json(state.progress),
            "action": query.action,
        }
        usual = len(objects) if query.answer == "state" else USUAL_DIFF
        return Rendering(fields, usual, len(objects) * 3 // 2 + 2000)

    def answer_keys(self, query: Query) -> Keys:
        if "state" not in query.judged:
            return Keys(answers.PROGRESS_KEYS)
        if query.answer == "state":
            return Keys(("game_state",))
        unchanged = {"score": msgspec.to_builtins(query.state.progress)}
        return Keys(("modified", "removed"), optional=True, others=unchanged)

    def schema(self, query: Query) -> dict[str, Json]:
        return answers.answer_schema(query.task, query.answer)

    def answer(self, query: Query, predicted: Step[State]) -> object:
        return answers.write_answer(query, predicted.state)

    def parse(self, query: Query, text: str) -> Step[State]:
        attempt = last_attempt(text, self.answer_keys(query))
        predicted = answers.take_answer(query, attempt.answer)
        if "state" in query.judged:
            answers.check_remarks(query, self.answer_keys(query), attempt, predicted)
        return step_of(predicted, self.given(query))

    def to_step(self, value: State, before: Step[State] | None = None) -> Step[State]:
        return step_of(value, before)

    def to_public(self, step: Step[State]) -> State:
        return state_of(step)

    def copy(self, step: Step[State]) -> Step[State]:
        return step.replace(state=_copy(step.state))

    def copy_query(self, query: Query) -> Query:
        return query.replace(state=_copy(query.state), after=query.after and _copy(query.after))

    def unchanged(self, step: Step[State]) -> Step[State]:
        """A game that is over stays so."""
        return step.replace(reward=0) if step.reward else step

    def progress(self, step: Step[State]) -> Progress:
        return step.state.progress

    def continued(
        self, before: Step[State], predicted: Step[State], from_text: bool
    ) -> Step[State]:
        state = tree.continued(before.state, predicted.state, from_text)
        return predicted.replace(state=state, task_text=before.task_text)

    def aligned(self, predicted: Step[State], real: Step[State]) -> Step[State]:
        """The order and the next uuid can decide a later step, yet a diff cannot state them."""
        own = {item.uuid: item for item in predicted.state.objects}
        objects = [structs.replace(own[o.uuid], contains=o.contains) for o in real.state.objects]
        state = predicted.state.replace(objects=objects, next_uuid=real.state.next_uuid)
        return predicted.replace(state=state)

    def as_objects(self, step: Step[State]) -> tuple[Object, ...]:
        return step.state.objects

    def lines(self, step: Step[State]) -> list[str]:
        return [to_json(item).decode() for item in step.state.objects]

    def names(self, transition: Transition[State]) -> Iterator[str]:
        yield from texts_in(transition.action)
        for step in (transition.before, transition.truth("action"), transition.after):
            yield from names_of(step.state)

    def renamed(self, state: State, renaming: Renaming) -> State:
        return renamed_state(state, renaming)

    def store(self, transition: Transition[State]) -> wire.WireRow:
        return wire.to_wire(transition)

    def load(self, text: bytes) -> Transition[State]:
        return wire.from_wire(msgspec.json.decode(text, type=wire.WireRow))

    def load_state(self, value: Json) -> State:
        return msgspec.convert(value, State)


@shared_between_rows
def _objects_key(objects: tuple[Object, ...]) -> int:
    return sum(_object_key(to_json(item)) for item in objects) % 2**64


@lru_cache(maxsize=4096)
def _object_key(text: bytes) -> int:
    item = msgspec.json.decode(text)
    return hash_json(item | {"contains": sorted(item["contains"])})


def names_of(state: State) -> Iterator[str]:
    """The texts of a game's state that hold names."""
    for item in state.objects:
        yield from texts_in([item.name, item.type, item.properties])


def renamed_state(state: State, renaming: Renaming) -> State:
    """A game's state with new names. Its memory stays."""
    value = renaming.value
    objects = (
        Object(renaming.name(o.name), o.uuid, value(o.type), value(o.properties), value(o.contains))
        for o in state.objects
    )
    return state.replace(objects=objects, task_text=renaming.prose(state.task_text))


def _one_a_line(state: State) -> str:
    return "\n".join(map(spaced_json, state.objects))


def _copy(state: State) -> State:
    copy = msgspec.json.decode(to_json(state.replace(memory=None)), type=State)
    return copy.replace(memory=state.memory)
