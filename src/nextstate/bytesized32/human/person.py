"""A person as a simulator: each query becomes a question on a page, and waits for its answer."""

import secrets
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, structs

from nextstate.bytesized32.human.server import PageServer
from nextstate.core.formats.objects.state import MAX_DEPTH, Object, State, too_deep
from nextstate.core.formats.objects.tree import ImpossibleState, children
from nextstate.core.query import Query
from nextstate.core.step import Progress
from nextstate.simulators.protocol import BaseSimulator
from nextstate.util.errors import NextstateError, Refused, Stopped
from nextstate.util.files import digest, read_json, to_json, write_bytes
from nextstate.util.generic import K, T
from nextstate.util.parallel import check_stop

_MAX_NAME = 60
_POLL_SECONDS = 0.2

_Page = dict[str, object]
"""JSON that goes to the page, or comes from it."""


class _Edited(Struct, frozen=True):
    question: str
    objects: tuple[Object, ...]
    progress: Progress


class _Draft(Struct, frozen=True):
    """Unsent edits, as the page holds them. `about` is a hash of their question."""

    format: Literal[1]
    about: str
    edits: _Page


class Person(BaseSimulator):
    """Like any simulator it gets only queries, so the page cannot give an answer away."""

    prompted = True
    total = 0
    """How many questions the whole test has, answered or not."""
    draft_file: Path
    """Where the unsent edits of the open question are kept until the test is resumed."""

    def __init__(self, name: str, port: int, invite: Callable[[str], None]) -> None:
        if not (name.strip() and name.isprintable() and len(name) <= _MAX_NAME):
            raise NextstateError(f"Give a name of 1 to {_MAX_NAME} printable characters.")
        self.name = f"human:{name.strip()}"
        self._port = port
        self._invite = invite
        self._server: PageServer | None = None
        self._changed = threading.Condition()
        self._page: _Page | None = None
        """What to show. None from the arrival of an answer until it has been saved."""
        self._reply: _Edited | Stopped | None = None
        self._answered = 0
        self._question_hash = ""

    def predict_all(self, queries: Iterable[tuple[K, Query]]) -> Iterator[tuple[K, State]]:
        left = list(queries)
        self.total = max(self.total, len(left))
        self._answered = self.total - len(left)
        self._server = PageServer(
            self._port,
            {
                "GET question": self._current_page,
                "POST draft": self._save_draft,
                "POST answer": self._answer,
                "POST stop": self._stop,
            },
        )
        self._invite(self._server.url)
        for key, query in left:
            yield key, self.predict(query)
            self._answered += 1  # The run has written the answer down by now.
            self.draft_file.unlink(missing_ok=True)

    def predict(self, query: Query, /) -> State:
        with self._changed:
            question = _question(query)
            self._question_hash = digest([self._answered, question])
            self._show(question | {"question": secrets.token_hex(8), "draft": self._saved_draft()})
            while self._reply is None:
                check_stop()
                self._changed.wait(_POLL_SECONDS)
            reply, self._reply = self._reply, None
        if isinstance(reply, Stopped):
            raise reply
        edited: State = query.state.replace(objects=reply.objects, progress=reply.progress)
        return edited

    def close(self) -> None:
        if self._server:
            with self._changed:
                self._show({"status": "done" if self._answered == self.total else "stopped"})
            self._server.close()
            self._server = None

    def _show(self, page: _Page) -> None:
        self._page = page | {"name": self.name, "answered": self._answered, "total": self.total}
        self._changed.notify_all()

    def _current_page(self, _: bytes = b"") -> _Page:
        with self._changed:
            while self._page is None:
                self._changed.wait()
            return self._page

    def _saved_draft(self) -> _Page | None:
        if not self.draft_file.exists():
            return None
        draft = read_json(self.draft_file, _Draft)
        return draft.edits if draft.about == self._question_hash else None

    def _save_draft(self, body: bytes) -> None:
        edits = _decoded(body, _Page, "draft")
        with self._changed:
            page = self._page_asking(edits.get("question"))
            write_bytes(self.draft_file, to_json(_Draft(1, self._question_hash, edits)))
            page["draft"] = edits

    def _page_asking(self, question: object) -> _Page:
        """The page, if it still asks this question."""
        page = self._current_page()
        if question is None or page.get("question") != question:
            raise Refused(409, "That question is no longer open. Reload the page.")
        return page

    def _answer(self, body: bytes) -> _Page:
        edited = _decoded(body, _Edited, "state")
        if any(too_deep(item.properties) for item in edited.objects):
            raise Refused(400, f"A property is nested more than {MAX_DEPTH} levels deep.")
        with self._changed:
            self._page_asking(edited.question)
            return self._submit(edited)

    def _stop(self, _: bytes) -> _Page:
        with self._changed:
            page = self._current_page()
            return self._submit(Stopped("You took a break.")) if "question" in page else page

    def _submit(self, reply: _Edited | Stopped) -> _Page:
        self._reply = reply
        self._page = None
        self._changed.notify_all()
        return self._current_page()


def _decoded(body: bytes, kind: type[T], what: str) -> T:
    try:
        return msgspec.json.decode(body, type=kind, strict=False)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Refused(400, f"This is not a {what}: {error}.") from None


def _question(query: Query) -> _Page:
    state = query.state
    held = None
    with suppress(ImpossibleState):  # Then the page edits each `contains` as plain names.
        held = children(state.objects)
    return {
        "status": "asking",
        "task": query.task,
        "game": query.game,
        "goal": state.task_text,
        "action": query.action,
        "rules": query.rules,
        # JavaScript would round a large uuid, so each travels as text.
        "objects": [structs.asdict(item) | {"uuid": str(item.uuid)} for item in state.objects],
        "children": held,
        "next_uuid": str(max([state.next_uuid, *(item.uuid + 1 for item in state.objects)])),
        "progress": state.progress,
    }
