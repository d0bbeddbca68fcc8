"""One check for every shape."""

from collections.abc import Iterator
from itertools import product

import msgspec

from nextstate.core.tasks import ANSWER_FORMS
from nextstate.core.transition import Transition, load_transition
from nextstate.util.errors import NextstateError


def format_faults(row: Transition) -> Iterator[str]:
    """What a row's shape gets wrong about it. The row's states hold no memory."""
    shape = row.format
    try:
        loaded = load_transition(row.to_json())
        kept = all(loaded.truth(task).state == row.truth(task).state for task in shape.tasks)
        if (
            not kept
            or loaded.before.state != row.before.state
            or shape.copy(row.after) != row.after
        ):
            yield "the state does not survive JSON: use lists, and dicts with text keys"
    except (TypeError, ValueError, RecursionError, NextstateError, msgspec.DecodeError) as error:
        yield f"the state is not a JSON value: {error}"
        return
    if shape.as_objects(row.before) == shape.as_objects(row.after) and shape.differences(
        "action", row.before, row.after
    ):
        yield "two different states give the same objects"
    for task, form in product(shape.tasks, ANSWER_FORMS):
        query, truth = row.query(task, form), row.truth(task)
        for name, state, right in (
            ("true", truth, True),
            ("copied", shape.given(query), not row.dynamic(task)),
        ):
            read = shape.parse(query, shape.answer_text(query, state))
            if bool(shape.differences(task, truth, read)) == right:
                yield f"the {name} answer to task {task}, as a {form}, gets the wrong verdict"
