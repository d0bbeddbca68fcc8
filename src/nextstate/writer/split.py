"""Splitting a world's rows into those that a program is made from, and those held out."""

import random
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple, Self

from msgspec import structs

from nextstate.core.actions import verb_of
from nextstate.core.tools.calls import error_kind, tool_name
from nextstate.core.transition import Transition
from nextstate.data.dataset import Dataset
from nextstate.data.exclusion import Exclusion
from nextstate.data.store import Store
from nextstate.learner.record import TrainingRecord, TrainingRecorder
from nextstate.util.errors import NextstateError
from nextstate.util.generic import grouped, in_turn

MOST_READ = 20_000
MOST_TRAINING = 2000
MOST_HELD_OUT = 1000
ONE_IN = 4


class TrainingSplit(NamedTuple):
    """No two rows have the same input. The first rows of `training` differ the most in kind."""

    training: list[Transition]
    held_out: list[Transition]

    @property
    def replies(self) -> bool:
        """Whether replies are judged."""
        return self.training[0].judged_on("full") != "state"

    def without(self, seen: TrainingRecord) -> Self:
        """Without the held-out rows that an earlier program was written from."""
        unseen = [row for row in self.held_out if not seen.has_row(row, "full")]
        return self._replace(held_out=unseen)

    def examples(self, count: int) -> list[Transition]:
        """Varied training rows. Nothing changes in a quarter of them, if there are such rows."""
        if self.replies:
            return self.training[:count]
        rows = grouped(self.training, Transition.dynamic)
        dynamic = rows.get(True, [])
        static = rows.get(False, [])[: max(count // 4, count - len(dynamic))]
        return dynamic[: count - len(static)] + static

    def record(self, source: str, earlier: TrainingRecord | None) -> TrainingRecord:
        """So that a run can tell when it judges the program on the same inputs."""
        recorder = TrainingRecorder(Exclusion())
        for row in self.training:
            recorder(row)
        record = structs.replace(recorder.record(), source=source)
        return record.including(earlier) if earlier else record


class CallKind(NamedTuple):
    """`error` is empty for a call that succeeds."""

    tool: str
    error: str
    changes_state: bool


def call_kind(row: Transition) -> CallKind:
    judge = row.tool_judge()
    error = error_kind(row.action, judge.true_reply) if judge and judge.fails else ""
    return CallKind(tool_name(row.action), error, row.format.has_state and row.dynamic())


def split_rows(dataset: Dataset, game: str, excluded: Exclusion, seed: int) -> TrainingSplit:
    """About a quarter of the different steps are held out."""
    rng = random.Random(f"{seed} {game}")
    numbers = sorted(dataset.rows.ids(game))
    is_trace = not dataset.rows.format(game).has_state
    if is_trace:  # A row shows the earlier replies of its episode.
        numbers = sorted(set(numbers).difference(excluded.revealed_in(dataset.rows, game)))
    distinct: dict[int, dict[Hashable, Transition]] = {}
    keys: dict[int, int] = {}
    for number in sorted(rng.sample(numbers, min(len(numbers), MOST_READ))):
        row = dataset.rows[game, number]
        if key := excluded.allowed(row).get("action"):
            goal = row.before.task_text, row.format.progress(row.before)
            distinct.setdefault(key, {}).setdefault(goal, row)
            keys[number] = key
    if len(distinct) < ONE_IN:
        raise NextstateError(
            f"{game} has too few different steps to hold any out: {len(distinct)}, and at least "
            f"{ONE_IN} are needed."
        )
    # Rows that differ only in their task or progress stay on one side.
    steps = rng.sample([list(by_goal.values()) for by_goal in distinct.values()], len(distinct))
    if is_trace:
        training, held_out = _split_episodes(steps, dataset.rows, keys, rng)
    elif dataset.rows.judge(game) != "state":
        training, held_out = _split_calls(steps, _spare(steps))
    else:
        training, held_out = _split_steps(steps, rng)
    held_out = rng.sample(held_out, min(len(held_out), MOST_HELD_OUT))
    return TrainingSplit(training[:MOST_TRAINING], held_out)


def _split_steps(steps: list[list[Transition]], rng: random.Random) -> TrainingSplit:
    """Each kind of step is held out in proportion, so the figure is of the world's own mix."""
    steps = [
        step for alike in grouped(steps, lambda rows: _kind(rows[0])).values() for step in alike
    ]
    first = rng.randrange(ONE_IN)
    held_out = [row for step in steps[first::ONE_IN] for row in step]
    del steps[first::ONE_IN]
    kinds = sorted(grouped(chain(*steps), _kind).values(), key=len, reverse=True)
    verbs = grouped(kinds, lambda alike: verb_of(alike[0].action)).values()
    return TrainingSplit(list(in_turn(map(in_turn, verbs))), held_out)


def _split_episodes(
    steps: list[list[Transition]], store: Store, keys: Mapping[int, int], rng: random.Random
) -> TrainingSplit:
    """Whole tasks are held out, or else episodes or their ends. No training row shows them.

    `keys` has the key of each row's input, also of those that repeat one of the `steps`.
    """
    rows = {row.id: row for row in chain(*steps)}
    paths = list(store.paths(steps[0][0].world))
    rng.shuffle(paths)
    episodes = [own for path in paths if (own := [rows[n] for n in path if n in rows])]
    tasks = grouped(episodes, lambda episode: store.task_of(episode[0])).values()
    ends = {row.id for episode in episodes for row in episode[::-1][: len(episode) // ONE_IN]}
    held = _spare([list(chain(*runs)) for runs in tasks]) or _spare(episodes) or ends
    shown: set[int | None] = set()
    for path in paths:
        last = max((at for at, n in enumerate(path) if n in rows and n not in held), default=-1)
        shown.update(map(keys.get, path[: last + 1]))
    return _split_calls(steps, {number for number in held if keys[number] not in shown})


def _spare(groups: Sequence[list[Transition]]) -> set[int]:
    """The ids of whole groups with about a quarter of the rows, and never the last of a kind."""
    kinds = [Counter(map(call_kind, group)) for group in groups]
    left = Counter(kind for own in kinds for kind in own.elements())
    wanted = left.total() / ONE_IN
    held: set[int] = set()
    for group, own in zip(groups, kinds, strict=True):
        if len(held) + len(group) / 2 <= wanted and all(left[k] > n for k, n in own.items()):
            held.update(row.id for row in group)
            left.subtract(own)
    return held


def _split_calls(steps: list[list[Transition]], held: set[int]) -> TrainingSplit:
    """The first training rows go round the tools until they have shown each kind of call."""
    rows = grouped(chain(*steps), lambda row: row.id in held)
    alike = grouped(rows[False], call_kind)
    kinds = sorted(alike, key=lambda k: (not k.changes_state, bool(k.error), -len(alike[k])))
    order = in_turn(grouped(kinds, lambda kind: kind.tool).values())
    return TrainingSplit(list(in_turn(alike[kind] for kind in order)), rows.get(True, []))


def _kind(row: Transition) -> Hashable:
    changes = row.format.differences("full", row.before, row.after)
    score = row.format.progress(row.after).score
    earned = score if score % 1 == 0 else None
    return verb_of(row.action), frozenset(change.key for change in changes), earned
