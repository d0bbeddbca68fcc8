"""Playing a world as a black box, steered to what is rare and to what the rules get wrong."""

import random
from collections.abc import Hashable, Sequence
from contextlib import suppress
from itertools import combinations, cycle

from msgspec import structs

from nextstate.errors import NextstateError
from nextstate.learn.exploration.archive import Archive
from nextstate.learn.exploration.exclusion import Exclusion
from nextstate.learn.exploration.moves import Chooser, shared
from nextstate.learn.exploration.scouting import scout
from nextstate.learn.exploration.selection import Selection
from nextstate.learn.exploration.sight import Move
from nextstate.learn.exploration.tree import Node, Tree
from nextstate.learn.language.predict import Predictor
from nextstate.state.transition import Row
from nextstate.worlds.reality import Reality

STEPS_A_ROW = 3
"""Real steps of play for each row that is learned from."""
SEARCH, ONE_SEARCH = 1.5, 0.6
"""The same for all searches for a win, and for one."""
PATIENCE = 1000
"""A world has no more to show when this many steps in a row were repeats or excluded."""
_RETRACED = {"win": 0.5, "time": 0.7, "change": 0.25, "event": 0.15}
"""How often the way to a place on each shelf is taken again."""
_MOST_WINS, _MOST_PEERS = 40, 8
_DEEPEST = 80
_MOST_REPEATS = 0.4
_LONGEST_WAIT = 30
_MOST_PAIRED = 7


