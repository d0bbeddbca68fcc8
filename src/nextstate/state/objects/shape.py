"""The paper's shape."""

from typing import Any

import msgspec

from nextstate.files import to_json
from nextstate.state.objects import answers, compare, listing, wire
from nextstate.state.reading.attempts import Attempt, Keys
from nextstate.state.shape import Shape
from nextstate.state.transition import Query, Row, has_progress
from nextstate.state.values import TASKS, AnswerForm, Object, Progress, Rules, State, Task


class Objects(Shape[State]):
    """A list of objects, each with a name, a uuid, a type, properties and what it contains."""

    tasks = TASKS
    state_type = State

    differences = staticmethod(compare.differences)
    write = staticmethod(answers.write_answer)
    continued = staticmethod(listing.continued)
    aligned = staticmethod(listing.in_real_order)
    store_row = staticmethod(wire.to_wire)

    def keys(self, query: Query) -> Keys:
        if query.task == "score":
            return Keys(answers.PROGRESS_KEYS)
        if query.answer == "state":
            return Keys(("game_state",))
        unchanged = {"score": msgspec.to_builtins(query.state.progress)}
        return Keys(("modified", "removed"), optional=True, others=unchanged)

    def take(self, query: Query, attempt: Attempt) -> State:
        predicted = answers.take_answer(query, attempt.answer)
        if query.task != "score":
            answers.check_asides(query, self.keys(query), attempt, predicted)
        return predicted

    def as_objects(self, state: State) -> tuple[Object, ...]:
        return state.objects

    def query(self, row: Row, task: Task, answer: AnswerForm, rules: Rules | None) -> Query:
        if has_progress(task):
            return super().query(row, task, answer, rules)
        given, action = row.given(task), row.action if task == "action" else ""
        bare = State(given.objects, given.next_uuid, given.task_text)
        return Query(task, row.game, bare, action, None, answer, rules)

    def lines(self, state: State) -> list[str]:
        return [to_json(item).decode() for item in state.objects]

    def parts(self, state: State) -> tuple[Any, int]:
        return state.objects, state.next_uuid

    def from_parts(self, bulk: bytes, number: int, task_text: str, progress: Progress) -> State:
        return State(wire.load_objects(bulk), number, task_text, progress)

    def load_row(self, text: bytes) -> Row:
        return wire.from_wire(msgspec.json.decode(text, type=wire.WireRow))
