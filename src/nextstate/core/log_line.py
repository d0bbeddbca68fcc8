"""A row as a line of a log."""

from typing import Any

from msgspec import Struct, json

LOG_FORMAT = 1
"""Written as `log_format` in each line of our own. Users' logs have no such key."""


class LogLine(Struct, omit_defaults=True, gc=False):
    """Users' logs hold anything under these keys. None stands for a key that is left out.

    The keys after `log_format` count only beside it. With `history`, a text row stands alone. One
    that `goes_on` leaves out the state and the observation with which its world's last line ended.
    The next three hold what a user's log said in other columns: the run or session that the row's
    episode lies in, when the step was taken, and that the episode was truncated there.
    A row of a sample has the `criteria` that its whole log gave it.

    `error` marks a tool's reply as one. `told` lists the system's and the user's messages since the
    call before, as `{"role", "content"}`. `tools` are the world's schemas, on any of its lines.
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
    error: Any = None
    log_format: Any = None
    shape: Any = None
    state_id: Any = None
    history: Any = None
    goes_on: Any = None
    episode_group: Any = None
    time_order: Any = None
    cut_off: Any = None
    told: Any = None
    criteria: Any = None
    tools: Any = None


decode_line = json.Decoder(LogLine).decode
