"""Finding wins without a solver, by running the planner on the real world."""

from collections.abc import Callable

from nextstate.core.step import Step
from nextstate.envs.memory import Opaque
from nextstate.learner.exploration.tree import Node, Tree
from nextstate.planner.search import find_route


def search_for_win(
    tree: Tree, start: Node, steps: int, notice: Callable[[Node], None]
) -> Node | None:
    """A win, if one is found in so many steps. `notice` is called with each step."""
    route = find_route(_RealWorld(tree, steps, notice), _with_node(start))
    return _node(route[-1][1]) if route else None


class _RealWorld:
    """The world as the planner's model. Each state carries its node as its memory."""

    def __init__(self, tree: Tree, steps: int, notice: Callable[[Node], None]) -> None:
        self._tree, self._notice = tree, notice
        self.calls_left = steps
        self.objects = tree.world.format.as_objects
        self.search = tree.world.search

    def commands(self, state: Step) -> list[str]:
        return self._tree.commands(_node(state))

    def predict(self, state: Step, command: str) -> Step | None:
        self.calls_left -= 1
        node, tree = _node(state), self._tree
        child = tree.step(node, tree.move(node, command))
        if tree.dead_end(child):
            return None
        self._notice(child)
        return _with_node(child)

    def won(self, state: Step, /) -> bool:
        return self._tree.world.won(_node(state).position)


def _with_node(node: Node) -> Step:
    return node.position.replace(memory=Opaque(node))


def _node(state: Step) -> Node:
    node: Node = state.memory.content
    return node
