"""What a server has been found to accept, and so how the next prompt is first sent."""

import math
from collections.abc import Callable

from msgspec import Struct

from nextstate.models.base import Prompt
from nextstate.models.estimate import rough_tokens
from nextstate.models.remote.api import Api
from nextstate.models.remote.errors import RequestError
from nextstate.models.server_notes import NotesFile

LEAST_SPARE = 1000
"""The fewest tokens that a first limit has beyond twice the expected answer."""


class RequestParams(Struct, frozen=True):
    """What we choose about a request: its token limit, and which of our defaults it omits."""

    limit: int
    without: frozenset[str]

    def omitting(self, *names: str) -> "RequestParams":
        return RequestParams(self.limit, self.without.union(names))


class ServerCapabilities:
    """Shared by all requests of a run. Sizes are a prompt's characters."""

    def __init__(self, api: Api, notes: NotesFile, longest_reply: Callable[[], int]) -> None:
        self.api = api
        self.notes = notes
        self._longest_reply = longest_reply
        self.accepted: set[str] = set()
        """The defaults of ours that were in a request that got an answer."""
        self.largest_answered = 0
        self.largest: Prompt | None = None
        self.too_long: dict[str, int] = {}
        """For each wording of a rejection that was found to mean this, the least such size."""
        self.limit_that_fits = math.inf
        self.reasons = api.asks_reasoning
        self.searched = False
        """Whether leaving out our defaults has been tried in vain."""

    def params(self, prompt: Prompt) -> RequestParams:
        """How to ask first. A limit is booked against rates and the cap, so ours starts low."""
        options = self.api.options
        limit = self.api.highest_limit(prompt)
        # In a batch, a second try can take a day.
        if not options.batch or options.max_cost is not None:
            limit = min(limit, 2 * rough_tokens(prompt.answer_chars) + self._spare_tokens())
        limit = options.max_tokens or int(min(limit, self.limit_that_fits))
        return RequestParams(limit, frozenset(self.notes.rejected))

    def reject(self, name: str, error: RequestError) -> None:
        """Leave a default of ours out of all later requests."""
        self.notes.reject(name, self.api.endpoint.quote(str(error)))

    def _spare_tokens(self) -> int:
        if self.reasons:
            usual = 8000
        elif self.largest_answered:
            usual = LEAST_SPARE
        else:
            usual = 4000
        return max(usual, 3 * self._longest_reply(), self.api.thinking_budget)
