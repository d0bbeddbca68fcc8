"""The real steps of one exploration: each is counted, and remembers the way to it."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import chain

from msgspec import Struct

from nextstate.core.formats.registry import get_format
from nextstate.core.transition import Row
from nextstate.envs.world import Position, World
from nextstate.learner.exploration.sight import Look, Offer, Sight, Try
from nextstate.util.parallel import check_stop

_SPARE_THINGS = 5
_COMMANDS_A_STATE = 20


class Visit(Struct, eq=False):
    """A position, and the step that led to it. It `worked` if its command made a difference.

    Of its `changes`, those are `unprompted` that the tick made.
    """

    position: Position
    variant: int
    look: Look
    parent: "Visit | None" = None
    move: Try | None = None
    depth: int = 0
    worked: bool = False
    changes: list[int] = []
    unprompted: list[int] = []
    menu: Offer | None = None
    listed: bool = False
    key: int | None = None

    @property
    def over(self) -> bool:
        """Whether the episode has ended."""
        return bool(self.position.state.progress.over)

    def trail(self) -> list["Visit"]:
        """The steps from the start."""
        nodes, node = [], self
        while node.parent is not None:
            nodes.append(node)
            node = node.parent
        return nodes[::-1]


class Tree:
    """All that exploration asks of a world goes through here."""

    def __init__(self, world: World) -> None:
        self.world, self.shape, self.sight = world, get_format(world.shape), Sight()
        self.steps = 0
        self._starts: dict[int, Visit] = {}
        self._latest: dict[Hashable, tuple[Offer, int]] = {}

    def start(self, variant: int) -> Visit:
        """The start of a variant."""
        if variant not in self._starts:
            position = self.world.start(variant)
            objects = self.shape.as_objects(position.state)
            look = self.sight.look(objects, {item.name: item for item in objects})
            self._starts[variant] = Visit(position, variant, look)
        return self._starts[variant]

    def menu(self, node: Visit, *, exact: bool = False) -> Offer:
        """What is on offer. In a world of `Step`s, nothing follows `done`.

        A game is slow to list its commands and quick to check one. So unless it must be `exact`,
        a long menu also serves the next few states with the same things: see `offers`.
        """
        if node.menu is None or exact > node.listed:
            key, world = (node.variant, frozenset(node.look.things)), self.world
            menu, uses = self._latest.get(key, (None, 0))
            if exact or world.plain or not menu or uses * _COMMANDS_A_STATE >= len(menu.by_command):
                commands = [] if world.plain and node.over else world.commands(node.position)
                menu = self.sight.menu(commands or [""] * (not world.plain), node.look.things)
                node.listed, uses = True, 0
            node.menu, self._latest[key] = menu, (menu, uses + 1)
        return node.menu

    def offers(self, node: Visit, move: Try) -> bool:
        """Whether a command is really on offer."""
        menu = self.menu(node)
        if node.listed:
            return move.command in menu.by_command
        return self.world.offers(node.position, move.command)

    def key(self, node: Visit) -> int:
        """The same for equal states."""
        if node.key is None:
            state = self.shape.still(node.position.state)
            node.key = hash((state, state.task_text))
        return node.key

    def step(self, node: Visit, move: Try) -> Visit:
        """Take a real step."""
        check_stop()
        self.steps += 1
        shape, sight, before = self.shape, self.sight, node.position
        position = self.world.step(before, move.command)
        still, after = shape.still(before.state), position.state
        acted = position.acted or after
        found = {
            "action": shape.differences("action", still, acted),
            "tick": shape.differences("action", acted, after) if acted is not after else [],
            "score": shape.differences("score", still, after),
        }
        child = Visit(position, node.variant, node.look, node, move, node.depth + 1)
        if found["action"] or found["tick"]:
            child.look = sight.look(shape.as_objects(after), self._starts[node.variant].look.things)
        elif not found["score"]:
            child.menu, child.listed, child.key = node.menu, node.listed, node.key
        looks = child.look, node.look
        changes = {phase: sight.changes(phase, f, *looks) for phase, f in found.items() if f}
        child.changes, child.unprompted = [*chain(*changes.values())], changes.get("tick", [])
        child.worked = bool(found["action"] or (found["score"] and not found["tick"]))
        return child

    def first_working(self, node: Visit, commands: Iterable[str]) -> str | None:
        """The first command that changes the state."""

        def counted() -> Iterator[str]:
            for command in commands:
                self.steps += 1
                yield command

        return self.world.first_working(node.position, counted())

    def dead_end(self, node: Visit) -> bool:
        """Whether play should not go on from a step.

        No row could tell what follows a change that no state shows. And some worlds make things
        without end, and get ever slower.
        """
        assert node.parent
        unseen = node.parent.position.handle is None and node.position.handle is not None
        size = self.start(node.variant).look.size
        crowded = node.look.size > max(size + _SPARE_THINGS, 1.5 * size)
        return crowded or (unseen and node.look is node.parent.look)

    def row(self, node: Visit, number: int = 0) -> Row:
        """The step that led to a node."""
        assert node.parent
        assert node.move
        world, after = self.world, node.position.state
        before = self.shape.still(node.parent.position.state)
        action, acted = world.action(node.move.command), node.position.acted or after
        return Row(world.name, number, before, action, acted, after, world.shape)
