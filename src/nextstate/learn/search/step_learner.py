"""The learner, for the rows of a log or a live world: one phase, and a reward for each step."""

from collections.abc import Hashable, Iterable
from itertools import chain, islice
from typing import Any

from msgspec import UNSET, structs

from nextstate.errors import NextstateError
from nextstate.learn.language.changes import Lesson, lesson_of, observe_progress
from nextstate.learn.language.model import GameModel
from nextstate.learn.language.predict import scoring_case
from nextstate.learn.search.gated import GatedSection
from nextstate.learn.search.geometry import Geometry
from nextstate.learn.search.learner import Learner, Observed, Phases
from nextstate.learn.search.section import ROUNDS
from nextstate.learn.view.commands import Grammar
from nextstate.learn.view.documents import find_layout
from nextstate.learn.view.scene import Scene
from nextstate.learn.view.steps import StepView, form_verbs
from nextstate.parallel import check_stop
from nextstate.state.plain.json_values import encode
from nextstate.state.transition import Row
from nextstate.state.values import NO_PROGRESS, TASKS, Progress

_LAYOUT_SAMPLE = 300


def learner_for(shape: str, seed: int = 0, *, exploring: bool = False) -> Learner:
    """For rows of some shape."""
    if shape == "text":
        raise NextstateError(
            "The learner needs states, as facts or JSON, and a log of text has only replies. If it "
            "has states under other names, give --columns state=NAME."
        )
    if shape == "objects":
        return Learner(seed, exploring=exploring)
    return StepLearner(shape, seed, exploring=exploring)


class StepLearner(Learner):
    """The first rows settle how a state is taken apart."""

    def __init__(self, shape: str, seed: int = 0, *, exploring: bool = False) -> None:
        super().__init__(seed, exploring=exploring)
        self._shape = shape
        self._view: StepView | None = None

    def add(self, rows: Iterable[Row], phases: Phases = lambda _: TASKS) -> None:
        rows = iter(rows)
        first = list(islice(rows, _LAYOUT_SAMPLE))
        if self._view is None and first:
            states = (step.state for row in first for step in (row.before, row.after))
            lists, points = find_layout(() if self._shape == "facts" else states)
            self._view = StepView(self._shape, Grammar(lists=lists, points=points))
        for row in chain(first, rows):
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
        places = Geometry([lesson for section in gated.values() for lesson in section.lessons])
        for verb, section in gated.items():
            section.hints = places.hints(verb)
            section.revise(rounds)
        # Where one verb reaches beyond the things that it names, the others may well do so too.
        for scenes in ([], list(self._scenes.values())):
            if any(section.implicit for section in gated.values()) == bool(scenes):
                for section in gated.values():
                    section.find_gate(scenes, rounds)
        self._scoring.hints = places.hints(None)._replace(depth=1)
        self._scoring.revise(rounds)

    def model(self) -> GameModel:
        return structs.replace(super().model(), shape=self._shape)

    def _known(self, key: Hashable, value: Any, earlier: Any = UNSET) -> Scene:
        assert self._view
        if (scene := self._scenes.get(key)) is None:
            scene = self._scenes[key] = self._view.scene(value, earlier)
            if self._shape != "facts":
                scene.objects = tuple(
                    [self._objects.setdefault(encode(o), o) for o in scene.objects]
                )
            elif scene.objects:
                self._objects[b""] = scene.objects[0]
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
                self._verbs[command.verb] = GatedSection(self._dice)
            lesson = lesson_of(before, after, command)
            self._verbs[command.verb].add(lesson)
            case = scoring_case(before, command, after if lesson.case.new else before, progress)
            case.new = observe_progress(progress, outcome)
            self._scoring.add(Lesson(case))
