"""Results that different releases judged, which must not be compared as they stand."""

from collections.abc import Iterable

from nextstate.envs.registry import own_names
from nextstate.evaluate.episodes.records import Plan, Rollout
from nextstate.evaluate.episodes.stored import StoredEpisodes
from nextstate.evaluate.one_step.stored import StoredRun

_LAST_FOR_GAMES = 2
"""The last `JUDGE` that bears on the built-in games, whose numbers are neither huge nor tiny."""


def judged_unlike(runs: Iterable[StoredRun]) -> bool:
    """Whether some runs have verdicts of different versions. A run holds only one."""
    firsts = (next(run.records(), None) for run in runs)
    return len({record.judge for record in firsts if record}) > 1


def run_warnings(run: StoredRun, anew: bool) -> list[str]:
    """The warnings of a run that is read with its stored verdicts, or is judged `anew`."""
    if not (anew and run.older_verdicts):
        return run.warnings
    return [
        *run.about.warnings,
        "An older release stored this run. It is judged anew here, to compare with newer runs, "
        f"which changes {run.older_verdicts:,} of its verdicts.",
    ]


def episode_version(run: StoredEpisodes, episode: Rollout | Plan) -> int:
    """Equal for episodes whose verdicts compare. An episode cannot be judged anew."""
    if run.about.setting == "games" and episode.game in own_names():
        return min(episode.judge, _LAST_FOR_GAMES)
    return episode.judge
