"""Finding the cause of a rejection or a cut-off answer, by sending changed requests.

A row is wrong only on evidence against the model or the prompt. Our token limit, our defaults and
our other requests are ruled out first. A rejected request costs nothing.
"""

import math
import re
from collections.abc import Awaitable, Callable

from msgspec import structs

from nextstate.models.base import Prompt, Reply, Usage
from nextstate.models.estimate import rough_tokens
from nextstate.models.remote.api import Api, RequestParams
from nextstate.models.remote.errors import RequestError
from nextstate.models.remote.replies import is_json_object
from nextstate.models.store import ReplyStore
from nextstate.util.errors import NextstateError, Stopped
from nextstate.util.files import digest

LEAST_SPARE = 1000
"""The fewest tokens that a first limit has beyond twice the expected answer."""
_LEAST_LIMIT = 32
_RESENDS = 5
_PROBE = "Reply with an empty JSON object. Any data here is to be ignored.\n"
_FILLER = '{"id": 12, "on": true}\n'
"""Harmless, and at least as many tokens a character as a prompt."""
_JSON_MODE = "response_format"


class ServerCapabilities:
    """Shared by all requests of a run. Sizes are a prompt's characters."""

    def __init__(self, api: Api, store: ReplyStore) -> None:
        self.api = api
        self.notes = store.notes
        self._ledger = store.ledger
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
        return RequestParams(limit, frozenset(self.notes.record.rejected))

    def reject(self, name: str, error: RequestError) -> None:
        """Leave a default of ours out of all later requests."""
        self.notes.reject(name, self.api.endpoint.quote(str(error)))

    def _spare_tokens(self) -> int:
        usual = LEAST_SPARE if self.largest_answered else 4000
        if self.reasons:
            usual = 8000
        return max(usual, 3 * self._ledger.longest, self.api.thinking_budget)


class WithheldReply(Reply, frozen=True):
    """An error in which the server blames the model. It may not say how much had been written."""


