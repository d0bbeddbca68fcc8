"""Finding out, by playing, whether a world is random or cannot be restored."""

import time
from collections.abc import Hashable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from functools import cached_property

from msgspec import UNSET, structs

from nextstate.core.actions import action_key, action_text
from nextstate.core.chance import Chance
from nextstate.core.json_values import Json, walk
from nextstate.core.step import Step
from nextstate.envs.checked import CheckedWorld
from nextstate.envs.random_play import RandomPlay
from nextstate.envs.replay import History, ReplayWorld
from nextstate.envs.world import World
from nextstate.util.errors import NextstateError, WorldError
from nextstate.util.files import digest

_WALK, _THOROUGH, _STEPS = 20, 120, 600
"""Steps in a walk, in all the walks that are played again, and in all the walks."""
_STARTS = 6
_SECONDS = 1.5
"""Of CPU, or ten times as many by the clock. A slow world gets fewer walks."""


def unsteady_warnings(episodes: int) -> list[str]:
    """The warning, if any, for so many episodes that went otherwise when played again."""
    if not episodes:
        return []
    return [
        f"Episodes that went otherwise when they were played again: {episodes:,}. The world is "
        "random now and then, or cannot always be restored, so an error or a false win there may "
        "be chance."
    ]


def guarded(world: CheckedWorld, *, examine: bool) -> World:
    """The world in a form that can go back to a state.

    To `examine` it takes many steps, and gives its `warnings`. Otherwise it takes only the steps
    that are asked of it.
    """
    first, *others = starts = [world.start(0) for _ in range(_STARTS)]
    if all(world.agree(first, other) for other in others):  # It may come from a file of data.
        fields = structs.asdict(first.without_observation_or_memory())
        del fields["error"]  # Stored runs know a world by a hash without it.
        world.source += digest(fields)
    if examine:
        return _examined(world, starts)
    _check_unordered(world, starts, played=False)
    return _Unexamined(world)


def _examined(world: CheckedWorld, starts: list[Step]) -> World:
    with Chance() as chance:
        found = _Examination(world)
    world.has_chance = chance.drawn and not found.random
    _check_unordered(world, [*starts, *found.outcomes.values()], played=True)
    safe = ReplayWorld(world, bool(found.random)) if found.random or found.stateful else world
    safe.warnings = list(found.warnings())
    return safe


class _Unexamined(ReplayWorld):
    """It may keep its state in itself, so going back means playing the episode again.

    Only the oracle steps from a state that was not played to, and that needs the examination.
    """

    inner: CheckedWorld
    _replays_after_error = False

    @cached_property
    def _safe(self) -> World:
        return _examined(self.inner, [self.inner.start(0)])

    def step(self, at: Step, action: Json) -> Step:
        with self.lock:
            if isinstance(at.memory, History):
                return super().step(at, action)
            self._now = None
            return self._safe.step(at, action)


