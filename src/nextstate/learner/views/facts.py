"""The view of a set of facts. Its objects are the names in them, and have no properties."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence

from msgspec import UNSET, structs

from nextstate.core.formats.objects.state import Object
from nextstate.core.json_values import Json, encode
from nextstate.core.step import NO_PROGRESS, Progress
from nextstate.core.transition import Transition
from nextstate.learner.language.changes import Example
from nextstate.learner.language.commands import Command, Grammar
from nextstate.learner.language.relations import parse_fact, spell_fact
from nextstate.learner.language.scene import Names, Scene
from nextstate.learner.language.terms import FACTS, Case, Changes, Kind, Slot
from nextstate.learner.model import GameModel
from nextstate.learner.views.base import LearningView, Observation, Snapshot
from nextstate.learner.views.steps import CALL, StepView

_MAX_CACHED = 20_000
_MAX_FORMS = 16


class FactsView(StepView[list[str]], LearningView[list[str]]):
    """Most relations are the same from state to state, so scenes share them and their objects."""

    slot_kinds = ("works", *FACTS)
    order = "Facts are removed first, and then added."
    identity = "name"
    checked_rows = 200

    def __init__(self, shape: str, grammar: Grammar) -> None:
        super().__init__(shape, grammar)
        self._bare_scenes: dict[Hashable, Scene] = {}
        self._relations: dict[frozenset[Names], tuple[frozenset[Names], frozenset[str]]] = {}

    def find_types(self, rows: Sequence[Transition[list[str]]]) -> None:
        """Find the types: unary relations that no step changes, and that share no object."""
        members: defaultdict[str, set[tuple[int, Names]]] = defaultdict(set)
        ruled_out = set()
        for number, row in enumerate(rows):
            old, new = set(map(parse_fact, row.before.state)), set(map(parse_fact, row.after.state))
            ruled_out |= {relation for relation, _ in old ^ new}
            for relation, names in old:
                members[relation].add((number, names))
                if len(names) != 1:
                    ruled_out.add(relation)
        static = sorted(members.keys() - ruled_out)
        types: list[str] = []
        for relation in sorted(static, key=lambda relation: -len(members[relation])):
            if all(members[relation].isdisjoint(members[kind]) for kind in types):
                types.append(relation)
        kinds = {
            kind: tuple(other for other in static if members[other] == members[kind])
            for kind in sorted(types)
        }
        self.grammar = Grammar(kinds=kinds)

    def scene(self, state: list[str], previous: object = UNSET) -> Scene:
        found: dict[str, list[Names]] = {}
        for relation, names in map(parse_fact, state):
            found.setdefault(relation, []).append(names)
        return self._build({relation: frozenset(tuples) for relation, tuples in found.items()})

    def observe(self, row: Transition[list[str]]) -> Observation:
        old_key, new_key = hash(encode(row.before.state)), hash(encode(row.after.state))
        for key, step in ((old_key, row.before), (new_key, row.after)):
            if key not in self.scenes:
                self.scenes[key] = self.scene(step.state)
        before, after = self.scenes[old_key], self.scenes[new_key]
        extended = self._with_arguments(before, row.action)
        if extended is not before:
            before = self.scenes.setdefault((old_key, row.action), extended)
        changed = self.example(before, after, Command()).case.new
        earned = Progress(row.after.reward, row.after.done, False)
        return Observation(
            row.action,
            before,
            after,
            after,
            scored=after if changed else before,
            progress=NO_PROGRESS,
            next_progress=earned,
            key=(before, encode(row.action), after, earned),
        )

    def induce_grammar(self, observations: Sequence[Observation]) -> None:
        """Find the verbs with a few forms, since each form may do something else."""
        self.grammar = structs.replace(self.grammar, by_form=())
        forms = set()
        for step in observations:
            if step.after is not step.before and isinstance(step.action, str):
                command = self.command(step.action, step.before)
                if not command.fields:
                    forms.add(command.form())
        counts = Counter(form[0] for form in forms)
        by_form = sorted(verb for verb, count in counts.items() if 1 < count <= _MAX_FORMS)
        self.grammar = structs.replace(self.grammar, by_form=tuple(by_form))

    def annotate(self, model: GameModel) -> GameModel:
        scenes = self.scenes.values()
        arities = {
            relation: len(next(iter(tuples)))
            for scene in scenes
            for relation, tuples in scene.facts.items()
        }
        listings = {id(scene.objects): scene.objects for scene in scenes}.values()
        objects = [item for listing in listings for item in listing]
        rules = [rule for verb in model.verbs.values() for law in verb.laws for rule in law.rules]
        terms = [part for rule in rules for part in rule.walk()]
        named = {part.data.strip('"') for part in terms if part.op in ("thing", "constant")}
        things = {item.name: item.type for item in objects if item.name in named}
        return structs.replace(
            model,
            types=tuple(sorted({item.type for item in objects})),
            relations=dict(sorted(arities.items())),
            things=dict(sorted(things.items())),
        )

    def apply(self, now: Snapshot[list[str]], changes: Changes) -> Snapshot[list[str]]:
        removed, added = _tuples(changes, "remove"), _tuples(changes, "add")
        facts = dict(now.scene.facts)
        lost: set[tuple[str, Names]] = set()
        gained: list[str] = []
        for relation in removed | added:
            old = facts.get(relation, frozenset())
            new = old.difference(removed.get(relation, ())).union(added.get(relation, ()))
            facts[relation] = new
            lost.update((relation, names) for names in old - new)
            gained += [spell_fact(relation, names) for names in sorted(new - old)]
        if not (lost or gained):
            return now
        state = [fact for fact in now.state if parse_fact(fact) not in lost] + gained
        scene = self._recent[self._key(state)] = self._build(facts)
        return Snapshot(state, scene)

    def _key(self, state: list[str]) -> Hashable:
        return frozenset(state)

    def _with_arguments(self, scene: Scene, action: Json) -> Scene:
        if isinstance(action, str) and CALL.fullmatch(action):
            named = parse_fact(action)[1]
            if not all(name in scene.first for name in named):
                return self._build(dict(scene.facts), named)
        return scene

    def _compare(self, before: Scene, after: Scene) -> Example:
        changes: Changes = {}
        for relation in sorted({*before.facts, *after.facts}):
            old = before.facts.get(relation, frozenset())
            new = after.facts.get(relation, frozenset())
            if old is new:
                continue
            for kind, tuples in zip(FACTS, (new - old, old - new), strict=True):
                if tuples:
                    changes[Slot(kind, relation)] = {(None, own): True for own in sorted(tuples)}
        return Example(Case(before, changes))

    def _build(self, facts: dict[str, frozenset[Names]], named: Iterable[str] = ()) -> Scene:
        """The scene of some facts, whose objects include those `named`."""
        if len(self._relations) > _MAX_CACHED:
            self._relations.clear()
            self._bare_scenes.clear()
        names, kinds = set(named), self.grammar.kinds
        for relation, tuples in facts.items():
            if (known := self._relations.get(tuples)) is None:
                known = self._relations[tuples] = tuples, frozenset().union(*tuples)
            facts[relation] = known[0]
            names |= known[1]
        key = frozenset(names), *map(facts.get, kinds)
        if key not in self._bare_scenes:
            types = {own: kind for kind in kinds for own in facts.get(kind, ())}
            objects = tuple(Object(n, -1, types.get((n,), ""), {}, ()) for n in sorted(names))
            self._bare_scenes[key] = Scene(objects, "", [[] for _ in objects])
        return self._bare_scenes[key].with_facts(facts)


def _tuples(changes: Changes, kind: Kind) -> dict[str, list[Names]]:
    """The tuples that are added, or removed, by relation."""
    return {
        slot.key: [names for _, names in locations]
        for slot, locations in changes.items()
        if slot.kind == kind
    }
