"""Finding out, by changed requests, whose fault a rejection or a cut-off answer is.

A row is wrong only on evidence against the model or the prompt. Our token limit, our defaults and
our other requests are ruled out first. A rejected request costs nothing.
"""

import math
import re
from collections.abc import Callable

from msgspec import Struct, structs

from nextstate.models.base import Prompt, Reply, Usage
from nextstate.models.estimate import rough_tokens
from nextstate.models.notes import Notes
from nextstate.models.remote.api import Api
from nextstate.models.remote.faults import Fault
from nextstate.models.remote.replies import parsed
from nextstate.util.errors import NextstateError, Stopped
from nextstate.util.files import digest

LEAST_SPARE = 1000
_LEAST_LIMIT = 32
_RESENDS = 5
_PROBE = "Reply with an empty JSON object. Any data here is to be ignored.\n"
_FILLER = '{"id": 12, "on": true}\n'
"""Harmless, and at least as many tokens a character as a prompt."""
_JSON_MODE = "response_format"


class Terms(Struct, frozen=True):
    """What we choose about a request: its token limit, and which of our defaults it omits."""

    limit: int
    without: frozenset[str]

    def lacking(self, *names: str) -> "Terms":
        return Terms(self.limit, self.without.union(names))


class Withheld(Reply, frozen=True):
    """An error that blames the model. It may not say how much the model had written."""


class Experience:
    """What a server has shown so far. Sizes are a prompt's characters."""

    def __init__(self, api: Api, notes: Notes, longest_reply: Callable[[], int]) -> None:
        self.api, self.notes, self._longest_reply = api, notes, longest_reply
        self.accepted: set[str] = set()
        self.largest_answered = 0
        self.largest: Prompt | None = None
        self.too_long: dict[str, int] = {}
        """For each wording of a rejection that was found to mean this, the least such size."""
        self.limit_that_fits = math.inf
        self.reasons = api.asks_reasoning
        self.searched = False

    def terms(self, prompt: Prompt) -> Terms:
        """How to ask first. A limit is booked against rates and the cap, so ours starts low."""
        options = self.api.options
        limit = self.api.highest_limit(prompt)
        # In a batch, a second try can take a day.
        if not options.batch or options.max_cost is not None:
            spare = 8000 if self.reasons else LEAST_SPARE if self.largest_answered else 4000
            spare = max(spare, 3 * self._longest_reply(), self.api.thinking_budget)
            limit = min(limit, 2 * rough_tokens(prompt.answer_chars) + spare)
        limit = options.max_tokens or int(min(limit, self.limit_that_fits))
        return Terms(limit, frozenset(self.notes.rejected))

    def reject(self, name: str, fault: Fault) -> None:
        self.notes.reject(name, self.api.endpoint.quote(str(fault)))


