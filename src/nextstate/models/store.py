"""Where a run's replies are found and stored: its own ledger, then the shared cache."""

import re
import threading
from collections.abc import Container, Iterable, Iterator
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec import structs

from nextstate.models.base import ModelVersion, Prompt, Purchase, Reply
from nextstate.models.cache import ReplyCache
from nextstate.models.gateway_errors import is_gateway_error, may_be_gateway_error
from nextstate.models.ledger import FILE, MODELS
from nextstate.models.options import ModelOptions
from nextstate.models.remote.api import Api
from nextstate.models.server_notes import (
    FINGERPRINTS,
    MIXED,
    UNKNOWN_COST,
    UNKNOWN_MODEL,
    NotesFile,
    ServerNotes,
)
from nextstate.models.spending import spending_of
from nextstate.util.errors import NextstateError
from nextstate.util.files import digest as digest_of
from nextstate.util.parallel import check_stop
from nextstate.util.terminal import tell

_OTHER_MODEL_PREFIX = "other model "
_EARLY_REPLIES = 8
"""A fingerprint that changes within so many replies is that of a machine, not of the model."""
_FINGERPRINTS_VARY = (
    "the server's fingerprint has changed under one model name. Unless it has several machines, "
    "the answers may come from more than one model."
)
_CUT_OFF = (
    "an answer was cut off at the token limit or the end of the context. Such answers count as "
    "wrong. --max-tokens sets the limit."
)
_CACHED_CUT_OFF = (
    "an answer from the shared cache was cut off. If the server's context has grown since, run "
    "into a new folder with --no-cache."
)