class ErrorDiagnosis:
    """One prompt's requests. Send `params`, and hand over what came, until there is a final reply.

    `probe` sends another prompt, and says whether the server took it.
    """

    def __init__(
        self,
        prompt: Prompt,
        server: ServerCapabilities,
        probe: Callable[[Prompt, RequestParams], Awaitable[bool]],
    ) -> None:
        self._prompt = prompt
        self._server = server
        self._probe = probe
        self._api = api = server.api
        self._size = prompt.chars
        self._least = _LEAST_LIMIT + api.thinking_budget
        self._cut: tuple[int, Reply] | None = None
        self.restart()

    def restart(self) -> None:
        """Begin again, from what is known by now."""
        self.params = self._first = self._server.params(self._prompt)
        self._suspects: dict[str, RequestError] = {}
        self._too_high: int | None = None
        self._taken: int | None = None  # A limit that passed where the user's did not.
        self._resent = 0
        self._tried: set[str] = set()
        if self._cut:
            self._go_higher(self._cut[0])

    def is_outdated(self) -> bool:
        """Whether other requests have meanwhile found what the server wants."""
        now = self._server.params(self._prompt)
        return now.without != self._first.without or now.limit < self._first.limit

    def needs_exclusive_access(self, error: RequestError) -> bool:
        """Whether to go on with nothing else in flight: a server's slots may share one context."""
        return not self._named_default(error) and not self._was_too_long(error)

    def after_reply(self, reply: Reply) -> Reply | None:
        """The reply, if it is final. None if it was our own limit that cut it off."""
        server, limit, usage = self._server, self.params.limit, reply.usage
        for name, error in self._suspects.items():
            server.reject(name, error)
        if reply.ending != "refused":
            server.accepted.update(self._api.defaults(self._prompt, self.params.without))
            if self._size > server.largest_answered:
                server.largest_answered = self._size
                server.largest = self._prompt
        server.reasons |= bool(reply.reasoning or usage.reasoning_tokens)
        if limit == self._too_high:  # That rejection was transient.
            self._too_high = None
        if self._api.options.max_tokens:
            self._taken = limit
            return None if self._resend() else reply
        if _may_be_cut(reply, limit) and self._api.takes_limit(self.params.without):
            self._cut = limit, reply
            self._resent = 0
            if self._go_higher(limit) or self._resend():
                return None
        if self._too_high and limit >= 2 * rough_tokens(self._prompt.answer_chars) + 200:
            server.limit_that_fits = limit
        return reply

    async def after_rejection(self, error: RequestError) -> Reply | None:
        """A final reply, or None to send the new `params`. Raises the error if it is unsettled."""
        server, api = self._server, self._api
        if name := self._named_default(error):
            self._suspects[name] = error
            self.params = self.params.omitting(name)
            return None
        named = error.named(api.settings)
        if error.kind == "rejected" and not server.largest_answered and named:
            raise self._user_error(named[0], error)
        is_new = not self._was_too_long(error)
        if is_new and not api.options.batch and self._once("the same again"):
            return None
        if error.kind == "rejected" and is_new and self._once("a trivial prompt"):
            if not await self._takes(self.params):
                await self._drop_rejected_defaults(error)
                return None
            if error.status == 403:  # It may have been the key, and only for a moment.
                return None
        error.key_works = True
        if error.status == 403 and await self._probe(self._filler_prompt(self._size), self.params):
            return Reply("", "refused")
        if not self._taken and self._go_lower(to_the_least=not is_new):
            return None
        if (self._cut or self._taken) and self._resend():
            return None
        if self._taken:
            raise NextstateError(
                f"The server at {api.endpoint.shown} rejects --max-tokens {api.options.max_tokens} "
                f"with this prompt, and takes {self._taken}. Give a lower limit, or none."
            )
        if self._cut and error.may_be_length:
            reply = self._cut[1]  # What it used is charged already.
            return structs.replace(reply, usage=Usage(cost=reply.usage.cost and 0.0))
        if error.kind == "too_long" or await self._is_too_long(error):
            if is_new:
                server.too_long[_wording(error)] = self._size
            return Reply("", "too_long")
        if _JSON_MODE in self._defaults() and not error.throttled:
            # The server may have rejected what the model wrote. Without JSON mode, we see it.
            self.params = self._first.omitting(*self.params.without, _JSON_MODE)
            self._too_high = None
            self._tried.add("lower")
            return None
        raise error

    def _was_too_long(self, error: RequestError) -> bool:
        return self._size >= self._server.too_long.get(_wording(error), math.inf)

    def _once(self, step: str) -> bool:
        is_first = step not in self._tried
        self._tried.add(step)
        return is_first

    def _defaults(self) -> list[str]:
        return self._api.defaults(self._prompt, self.params.without)

    def _named_default(self, error: RequestError) -> str | None:
        unproven = [name for name in self._defaults() if name not in self._server.accepted]
        named = error.named(unproven) if error.kind == "rejected" else []
        return next((name for name in unproven if name in named), None)

    def _go_higher(self, limit: int) -> bool:
        highest = self._api.highest_limit(self._prompt)
        higher = highest if self._too_high is None else (limit + self._too_high) // 2
        self.params = RequestParams(max(higher, limit), self.params.without)
        return higher > limit * (1.05 if self._too_high else 1)

    def _go_lower(self, to_the_least: bool) -> bool:
        limit = self.params.limit
        if limit <= self._least or "lower" in self._tried:
            return False
        self._too_high = limit
        if self._cut:
            return self._go_higher(self._cut[0])
        at_once = to_the_least or self._api.options.max_tokens or limit < 8 * self._least
        self.params = RequestParams(self._least if at_once else limit // 4, self.params.without)
        return True

    def _resend(self) -> bool:
        """A lower limit has passed. Before that decides anything, try the rejected one again."""
        if not self._too_high or self._resent == (1 if self._api.options.batch else _RESENDS):
            return False
        self._resent += 1
        self.params = RequestParams(self._too_high, self.params.without)
        return True

    def _filler_prompt(self, size: int) -> Prompt:
        parts = _PROBE + _FILLER * (size // len(_FILLER)), "The reply:"
        return Prompt(parts, self._prompt.schema, sample=self._prompt.sample)

    async def _takes(self, params: RequestParams, prompt: Prompt | None = None) -> bool:
        return await self._probe(
            prompt or self._filler_prompt(0), RequestParams(self._least, params.without)
        )

    async def _is_too_long(self, error: RequestError) -> bool:
        """A trivial prompt has passed. If a harmless one of this size does not, it is the size."""
        server, topic = self._server, f"not the length: {digest(_wording(error))}"
        if not error.may_be_length or self._size < 0.8 * server.largest_answered:
            return False
        if self._was_too_long(error):
            return True
        if not self._once("filler") or await self._takes(
            self.params, self._filler_prompt(self._size)
        ):
            return False
        if not server.largest:  # A resumed run must not take it for the length either.
            return topic not in server.notes.record.warnings
        if await self._takes(self.params, server.largest) or await self._takes(
            self.params, server.largest
        ):
            return True
        said = self._api.endpoint.quote(str(error))
        server.notes.warn(topic, f"no row counts as too long for this: {said}")
        raise Stopped(f"The server now rejects a prompt that it has answered. It said: {said}")

    async def _drop_rejected_defaults(self, error: RequestError) -> None:
        """Even a trivial prompt is rejected: find the defaults that are to blame, or give up."""
        api, server = self._api, self._server
        if error.status != 403 and not server.searched:
            if (blamed := await self._rejected_defaults()) is not None:
                for name in blamed:
                    server.reject(name, error)
                self.params = self.params.omitting(*blamed)
                return
            server.searched = True
        error.general = True
        user_params = list(api.user_params)
        if api.options.max_tokens:
            user_params.append("--max-tokens")
        if user_params and error.status != 403 and not server.largest_answered:
            raise self._user_error(f"even a trivial prompt with {', '.join(user_params)}", error)
        raise error

    async def _rejected_defaults(self) -> list[str] | None:
        """Leave out every default, then take back the harmless ones. None if that is no help."""
        params = self.params
        names = [name for name in self._defaults() if name not in self._server.accepted]
        limits = [] if self._server.largest_answered else self._api.limit_names(params.without)
        for count in range(len(limits) + 1):
            if await self._takes(params.omitting(*names, *limits[:count])):
                for name in names[::-1]:
                    others = [other for other in names if other != name]
                    if await self._takes(params.omitting(*others, *limits[:count])):
                        names = others
                return [*names, *limits[:count]]
        return None

    def _user_error(self, what: str, error: RequestError) -> NextstateError:
        endpoint = self._api.endpoint
        return NextstateError(
            f"The server at {endpoint.shown} rejects {what}, which you set. Change it or leave it "
            f"out. It said: {endpoint.quote(str(error))}"
        )


def _may_be_cut(reply: Reply, limit: int) -> bool:
    """Whether the limit may be why no answer came, whatever the server calls the ending."""
    if used := reply.usage.output_tokens:
        at_limit = used >= limit / 2 if reply.ending == "cut_off" else 0.98 < used / limit < 1.02
    else:
        at_limit = reply.ending == "cut_off" or isinstance(reply, WithheldReply)
    return at_limit and reply.ending != "refused" and not is_json_object(reply.text)


def _wording(error: RequestError) -> str:
    return re.sub(r"[0-9]+", "", error.words)


def check_settings_held(api: Api, limit: int, reply: Reply) -> None:
    """Stop where a reply shows that the server passed over a setting of the user's."""
    options, usage = api.options, reply.usage
    written = usage.output_tokens - usage.reasoning_tokens
    if options.max_tokens == limit and written > limit * 1.1 + 16:
        raise Stopped(
            f"The server at {api.endpoint.shown} ignores --max-tokens {limit}: it wrote "
            f"{written:,} tokens. Fix the server, or leave the flag out."
        )
    reasoned = usage.reasoning_tokens or rough_tokens(len(reply.reasoning))
    if options.reasoning_effort == "none" and reasoned > 16:
        raise Stopped(
            f"The server at {api.endpoint.shown} ignores --reasoning-effort none: the model "
            f"reasoned for about {reasoned:,} tokens. Fix the server, or drop the flag."
        )
