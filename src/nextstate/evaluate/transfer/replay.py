"""Making a simulated episode's calls in the real world, and finding where the two differ."""

from collections.abc import Iterable, Sequence
from copy import deepcopy

from msgspec import structs

from nextstate.core.chance import Chance
from nextstate.core.differences import Difference, as_errors
from nextstate.core.json_values import Json, walk
from nextstate.core.step import Step
from nextstate.core.tools.aliases import Aliases
from nextstate.core.tools.calls import as_call
from nextstate.core.tools.criteria import Criteria
from nextstate.core.tools.open_values import Open
from nextstate.core.tools.replies import is_error, reply_value
from nextstate.core.tools.verdict import ToolJudge
from nextstate.core.transition import Transition
from nextstate.data.hidden.episode import Exchange, open_values, survey
from nextstate.envs.world import World
from nextstate.evaluate.episodes.comparison import EXCERPTS
from nextstate.evaluate.transfer.stored import CallRecord
from nextstate.util.errors import WorldError
from nextstate.util.generic import both_ends, first_few

_REPLY_CHARS = 4000
DRAWS = 100
"""The most that are tried for one call."""


def record_of(row: Transition) -> CallRecord:
    return CallRecord(row.action, both_ends(row.format.observation(row.after), _REPLY_CHARS))


class Replay:
    """Goes forward from a real `start`. `at` is its last step, and `rows` its real transitions.

    The simulator was never told the real open values. So its own ids stand for the real ones, and
    any other value that was open once stays open.

    A call with chance is made again with other draws until it gives the simulator's outcome. So the
    replay has the simulator's luck, and differs only where that outcome did not prove possible.
    """

    def __init__(self, world: World, variant: int, start: Step, seed: str) -> None:
        self._world, self._variant, self._seed = world, variant, seed
        self._criteria = world.criteria or Criteria("both" if world.format.has_state else "reply")
        self._goes_back = True
        """False once the world has failed to, as one that makes up ids or times does."""
        self._begin(start)

    def _begin(self, start: Step) -> None:
        self.at = start
        self.rows: list[Transition] = []
        self.first_divergence: Transition | None = None
        self._followed: list[tuple[Transition, str, bool]] = []
        """Each simulated step, the seed of its real call, and whether the two differed."""
        self._aliases = Aliases()
        self._generated: set[object] = set()
        self._hidden: set[tuple[str, object]] = set()
        """Without a state: the keys and values that were open in earlier replies."""

    def align(self, other: Step) -> None:
        """Pair the generated values of the start with those of another start of its variant."""
        world = self._world
        if world.format.has_state:
            row = Transition(world.name, 0, Step(None), None, self.at, world.shape)
            judge = ToolJudge(row, self._criteria)
            judge.with_open_values(other)
            self._learn(judge)

    def follow(self, simulated: Transition) -> CallRecord:
        """Make one call for real. Raises `WorldError` if the world fails."""
        seed = f"{self._seed} {len(self.rows)}"
        return self._follow(simulated, (f"{seed} {n}" if n else seed for n in range(DRAWS)))

    def _follow(self, simulated: Transition, seeds: Iterable[str]) -> CallRecord:
        world, record = self._world, record_of(simulated)
        if not world.can_continue(self.at):
            return record
        before, hidden, action = self.at, self._hidden, self._real_action(simulated.action)
        for attempt, seed in enumerate(seeds):
            with Chance(seed) as chance:
                if not attempt:
                    self.at = world.step(before, action)
                elif not self._stepped_again(before, action):
                    self._start_again(simulated)
                    before, hidden = self.at, self._hidden
                    action = self._real_action(simulated.action)
                    self.at = world.step(before, action)
            real = Transition(world.name, 0, before, action, self.at, world.shape).without_memory()
            self.rows.append(real)
            self._hidden = set(hidden)
            real = structs.replace(real, criteria=self._criteria_of_last())
            judge = self._judge(real)
            wrong = judge.differences("full", simulated.after)
            if not chance.drawn or self._has_same_luck(wrong):
                break
        self._aliases.keep(action)
        self._learn(judge)
        if self._aliases.count_on(wrong):
            judge = self._judge(real)
            wrong = judge.differences("full", simulated.after)
        self._followed.append((simulated, seed, bool(wrong)))
        record = structs.replace(record, real=record_of(real).reply, chance=chance.drawn)
        if not wrong:
            return record
        self.first_divergence = self.first_divergence or real
        judges_replies = self._criteria.judge != "state"
        return structs.replace(
            record,
            reply_class=judge.reply_verdict(simulated.after).kind if judges_replies else "right",
            errors=first_few(as_errors(wrong, EXCERPTS), 5),
        )

    def _stepped_again(self, before: Step, action: Json) -> bool:
        """Whether the world could go back, and take the last step once more."""
        self.rows.pop()
        if self._goes_back:
            try:
                self.at = self._world.step(before, action)
            except WorldError:
                self._goes_back = False
        return self._goes_back

    def _start_again(self, simulated: Transition) -> None:
        """Follow the earlier calls with their draws in a new episode, which has its own ids."""
        world, followed = self._world, self._followed
        world.release(self.at)
        self._begin(world.start(self._variant))
        self.align((followed[0][0] if followed else simulated).before)
        for row, seed, differed in followed:
            if bool(self._follow(row, [seed]).errors) != differed:
                raise WorldError(f"{world.name} cannot go back: the same calls led elsewhere.")

    def _has_same_luck(self, wrong: Sequence[Difference]) -> bool:
        """Once the states have parted, no draw can join them, so only the reply tells."""
        if self.first_divergence:
            return not any(each.key.startswith("reply") for each in wrong)
        return not wrong or bool(deepcopy(self._aliases).count_on(wrong))

    def _real_action(self, action: Json) -> Json:
        call = as_call(action)
        assert call
        return {"name": call.name, "arguments": self._aliases.inverse().value(call.arguments)}

    def _judge(self, real: Transition) -> ToolJudge:
        row = self._aliases.row(real)
        return ToolJudge(row, row.criteria or self._criteria, frozenset(self._generated))

    def _learn(self, judge: ToolJudge) -> None:
        self._aliases.add(judge.bindings)
        self._generated |= judge.generated - {true for true, _ in judge.bindings}

    def _criteria_of_last(self) -> Criteria:
        """Without a state, the episode so far decides what is open in a reply."""
        if self._world.format.has_state:
            return self._criteria
        exchanges = [self._exchange(row) for row in self.rows]
        *_, opens = open_values(exchanges, survey([exchanges]))
        values = list(walk(reply_value(exchanges[-1].reply)))
        leaves = {path: (key, v) for path, key, v in values if not isinstance(v, dict | list)}
        paths = {each.path for each in opens}
        again = [Open(p) for p, leaf in leaves.items() if leaf in self._hidden and p not in paths]
        unaliased = (each.path for each in opens if each.kind in ("value", "text"))
        self._hidden.update(leaves[path] for path in unaliased if path in leaves)
        return structs.replace(self._criteria, opens=(*opens, *again))

    def _exchange(self, row: Transition) -> Exchange:
        call, reply = as_call(row.action), row.format.observation(row.after)
        assert call
        told = [{"role": "user", "content": row.before.task_text}] if row is self.rows[0] else []
        return Exchange(
            told, call, reply, row.after.error or is_error(reply, self._criteria.errors)
        )
