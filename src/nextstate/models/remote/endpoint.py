"""Where a server is and how to sign in there, with the secrets kept apart from what is shown."""

import os
import re
from base64 import b64encode
from hashlib import sha256
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlsplit

from nextstate.util.errors import NextstateError

_HOME = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
_ROUTE = {"openai": r"/chat/completions$", "anthropic": r"/v1(/messages)?$"}
_SECRET_NAME = re.compile(r"key|token|secret|sig|pass|auth|code|cred", re.IGNORECASE)
_KEY_SHAPE = re.compile(r"\bsk-[\w*-]{8,}")
_CONTROL = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff]+")
_HIDDEN = "[hidden]"
_MOST_QUOTED = 400


class Endpoint:
    """Only `shown` and `identity` may be printed or stored."""

    def __init__(self, provider: str, base_url: str | None) -> None:
        self.key_variable = f"{provider.upper()}_API_KEY"
        url_variable = f"{provider.upper()}_BASE_URL"
        given = base_url if base_url is not None else os.environ.get(url_variable) or None
        try:
            parts = urlsplit(_HOME[provider] if given is None else given.strip())
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            (parts.hostname or "").encode("idna")
        except ValueError:
            valid = False
        host = parts.netloc.rpartition("@")[2].lower() if valid else ""
        # An @ after the host is the mark of a password with a bare / or # in it.
        if not valid or _CONTROL.search(host + parts.path) or "@" in parts.path + parts.fragment:
            raise NextstateError(
                f"{url_variable if base_url is None else '--base-url'} must be a URL such as "
                "http://localhost:8000/v1."
            )
        self.url = f"{parts.scheme}://{host}" + re.sub(_ROUTE[provider], "", parts.path.rstrip("/"))
        self.is_official = (
            re.search(rf"(^|\.)api\.{provider}\.com$", parts.hostname or "") is not None
        )
        self.query = dict(parse_qsl(parts.query, keep_blank_values=True))
        self.headers: dict[str, str] = {}
        self._key = os.environ.get(self.key_variable, "").strip()
        secrets = [self._key, *(v for name, v in self.query.items() if name != "api-version")]
        if parts.username or parts.password:
            user, password = unquote(parts.username or ""), unquote(parts.password or "")
            login = b64encode(os.fsencode(f"{user}:{password}")).decode()
            self.headers["Authorization"] = f"Basic {login}"
            secrets += [user, password, login]
        self.has_key = bool(self._key or self.headers)
        forms = {
            form
            for secret in secrets
            for form in (secret, quote(os.fsencode(secret), ""), quote_plus(os.fsencode(secret)))
        }
        self._secrets = sorted((form for form in forms if len(form) >= 4), key=len, reverse=True)
        self.shown = self.hide(self.url)

    @property
    def identity(self) -> str:
        """The URL without credentials. A query can choose the model, so a digest of it stays."""
        kept = [
            f"{name}={value if name == 'api-version' else _digest(value)}"
            for name, value in sorted(self.query.items())
            if value and not _SECRET_NAME.search(name)
        ]
        return self.shown + ("?" + "&".join(kept) if kept else "")

    def key(self) -> str:
        """The key to send. The SDKs insist on one, even where the server needs none."""
        if not self._key and self.is_official:
            raise NextstateError(
                f"{self.key_variable} is not set. Put your key in it, or give --base-url for a "
                "local server, which needs none."
            )
        if not re.fullmatch(r"[ -~]*", self._key):
            raise NextstateError(
                f"{self.key_variable} holds a character that no key has. Copy the key again."
            )
        return self._key or "none"

    def hide(self, text: str) -> str:
        """Text without our secrets. Short ones, such as the usual key `ollama`, are just words."""
        for secret in self._secrets:
            if len(secret) >= 12:
                text = text.replace(secret, _HIDDEN)
        return text

    def quote(self, text: str) -> str:
        """A server's words as one short line, safe to print."""
        text = self.hide(text)
        for secret in self._secrets:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", _HIDDEN, text)
        text = _CONTROL.sub(" ", _KEY_SHAPE.sub(_HIDDEN, text)).strip()
        return text if len(text) <= _MOST_QUOTED else text[:_MOST_QUOTED] + "..."


def _digest(value: str) -> str:
    return sha256(os.fsencode(value)).hexdigest()[:8]