class _Examination:
    """Each of `random`, `stateful` and `hidden` is the evidence for that finding, or empty."""

    def __init__(self, world: CheckedWorld) -> None:
        self._world = world
        self.random = self.stateful = self.hidden = ""
        self.outcomes: dict[Hashable, Step] = {}
        self._began = time.process_time(), time.monotonic()
        steps = number = 0
        while steps < _STEPS and not self.random and (number < 2 or not self._late()):
            steps += 1
            with suppress(WorldError):  # It will be reported where it matters.
                steps += self._walk(number, thorough=steps < _THOROUGH)
            number += 1

    def warnings(self) -> Iterator[str]:
        name = self._world.name
        if self.random:
            yield (
                f"{name} is random: {self.random}. A simulator is judged against one draw of it, "
                "so an error or a false win may be chance, and no simulator can be sure of 100%. "
                "Draw its chance from `at.rng` to have it seeded."
            )
            return
        if self.stateful:
            yield (
                f"{name} cannot be restored: {self.stateful}, as when `step` changes `self` or its "
                "memory. To go back, it is played again from the start, which is right but slow. "
                "`commands` and `won` must go by the state that they are given, or plans will fail."
            )
        if self.hidden:
            yield (
                f"{name} is random, or its states are incomplete: {self.hidden}. Only `oracle` "
                "sees what decides this, so another simulator's error or false win may be chance."
            )

    def _late(self) -> bool:
        used, passed = time.process_time() - self._began[0], time.monotonic() - self._began[1]
        return max(used, passed / 10) > _SECONDS

    def _walk(self, number: int, thorough: bool) -> int:
        """Play one episode, note the outcome of each step, and return how many it had."""
        world, play = self._world, RandomPlay(f"examine {number}")
        variant = number % (world.variants or number + 1)
        lookahead = thorough and number % 2 == 1 and not self.stateful
        path = [world.start(variant)]
        actions: list[Json] = []
        while len(actions) < _WALK and not path[-1].done:
            if len(actions) > 2 and self._late():
                break
            action = play.action(world, path[-1], lookahead=lookahead)
            if action is UNSET:
                break
            actions.append(action)
            path.append(world.step(path[-1], action))
        if lookahead:
            path = world.replay(variant, actions)
        if thorough:
            self._play_again(variant, actions, path)
        for before, action, after in zip(path, actions, path[1:], strict=False):
            key = world.format.canonical(before.state), before.task_text, action_key(action)
            if not world.agree(self.outcomes.setdefault(key, after), after) and not self.hidden:
                self.hidden = f"{_quoted(action)} had two outcomes in equal states"
        return len(actions)

    def _play_again(self, variant: int, actions: list[Json], path: list[Step]) -> None:
        """Forwards from the start, to find chance, and then each step on its own, last first."""
        world = self._world
        again, offered = [world.start(variant)], []
        if not world.agree(path[0], again[0]):
            self.random = f"variant {variant} started in two different ways"
            return
        for action, expected in zip(actions, path[1:], strict=False):
            offered.append(self._offered(again[-1]))
            again.append(world.step(again[-1], action))
            if not world.agree(expected, again[-1]):
                self.random = (
                    f"{_quoted(action)} had two outcomes after the same start and commands"
                )
                return
        world.start((variant + 1) % (world.variants or variant + 2))
        if self.stateful:
            return
        for number in reversed(range(len(offered))):
            before, action = again[number], actions[number]
            with suppress(WorldError):
                same_offer = self._offered(before) == offered[number]
                if same_offer and world.agree(world.step(before, action), again[number + 1]):
                    continue
            self.stateful = f"{_quoted(action)} went otherwise when taken again from a position"
            return

    def _offered(self, at: Step) -> set[Hashable]:
        return set(map(action_key, self._world.commands(at)))


def _quoted(action: Json) -> str:
    return f"{action_text(action)!r:.80}"


def _check_unordered(world: CheckedWorld, steps: list[Step], *, played: bool) -> None:
    """Refuse a key that the states lack, unless the environment itself declares it.

    If the world was not `played`, a later state may bring the key. Then it is refused only if it
    looks like a misspelling.
    """
    if not world.undeclared_keys:
        return
    entries = [(key, value) for step in steps for _, key, value in walk(step.state) if key]
    lists = {key for key, value in entries if isinstance(value, list)}
    for key in sorted(world.undeclared_keys - {key for key, _ in entries}):
        close = get_close_matches(key, lists - world.undeclared_keys, n=1)
        if not (close or played):
            continue
        known = ", ".join(sorted(lists)) or "none"
        hint = f"Did you mean {close[0]!r}?" if close else f"Keys with lists: {known}."
        raise NextstateError(
            f"--unordered: no state that {world.name} has shown has the key {key!r}. {hint} "
            "If the key comes later in an episode, name it in the Environment's `unordered`."
        )
