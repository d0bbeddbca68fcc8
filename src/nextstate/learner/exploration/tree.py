"""The real steps of one exploration: each is counted, and remembers the way to it."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import chain

from msgspec import UNSET, Struct, structs

from nextstate.core.json_values import Json
from nextstate.core.step import Step
from nextstate.core.transition import Transition
from nextstate.envs.commands import CommandTable
from nextstate.envs.world import World
from nextstate.learner.exploration.features import FeatureIndex, Menu, Move, StateFeatures
from nextstate.util.parallel import check_stop

_SPARE_THINGS = 5
_COMMANDS_A_STATE = 20


class Node(Struct, eq=False):
    """A position, and the step that led to it. It `worked` if its command made a difference.

    Of its `changes`, those are `unprompted` that the tick made.
    """

    position: Step
    variant: int
    features: StateFeatures
    parent: "Node | None" = None
    move: Move | None = None
    depth: int = 0
    taken: Transition | None = None
    worked: bool = False
    changes: list[int] = []
    unprompted: list[int] = []
    menu: Menu | None = None
    listed: bool = False
    key: int | None = None

    @property
    def over(self) -> bool:
        """Whether the episode has ended."""
        return self.position.done

    def path(self) -> list["Node"]:
        """The steps from the start."""
        nodes, node = [], self
        while node.parent is not None:
            nodes.append(node)
            node = node.parent
        return nodes[::-1]


class Tree:
    """All that exploration asks of a world goes through here."""

    def __init__(self, world: World) -> None:
        self.world, self.shape, self.feature_index = world, world.format, FeatureIndex()
        self.steps = 0
        self.table = CommandTable()
        self._starts: dict[int, Node] = {}
        self._latest: dict[Hashable, tuple[Menu, int]] = {}

    def start(self, variant: int) -> Node:
        """The start of a variant."""
        if variant not in self._starts:
            position = self.world.start(variant)
            objects = self.shape.as_objects(position)
            features = self.feature_index.features(objects, {item.name: item for item in objects})
            self._starts[variant] = Node(position, variant, features)
        return self._starts[variant]

    def commands(self, node: Node) -> list[str]:
        """The actions on offer, as text."""
        return self.table.commands(self.world.commands(node.position))

    def menu(self, node: Node, *, exact: bool = False) -> Menu:
        """What is on offer. In a world of `Step`s, nothing follows `done`.

        A game is slow to list its commands and quick to check one. So unless it must be `exact`,
        a long menu also serves the next few states with the same things: see `offers`.
        """
        if node.menu is None or exact > node.listed:
            key, world = (node.variant, frozenset(node.features.things)), self.world
            menu, uses = self._latest.get(key, (None, 0))
            lists_slowly = world.shape == "objects"
            if (
                exact
                or not lists_slowly
                or not menu
                or uses * _COMMANDS_A_STATE >= len(menu.by_command)
            ):
                commands = self.commands(node) if world.can_continue(node.position) else []
                if lists_slowly and not commands:
                    commands = [""]
                menu = self.feature_index.menu(commands, node.features.things)
                node.listed, uses = True, 0
            node.menu, self._latest[key] = menu, (menu, uses + 1)
        return node.menu

    def offers(self, node: Node, move: Move) -> bool:
        """Whether a command is really on offer."""
        menu = self.menu(node)
        if node.listed:
            return move.command in menu.by_command
        return self.world.offers(node.position, self.table.action(move.command))

    def key(self, node: Node) -> int:
        """The same for equal states."""
        if node.key is None:
            state = self.shape.unchanged(node.position).without_memory()
            node.key = hash((state, state.task_text))
        return node.key

    def step(self, node: Node, move: Move) -> Node:
        """Take a real step."""
        check_stop()
        self.steps += 1
        shape, feature_index, before = self.shape, self.feature_index, node.position
        taken = self.world.transition(before, self.table.action(move.command))
        still, acted, after = taken.before, taken.truth("action"), taken.after
        found = {
            "action": shape.differences("action", still, acted),
            "tick": shape.differences("action", acted, after) if acted is not after else [],
            "score": shape.differences("score", still, after),
        }
        child = Node(after, node.variant, node.features, node, move, node.depth + 1, taken)
        if found["action"] or found["tick"]:
            child.features = feature_index.features(
                shape.as_objects(after), self._starts[node.variant].features.things
            )
        elif not found["score"]:
            child.menu, child.listed, child.key = node.menu, node.listed, node.key
        states = child.features, node.features
        changes = {
            phase: feature_index.changes(phase, f, *states) for phase, f in found.items() if f
        }
        child.changes, child.unprompted = [*chain(*changes.values())], changes.get("tick", [])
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
        """Whether play should not go on from a step.

        No row could tell what follows a change that no state shows. And some worlds make things
        without end, and get ever slower.
        """
        assert node.parent
        unseen = node.parent.position.memory is None and node.position.memory is not None
        size = self.start(node.variant).features.size
        crowded = node.features.size > max(size + _SPARE_THINGS, 1.5 * size)
        return crowded or (unseen and node.features is node.parent.features)

    def row(self, node: Node, number: int = 0) -> Transition:
        """The step that led to a node."""
        assert node.taken
        return structs.replace(node.taken.without_memory(), id=number)
