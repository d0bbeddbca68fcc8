"""The search space of each state format: which proposers it uses."""

from collections.abc import Sequence

from nextstate.learner.language.terms import ME, Slot, term
from nextstate.learner.proposers import conditions, effects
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
    progress_values,
    tree_vocabulary,
    with_groups,
    with_holders,
    with_properties,
)
from nextstate.learner.search.columns import Columns
from nextstate.learner.search.space import Candidate, SearchSpace, Vocabulary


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
    row_tests = staticmethod(conditions.word_tests)

    def row_vocabulary(self, table: Columns, readable: Sequence[Slot]) -> Vocabulary:
        scenes = table.scenes()
        roles = with_holders(argument_roles(table)[:MAX_ARGUMENTS] + landmarks(scenes))
        values = command_values(table) + progress_values(table, readable)
        vocabulary = with_properties(table, roles, values, values, readable)
        return with_groups(table, vocabulary, object_filters(scenes))


class FactsSpace(SearchSpace):
    """Relations between named objects. Actions are STRIPS where they can be."""

    effect_proposers = (effects.copies, effects.rewards)
    test_proposers = (
        conditions.existence,
        conditions.facts,
        conditions.constant_tests,
        conditions.comparisons,
        conditions.identities,
    )
    precondition_proposer = staticmethod(fact_preconditions)
    max_cases = 3000
    stops_early = True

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

    def row_tests(self, table: Columns) -> list[Candidate]:
        tests = []
        if table.cases[0].earlier:
            tests += [Candidate(term("changed"), 0.8), *inclusions(table.cases)]
        return tests + conditions.word_tests(table)


SPACES: dict[str, SearchSpace] = {"objects": ObjectsSpace(), "facts": FactsSpace()}
"""The formats that are learned as laws. The others are learned as programs."""
