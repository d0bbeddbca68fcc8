"""`LawPredictor`, which runs learned laws, and the choice of a model's predictor."""

from collections.abc import Sequence
from itertools import chain

from msgspec import structs

from nextstate.core.formats.registry import get_format
from nextstate.core.query import Query
from nextstate.core.tasks import TASKS
from nextstate.learner.forecast import Forecast, Predictor
from nextstate.learner.language.laws import Law, Rule, check_laws, compile_law
from nextstate.learner.language.terms import OBJECT_KINDS, WORKS, Case, Changes
from nextstate.learner.model import GameModel, VerbModel
from nextstate.learner.synthesis.predictor import ProgramPredictor
from nextstate.learner.uncertainty import UncertaintyCheck
from nextstate.learner.views.base import Snapshot
from nextstate.learner.views.registry import open_view

_UNKNOWN_VERB = VerbModel()


def predictor_for(model: GameModel) -> Predictor:
    return ProgramPredictor(model.program) if model.program else LawPredictor(model)


class LawPredictor:
    def __init__(self, model: GameModel) -> None:
        """Raises `ValueError` for laws that are not well formed."""
        self._model = model
        self._view = open_view(model.shape, model.grammar)
        for verb in model.verbs.values():
            check_laws(verb.laws, self._view.slot_kinds)
        check_laws(model.tick, OBJECT_KINDS)
        check_laws(model.scoring, ["progress"])
        self._has_tick = "tick" in get_format(model.shape).tasks
        self._uncertainty = UncertaintyCheck(model, self._view.states_show_wins)

    def predict(self, query: Query, *, with_uncertainty: bool = True) -> Forecast:
        """Run the phases that a query's task covers."""
        model, view, check, task = self._model, self._view, self._uncertainty, TASKS[query.task]
        start, progress = view.start(query)
        now = start
        command = view.command(query.action, start.scene)
        acts = "action" in task.given
        # The checks are generators, and cost nothing unless they are read.
        reasons = [check.of_input(start.scene, command if acts else None)]

        if "next_state" in task.given:
            now = view.given_next(query, start)
        else:
            if acts:
                case = Case(now.scene, {}, command)
                applied = _decide(model.verbs.get(command.verb, _UNKNOWN_VERB).laws, case)
                reasons.append(check.of_action(case, applied))
                now = self._apply(now, case.new)
            if self._has_tick and task.end == "after":
                case = Case(now.scene, {})
                reasons.append(check.of_tick(case, _decide(model.tick, case)))
                now = self._apply(now, case.new)

        if "reward" in task.judged:
            case = view.scoring_case(start.scene, command, now.scene, progress)
            reasons.append(check.of_scoring(case, _decide(model.scoring, case)))
            if case.new:
                changed = {slot.key: values[None, None] for slot, values in case.new.items()}
                progress = structs.replace(progress, **changed)
        uncertainties = list(chain(*reasons)) if with_uncertainty else []
        return Forecast(view.result(query, now, progress), uncertainties)

    def _apply(self, now: Snapshot, changes: Changes) -> Snapshot:
        return self._view.apply(now, changes) if changes else now


def _decide(laws: Sequence[Law], case: Case) -> list[Rule]:
    """Write the laws' changes to `case.new`, and return the rules that applied."""
    applied: list[Rule] = []
    for law in laws:
        applied += [law.rules[index] for _, index, _ in compile_law(law)(case, True)]
        if law.slot == WORKS and WORKS not in case.new:
            break
    return applied
