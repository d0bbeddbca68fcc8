"""The check that a state format handles a transition consistently."""

from collections.abc import Iterator
from itertools import product

from nextstate.core.tasks import ANSWER_FORMS
from nextstate.core.transition import Transition, load_transition
from nextstate.util.errors import NextstateError


def format_faults(row: Transition) -> Iterator[str]:
    """What a row's format gets wrong about it. The row's states hold no memory."""
    state_format = row.format
    try:
        if not _survives_json(row):
            yield "the state does not survive JSON: use lists, and dicts with text keys"
    except (TypeError, ValueError, RecursionError, NextstateError) as error:
        yield f"the state is not a JSON value: {error}"
        return
    same_objects = state_format.as_objects(row.before) == state_format.as_objects(row.after)
    if same_objects and state_format.differences("action", row.before, row.after):
        yield "two different states give the same objects"
    for task, form in product(state_format.tasks, ANSWER_FORMS):
        query = row.query(task, form)
        truth = row.truth(task)
        for name, step, is_right in (
            ("true", truth, True),
            ("copied", state_format.given(query), not row.dynamic(task)),
        ):
            parsed = state_format.parse(query, state_format.answer_text(query, step))
            if bool(state_format.differences(task, truth, parsed)) == is_right:
                yield f"the {name} answer to task {task}, as a {form}, gets the wrong verdict"


def _survives_json(row: Transition) -> bool:
    loaded = load_transition(row.to_json())
    return (
        all(loaded.truth(task).state == row.truth(task).state for task in row.format.tasks)
        and loaded.before.state == row.before.state
        and row.format.copy(row.after) == row.after
    )
