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

_Parts = tuple[list[Transition], list[Transition]]
"""Training rows, and held-out rows."""


class CallKind(NamedTuple):
    """`error` is empty for a call that succeeds."""

    tool: str
    error: str
    changes_state: bool


class Kinds:
    """What kind of step each of a world's rows is. That is slow to find, and often asked."""

    def __init__(self) -> None:
        self._dynamic: dict[int, bool] = {}
        self._calls: dict[int, CallKind] = {}

    def is_dynamic(self, row: Transition) -> bool:
        if row.id not in self._dynamic:
            self._dynamic[row.id] = row.dynamic()
        return self._dynamic[row.id]

    def of_call(self, row: Transition) -> CallKind:
        if row.id not in self._calls:
            judge = row.tool_judge()
            error = error_kind(row.action, judge.true_reply) if judge and judge.fails else ""
            changes_state = row.format.has_state and self.is_dynamic(row)
            self._calls[row.id] = CallKind(tool_name(row.action), error, changes_state)
        return self._calls[row.id]


class TrainingSplit(NamedTuple):
    """No two rows have the same input. The first rows of `training` differ the most in kind."""

    training: list[Transition]
    held_out: list[Transition]
    kinds: Kinds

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
        rows = grouped(self.training, self.kinds.is_dynamic)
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


def split_rows(dataset: Dataset, game: str, excluded: Exclusion) -> TrainingSplit:
    """About a quarter of the different steps are held out."""
    rng = random.Random(f"{dataset.seed} {game}")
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
    kinds = Kinds()
    if is_trace:
        held = _held_episodes(steps, kinds, dataset.rows, keys, rng)
        training, held_out = _split_calls(steps, kinds, held)
    elif dataset.rows.judge(game) != "state":
        training, held_out = _split_calls(steps, kinds, _spare(steps, kinds))
    else:
        training, held_out = _split_steps(steps, rng)
    held_out = rng.sample(held_out, min(len(held_out), MOST_HELD_OUT))
    return TrainingSplit(training[:MOST_TRAINING], held_out, kinds)


def _split_steps(steps: list[list[Transition]], rng: random.Random) -> _Parts:
    """Each kind of step is held out in proportion, so the figure is of the world's own mix."""
    steps = [
        step for alike in grouped(steps, lambda rows: _kind(rows[0])).values() for step in alike
    ]
    first = rng.randrange(ONE_IN)
    held_out = [row for step in steps[first::ONE_IN] for row in step]
    del steps[first::ONE_IN]
    kinds = sorted(grouped(chain(*steps), _kind).values(), key=len, reverse=True)
    verbs = grouped(kinds, lambda alike: verb_of(alike[0].action)).values()
    return list(in_turn(map(in_turn, verbs))), held_out


def _held_episodes(
    steps: list[list[Transition]],
    kinds: Kinds,
    store: Store,
    keys: Mapping[int, int],
    rng: random.Random,
) -> set[int]:
    """The ids of whole tasks, or else of episodes or their ends. No training row shows them.

    `keys` has the key of each row's input, also of those that repeat one of the `steps`.
    """
    rows = {row.id: row for row in chain(*steps)}
    paths = list(store.paths(steps[0][0].world))
    rng.shuffle(paths)
    episodes = [own for path in paths if (own := [rows[n] for n in path if n in rows])]
    tasks = grouped(episodes, lambda episode: store.task_of(episode[0])).values()
    ends = {row.id for episode in episodes for row in episode[::-1][: len(episode) // ONE_IN]}
    held = _spare([list(chain(*runs)) for runs in tasks], kinds) or _spare(episodes, kinds) or ends
    shown: set[int | None] = set()
    for path in paths:
        last = max((at for at, n in enumerate(path) if n in rows and n not in held), default=-1)
        shown.update(map(keys.get, path[: last + 1]))
    return {number for number in held if keys[number] not in shown}


def _spare(groups: Sequence[list[Transition]], kinds: Kinds) -> set[int]:
    """The ids of whole groups with about a quarter of the rows, and never the last of a kind."""
    counts = [Counter(map(kinds.of_call, group)) for group in groups]
    left = Counter(kind for own in counts for kind in own.elements())
    wanted = left.total() / ONE_IN
    held: set[int] = set()
    for group, own in zip(groups, counts, strict=True):
        if len(held) + len(group) / 2 <= wanted and all(left[k] > n for k, n in own.items()):
            held.update(row.id for row in group)
            left.subtract(own)
    return held


def _split_calls(steps: list[list[Transition]], kinds: Kinds, held: set[int]) -> _Parts:
    """The first training rows go round the tools until they have shown each kind of call."""
    rows = grouped(chain(*steps), lambda row: row.id in held)
    alike = grouped(rows[False], kinds.of_call)
    ranked = sorted(alike, key=lambda k: (not k.changes_state, bool(k.error), -len(alike[k])))
    order = in_turn(grouped(ranked, lambda kind: kind.tool).values())
    return list(in_turn(alike[kind] for kind in order)), rows.get(True, [])


def _kind(row: Transition) -> Hashable:
    changes = row.format.differences("full", row.before, row.after)
    score = row.format.progress(row.after).score
    earned = score if score % 1 == 0 else None
    return verb_of(row.action), frozenset(change.key for change in changes), earned
