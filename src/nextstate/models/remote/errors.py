"""What went wrong with a request, as far as a server's status and message tell.

Matching a message only saves requests. `diagnosis` tests any rejection that matches no pattern.
"""

import json
import math
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from email.utils import parsedate_to_datetime
from typing import Literal

from nextstate.models.base import Ending

Kind = Literal["transient", "quota", "key", "missing", "final", "too_long", "rejected"]
"""`final` is the model's own outcome for the prompt. The last two call for a changed request."""

# Some servers echo the request after their own words, and our prompts speak of temperature.
_OWN_WORDS = 300

_QUOTA = re.compile(
    r"insufficient_quota|billing_(error|hard_limit|not_active)|credit balance is too low"
    r"|reached your specified .{0,20}usage limit|spend_limit"
    r"|insufficient.(balance|credit|funds)|balance.(is.)?insufficient"
)
_KEY = re.compile(r"invalid_api_key|authentication_error|api key not valid|incorrect api key")
_NO_MODEL = re.compile(
    r"model_not_found|(unknown|invalid|no such) model|not a valid model"
    r"|model \S+ (does not exist|(is |was )?not found)"
)
_RATE = re.compile(r"rate.?limit|(per|a|/) ?(sec|min|hour|day)(ond|ute)?\b|\b[io]?tp[mdh]\b|quota")
_TOO_LONG = re.compile(
    r"string_above_max_length|maximum (context|model) length|(prompt|input) (is )?too (long|large)"
    r"|(exceed|longer than).{0,30}context|context.(length|size|window).{0,20}(exceed|is only)"
    r"|input token count .{0,20}exceeds"
)
_ENDINGS: dict[Ending, re.Pattern[str]] = {
    "complete": re.compile(r"json_validate_failed|output_parse_failed"),
    "cut_off": re.compile(r"output limit was reached"),
    "refused": re.compile(r"content.(filter|policy)|invalid_prompt|(was|is|been) flagged"),
}


@dataclass(eq=False)
class RequestError(Exception):
    """One failed attempt. Its text may hold a key: show it only through `Endpoint.quote`.

    `status` is None where no response came. `maybe_billed` says that the model may have done the
    work, `unreachable` that no connection was made, and `slow` that we gave up waiting. `written`
    is what the model wrote, where the server kept that back, and `document` all that was sent.
    """

    message: str
    status: int | None = None
    _: KW_ONLY
    code: str = ""
    param: str = ""
    retry_after: float | None = None
    maybe_billed: bool = False
    unreachable: bool = False
    slow: bool = False
    written: str | None = None
    document: object = None
    partial: bool = False  # It broke off, so its counts may be too low.
    general: bool = False  # A trivial prompt has been rejected too.
    key_works: bool = False  # One has passed.

    def __post_init__(self) -> None:
        prefix = "" if self.status in (None, 200) else f"status {self.status}: "
        self.args = (prefix + self.message,)
        self.words = f"{self.code} {self.message[:_OWN_WORDS]}".lower()
        self.maybe_billed |= self.slow or self.ending in ("complete", "cut_off")

    @property
    def kind(self) -> Kind:
        status = self.status
        if status is None:
            return "transient"
        if status == 402 or _QUOTA.search(self.words):
            return "quota"
        if status in (401, 407) or _KEY.search(self.words):
            return "key"
        if self.limits_rate:  # No wait lets through a request larger than a minute's tokens.
            return "rejected" if "request too large" in self.words else "transient"
        if self._own_ending():
            return "final"
        if self.may_be_length and _TOO_LONG.search(self.words):
            return "too_long"
        if status < 300 or status in (408, 409, 499) or (status >= 500 and status != 501):
            return "transient"
        if status < 400 or status in (404, 405, 410, 501) or _NO_MODEL.search(self.words):
            return "missing"
        return "rejected"

    @property
    def ending(self) -> Ending | None:
        """How the row ends if the server's word is taken, where that blames model or prompt."""
        kind = self.kind
        if kind == "too_long":
            return kind
        return self._own_ending() if kind == "final" else None

    @property
    def throttled(self) -> bool:
        return self.status == 429 or self.retry_after is not None or bool(_RATE.search(self.words))

    @property
    def limits_rate(self) -> bool:
        return self.status in (403, 429) and self.throttled

    @property
    def says_down(self) -> bool:
        """Whether it says that the server is down, which no prompt causes."""
        return self.unreachable or self.status in (502, 503, 529) or "overloaded" in self.words

    @property
    def may_be_length(self) -> bool:
        """Whether the model's context may be the cause, and not a rate or a proxy's size limit."""
        if self.status == 403 or self.throttled:
            return False
        return self.status != 413 or any(word in self.words for word in ("token", "context"))

    def named(self, parameters: Iterable[str]) -> list[str]:
        """Those of these parameters that the server speaks of, in its order."""
        words = f"{self.param} {self.words}".lower()
        places = {
            name: found.start()
            for name in parameters
            if (found := re.search(rf"(?<!\w){re.escape(name.lower())}(ing)?(?!\w)", words))
        }
        return sorted(places, key=places.__getitem__)

    def _own_ending(self) -> Ending | None:
        if self.written is not None:
            return "complete"
        if (self.status or 0) >= 500:  # Such as a content filter that is itself down.
            return None
        return next((end for end, words in _ENDINGS.items() if words.search(self.words)), None)


def error_from_body(
    status: int, body: object, headers: Mapping[str, str] | None = None
) -> RequestError:
    error = (body.get("error") or body.get("detail") or body) if isinstance(body, dict) else body
    if isinstance(error, list) and len(error) == 1:
        return error_from_body(status, error[0], headers)
    fields = error if isinstance(error, dict) else {}
    message = _as_text(fields.get("message") or fields.get("msg") or error or "no message")
    if fields.get("loc"):  # FastAPI's way to name a parameter.
        message = f"{fields['loc']}: {message}"
    # A gateway passes on the words of the provider behind it, and in a reply's body, its status.
    metadata = fields.get("metadata")
    if isinstance(metadata, dict) and (cause := metadata.get("raw") or metadata.get("reasons")):
        message = f"{message}: {_as_text(cause)}"
    if status == 200 and fields.get("code") in range(400, 600):
        status = int(fields["code"])
    written = fields.get("failed_generation")
    return RequestError(
        message,
        status,
        code=" ".join(str(fields[name]) for name in ("code", "type") if fields.get(name)),
        param=str(fields.get("param") or ""),
        retry_after=_retry_after(headers or {}),
        maybe_billed=status in (504, 524),  # A gateway gave up, but the model may have gone on.
        written=written if isinstance(written, str) else None,
        document=body,
    )


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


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
