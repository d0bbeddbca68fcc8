"""The search space of each state format: which proposers it uses."""

from collections.abc import Sequence
from dataclasses import dataclass

from nextstate.learner.language.changes import Example
from nextstate.learner.language.terms import ME, Slot, Term, term
from nextstate.learner.proposers import conditions, effects
from nextstate.learner.proposers.geometry import NO_BOARD, BoardTerms, Geometry, needed_limits
from nextstate.learner.proposers.preconditions import fact_preconditions
from nextstate.learner.proposers.relations import determined, inclusions
from nextstate.learner.proposers.vocabulary import (
    MAX_ARGUMENTS,
    argument_roles,
    command_values,
    existing,
    field_values,
    landmarks,
    object_filters,
    part_roles,
    progress_values,
    tree_vocabulary,
    with_groups,
    with_holders,
    with_properties,
)
from nextstate.learner.search.columns import Columns
from nextstate.learner.search.space import Attempts, Candidate, SearchSpace, Vocabulary

_MAX_OBJECTS_FOR_GROUPS = 100


class ObjectsSpace(SearchSpace):
    """A game's objects."""

    effect_proposers = (
        effects.copies,
        effects.new_lists,
        effects.list_edits,
        effects.running_scores,
        effects.formulas,
        effects.joined_texts,
    )
    test_proposers = (
        conditions.existence,
        conditions.constant_tests,
        conditions.comparisons,
        conditions.identities,
        conditions.memberships,
        conditions.overlaps,
    )
    shares_laws = True
    object_vocabulary = staticmethod(tree_vocabulary)

    def row_vocabulary(self, table: Columns, readable: Sequence[Slot]) -> Vocabulary:
        scenes = table.scenes()
        roles = with_holders(argument_roles(table)[:MAX_ARGUMENTS] + landmarks(scenes))
        values = command_values(table) + progress_values(table, readable)
        vocabulary = with_properties(table, roles, values, values, readable)
        return with_groups(table, vocabulary, object_filters(scenes))

    def row_tests(self, table: Columns, vocabulary: Vocabulary) -> list[Candidate]:
        return conditions.word_tests(table)


class _StepSpace(SearchSpace):
    """What facts and JSON share. Their states may be large, and their rules beyond the language."""

    effect_proposers = (
        effects.copies,
        effects.new_lists,
        effects.list_edits,
        effects.rewards,
        effects.formulas,
        effects.joined_texts,
    )
    max_cases = 3000
    stops_early = True
    separate_preconditions = True

    def row_tests(self, table: Columns, vocabulary: Vocabulary) -> list[Candidate]:
        tests = []
        if table.cases[0].earlier:
            tests += [Candidate(term("changed"), 0.8), *inclusions(table.cases)]
        tests += conditions.word_tests(table)
        return tests + self._board_tests() + conditions.list_tests(table, vocabulary)

    def _board_tests(self) -> list[Candidate]:
        return []


class FactsSpace(_StepSpace):
    """Relations between named objects. Actions are STRIPS where they can be."""

    test_proposers = (
        conditions.existence,
        conditions.facts,
        conditions.constant_tests,
        conditions.comparisons,
        conditions.identities,
    )

    def row_vocabulary(self, table: Columns, readable: Sequence[Slot]) -> Vocabulary:
        arguments = argument_roles(table)
        depth = 2 if table.cases[0].earlier is None else 1
        roles = arguments + determined(table, arguments, depth)
        values = command_values(table) + field_values(table) + progress_values(table, readable)
        # Some worlds have rules for particular objects.
        values += [Candidate(term("stem", role.term), role.cost + 3) for role in arguments]
        return Vocabulary(roles, existing(table, values), [], [])

    def object_vocabulary(
        self, table: Columns, slot: Slot, shared: Vocabulary, readable: Sequence[Slot]
    ) -> Vocabulary:
        me = Candidate(ME, 0.5)
        related = determined(table, [me, *shared.roles], depth=1, per_object=True)
        return Vocabulary([me, *related], [], [], [])

    def preconditions(self, attempts: Attempts) -> list[tuple[Term, ...]]:
        return fact_preconditions(attempts)


@dataclass(frozen=True)
class JsonSpace(_StepSpace):
    """Any JSON. If something moves on a board, `geometry` gives each verb terms for that."""

    geometry: Geometry | None = None
    board: BoardTerms = NO_BOARD

    test_proposers = ObjectsSpace.test_proposers
    object_vocabulary = staticmethod(tree_vocabulary)

    def adapted(self, examples: Sequence[Example]) -> SearchSpace:
        return JsonSpace(Geometry(examples))

    def for_verb(self, verb: str | None) -> SearchSpace:
        return JsonSpace(self.geometry, self.geometry.terms(verb)) if self.geometry else self

    def row_vocabulary(self, table: Columns, readable: Sequence[Slot]) -> Vocabulary:
        scenes, arguments = table.scenes(), argument_roles(table)[:MAX_ARGUMENTS]
        roles = [*arguments, *part_roles(table, arguments), *self.board.roles, *landmarks(scenes)]
        values = [*command_values(table), *self.board.values, *field_values(table)]
        values += progress_values(table, readable)
        vocabulary = with_properties(table, with_holders(roles), values, values, readable)
        if sum(len(scene.objects) for scene in scenes) > _MAX_OBJECTS_FOR_GROUPS * len(scenes):
            return vocabulary
        vocabulary = with_groups(table, vocabulary, object_filters(scenes))
        if all(len({item.type for item in s.objects}) == len(s.objects) for s in scenes):
            return vocabulary._replace(groups=[], filters=[])
        # Nesting in JSON is seldom the cause of anything.
        return vocabulary._replace(
            groups=[group.costlier(2) for group in vocabulary.groups],
            filters=[group.costlier(2) for group in vocabulary.filters],
        )

    def preconditions(self, attempts: Attempts) -> list[tuple[Term, ...]]:
        return [needed_limits(self.board.limits, attempts)]

    def _board_tests(self) -> list[Candidate]:
        return [Candidate(test, 0.5) for test in self.board.limits + self.board.far_limits]
