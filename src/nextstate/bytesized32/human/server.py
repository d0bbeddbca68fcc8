"""The test's page, served on loopback under a secret path, so that no other site can answer it."""

import secrets
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from importlib import resources
from socketserver import ThreadingTCPServer

from nextstate.core.answers.attempts import MAX_ANSWER
from nextstate.util.errors import NextstateError, Refused
from nextstate.util.files import to_json

_HOST = "127.0.0.1"
_FILES = {
    "": ("index.html", "text/html"),
    "page.css": ("page.css", "text/css"),
    "page.js": ("page.js", "text/javascript"),
    "draft.js": ("draft.js", "text/javascript"),
}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_LAST_REPLY_SECONDS = 2

Routes = Mapping[str, Callable[[bytes], object]]
"""From a method and a name, such as "GET question", to a function of the request's body."""


class PageServer(ThreadingTCPServer):
    """Starts serving at once, on a thread of its own."""

    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, port: int, routes: Routes) -> None:
        try:
            super().__init__((_HOST, port), _Handler)
        except OSError as error:
            raise NextstateError(
                f"Cannot serve the page on port {port}: {error.strerror}. Give another --port."
            ) from None
        self.routes = routes
        self.secret = secrets.token_urlsafe(16)
        self.url = f"http://{_HOST}:{self.server_address[1]}/{self.secret}/"
        self.replying: set[threading.Thread] = set()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        """Stop, but let the page hear that its last answer was saved."""
        self.shutdown()
        for thread in list(self.replying):
            thread.join(_LAST_REPLY_SECONDS)
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: PageServer
    timeout = 30

    def do_GET(self) -> None:
        thread = threading.current_thread()
        self.server.replying.add(thread)
        try:
            with suppress(OSError):  # The tab was closed.
                try:
                    self._send(200, *self._content())
                except NextstateError as error:
                    status = error.status if isinstance(error, Refused) else 500
                    self._send(status, to_json({"error": str(error)}), "application/json")
        finally:
            self.server.replying.discard(thread)

    do_POST = do_GET

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _content(self) -> tuple[bytes, str]:
        secret, slash, name = self.path.partition("?")[0].removeprefix("/").partition("/")
        if slash and secrets.compare_digest(secret.encode(), self.server.secret.encode()):
            if route := self.server.routes.get(f"{self.command} {name}"):
                return to_json(route(self._body())), "application/json"
            if self.command == "GET" and name in _FILES:
                file, kind = _FILES[name]
                return (resources.files(__package__) / "page" / file).read_bytes(), kind
        raise Refused(404, "Open the whole address that the terminal shows now.")

    def _body(self) -> bytes:
        size = self.headers.get("Content-Length", "0")
        if not (size.isdecimal() and len(size) < 10 and int(size) <= MAX_ANSWER):
            raise Refused(413, f"The answer is larger than the limit of {MAX_ANSWER >> 20} MB.")
        return self.rfile.read(int(size))

    def _send(self, status: int, content: bytes, kind: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(content)))
        for header, value in _HEADERS.items():
            self.send_header(header, value)
        self.end_headers()
        self.wfile.write(content)