class ReplyStore:
    """Ensures that all of a run's replies come from one model, under the user's settings."""

    def __init__(
        self,
        run: Path | None,
        name: str,
        identity: dict[str, object],
        paid: Api | None,
        options: ModelOptions,
    ) -> None:
        folder = run / MODELS / _folder_name(name) if run and name else run
        self._paid = paid
        self._allow_mixed = options.allow_mixed
        self._identity_hash = sha256(msgspec.json.encode(identity, order="sorted"))
        # A greedy local model's identity has no seed, since that decides only its samples.
        is_unseeded = not paid and identity.get("seed") is None
        self._sample_seed = options.params.get("seed") if is_unseeded else None
        self._limit_is_set = options.max_tokens is not None
        self.notes = NotesFile(folder)
        if lost := self._lost_settings(self.notes.record):
            raise NextstateError(
                f"The answers in {folder} were made without {lost[0]}, which the server rejected. "
                "Change it or leave it out, and give another --out."
            )
        # Whoever asks for a sample, and names no seed, wants a new one.
        samples = bool(options.temperature) and "seed" not in options.params
        self._cache = ReplyCache() if options.cache is not False and not samples else None
        self._reuses_any = bool(options.cache) or not self._paid
        self._model = str(identity.get("model"))
        self._server = digest_of([identity.get("endpoint"), identity.get("model")])
        self._last_seen = self._cache.last_seen(self._server) if self._cache else ModelVersion()
        if run and folder and options.max_cost is not None and self._has_lost_ledger(run, folder):
            raise NextstateError(
                f"--max-cost cannot hold: {folder} has lost its {FILE}, and with it what was "
                "spent. Put it back, or give another --out."
            )
        self.spending = spending_of(run)
        self.ledger = self.spending.open(folder)
        if options.batch and not self._allow_mixed and self.notes.record.other:
            self._refuse()  # Finding out again would cost a whole batch.
        self._lock = threading.Lock()
        self._fresh = 0
        self._failure: NextstateError | None = None

    def digest(self, prompt: Prompt) -> str:
        """Name a request by all that can change its reply: the model's identity and the prompt."""
        # With no token limit from the user, a back end works one out from `max_answer_chars`.
        limit = None if self._limit_is_set else prompt.max_answer_chars
        digest = self._identity_hash.copy()
        digest.update(msgspec.json.encode((prompt.schema, limit)))
        if prompt.sample:
            digest.update(b"\0" + msgspec.json.encode((prompt.sample, prompt.temperature)))
            if self._sample_seed is not None:
                digest.update(b"\2" + msgspec.json.encode(self._sample_seed))
        if prompt.chat:
            digest.update(b"\1")
        digest.update(prompt.text.encode("utf-8", "surrogatepass"))
        return digest.hexdigest()[:40]

    def needed(
        self, prompts: Iterable[Prompt], paid: Container[str]
    ) -> Iterator[tuple[Prompt, bool]]:
        """Each prompt, with whether it needs a request: it is neither stored nor a repeat.

        The `paid` requests count as stored. A sample among them is drawn already, and is left out.
        """
        seen: set[bytes] = set()
        for prompt in prompts:
            check_stop()
            digest = self.digest(prompt)
            is_paid = digest in paid or (self._allow_mixed and _OTHER_MODEL_PREFIX + digest in paid)
            if not (is_paid and prompt.sample):
                yield prompt, not (is_paid or bytes.fromhex(digest) in seen or self.has(digest))
            seen.add(bytes.fromhex(digest))

    def may_be_stale(self) -> bool:
        """Whether the cache names the model of its replies, which a new reply could contradict."""
        return self._reuses_any and bool(self._last_seen)

    def awaits_snapshot(self) -> bool:
        """Whether the cache may serve an alias, once a new reply has said what that stands for."""
        known = self._last_seen.model
        is_alias = known != self._model and self._is_snapshot(known)
        return is_alias and not self._reuses_any and not self.notes.record.source

    def has(self, digest: str) -> bool:
        aside = self._allow_mixed and self.ledger.has(_OTHER_MODEL_PREFIX + digest)
        return aside or self.ledger.has(digest) or self._cached(digest) is not None

    def find(self, digest: str, requester: str) -> Reply | None:
        if reply := self.ledger.claim(digest, requester):
            return reply
        if self._allow_mixed and (
            reply := self.ledger.claim(_OTHER_MODEL_PREFIX + digest, requester)
        ):
            self._belongs(self.notes.record.other)
            return reply
        with self._lock:
            if not (found := self._cached(digest)):
                return None
            reply, notes = found
            if reply.source and not self.notes.record.source:
                self.notes.update(source=self._as_seen(reply.source))
            self._belongs(reply.source)
        self.notes.inherit(notes)
        self.ledger.mark_cached(reply.purchases[0])
        if self._paid and not reply.bought and not reply.source:
            self.ledger.mark_unknown_model(digest)
        if reply.ending == "cut_off" and self._paid:
            self.notes.warn("cached cut off", _CACHED_CUT_OFF)
        return reply

    def keep(self, digest: str, reply: Reply, requester: str | None) -> Reply:
        """Store a new reply, and return it even on a full disk. Raises if it is another model's."""
        with self._lock:
            reply, belongs = self._attributed(reply)
        try:
            if belongs:
                reply = self.ledger.record(digest, reply, requester)
            else:
                if reply.source != self.notes.record.other:
                    self.notes.update(other=reply.source)
                self.ledger.record(_OTHER_MODEL_PREFIX + digest, reply, None)
                self.ledger.release(digest, maybe_billed=reply.usage.cost is None)
        except NextstateError as error:
            self._failure = error
        if reply.ending == "cut_off" and self._paid:
            self.notes.warn("cut off", _CUT_OFF)
        # A server's context is in no cache key and may grow. Asking again costs nothing.
        if self._cache and not (self._paid and reply.ending == "too_long"):
            self._cache.put(digest, reply, self.notes.record)
        if not belongs:
            raise self._refuse()
        return structs.replace(reply, purchases=(Purchase(digest, reply.usage),))

    def check(self) -> None:
        """Refuse to ask for more once a reply could not be stored."""
        if self._failure:
            raise self._failure

    def update_warnings(self) -> dict[str, str]:
        """Bring the warnings that hold a count up to date, and give those that changed."""
        ledger, ours = self.ledger, self.notes.record.source
        found = {}
        if ledger.of_unknown_model and ours:
            found[UNKNOWN_MODEL] = (
                f"cached replies that name no model, and may not be from {ours}: "
                f"{len(ledger.of_unknown_model):,}. --no-cache and a new --out ask again."
            )
        if ledger.unpriced_replies and ledger.paid:
            found[UNKNOWN_COST] = (
                f"replies of unknown cost: {ledger.unpriced_replies:,}. "
                f"The rest cost ${ledger.paid:,.4f}."
            )
        if news := dict(found.items() - self.notes.record.warnings.items()):
            self.notes.update(warnings=self.notes.record.warnings | news)
        return news

    def close(self) -> None:
        for text in self.update_warnings().values():
            tell(f"Warning: {text}")
        self.spending.close(self.ledger)
        if self._cache:
            self._cache.close()

    def _refuse(self) -> NextstateError:
        self.ledger.refusal = NextstateError(
            f"The server now answers as {self.notes.record.other}, but this run holds answers of "
            f"{self.notes.record.source}. Give another --out for the new model, or "
            "--allow-mixed to go on with both."
        )
        return self.ledger.refusal

    def _has_lost_ledger(self, run: Path, folder: Path) -> bool:
        """Answers that record their cost have rebuilt the ledger by now. Episodes record none."""
        episodes = run / "episodes.jsonl"
        return not (folder / FILE).exists() and episodes.exists() and episodes.stat().st_size > 0

    def _lost_settings(self, notes: ServerNotes) -> list[str]:
        return self._paid.lost_settings(notes.rejected) if self._paid and notes.rejected else []

    def _is_snapshot(self, model: str) -> bool:
        return self._paid is not None and self._paid.is_snapshot(model)

    def _cached(self, digest: str) -> tuple[Reply, ServerNotes] | None:
        """A reply from the shared cache, if this run may use it."""
        ours = self.notes.record.source
        may_reuse = (
            self._reuses_any or self._is_snapshot(ours.model) or self._is_snapshot(self._model)
        )
        found = self._cache.get(digest) if self._cache and may_reuse else None
        if found is None:
            return None
        reply, notes = found
        if self._lost_settings(notes) or (self._paid and _is_gateway_error(reply)):
            return None
        model = reply.source.model
        if self._reuses_any:
            usable = self._allow_mixed or reply.source.may_be(ours or self._last_seen)
        else:
            usable = self._is_snapshot(model) and model in (self._model, ours.model)
        return found if usable else None

    def _as_seen(self, source: ModelVersion) -> ModelVersion:
        """Without its fingerprint, if that is known to vary."""
        return self._last_seen if self._last_seen == ModelVersion(source.model) else source

    def _belongs(self, source: ModelVersion) -> bool:
        """Whether it may be this run's model. Under --allow-mixed, another gets a warning."""
        ours = self.notes.record.source
        if self._allow_mixed and not source.may_be(ours):
            self.notes.warn(MIXED, f"the answers come from both {ours} and {source}.")
        return source.may_be(ours)

    def _attributed(self, reply: Reply) -> tuple[Reply, bool]:
        """The reply with its source as the run knows it, and whether it belongs in this run."""
        ours, source = self.notes.record.source, reply.source
        if not source:
            return reply, True
        varies = not source.may_be(ours) and source.model == ours.model
        if not ours or (varies and 0 < self._fresh < _EARLY_REPLIES):
            ours = ModelVersion(source.model) if varies else self._as_seen(source)
            self.notes.update(source=ours)
        belongs = self._belongs(source)
        if belongs and source.fingerprint and not ours.fingerprint:
            self.notes.warn(FINGERPRINTS, _FINGERPRINTS_VARY)
        if belongs:
            self._fresh += 1
            source = ours
        if source != self._last_seen and self._cache:
            self._last_seen = source
            self._cache.see(self._server, source)
        return structs.replace(reply, source=source), belongs or self._allow_mixed


def _folder_name(name: str) -> str:
    return f"{re.sub(r'[^A-Za-z0-9.]+', '-', name)[-48:].strip('-.')}_{digest_of(name)[:8]}"


def _is_gateway_error(cached: Reply) -> bool:
    """Earlier releases cached such replies. They kept no counts, so only the words can tell."""
    suspect = may_be_gateway_error(cached.text, cached.reasoning, cached.ending, wants_json=True)
    if cached.purchases[0].usage or not suspect:
        return False
    return is_gateway_error(cached.text, counted=False, wants_json=True, server_counts=False)
