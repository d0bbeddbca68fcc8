"""Letting an agent play one episode, and telling its faults from those of the world."""

from collections.abc import Mapping
from typing import Any

from nextstate.agents.episode import AgentView, Episode
from nextstate.agents.registry import Agent, EndedEarly
from nextstate.evaluate.transfer.stored import Ending
from nextstate.util.errors import NextstateError, failure_in
from nextstate.util.parallel import check_stop


class _EpisodeOver(BaseException):
    """It ends the agent's turn, even if the agent tries again after any `Exception`."""


def play(agent: Agent, episode: Episode, key: str, max_calls: int) -> tuple[Ending, str]:
    """How the agent ended, and why if it did not finish.

    What a call raised is raised again here, even if the agent caught it.
    """
    calls = 0
    failures: list[Exception] = []

    def call(name: str, arguments: Mapping[str, Any] | None = None) -> str:
        nonlocal calls
        calls += 1
        if failures or calls > max_calls:
            raise _EpisodeOver
        try:
            check_stop()
            return episode.call(name, arguments)
        except Exception as error:
            failures.append(error)
            raise _EpisodeOver from None

    view, crash = AgentView(episode), ""
    view.call = call
    try:
        agent.play(view, key)
    except _EpisodeOver:
        pass
    except EndedEarly as cause:
        return "ended_early", str(cause)
    except NextstateError as error:
        failures.append(error)
    except (Exception, SystemExit, BaseExceptionGroup) as error:
        crash = failure_in(agent.name, error)
    if failures:
        raise failures[0]
    if calls > max_calls:
        return "too_many_calls", ""
    return ("crashed" if crash else "finished"), crash
