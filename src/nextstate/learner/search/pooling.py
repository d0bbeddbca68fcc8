"""Filling the gaps in one game's recorded rows with what other games' rows showed.

Verbs of the same name tend to work alike. A game takes over a condition or an effect that is
common elsewhere, if its own rows do not speak against it.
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

LEAST_GAMES = 2
LEAST_SHARE = 0.2
"""Of the games where a verb changes a slot, this share must have a condition for it to spread."""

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
        if len(found) >= LEAST_GAMES:
            pool.setdefault(name, {})[slot] = found
    return pool


def borrow(model: GameModel, rows: Iterable[Transition], pool: Pool) -> GameModel:
    """A game's model, with what it can take from the pool without contradicting its rows."""
    examples: defaultdict[str, list[Example]] = defaultdict(list)
    keys: set[str] = set()
    before = Scene((), "")
    for row in rows:
        if (name := str(row.action).partition(" ")[0]) in pool:
            if before.objects is not row.before.state.objects:
                before = Scene(row.before.state.objects, row.before.task_text)
                keys.update(key for item in before.objects for key in item.properties)
            same = row.truth("action").state.objects is before.objects
            acted = (
                before if same else Scene(row.truth("action").state.objects, row.before.task_text)
            )
            examples[name].append(
                observe_changes(before, acted, model.grammar.parse(str(row.action), before))
            )
    verbs = dict(model.verbs)
    for name in examples.keys() & verbs.keys():
        fitting = {s: laws for s, laws in pool[name].items() if s.kind == "place" or s.key in keys}
        verbs[name] = _verb(verbs[name], fitting, examples[name])
    return structs.replace(model, verbs=verbs)


def _verb(
    verb: VerbModel, pool: Mapping[Slot, list[Law]], examples: Sequence[Example]
) -> VerbModel:
    laws = {law.slot: law for law in verb.laws}
    for slot, others in pool.items():
        if verb.laws and slot not in laws:  # The verb is known to mean something else here.
            continue
        law = _narrowed(_extended(laws.get(slot), others, examples), others, examples)
        if law is not None:
            laws[slot] = LawEvaluation(law).counted(examples)
    return structs.replace(verb, laws=tuple(laws.values()))


def _errors(law: Law, examples: Sequence[Example], enough: float = float("inf")) -> int:
    return len(LawEvaluation(law).failures(examples, enough))


def _extended(own: Law | None, others: Sequence[Law], examples: Sequence[Example]) -> Law | None:
    """A law with other games' rules for results that it never gives, if several games agree."""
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
            if rule.then not in known and results[other.subject, rule.then] >= LEAST_GAMES
        ]
        if rules and law.subject == other.subject and not (own and other.slot.kind == "place"):
            allowed = _errors(law, examples)
            law = structs.replace(law, rules=(*law.rules, *rules))
            if _errors(law, examples, allowed + 1) <= allowed:
                own = law
    return own


def _narrowed(law: Law | None, others: Sequence[Law], examples: Sequence[Example]) -> Law | None:
    """A law with those usual conditions of its rules' results that hold wherever it needs them."""
    if law is None:
        return None
    allowed = _errors(law, examples)
    for index, rule in enumerate(law.rules):
        alike = [
            next((found for found in other.rules if found.then == rule.then), None)
            for other in others
            if other.subject == law.subject
        ]
        usual = Counter(test for found in alike if found for test in found.when)
        for test, games in usual.most_common():
            if games >= max(LEAST_GAMES, LEAST_SHARE * len(alike)) and test not in rule.when:
                narrower = Rule((*law.rules[index].when, test), rule.then)
                rules = (*law.rules[:index], narrower, *law.rules[index + 1 :])
                if _errors(structs.replace(law, rules=rules), examples, allowed + 1) <= allowed:
                    law = structs.replace(law, rules=rules)
    return law
