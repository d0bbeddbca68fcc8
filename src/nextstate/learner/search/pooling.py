"""Transfer between games that are learned together from recorded rows.

Verbs of the same name tend to work alike. A game adopts a condition or an effect that is common in
the others, unless its own rows contradict it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec import structs

from nextstate.core.transition import Transition
from nextstate.learner.language.changes import Example, observe_changes
from nextstate.learner.language.laws import Law, Rule
from nextstate.learner.language.scene import Scene
from nextstate.learner.language.terms import Slot
from nextstate.learner.model import GameModel, VerbModel
from nextstate.learner.search.evaluation import LawEvaluation

MIN_GAMES = 2
MIN_SHARE = 0.2
"""Of the games in which a verb changes a slot, the share that must have a condition."""

Pool = dict[str, dict[Slot, list[Law]]]
"""By verb and slot, the law of each game that has one."""


def pooled(models: Iterable[GameModel]) -> Pool:
    """The laws of verbs that change the same thing of the same role in several games."""
    laws: defaultdict[tuple[str, Slot], list[Law]] = defaultdict(list)
    for model in models:
        for name, verb in model.verbs.items():
            for law in verb.laws:
                if law.subject is not None and law.slot.kind in ("place", "property"):
                    laws[name, law.slot].append(law)
    pool: Pool = {}
    for (name, slot), found in laws.items():
        if len(found) >= MIN_GAMES:
            pool.setdefault(name, {})[slot] = found
    return pool


def borrow(model: GameModel, rows: Iterable[Transition], pool: Pool) -> GameModel:
    """A game's model, with what it can take from the pool without contradicting its rows."""
    examples: defaultdict[str, list[Example]] = defaultdict(list)
    keys: set[str] = set()
    before = Scene((), "")
    for row in rows:
        name = str(row.action).partition(" ")[0]
        if name not in pool:
            continue
        if before.objects is not row.before.state.objects:
            before = Scene(row.before.state.objects, row.before.task_text)
            keys.update(key for item in before.objects for key in item.properties)
        objects = row.truth("action").state.objects
        acted = before if objects is before.objects else Scene(objects, before.task_text)
        command = model.grammar.parse(str(row.action), before)
        examples[name].append(observe_changes(before, acted, command))
    verbs = dict(model.verbs)
    for name in examples.keys() & verbs.keys():
        relevant = {s: laws for s, laws in pool[name].items() if s.kind == "place" or s.key in keys}
        verbs[name] = _verb(verbs[name], relevant, examples[name])
    return structs.replace(model, verbs=verbs)


def _verb(
    verb: VerbModel, pool: Mapping[Slot, list[Law]], examples: Sequence[Example]
) -> VerbModel:
    laws = {law.slot: law for law in verb.laws}
    for slot, others in pool.items():
        if verb.laws and slot not in laws:  # The verb is known to mean something else here.
            continue
        if law := _extended(laws.get(slot), others, examples):
            laws[slot] = LawEvaluation(_narrowed(law, others, examples)).counted(examples)
    return structs.replace(verb, laws=tuple(laws.values()))


def _errors(law: Law, examples: Sequence[Example], enough: float = float("inf")) -> int:
    return len(LawEvaluation(law).failures(examples, enough))


def _extended(own: Law | None, others: Sequence[Law], examples: Sequence[Example]) -> Law | None:
    """Add other games' rules for results that a law never gives, if they add no error."""
    results = Counter(
        result
        for law in others
        for result in dict.fromkeys((law.subject, r.then) for r in law.rules)
    )
    # The best supported laws go first, as the likeliest to have their conditions right.
    for other in sorted(others, key=lambda law: -min(rule.right for rule in law.rules)):
        law = own or Law(other.slot, (), other.subject)
        known = {rule.then for rule in law.rules}
        rules = [
            Rule(rule.when, rule.then)
            for rule in other.rules
            if rule.then not in known and results[other.subject, rule.then] >= MIN_GAMES
        ]
        if rules and law.subject == other.subject and not (own and other.slot.kind == "place"):
            allowed = _errors(law, examples)
            law = structs.replace(law, rules=(*law.rules, *rules))
            if _errors(law, examples, allowed + 1) <= allowed:
                own = law
    return own


def _narrowed(law: Law, others: Sequence[Law], examples: Sequence[Example]) -> Law:
    """Add the conditions that other games have for the same result, if they add no error."""
    allowed = _errors(law, examples)
    for index, rule in enumerate(law.rules):
        alike = [
            next((found for found in other.rules if found.then == rule.then), None)
            for other in others
            if other.subject == law.subject
        ]
        usual = Counter(test for found in alike if found for test in found.when)
        for test, games in usual.most_common():
            if games >= max(MIN_GAMES, MIN_SHARE * len(alike)) and test not in rule.when:
                narrower = law.with_rule(index, Rule((*law.rules[index].when, test), rule.then))
                if _errors(narrower, examples, allowed + 1) <= allowed:
                    law = narrower
    return law
