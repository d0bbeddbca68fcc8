"""The tree of real steps that one exploration has taken."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from msgspec import UNSET, Struct, structs

from nextstate.core.json_values import Json
from nextstate.core.step import Step
from nextstate.core.transition import Transition
from nextstate.envs.commands import CommandTable
from nextstate.envs.world import World
from nextstate.learner.exploration.features import FeatureIndex, Menu, Move, StateFeatures
from nextstate.util.parallel import check_stop

_SPARE_OBJECTS = 5
_COMMANDS_PER_REUSE = 20


class Settings(NamedTuple):
    """The defaults are for facts and JSON, where a rare state is a poorer guide to a win."""

    search_effort: int = 3
    """Multiplies the budget of the searches for a win."""
    scan_rate: float = 0.3
    """When guesses have no effect, the chance of trying all of one verb's commands."""
    plays_past_end: bool = False
    reuses_menus: bool = False
    """Whether to list commands less often, as that is slower than checking one."""
    fallback_commands: tuple[str, ...] = ()
    """What is tried where nothing is on offer. The empty command lets time pass."""


SETTINGS = {
    "objects": Settings(
        search_effort=1,
        scan_rate=0.02,
        plays_past_end=True,
        reuses_menus=True,
        fallback_commands=("",),
    )
}


class Node(Struct, eq=False):
    """A state, and the step that led to it. It `worked` if its command made a difference."""

    position: Step
    variant: int
    features: StateFeatures
    parent: "Node | None" = None
    move: Move | None = None
    depth: int = 0
    taken: Transition | None = None
    worked: bool = False
    changes: list[int] = []
    tick_changes: list[int] = []
    menu: Menu | None = None
    listed: bool = False
    """Whether `menu` is exactly this state's."""
    key: int | None = None

    @property
    def over(self) -> bool:
        return self.position.done

    def path(self) -> list["Node"]:
        """The steps from the start."""
        nodes, node = [], self
        while node.parent is not None:
            nodes.append(node)
            node = node.parent
        return nodes[::-1]


class Tree:
    """Takes and counts the real steps. Only this class calls the world's `transition`."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.settings = SETTINGS.get(world.shape, Settings())
        self.index = FeatureIndex()
        self.steps = 0
        self.table = CommandTable()
        self._starts: dict[int, Node] = {}
        self._latest: dict[Hashable, tuple[Menu, int]] = {}

    def start(self, variant: int) -> Node:
        if variant not in self._starts:
            position = self.world.start(variant)
            objects = self.world.format.as_objects(position)
            features = self.index.features(objects, {item.name: item for item in objects})
            self._starts[variant] = Node(position, variant, features)
        return self._starts[variant]

    def commands(self, node: Node) -> list[str]:
        """The actions on offer, as text."""
        return self.table.commands(self.world.commands(node.position))

    def menu(self, node: Node, *, exact: bool = False) -> Menu:
        """The commands on offer.

        With `reuses_menus`, and unless it must be `exact`, a long menu also serves the next few
        states with the same objects. Then `offers` checks each command.
        """
        if node.menu is not None and (node.listed or not exact):
            return node.menu
        key = node.variant, frozenset(node.features.by_name)
        menu, uses = self._latest.get(key, (None, 0))
        may_reuse = self.settings.reuses_menus and not exact
        if not (menu and may_reuse and uses * _COMMANDS_PER_REUSE < len(menu.by_command)):
            commands = self.commands(node) if self.world.can_continue(node.position) else []
            menu = self.index.menu(
                commands or self.settings.fallback_commands, node.features.by_name
            )
            node.listed = True
            uses = 0
        node.menu = menu
        self._latest[key] = menu, uses + 1
        return menu

    def move(self, node: Node, command: str) -> Move:
        return self.index.move(command, node.features.by_name)

    def offers(self, node: Node, move: Move) -> bool:
        """Whether a command is really on offer."""
        menu = self.menu(node)
        if node.listed:
            return move.command in menu.by_command
        return self.world.offers(node.position, self.table.action(move.command))

    def key(self, node: Node) -> int:
        if node.key is None:
            state = self.world.format.unchanged(node.position).without_memory()
            node.key = hash((state, state.task_text))
        return node.key

    def step(self, node: Node, move: Move) -> Node:
        check_stop()
        self.steps += 1
        state_format = self.world.format
        taken = self.world.transition(node.position, self.table.action(move.command))
        still, acted, after = taken.before, taken.truth("action"), taken.after
        found = {
            "action": state_format.differences("action", still, acted),
            "tick": state_format.differences("action", acted, after) if acted is not after else [],
            "score": state_format.differences("score", still, after),
        }
        child = Node(after, node.variant, node.features, node, move, node.depth + 1, taken)
        if found["action"] or found["tick"]:
            child.features = self.index.features(
                state_format.as_objects(after), self._starts[node.variant].features.by_name
            )
        elif not found["score"]:
            child.menu, child.listed, child.key = node.menu, node.listed, node.key
        states = child.features, node.features
        changes = {phase: self.index.changes(phase, f, *states) for phase, f in found.items() if f}
        child.changes = list(chain(*changes.values()))
        child.tick_changes = changes.get("tick", [])
        child.worked = bool(found["action"] or (found["score"] and not found["tick"]))
        return child

    def first_working(self, node: Node, commands: Iterable[str]) -> str | None:
        """The first command that changes the state."""

        def counted() -> Iterator[Json]:
            for command in commands:
                self.steps += 1
                yield self.table.action(command)

        found = self.world.first_working(node.position, counted())
        return None if found is UNSET else self.table.commands([found])[0]

    def dead_end(self, node: Node) -> bool:
        """Whether play should stop after a step.

        It stops after a change that no state shows, since no row could explain what follows. It
        also stops where a world has created so many objects that it gets slow.
        """
        assert node.parent
        unseen = node.parent.position.memory is None and node.position.memory is not None
        size = self.start(node.variant).features.size
        crowded = node.features.size > max(size + _SPARE_OBJECTS, 1.5 * size)
        return crowded or (unseen and node.features is node.parent.features)

    def row(self, node: Node, number: int = 0) -> Transition:
        """The step that led to a node."""
        assert node.taken
        return structs.replace(node.taken.without_memory(), id=number)
