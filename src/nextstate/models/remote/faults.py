"""What went wrong with a request, read from the many ways in which servers say it."""

import json
import math
import re
import time
from collections.abc import Iterable, Mapping
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from nextstate.models.base import Ending

Kind = Literal["passing", "quota", "key", "missing", "too_long", "cut_off", "refused", "invalid"]

# Some servers echo the request after their own words, and our prompts speak of temperature.
_OWN_WORDS = 300

_QUOTA = re.compile(
    r"insufficient_quota|billing_(error|hard_limit|not_active)|credit balance is too low"
    r"|reached your specified .{0,20}usage limit|spend_limit"
)
_KEY = re.compile(r"invalid_api_key|authentication_error|api key not valid|incorrect api key")
_NO_MODEL = re.compile(
    r"model_not_found|(unknown|invalid|no such) model|not a valid model"
    r"|model \S+ (does not exist|(is |was )?not found)"
)
_TOO_LONG = re.compile(
    r"context_length_exceeded|exceed_context_size|string_above_max_length"
    r"|maximum (context|model) length|(prompt|input) (is )?too (long|large)"
    r"|exceeds? (the )?(available |model's )?context|longer than the model's context"
    r"|input token count .{0,20}exceeds|context length is only"
)
_REFUSED = re.compile(r"content_filter|content_policy|invalid_prompt|content filtering policy")
_CUT_OFF = "output limit was reached"
_LIMIT = re.compile(r"max_(completion_|new_)?tokens|in the completion|output tokens")
_TOO_LARGE = re.compile(r"too large|at most|less than|maximum|exceed")
_BAD_VALUE = re.compile(
    r"invalid_value|invalid_type|_above_max_value|_below_min_value|input should be"
)


class Fault(Exception):
    """One failed attempt. Its text may hold a key: show it only through `Endpoint.quote`.

    `status` is None where no response came. `maybe_billed` says that the model may have done the
    work, and `unreachable` that no connection was made.
    """

    def __init__(
        self,
        message: str,
        status: int | None = None,
        *,
        code: str = "",
        param: str = "",
        retry_after: float | None = None,
        maybe_billed: bool = False,
        unreachable: bool = False,
        document: Any = None,
    ) -> None:
        super().__init__(message if status in (None, 200) else f"status {status}: {message}")
        self.status = status
        self.document = document
        self.param = param
        self.retry_after = retry_after
        self.unreachable = unreachable
        self.words = f"{code} {message[:_OWN_WORDS]}".lower()
        self.maybe_billed = maybe_billed or _CUT_OFF in self.words

    @property
    def kind(self) -> Kind:
        status = self.status
        if status is None:
            return "passing"
        if status == 402 or _QUOTA.search(self.words):
            return "quota"
        if status in (401, 403, 407) or _KEY.search(self.words):
            return "key"
        if status == 429:
            return "passing"
        # Some providers give 413 for a request above the account's tokens a minute.
        if (status == 413 and "rate_limit" not in self.words) or _TOO_LONG.search(self.words):
            return "too_long"
        if status < 300 or status in (408, 409, 499) or (status >= 500 and status != 501):
            return "passing"
        if status < 400 or status in (404, 405, 410, 501) or _NO_MODEL.search(self.words):
            return "missing"
        if _CUT_OFF in self.words:
            return "cut_off"
        return "refused" if _REFUSED.search(self.words) else "invalid"

    @property
    def ending(self) -> Ending | None:
        """How the row ends if the server's word is taken, where that blames model or prompt."""
        kind = self.kind
        return kind if kind == "too_long" or kind == "cut_off" or kind == "refused" else None

    @property
    def limit_too_large(self) -> bool:
        """The token limit is more than the model can write, or more than its context has left."""
        return (
            self.kind in ("too_long", "invalid")
            and _LIMIT.search(self.words) is not None
            and _TOO_LARGE.search(self.words) is not None
        )

    @property
    def bad_value(self) -> bool:
        """The server knows the parameter, but no model takes this value."""
        return _BAD_VALUE.search(self.words) is not None

    def named(self, parameters: Iterable[str]) -> str | None:
        """Which of these parameters the server complains of first."""
        words = f"{self.param} {self.words}".lower()
        places = {
            name: found.start()
            for name in parameters
            if (found := re.search(rf"(?<!\w){re.escape(name.lower())}(?!\w)", words))
        }
        return min(places, key=places.__getitem__, default=None)


def from_body(status: int, body: Any, headers: Mapping[str, str] | None = None) -> Fault:
    """The fault that an error document describes."""
    error = (body.get("error") or body.get("detail") or body) if isinstance(body, dict) else body
    if isinstance(error, list) and len(error) == 1:
        return from_body(status, error[0], headers)
    fields = error if isinstance(error, dict) else {}
    message = fields.get("message") or fields.get("msg") or error or "no message"
    if fields.get("loc"):  # FastAPI's way to name a parameter.
        message = f"{fields['loc']}: {message}"
    return Fault(
        message if isinstance(message, str) else json.dumps(message, default=str),
        status,
        code=" ".join(str(fields[name]) for name in ("code", "type") if fields.get(name)),
        param=str(fields.get("param") or ""),
        retry_after=_retry_after(headers or {}),
        maybe_billed=status in (504, 524),  # A gateway gave up, but the model may have gone on.
    )


def from_transport(error: BaseException) -> Fault:
    """The fault of a connection that could not be made, timed out or broke."""
    cause = error.__cause__ or error
    name = type(cause).__name__
    unreachable = name in ("ConnectError", "ConnectTimeout", "ProxyError")
    if unreachable:
        message = f"cannot connect ({cause})"
    elif "Timeout" in name:
        message = "no reply in time (see --timeout)"
    else:
        message = f"the connection broke ({cause})"
    return Fault(message, unreachable=unreachable, maybe_billed=not unreachable)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if text := headers.get(name):
            try:
                seconds = float(text) * unit
            except ValueError:
                try:
                    seconds = parsedate_to_datetime(text).timestamp() - time.time()
                except (ValueError, OverflowError):
                    continue
            if math.isfinite(seconds):
                return max(seconds, 0.0)
    return None
