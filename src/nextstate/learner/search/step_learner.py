"""The learner, for the rows of a log or a live world: one phase, and a reward for each step."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from msgspec import UNSET, structs

from nextstate.core.actions import verb_of
from nextstate.core.formats.registry import get_format
from nextstate.core.json_values import encode
from nextstate.core.step import NO_PROGRESS, Progress
from nextstate.core.tasks import TASKS
from nextstate.core.transition import Transition
from nextstate.learner.language.changes import Example, observe_changes, observe_progress
from nextstate.learner.language.commands import Grammar
from nextstate.learner.language.scene import Scene
from nextstate.learner.learner import Learner, Observed, Phases
from nextstate.learner.model import GameModel
from nextstate.learner.predictor import Predictor, scoring_case
from nextstate.learner.proposers.geometry import Geometry
from nextstate.learner.search.actions import GatedSection
from nextstate.learner.search.laws import ROUNDS
from nextstate.learner.views.facts import find_kinds
from nextstate.learner.views.json import find_layout
from nextstate.learner.views.steps import StepView, form_verbs
from nextstate.util.errors import NextstateError
from nextstate.util.parallel import check_stop

_LAYOUT_SAMPLE = 300
_CHECKS = 200


def learner_for(shape: str, seed: int = 0) -> Learner:
    """For rows of some shape."""
    if shape == "text":
        raise NextstateError(
            "The learner needs states, as facts or JSON, and a log of text has only replies. If it "
            "has states under other names, give --columns state=NAME."
        )
    if shape == "objects":
        return Learner(seed)
    return StepLearner(shape, seed)


class StepLearner(Learner):
    """The first rows settle how a state is taken apart."""

    def __init__(self, shape: str, seed: int = 0) -> None:
        super().__init__(seed)
        self._shape = shape
        self._view: StepView | None = None
        self._checks: list[Transition] = []
        """A fair sample of the rows, on which the finished rules are judged."""
        self._outcomes: dict[Hashable, Any] = {}
        self._conflicts: set[Hashable] = set()

    def add(self, rows: Iterable[Transition], phases: Phases = lambda _: TASKS) -> None:
        rows = iter(rows)
        first = list(islice(rows, 0 if self._view else _LAYOUT_SAMPLE))
        if first:
            steps = [(row.before.state, row.after.state) for row in first]
            if self._shape == "facts":
                layout = Grammar(kinds=find_kinds(steps))
            else:
                layout = find_layout(chain.from_iterable(steps))
            self._view = StepView(self._shape, layout)
        for row in chain(first, rows):
            if len(self._checks) < _CHECKS:
                self._checks.append(row)
            elif (place := self._rng.randrange(len(self._rows))) < _CHECKS:
                self._checks[place] = row
            check_stop()
            assert self._view
            old, new = row.before.state, row.after.state
            keys = hash(encode(old)), hash(encode(new))
            before = after = self._known(keys[0], old)
            if keys[0] != keys[1]:
                after = self._known(keys[1] if self._shape == "facts" else keys, new, old)
            if (wider := self._view.widened(old, before, row.action)) is not before:
                before = self._scenes.setdefault((keys[0], row.action), wider)
            outcome = Progress(row.after.reward, row.after.done, False)
            scenes = before, after, after
            self._rows.append(Observed(row.action, *scenes, NO_PROGRESS, outcome, phases(row)))

    def revise(self, rounds: int = ROUNDS) -> None:
        self._catch_up()
        gated = {v: own for v, own in self._verbs.items() if isinstance(own, GatedSection)}
        places = Geometry([example for section in gated.values() for example in section.examples])
        for verb, section in gated.items():
            section.hints = places.hints(verb)
            section.revise(rounds)
        # Where one verb reaches beyond the things that it names, the others may well do so too.
        scenes = list(self._scenes.values())
        for implicit in (False, True):
            if (sum(section.implicit for section in gated.values()) > 1) == implicit:
                for section in gated.values():
                    section.find_gate(scenes, implicit, rounds)
        self._scoring.hints = places.hints(None)._replace(depth=1)
        self._scoring.revise(rounds)

    def model(self) -> GameModel:
        scenes = self._scenes.values()
        relations = {
            relation: len(next(iter(tuples)))
            for scene in scenes
            for relation, tuples in scene.facts.items()
        }
        casts = {id(scene.objects): scene.objects for scene in scenes if scene.relational}
        types = {item.type for cast in casts.values() for item in cast}
        model = super().model()
        rules = (r for verb in model.verbs.values() for law in verb.laws for r in law.rules)
        parts = (
            part for rule in rules for whole in (*rule.when, rule.then) for part in whole.walk()
        )
        named = {part.data.strip('"') for part in parts if part.op in ("thing", "constant")}
        things = {i.name: i.type for cast in casts.values() for i in cast if i.name in named}
        model = structs.replace(
            model,
            shape=self._shape,
            relations=dict(sorted(relations.items())),
            things=dict(sorted(things.items())),
            types=model.types or tuple(sorted(types)),
        )
        return structs.replace(model, flaws=tuple(self._flaws(model)))

    def _flaws(self, model: GameModel) -> Iterator[str]:
        if self._conflicts:
            yield (
                f"Inputs with more than one outcome: {len(self._conflicts):,}. The world is random "
                "or its states are incomplete, and the learner knows neither chance nor memory."
            )
        predictor, shape = Predictor(model), get_format(self._shape)
        guesses = ((r, predictor.predict(r.query(), doubting=False).state) for r in self._checks)
        wrong = [
            (r, found)
            for r, guess in guesses
            if (found := shape.differences("full", r.after, guess))
        ]
        if wrong:
            verbs = Counter(verb_of(row.action) for row, _ in wrong).most_common(3)
            keys = Counter(key for _, found in wrong for key in {each.key for each in found})
            yield (
                f"The rules are wrong on {len(wrong):,} of {len(self._checks):,} sampled training "
                f"rows, mostly after {', '.join(verb for verb, _ in verbs)} and in "
                f"{', '.join(sorted(keys, key=lambda key: (-keys[key], key))[:3])}. That may be "
                "random, depend on what the state leaves out, or be beyond the rule language."
                + " If a list has no order, give --unordered."
                * bool(model.grammar.lists)
            )

    def _known(self, key: Hashable, value: Any, earlier: Any = UNSET) -> Scene:
        assert self._view
        if (scene := self._scenes.get(key)) is None:
            scene = self._scenes[key] = self._view.scene(value, earlier)
            if self._shape != "facts":
                scene.objects = tuple(
                    [self._objects.setdefault(encode(o), o) for o in scene.objects]
                )
        return scene

    def _induce_grammar(self) -> Grammar:
        assert self._view
        view = self._view
        view.grammar = structs.replace(view.grammar, by_form=())
        working = (s for s in self._rows if s.after is not s.before and isinstance(s.action, str))
        commands = (view.command(step.action, step.before) for step in working)
        by_form = form_verbs(command for command in commands if not command.fields)
        view.grammar = structs.replace(view.grammar, by_form=by_form)
        return view.grammar

    def _teach(self, step: Observed) -> None:
        assert self._view
        action, before, _, after, progress, outcome, _ = step
        if self._is_new(before, encode(action), after, outcome):
            command = self._view.command(action, before)
            if command.verb not in self._verbs:
                self._verbs[command.verb] = GatedSection(self._rng)
            example = observe_changes(before, after, command)
            self._verbs[command.verb].add(example)
            result, given = (example.case.new, outcome), (before, encode(action))
            if self._outcomes.setdefault(given, result) != result:
                self._conflicts.add(given)
            case = scoring_case(before, command, after if example.case.new else before, progress)
            case.new = observe_progress(progress, outcome)
            self._scoring.add(Example(case))
