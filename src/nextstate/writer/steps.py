"""A row as the prompts for a program show it, in Python's spelling."""

import msgspec

from nextstate.core.formats.text import ERROR_MARK, Turns
from nextstate.core.tools.calls import as_call
from nextstate.core.tools.replies import reply_value
from nextstate.core.transition import Transition
from nextstate.simulators.conventions import convention_for
from nextstate.util.generic import both_ends
from nextstate.writer import texts
from nextstate.writer.excerpts import Clues, excerpt, words


def describe_step(row: Transition) -> str:
    """A large next state is shown as a diff."""
    query = row.query()
    state = f"state = {_as_builtins(convention_for(row.shape).argument(query))!r}"
    return _with_outcome(_with_action(state, row), row)


def describe_call(row: Transition) -> str:
    """With its reply, and without the parts of a large state or episode that it does not touch."""
    call, reply = as_call(row.action), row.format.observation(row.after)
    clues = Clues(words(call.arguments if call else row.action), words(reply_value(reply)))
    if row.format.has_state:
        text = _with_action(f"state = {_shown(row.before.state, row.after.state, clues)}", row)
        if row.judged_on("full") == "both":
            text = _with_outcome(text, row)
    else:
        earlier = _calls(row.before.state)
        shown = _shown(earlier, earlier[:-1], clues)  # So the latest call counts as touched.
        text = _with_action(texts.EARLIER.format(calls=shown), row)
    return _with_reply(text, row, texts.LONGEST_TEXT)


def describe_briefly(row: Transition) -> str:
    """Only the call and its reply."""
    action = both_ends(repr(row.action), texts.BRIEF_TEXT)
    return _with_reply(f"action = {action}", row, texts.BRIEF_TEXT)


def _with_reply(given: str, row: Transition, most: int) -> str:
    reply = row.format.observation(row.after)
    reply = both_ends(ERROR_MARK + reply if row.after.error else reply, most)
    judge = row.tool_judge()
    wording = texts.OPEN_REPLY if judge and judge.open_values() else texts.REPLY
    return wording.format(given=given, reply=reply)


def _calls(turns: Turns) -> list[object]:
    return [
        {"action": each["action"], "reply": each["observation"]}
        for each in turns
        if "action" in each
    ]


def _shown(value: object, after: object, clues: Clues) -> str:
    whole = repr(value)
    return whole if len(whole) <= texts.LARGE_STATE else excerpt(value, after, clues)


def _with_action(state: str, row: Transition) -> str:
    given = f"{state}\naction = {row.action!r}"
    task = row.query().task_text
    return f"{given}\ntask = {task!r}" if task else given


def _with_outcome(given: str, row: Transition) -> str:
    query, after = row.query(), row.after
    if convention_for(row.shape).returns_tuple and len(repr(after.state)) <= texts.SMALL_STATE:
        wording = texts.WHOLE if query.judge == "state" else texts.WHOLE_AND_REPLY
        return wording.format(given=given, result=(after.state, after.reward, after.done))
    changes = row.format.answer(query.replace(judge="state"), after)
    return texts.CHANGED.format(given=given, result=_as_builtins(changes))


def _as_builtins(value: object) -> object:
    return msgspec.json.decode(msgspec.json.encode(value))
