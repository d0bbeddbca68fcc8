"""A row as a line of a log."""

from typing import Any

from msgspec import Struct

from nextstate.core.step import Step
from nextstate.core.transition import Transition

LOG_FORMAT = 1
"""Written as `log_format` in each line of our own. Users' logs have no such key."""


class LogLine(Struct, omit_defaults=True, gc=False):
    """Users' logs hold anything under these keys. None stands for a key that is left out.

    The keys after `log_format` count only beside it. With `history`, a text row stands alone. One
    that `goes_on` leaves out the state and the observation with which its world's last line ended.
    The last three hold what a user's log said in other columns: the run or session that the row's
    episode lies in, when the step was taken, and that the episode was truncated there.
    """

    world: Any = None
    episode: Any = None
    step: Any = None
    task: Any = None
    state: Any = None
    observation: Any = None
    action: Any = None
    next_state: Any = None
    next_observation: Any = None
    reward: Any = None
    done: Any = None
    messages: Any = None
    log_format: Any = None
    shape: Any = None
    state_id: Any = None
    history: Any = None
    goes_on: Any = None
    episode_group: Any = None
    time_order: Any = None
    cut_off: Any = None


def entry_of(row: Transition) -> LogLine:
    """All of a row, in a line that needs no other."""
    before, after, text = row.before, row.after, row.shape == "text"
    return LogLine(
        world=row.world,
        episode=row.episode or None,
        task=before.task_text or None,
        state=None if text else before.state,
        observation=before.state[-1]["observation"] if text else before.observation or None,
        action=row.action,
        next_state=None if text else after.state,
        next_observation=after.state[-1]["observation"] if text else after.observation or None,
        reward=after.reward,
        done=after.done,
        log_format=LOG_FORMAT,
        shape=row.shape,
        state_id=row.id,
        history=before.state if text else None,
    )


def row_of(entry: LogLine) -> Transition:
    """The row of a line that has its `shape`, `state_id` and what follows."""
    task, state, following = entry.task or "", entry.state, entry.next_state
    seen, reply = entry.observation or "", entry.next_observation or ""
    if entry.shape == "text":
        state = entry.history or [{"observation": seen}]
        following = [*state, {"action": entry.action, "observation": reply}]
    before = Step(state, 0, False, seen, None, task)
    after = Step(following, entry.reward or 0, bool(entry.done), reply, None, task)
    episode = entry.episode or ""
    return Transition(
        entry.world, entry.state_id, before, entry.action, after, entry.shape, episode
    )
