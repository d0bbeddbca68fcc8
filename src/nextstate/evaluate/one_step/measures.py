"""The figures that one-step runs are ranked by, and that `--min` tests."""

from typing import NamedTuple

from nextstate.evaluate.metrics import REPLY, STRICT, WHOLE
from nextstate.evaluate.one_step.proper_score import PROPER_SCORE
from nextstate.evaluate.one_step.records import OPEN
from nextstate.evaluate.scores import Score


class Measure(NamedTuple):
    """A metric on the cases that have it. `dynamic` or `open` narrows those to one kind."""

    name: str
    metric: str
    dynamic: bool | None = None
    open: bool | None = None

    def counts(self, score: Score) -> bool:
        return (
            self.metric in score.metrics
            and self.dynamic in (None, score.dynamic)
            and self.open in (None, score.metrics.get(OPEN))
        )


REPLY_MEASURES = {
    "whole": Measure("whole", WHOLE.name),
    "known": Measure("known", REPLY.name, open=False),
    "open": Measure("open", REPLY.name, open=True),
}
"""Where replies are judged, the first that has any rows decides, and the next breaks ties."""

PROPER = Measure(PROPER_SCORE, PROPER_SCORE)
"""In a random world it alone decides. It is a mean from -1 to 1, where the others are shares."""


def state_measures(verdict: str = STRICT.name) -> list[Measure]:
    """The same where only states are judged."""
    return [Measure("dynamic", verdict, dynamic=True), Measure("static", verdict, dynamic=False)]


def in_words(measure: str) -> str:
    """What a measure of rows counts, given its name."""
    if measure == PROPER_SCORE:
        return "the proper score"
    nouns = {"whole": "steps", "known": "replies", "open": "replies"}
    return f"{measure} {nouns.get(measure, 'rows')}"