class Explorer:
    """A source of distinct rows. With `solver`, it follows the solutions that the world knows."""

    def __init__(
        self,
        world: Reality,
        variants: int,
        exclusion: Exclusion,
        seed: int = 0,
        *,
        solver: bool = True,
    ) -> None:
        if world.random:
            raise NextstateError(f"Rules cannot be learned by exploring. {world.warnings[0].partition('. A simulator')[0]}.")
        self.excluded = 0
        self._exclusion, self._solver = exclusion, solver
        self._dice = random.Random(f"{world.name} {seed}")
        self._variants = exclusion.variants(world, variants)
        self._turns = cycle(self._variants)
        self._tree = Tree(world)
        self._chooser = Chooser(self._tree, self._dice)
        self._archive, self._selection = Archive(self._dice), Selection(self._dice)
        self._predictor: Predictor | None = None
        self._tried: set[Hashable] = set()
        self._taken = self._stage = 0
        self._repeats = 0.0
        """The share of the last steps that were taken before."""
        self._unfinished: list[Node] = []
        self._peeks = 0.3 if world.plain else 0.02

    @property
    def steps(self) -> int:
        """Real steps so far, repeats and all."""
        return self._tree.steps

    def find_wins(self, rows: int) -> None:
        """Win some variants, by their solutions or by search, on a budget fit for so many rows."""
        scale = rows * (3 if self._tree.world.plain else 1)  # There, rarity shows less of the way.
        limit, one, failures = self.steps + SEARCH * scale, round(ONE_SEARCH * scale), 0
        for variant in self._variants[:_MOST_WINS]:
            if failures == 2 or self.steps >= limit:
                break
            node = self._solved(variant)
            if node is None:
                left = min(one, round(limit - self.steps))
                node = scout(self._tree, self._tree.start(variant), left, self._notice)
            failures += node is None

    def steer(self, predictor: Predictor) -> None:
        """From now on, look for what these rules get wrong."""
        self._predictor = predictor
        self._archive.clear("wrong")
        self._stage += 1

    def rows(self, count: int) -> list[Row]:
        """Play, and give the most telling steps: fewer, if the world stops showing new ones."""
        rows: list[Row] = []
        fruitful = self.steps
        while len(rows) < count and self.steps - fruitful < PATIENCE:
            had, limit = len(rows), self.steps + max(STEPS_A_ROW * (count - len(rows)), 20)
            while self.steps < limit:
                self._play()
            self._take(rows, count)
            fruitful = self.steps if len(rows) > had else fruitful
        self._selection.trim(count)
        return rows

    def _take(self, rows: list[Row], count: int) -> None:
        for node, traits in self._selection.best():
            row = self._tree.row(node, self._taken)
            if self._exclusion.holds(row.before, row.action):
                self.excluded += 1
                continue
            self._selection.chosen(traits)
            self._taken += 1
            rows.append(row)
            if len(rows) == count:
                break

    def _solved(self, variant: int) -> Node | None:
        solution: list[str] = []
        if self._solver:
            with suppress(NextstateError):  # A game without a solution can still be played.
                solution = self._tree.world.solution(variant)
        node = self._tree.start(variant)
        for command in solution:
            node = self._try(node, self._tree.sight.move(command, node.look.things))
        return node if solution else None

    def _play(self) -> None:
        """Go on from somewhere rare, or take the way there again from another start."""
        dice, began = self._dice, self.steps
        drawn = self._archive.draw() if dice.random() > 0.04 else None
        if self._repeats > _MOST_REPEATS and self._unfinished:
            self._finish()
            return
        if drawn is None:
            self._wander(self._tree.start(next(self._turns)), 25)
        else:
            shelf, node = drawn
            if dice.random() < _RETRACED.get(shelf, 0):
                start = self._tree.start(next(self._turns))
                if shelf == "time" and dice.random() < 0.7:
                    start = self._archive.any(dice.choice(("place", "change"))) or start
                node = self._retrace(node.trail(), start)
            elif shelf == "win" and dice.random() < 0.5:
                node = dice.choice(node.trail() or [node])
            # A game goes on after its end, and so do rollouts.
            beyond = not self._tree.world.plain and (shelf == "over" or dice.random() < 0.4)
            while node.parent and (node.over > beyond or dice.random() < 0.3):
                node = node.parent
            self._wander(node, dice.randint(1, 12 if node.over else 6))
        if self.steps == began:
            self._stuck()

    def _finish(self) -> None:
        """In a small world, try what is left to try in some state."""
        tree, waiting = self._tree, self._unfinished
        node = waiting.pop(self._dice.randrange(len(waiting)))
        moves = tree.menu(node).by_command.values()
        left = [move for move in moves if (tree.key(node), move.command) not in self._tried]
        for move in self._dice.sample(left, min(len(left), _MOST_PEERS)):
            self._try(node, move)
        waiting += [node] * (len(left) > _MOST_PEERS and node.listed)

    def _stuck(self) -> None:
        tree = self._tree
        if not any(tree.menu(tree.start(variant)).by_verb for variant in self._variants):
            raise NextstateError(f"{tree.world.name} offers no command at the start of any variant.")

    def _retrace(self, trail: Sequence[Node], node: Node) -> Node:
        """Do as was done, with the things that are here. Most tries have a slip, for a near miss."""
        dice, chooser = self._dice, self._chooser
        slip = dice.randrange(len(trail)) if trail and dice.random() < 0.6 else None
        cast: dict[str, str] = {}
        in_bulk = dice.random() < 0.35
        for index, was in enumerate(trail):
            if not self._tree.menu(node).by_verb or node.over:
                break
            assert was.move
            move = self._counterpart(was.move, node, cast)
            if move is None or (index == slip and dice.random() < 0.5):
                continue
            if index == slip:
                move = chooser.near(move, node)
            cast |= zip(was.move.names, move.names, strict=False)
            node = self._try(node, move)
            if in_bulk and was.worked:
                node = self._to_all(move, node)
            for _ in range(0 if was.worked else 10):  # What was waited for may take longer here.
                if node.over or not node.changes or set(was.changes) <= set(node.changes):
                    break
                node = self._try(node, move)
        return node

    def _to_all(self, move: Move, node: Node) -> Node:
        """Do the same to each of a thing's peers, as many tasks ask."""
        others = self._tree.menu(node).by_pattern.get(move.pattern, ())
        peers = [o for o in others if o.names[1:] == move.names[1:] and o.names != move.names]
        for peer in peers if len(peers) <= _MOST_PEERS else ():
            if not node.over and (after := self._try(node, peer)).worked:
                node = after
        return node

    def _counterpart(self, move: Move, node: Node, cast: dict[str, str]) -> Move | None:
        words, busy = move.command.split(), set(cast.values())

        def fit(other: Move) -> float:
            pairs = zip(move.names, other.names, strict=True)
            kept = sum([cast[old] == new if old in cast else new not in busy for old, new in pairs])
            return 10 * kept + shared(words, other.command.split()) + self._dice.random()

        for exact in (False, True):
            others = self._tree.menu(node, exact=exact).by_pattern.get(move.pattern)
            if others and self._tree.offers(node, best := max(others, key=fit)):
                return best
        return None

    def _wander(self, node: Node, steps: int) -> None:
        """Try a thing or two in each state, go on by a command that works, and at times wait."""
        dice, chooser = self._dice, self._chooser
        for _ in range(steps):
            if not self._tree.menu(node).by_verb or (node.over and dice.random() < 0.1):
                break
            after = self._try(node, self._probe(node))
            if after.changes and not after.worked and dice.random() < 0.25:
                after = self._wait(after)
            elif not after.worked or dice.random() < 0.5:
                for _ in range(3):
                    if (after := self._try(node, chooser.working(node))).worked:
                        break
                else:
                    if not after.changes and dice.random() < self._peeks and (move := chooser.sure(node)):
                        after = self._try(node, move)
            if after.worked and after.move and dice.random() < 0.15:
                after = self._to_all(after.move, after)
            node = after if after.changes else node

    def _probe(self, node: Node) -> Move:
        """What worked a moment ago, or something like it, is often a near miss."""
        dice, earlier = self._dice, node
        if dice.random() < 0.6:
            return self._chooser.untried(node)
        if dice.random() < 0.5:
            return self._chooser.near(self._chooser.working(node), node)
        while earlier.parent and dice.random() < 0.5:
            earlier = earlier.parent
        move = earlier.move or self._chooser.working(node)
        return self._tree.menu(node).by_command.get(move.command) or self._chooser.near(move, node)

    def _wait(self, node: Node) -> Node:
        """Repeat a command that did nothing, for as long as time changes something."""
        assert node.move
        move = node.move
        for _ in range(self._dice.choice((2, 5, _LONGEST_WAIT))):
            after = self._try(node, move)
            if after.worked or not after.changes:
                break
            node = after
        return node

    def _try(self, node: Node, move: Move) -> Node:
        """Take a step, and give the place to go on from."""
        if self._tree.offers(node, move):
            self._notice(child := self._tree.step(node, move))
            if not (self._tree.hidden(child) or self._tree.crowded(child)):
                return child
        return structs.replace(node, worked=False, changes=[])

    def _notice(self, node: Node) -> None:
        """Learn what a step has to teach about where to go, and offer it as a row."""
        tree, parent, move = self._tree, node.parent, node.move
        assert parent
        assert move
        self._repeats *= 0.98
        if (key := (tree.key(parent), move.command)) in self._tried:
            self._repeats += 0.02
            return
        self._tried.add(key)
        aspects = tree.sight.aspects(move, parent.look)
        self._chooser.note(node, aspects)
        event = (parent.over, *node.changes)
        traits: list[tuple[Hashable, float]] = [((aspect, node.worked), 1) for aspect in aspects[:-1]]
        traits += [((aspects[-1], node.worked), 0.3), ((move.pattern, node.worked), 1), ((move.verb, event), 3)]
        traits += [(change, 20) for change in node.changes]
        traits += [((change, node.variant), 0.5) for change in node.changes]
        start = tree.start(node.variant).look
        places = sorted(node.look.places - start.places)
        traits += [((place, node.over), 1) for place in places]
        if self._predictor:
            row = tree.row(node)
            guess = self._predictor.predict(row.query("full"), doubting=False).state
            if errors := tree.shape.differences("full", row.after, guess):
                for error in tree.sight.changes("wrong", errors, node.look, parent.look):
                    traits += [((self._stage, error), 60), ((self._stage, error, move.verb), 10)]
                    self._archive.add("wrong", (error, move.verb), parent)
        self._selection.offer(node, traits)
        if node.changes and not (tree.hidden(node) or tree.crowded(node)):
            self._unfinished.append(node)
            if node.depth < _DEEPEST:
                self._shelve(node, places)

    def _shelve(self, node: Node, places: list[int]) -> None:
        assert node.parent
        add, score = self._archive.add, node.position.state.progress.score
        if node.parent.over:
            return
        for change in node.changes:
            add("time" if change in node.unprompted else "change", change, node)
        add("event", (score, *node.changes), node)
        if self._tree.world.won(node.position.remembering):
            add("win", node.variant, node)
        if node.over:
            add("over", (score, *node.changes), node)
            return
        fresh = [place for place in places if place not in node.parent.look.places]
        for place in fresh:
            add("place", place, node)
        for load, holder in node.look.loads.items():
            if load not in node.parent.look.loads:
                add("load" if holder in self._tree.sight.lively else "pair", load, node)
        for pair in combinations(places[-_MOST_PAIRED:], 2):
            if pair[0] in fresh or pair[1] in fresh:
                add("pair", pair, node)
