"""The `Row` and the `Query` that users' own code is given.

This is the public edge of the core: here a game's step is its `State`, and a query has a prompt.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec import UNSET, UnsetType, structs

from nextstate.core import query as core
from nextstate.core.formats.registry import get_format
from nextstate.core.json_values import Serializable
from nextstate.core.rules import Rules
from nextstate.core.tasks import AnswerForm, TaskName, check_form
from nextstate.core.tools.criteria import Criteria
from nextstate.core.transition import Transition, load_transition
from nextstate.data.memory import CarriedRules
from nextstate.simulators.protocol import Prediction, read_prediction
from nextstate.util.files import to_json


class Query(core.Query, frozen=True):
    """All that a simulator is given. It never holds the row's id or its answer."""

    @classmethod
    def of(cls, query: core.Query) -> Self:
        """The same query, with these methods."""
        return cls(*structs.astuple(query))

    def prompt(
        self,
        template: str | Path | None = None,
        examples: str | Path | Sequence["Row"] | None = None,
        shots: int | None = None,
        reason: bool = False,
    ) -> str:
        """What a language model is sent. The arguments are the flags of the same names."""
        from nextstate.simulators.llm.prompts import Prompter

        return Prompter(template, examples, shots, reason=reason).prompt(self).text

    def read(self, reply: Prediction) -> Any:
        """The state that a reply or a text predicts. Raises `Unreadable` if it predicts none."""
        return self.format.to_public(read_prediction(self, reply))


class Row(Serializable, frozen=True):
    """A transition: `before`, then `acted` after the action, then `after` the tick and scoring.

    These are `State`s in a game. In a log they are `Step`s, and `acted` is `after`. A row from
    `load_rows` has the `rules` that a run would give, and the name of their source. A tool call
    has the `criteria` that it is judged by.
    """

    game: str
    state_id: int
    before: Any
    action: Any
    acted: Any
    after: Any
    shape: str = "objects"
    rules: Rules | None = None
    rules_source: str = ""
    episode: str = ""
    criteria: Criteria | None = None

    @classmethod
    def of(cls, transition: Transition, rules: Rules | None = None, source: str = "") -> Self:
        """The public form of a transition."""
        to_public = transition.format.to_public
        return cls(
            game=transition.world,
            state_id=transition.id,
            before=to_public(transition.before),
            action=transition.action,
            acted=to_public(transition.truth("action")),
            after=to_public(transition.after),
            shape=transition.shape,
            rules=rules,
            rules_source=source,
            episode=transition.episode,
            criteria=transition.criteria,
        )

    def transition(self) -> Transition:
        """The core's form of this row."""
        to_step = get_format(self.shape).to_step
        before = to_step(self.before)
        after = to_step(self.after, before)
        acted = to_step(self.acted)
        return Transition(
            self.game,
            self.state_id,
            before,
            self.action,
            after,
            self.shape,
            self.episode,
            acted,
            self.criteria,
        )

    def query(
        self,
        task: TaskName = "full",
        answer: AnswerForm = "diff",
        rules: Rules | UnsetType | None = UNSET,
    ) -> Query:
        """What a simulator is asked about this row; by default, with the row's own rules."""
        rules = self.rules if rules is UNSET else rules
        return Query.of(self.transition().query(task, answer, rules))

    def dynamic(self, task: TaskName = "full") -> bool:
        """Whether copying the input would be wrong."""
        check_form(task, "diff")
        return self.transition().dynamic(task)

    def to_json(self) -> str:
        """A line of a file of rows."""
        stored = msgspec.json.decode(self.transition().to_json())
        if self.rules or self.rules_source:
            stored |= {"rules": self.rules, "rules_source": self.rules_source}
        return to_json(stored).decode()

    @classmethod
    def _decode(cls, text: bytes) -> Self:
        carried = msgspec.json.decode(text, type=CarriedRules)
        return cls.of(load_transition(text), carried.rules, carried.rules_source)

    def __repr__(self) -> str:
        return f"<Row {self.state_id} of {self.game}: {self.action!r}>"
