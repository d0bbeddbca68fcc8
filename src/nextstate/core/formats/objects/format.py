"""The paper's shape."""

from typing import Any

import msgspec

from nextstate.core.answers.attempts import Keys, last_attempt
from nextstate.core.formats.objects import answers, compare, listing, wire
from nextstate.core.formats.objects.schema import answer_schema
from nextstate.core.state_format import StateFormat
from nextstate.core.transition import Query, Row, has_progress
from nextstate.core.values import TASKS, AnswerForm, Object, Rules, State, Task
from nextstate.util.files import to_json


class Objects(StateFormat[State]):
    """A list of objects, each with a name, a uuid, a type, properties and what it contains."""

    tasks = TASKS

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

    def schema(self, query: Query) -> dict[str, Any]:
        return answer_schema(query.task, query.answer)

    def given(self, query: Query) -> State:
        state: State = query.state
        return state

    def read(self, query: Query, text: str) -> State:
        attempt = last_attempt(text, self.keys(query))
        predicted = answers.take_answer(query, attempt.answer)
        if query.task != "score":
            answers.check_asides(query, self.keys(query), attempt, predicted)
        return predicted

    def as_objects(self, state: State) -> tuple[Object, ...]:
        return state.objects

    def query(self, row: Row, task: Task, answer: AnswerForm, rules: Rules | None) -> Query:
        if has_progress(task):
            old = row.before.progress
            after = row.after.replace(progress=old, memory=None) if task == "score" else None
            return Query(task, row.game, row.before, row.action, after, answer, rules)
        given, action = row.given(task), row.action if task == "action" else ""
        bare = State(given.objects, given.next_uuid, given.task_text)
        return Query(task, row.game, bare, action, None, answer, rules)

    def lines(self, state: State) -> list[str]:
        return [to_json(item).decode() for item in state.objects]

    def copied(self, state: State) -> State:
        copy = msgspec.json.decode(to_json(state.replace(memory=None)), type=State)
        return copy.replace(memory=state.memory)

    def private(self, query: Query) -> Query:
        after = query.after and self.copied(query.after)
        return msgspec.structs.replace(query, state=self.copied(query.state), after=after)

    def load_row(self, text: bytes) -> Row:
        return wire.from_wire(msgspec.json.decode(text, type=wire.WireRow))
