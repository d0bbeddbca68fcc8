"""Where a stored run's rows and episodes are from, which says how many are independent."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from nextstate.data.origins import ORIGINS_FILE, UNNAMED, Origin, origins
from nextstate.evaluate.episodes.records import Plan, Rollout
from nextstate.evaluate.one_step.stored import StoredRun
from nextstate.util.files import digest, read_json

_KNOWN = WeakKeyDictionary[StoredRun, dict[str, dict[int, Origin]]]()


def run_origins(run: StoredRun, world: str) -> dict[int, Origin]:
    """Those of a world's rows, by id: as stored beside a sample, or else from the run's rows."""
    if run not in _KNOWN:
        path = run.folder / ORIGINS_FILE
        _KNOWN[run] = read_json(path, dict[str, dict[int, Origin]]) if path.exists() else {}
    if world not in _KNOWN[run]:
        _KNOWN[run][world] = origins(run.rows, world)
    return _KNOWN[run][world]


def lacks_origins(run: StoredRun) -> bool:
    """Whether an earlier release kept some rows of a log that was out of order, and no more."""
    if (run.folder / ORIGINS_FILE).exists() or len(run.rows) == run.about.source_rows:
        return False
    firsts = sum(row.episode == f"{UNNAMED}{row.id}" for row in run.rows)
    return 2 * firsts > len(run.rows)


def episode_starts(episodes: Sequence[Rollout | Plan]) -> dict[tuple[str, int], str]:
    """For each world and variant, a name that those share which begin alike.

    An earlier release stored no start. Its variants count as alike if they went alike.
    """
    if all(episode.start_id for episode in episodes):
        return {(episode.game, episode.variant): episode.start_id for episode in episodes}
    # The solver's episode comes last and stands, since random play differs even from one start.
    in_order = sorted(episodes, key=lambda episode: episode.key[2] == "solver")
    return {(episode.game, episode.variant): _course(episode) for episode in in_order}


def _course(episode: Rollout | Plan) -> str:
    if isinstance(episode, Plan):
        steps, calls = episode.steps, episode.calls
    elif episode.length == 1 and episode.episode.startswith(UNNAMED):
        return ""  # One row of an unknown episode.
    else:
        steps, calls = episode.steps[: episode.solver_steps or None], 0
    real = [(step.command, step.observation, step.changes) for step in steps]
    return digest([episode.task_text, calls, real])
