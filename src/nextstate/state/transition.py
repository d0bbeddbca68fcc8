"""One recorded step of a game, and the question that each task asks about it."""

from msgspec import Struct

from nextstate.state.differences import Difference, object_differences, progress_differences
from nextstate.state.values import AnswerForm, Rules, State, Task


class Query(Struct, frozen=True):
    """All that a simulator is given. It never holds the row's id or its answer.

    For `tick`, `state` is the state after the action and `action` is empty. Only `full` and `score`
    are given the progress. Only `score` is given `after`, the state after the tick, which still
    carries the old progress. `answer` is the form in which the prediction will be written out.
    `rules` is the game's rules in prose, or None where the simulator is to do without.
    """

    task: Task
    game: str
    state: State
    action: str = ""
    after: State | None = None
    answer: AnswerForm = "diff"
    rules: Rules | None = None


class Row(Struct, frozen=True):
    """A transition: `before`, then `acted` after the action, then `after` the tick and scoring."""

    game: str
    state_id: int
    before: State
    action: str
    acted: State
    after: State

    def query(self, task: Task, answer: AnswerForm = "diff", rules: Rules | None = None) -> Query:
        """What a simulator is asked about this row."""
        if task == "full":
            return Query(task, self.game, self.before, self.action, None, answer, rules)
        if task == "score":
            after = self.after.replace(progress=self.before.progress, memory=None)
            return Query(task, self.game, self.before, self.action, after, answer, rules)
        given = self.given(task)
        bare = State(given.objects, given.next_uuid, given.task_text)
        return Query(
            task, self.game, bare, self.action if task == "action" else "", None, answer, rules
        )

    def given(self, task: Task) -> State:
        """The state that a task starts from."""
        return self.acted if task == "tick" else self.before

    def truth(self, task: Task) -> State:
        """The state that a task must arrive at."""
        return self.acted if task == "action" else self.after

    def dynamic(self, task: Task) -> bool:
        """Whether copying the input would be wrong."""
        return bool(differences(task, self.truth(task), self.given(task)))


def has_progress(task: Task) -> bool:
    """Whether a task predicts the progress."""
    return task in ("full", "score")


def differences(task: Task, expected: State, got: State) -> list[Difference]:
    """Where two states disagree under `strict`, in the parts that a task predicts."""
    found = [] if task == "score" else object_differences(expected.objects, got.objects)
    if has_progress(task):
        found += progress_differences(expected.progress, got.progress)
    return found