class Inquiry:
    """One prompt's requests. Send `terms`, and hand over what came, until there is a final reply.

    `probe` sends another prompt, and says whether the server took it.
    """

    def __init__(
        self, prompt: Prompt, experience: Experience, probe: Callable[[Prompt, Terms], bool]
    ) -> None:
        self._prompt, self._known, self._probe = prompt, experience, probe
        self._api = api = experience.api
        self._size = sum(map(len, prompt.parts))
        self._least = _LEAST_LIMIT + api.thinking_budget
        self._cut: tuple[int, Reply] | None = None
        self.restart()

    def restart(self) -> None:
        """Begin again, from what is known by now."""
        self.terms = self._first = self._known.terms(self._prompt)
        self._suspects: dict[str, Fault] = {}
        self._too_high: int | None = None
        self._taken: int | None = None  # A limit that passed where the user's did not.
        self._resent = 0
        self._tried: set[str] = set()
        if self._cut:
            self._go_higher(self._cut[0])

    def is_outdated(self) -> bool:
        """Whether other requests have meanwhile found what the server wants."""
        now = self._known.terms(self._prompt)
        return now.without != self._first.without or now.limit < self._first.limit

    def needs_quiet(self, fault: Fault) -> bool:
        """Whether to go on with nothing else in flight: a server's slots may share one context."""
        return not self._named_default(fault) and not self._was_too_long(fault)

    def after_reply(self, reply: Reply) -> Reply | None:
        """The reply, if it is final. None if it was our own limit that cut it off."""
        known, limit, usage = self._known, self.terms.limit, reply.usage
        for name, fault in self._suspects.items():
            known.reject(name, fault)
        if reply.ending != "refused":
            known.accepted.update(self._api.defaults(self._prompt, self.terms.without))
            if self._size > known.largest_answered:
                known.largest_answered, known.largest = self._size, self._prompt
        known.reasons |= bool(reply.reasoning or usage.reasoning_tokens)
        if limit == self._too_high:  # That rejection was a passing one.
            self._too_high = None
        if self._api.options.max_tokens:
            self._taken = limit
            return None if self._resend() else reply
        if _may_be_cut(reply, limit) and self._api.takes_limit(self.terms.without):
            self._cut = limit, reply
            self._resent = 0
            if self._go_higher(limit) or self._resend():
                return None
        if self._too_high and limit >= 2 * rough_tokens(self._prompt.answer_chars) + 200:
            known.limit_that_fits = limit
        return reply

    def after_rejection(self, fault: Fault) -> Reply | None:
        """A final reply, or None to send the new terms. Raises the fault if nothing settles it."""
        known, api = self._known, self._api
        if name := self._named_default(fault):
            self._suspects[name] = fault
            self.terms = self.terms.lacking(name)
            return None
        chosen = [name for name, value in api.chosen.items() if value is not None]
        if fault.kind == "rejected" and not known.largest_answered and fault.named(chosen):
            raise self._user_error(fault.named(chosen)[0], fault)
        is_new = not self._was_too_long(fault)
        if is_new and not api.options.batch and self._once("the same again"):
            return None
        if fault.kind == "rejected" and is_new and self._once("a trivial prompt"):
            if not self._takes(self.terms):
                self._mend(fault)
                return None
            if fault.status == 403:  # It may have been the key, and only for a moment.
                return None
        fault.key_works = True
        if fault.status == 403 and self._probe(self._harmless(self._size), self.terms):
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
        if self._cut and fault.may_be_length:
            reply = self._cut[1]  # What it used is charged already.
            return structs.replace(reply, usage=Usage(cost=reply.usage.cost and 0.0))
        if fault.kind == "too_long" or self._is_too_long(fault):
            if is_new:
                known.too_long[_wording(fault)] = self._size
            return Reply("", "too_long")
        if _JSON_MODE in self._defaults() and not fault.throttled:
            # The server may have rejected what the model wrote. Without JSON mode, we see it.
            self.terms, self._too_high = self._first.lacking(*self.terms.without, _JSON_MODE), None
            self._tried.add("lower")
            return None
        raise fault

    def _was_too_long(self, fault: Fault) -> bool:
        return self._size >= self._known.too_long.get(_wording(fault), math.inf)

    def _once(self, step: str) -> bool:
        is_first = step not in self._tried
        self._tried.add(step)
        return is_first

    def _defaults(self) -> list[str]:
        return self._api.defaults(self._prompt, self.terms.without)

    def _named_default(self, fault: Fault) -> str | None:
        unproven = [name for name in self._defaults() if name not in self._known.accepted]
        named = fault.named(unproven) if fault.kind == "rejected" else []
        return next((name for name in unproven if name in named), None)

    def _go_higher(self, limit: int) -> bool:
        highest = self._api.highest_limit(self._prompt)
        higher = highest if self._too_high is None else (limit + self._too_high) // 2
        self.terms = Terms(max(higher, limit), self.terms.without)
        return higher > limit * (1.05 if self._too_high else 1)

    def _go_lower(self, to_the_least: bool) -> bool:
        limit = self.terms.limit
        if limit <= self._least or "lower" in self._tried:
            return False
        self._too_high = limit
        if self._cut:
            return self._go_higher(self._cut[0])
        at_once = to_the_least or self._api.options.max_tokens or limit < 8 * self._least
        self.terms = Terms(self._least if at_once else limit // 4, self.terms.without)
        return True

    def _resend(self) -> bool:
        """A lower limit has passed. Before that decides anything, try the rejected one again."""
        if not self._too_high or self._resent == (1 if self._api.options.batch else _RESENDS):
            return False
        self._resent += 1
        self.terms = Terms(self._too_high, self.terms.without)
        return True

    def _harmless(self, size: int) -> Prompt:
        parts = _PROBE + _FILLER * (size // len(_FILLER)), "The reply:"
        return Prompt(parts, self._prompt.schema, sample=self._prompt.sample)

    def _takes(self, terms: Terms, prompt: Prompt | None = None) -> bool:
        return self._probe(prompt or self._harmless(0), Terms(self._least, terms.without))

    def _is_too_long(self, fault: Fault) -> bool:
        """A trivial prompt has passed. If a harmless one of this size does not, it is the size."""
        known, topic = self._known, f"not the length: {digest(_wording(fault))}"
        if not fault.may_be_length or self._size < 0.8 * known.largest_answered:
            return False
        if self._was_too_long(fault):
            return True
        if not self._once("filler") or self._takes(self.terms, self._harmless(self._size)):
            return False
        if not known.largest:  # A resumed run must not take it for the length either.
            return topic not in known.notes.warnings
        if self._takes(self.terms, known.largest) or self._takes(self.terms, known.largest):
            return True
        said = self._api.endpoint.quote(str(fault))
        known.notes.warn(topic, f"no row counts as too long for this: {said}")
        raise Stopped(f"The server now rejects a prompt that it has answered. It said: {said}")

    def _mend(self, fault: Fault) -> None:
        """Even a trivial prompt is rejected: find the defaults that are to blame, or give up."""
        api, known = self._api, self._known
        if fault.status != 403 and not known.searched:
            if (blamed := self._blamed()) is not None:
                for name in blamed:
                    known.reject(name, fault)
                self.terms = self.terms.lacking(*blamed)
                return
            known.searched = True
        fault.general = True
        chosen = [*api.chosen, *(["--max-tokens"] if api.options.max_tokens else [])]
        if chosen and fault.status != 403 and not known.largest_answered:
            raise self._user_error(f"even a trivial prompt with {', '.join(chosen)}", fault)
        raise fault

    def _blamed(self) -> list[str] | None:
        """Leave out every default, then take back the harmless ones. None if that is no help."""
        terms = self.terms
        names = [name for name in self._defaults() if name not in self._known.accepted]
        limits = [] if self._known.largest_answered else self._api.limit_names(terms.without)
        for count in range(len(limits) + 1):
            if self._takes(terms.lacking(*names, *limits[:count])):
                for name in names[::-1]:
                    others = [other for other in names if other != name]
                    if self._takes(terms.lacking(*others, *limits[:count])):
                        names = others
                return [*names, *limits[:count]]
        return None

    def _user_error(self, what: str, fault: Fault) -> NextstateError:
        endpoint = self._api.endpoint
        return NextstateError(
            f"The server at {endpoint.shown} rejects {what}, which you set. Change it or leave it "
            f"out. It said: {endpoint.quote(str(fault))}"
        )


def _may_be_cut(reply: Reply, limit: int) -> bool:
    """Whether the limit may be why no answer came, whatever the server calls the ending."""
    if used := reply.usage.output_tokens:
        at_limit = used >= limit / 2 if reply.ending == "cut_off" else 0.98 < used / limit < 1.02
    else:
        at_limit = reply.ending == "cut_off" or isinstance(reply, Withheld)
    return at_limit and reply.ending != "refused" and not isinstance(parsed(reply.text), dict)


def _wording(fault: Fault) -> str:
    return re.sub(r"[0-9]+", "", fault.words)


def check_settings_held(api: Api, limit: int, reply: Reply) -> None:
    """Stop where a reply shows that the server passed over a setting of the user's."""
    options, usage = api.options, reply.usage
    written = usage.output_tokens - usage.reasoning_tokens
    if options.max_tokens == limit and written > limit * 1.1 + 16:
        raise Stopped(
            f"The server at {api.endpoint.shown} ignores --max-tokens {limit}: it wrote "
            f"{written:,} tokens. Mend the server, or leave the flag out."
        )
    reasoned = usage.reasoning_tokens or rough_tokens(len(reply.reasoning))
    if options.reasoning_effort == "none" and reasoned > 16:
        raise Stopped(
            f"The server at {api.endpoint.shown} ignores --reasoning-effort none: the model "
            f"reasoned for about {reasoned:,} tokens. Mend the server, or drop the flag."
        )
