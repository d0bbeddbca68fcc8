"""One run's requests: what was paid, what may have been, and what waits in a batch.

A request's worst cost is reserved (`held`) before it is sent. One statement then stores the
reply and its real cost, and frees the hold. A hold whose reply never comes turns into `lost`.
What a request used without bringing a final reply is a charge, which the final reply takes over.
"""

import uuid
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from nextstate.models.base import Purchase, Reply, Usage, total_usage
from nextstate.models.database import Database
from nextstate.util.errors import NextstateError

FILE = "requests.sqlite"
MODELS = "models"
"""In a run folder, it holds a folder for each model that was attached under a name."""
_ADVICE = "Move it away to go on; the run then forgets its batches and what it has spent."
_USAGE = "input_tokens, cached_tokens, output_tokens, reasoning_tokens, cost"
_SUMS = ", ".join(f"IFNULL(SUM({column}), 0)" for column in _USAGE.split(", "))
_BILLED = "replies", "charges"
_SMALLEST_ROOM = 8192
_LOSE = "INSERT INTO losses SELECT digest, held FROM holds WHERE"
_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS replies (digest TEXT PRIMARY KEY, text TEXT, ending TEXT, "
    f"reasoning TEXT, asker TEXT, session TEXT, {_USAGE})",
    f"CREATE TABLE IF NOT EXISTS charges (digest TEXT, {_USAGE})",
    f"CREATE TABLE IF NOT EXISTS cached (digest TEXT PRIMARY KEY, {_USAGE}) WITHOUT ROWID",
    "CREATE TABLE IF NOT EXISTS holds (digest TEXT PRIMARY KEY, held REAL, batch TEXT) "
    "WITHOUT ROWID",
    "CREATE TABLE IF NOT EXISTS losses (digest TEXT, lost REAL)",
    "CREATE TABLE IF NOT EXISTS unsourced (digest TEXT PRIMARY KEY)",
    "CREATE TABLE IF NOT EXISTS failures (digest TEXT PRIMARY KEY)",
    "CREATE TABLE IF NOT EXISTS batches (tag TEXT PRIMARY KEY, size INTEGER, time REAL, id TEXT)",
    f"CREATE TRIGGER IF NOT EXISTS settle AFTER INSERT ON replies BEGIN {_LOSE} digest = "
    "NEW.digest AND NEW.cost IS NULL; DELETE FROM holds WHERE digest = NEW.digest; END",
)


class Batch(Struct, frozen=True):
    """`tag` is our name for a batch, and `id` the provider's, once we have heard it."""

    tag: str
    size: int
    time: float
    id: str | None = None


def spent(folder: Path) -> Usage:
    """All that the run in this folder has paid for, over every restart."""
    return account(folder)[0]


def account(folder: Path) -> tuple[Usage, float]:
    """What was paid for, and the most dollars that requests without a reply may have added."""
    bills = [_bill(each) for each in ledger_folders(folder)]
    return sum((paid for paid, _ in bills), Usage()), sum((lost for _, lost in bills), 0.0)


def ledger_folders(run: Path) -> list[Path]:
    """The folders of a run that hold a ledger."""
    return [each for each in (run, *sorted(run.glob(f"{MODELS}/*"))) if (each / FILE).exists()]


def committed(folder: Path) -> float:
    """The most dollars that the one ledger in this folder may have cost, as far as it knows."""
    with _reading(folder) as database:
        held = sum(dollars for (dollars,) in _rows(database, "held", "holds"))
        return float((_total(database).cost or 0.0) + _lost(database) + held)


def answered(folder: Path) -> set[str]:
    """The requests whose replies the one ledger in this folder holds."""
    with _reading(folder) as database:
        return {digest for (digest,) in _rows(database, "digest", "replies")}


def usage_of_replies(folder: Path) -> Usage | None:
    """What a run's replies took when they were bought, cached ones too. None is unknown."""
    with _reading(folder) as database:
        rows = _rows(database, f"digest, {_USAGE}", "replies", "cached")
        if not (rows or database.has_table("cached")):  # Earlier releases kept no count of those.
            return None
    return total_usage(
        Purchase(row[0], None if row[1] is None else Usage(*row[1:])) for row in rows
    )


def restore(folder: Path, recorded: Usage) -> None:
    """Charge what a folder's answers record and its ledger lacks, as when that was deleted."""
    if (missing := recorded.beyond(spent(folder))) != Usage():
        with closing(Ledger(folder)) as ledger:
            ledger.charge("", missing)


def _reading(folder: Path) -> closing[Database]:
    """Where there is no ledger, an empty one."""
    return closing(Database(folder / FILE if (folder / FILE).exists() else None, (), _ADVICE))


def _bill(folder: Path) -> tuple[Usage, float]:
    with _reading(folder) as database:
        total = _total(database)
        if _rows(database, "1", *_BILLED, where="cost IS NULL"):
            total = structs.replace(total, cost=None)
        return total, _lost(database)


def _rows(database: Database, columns: str, *tables: str, where: str = "1") -> list[Any]:
    """The ledger of an earlier release lacks some tables, and one that was killed early all."""
    present = filter(database.has_table, tables)
    queries = (f"SELECT {columns} FROM {table} WHERE {where}" for table in present)
    return [row for query in queries for row in database.run(query)]


def _total(database: Database, where: str = "1") -> Usage:
    sums = _rows(database, _SUMS, *_BILLED, where=where)
    return sum((Usage(*row) for row in sums), Usage())


def _lost(database: Database) -> float:
    return sum((lost for (lost,) in _rows(database, "TOTAL(lost)", "losses")), 0.0)


class Ledger:
    """Any thread may look for replies. Only one at a time may change the money."""

    def __init__(self, folder: Path | None) -> None:
        self._database = database = Database(folder and folder / FILE, _SCHEMA, _ADVICE)
        self._session = uuid.uuid4().hex[:12]
        self.refusal: NextstateError | None = None
        """Why nothing more may be sent. What is under way is still taken in."""
        with database.transaction():  # These were in flight when the last process was killed.
            database.run(f"{_LOSE} batch IS NULL")
            database.run("DELETE FROM holds WHERE batch IS NULL")
        self.paid: float = _total(database).cost or 0.0
        self.unpriced = _total(database, "cost IS NULL")
        self.earlier = 0.0
        """What `unpriced` costs, at a price that the user has given since."""
        self.lost = _lost(database)
        self.held: dict[str, float] = dict(database.run("SELECT digest, held FROM holds"))
        # Most prompts are new, and this says so without a query.
        self._stored = {hash(digest) for (digest,) in database.run("SELECT digest FROM replies")}
        self._charged = {digest for (digest,) in database.run("SELECT digest FROM charges")}
        self.of_unknown_model = {row[0] for row in database.run("SELECT digest FROM unsourced")}
        self.unpriced_replies = len(_rows(database, "1", "replies", where="cost IS NULL"))
        self._room = _SMALLEST_ROOM
        most = _rows(database, "MAX(output_tokens), MAX(cost)", *_BILLED, where="digest != ''")
        self.longest: int = max(tokens or 0 for tokens, _ in most)
        self.highest_cost: float = max(cost or 0.0 for _, cost in most)

    def claim(self, digest: str, requester: str) -> Reply | None:
        """The stored reply, if any. Only the first requester gets its usage, so it counts once.

        That requester asks again after a restart only if it was killed before it stored the reply.
        """
        if hash(digest) not in self._stored:
            return None
        query = f"SELECT text, ending, reasoning, asker, session, {_USAGE} FROM replies"
        for text, ending, reasoning, first_requester, session, *usage in self._database.run(
            f"{query} WHERE digest = ?", digest
        ):
            purchases = (Purchase(digest, Usage(*usage)),)
            if first_requester is None or (
                requester and first_requester == requester and session != self._session
            ):
                update = "UPDATE replies SET asker = ?, session = ? WHERE digest = ?"
                self._database.run(update, requester, self._session, digest)
                return Reply(text, ending, Usage(*usage), reasoning=reasoning, purchases=purchases)
            return Reply(text, ending, reused=True, reasoning=reasoning, purchases=purchases)
        return None

    def has(self, digest: str) -> bool:
        query = "SELECT 1 FROM replies WHERE digest = ?"
        return hash(digest) in self._stored and bool(self._database.run(query, digest))

    def record(self, digest: str, reply: Reply, requester: str | None) -> Reply:
        """Store a reply and settle its hold. With no requester, the first to claim it pays.

        The usage of the reply that is returned includes that of earlier, failed attempts.
        """
        database = self._database
        row = (digest, reply.text, reply.ending, reply.reasoning, requester, self._session)
        insert = "INSERT OR REPLACE INTO replies VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        self._count(digest, reply.usage)
        self._stored.add(hash(digest))
        if reply.usage.cost is None:
            self.unpriced_replies += 1
        self._room = max(self._room, 2 * (len(reply.text) + len(reply.reasoning)))
        if digest not in self._charged:
            database.run(insert, *row, *structs.astuple(reply.usage))
            return reply
        with database.transaction():
            charges = database.run(f"SELECT {_USAGE} FROM charges WHERE digest = ?", digest)
            usage = sum((Usage(*charge) for charge in charges), reply.usage)
            database.run("DELETE FROM charges WHERE digest = ?", digest)
            if reply.usage.cost is not None:
                database.run("DELETE FROM holds WHERE digest = ?", digest)
            database.run(insert, *row, *structs.astuple(usage))
        return structs.replace(reply, usage=usage)

    def charge(self, digest: str, usage: Usage, *, partial: bool = False) -> None:
        """Settle a billed request that brought no final reply. `partial`: it may have used more."""
        if usage.cost is None and not usage.tokens:
            self.release(digest, maybe_billed=True)
            return
        if partial:
            self.hold(digest, max(0.0, self.held.get(digest, 0.0) - (usage.cost or 0.0)))
            self.release(digest, maybe_billed=True)
        self._count(digest, usage)
        self._charged.add(digest)
        with self._database.transaction():
            insert = "INSERT INTO charges VALUES (?, ?, ?, ?, ?, ?)"
            self._database.run(insert, digest, *structs.astuple(usage))
            self._database.run("DELETE FROM holds WHERE digest = ?", digest)

    def hold(self, digest: str, dollars: float, batch: str | None = None) -> None:
        """Set aside a request's money, and room on the disk for its reply."""
        if self.refusal and digest not in self.held:
            raise self.refusal
        if batch is None:
            self._database.make_room(self._room * (len(self.held) + 1))
        insert = "INSERT OR REPLACE INTO holds VALUES (?, ?, ?)"
        self._database.run(insert, digest, dollars, batch)
        self.held[digest] = dollars

    def release(self, digest: str, *, maybe_billed: bool) -> None:
        """End the hold of a request that brought no reply."""
        if self._end_hold(digest, maybe_billed):
            with self._database.transaction():
                self._database.run(f"{_LOSE} digest = ? AND ?", digest, maybe_billed)
                self._database.run("DELETE FROM holds WHERE digest = ?", digest)

    def mark_cached(self, purchase: Purchase) -> None:
        """Note a reply from the shared cache. It is no part of this run's bill."""
        usage = structs.astuple(purchase.usage) if purchase.usage else (None,) * 5
        insert = "INSERT OR IGNORE INTO cached VALUES (?, ?, ?, ?, ?, ?)"
        self._database.run(insert, purchase.request, *usage)

    def mark_unknown_model(self, digest: str) -> None:
        """Note a reply from the shared cache that names no model."""
        self._database.run("INSERT OR IGNORE INTO unsourced VALUES (?)", digest)
        self.of_unknown_model.add(digest)

    def mark_failed(self, digest: str) -> None:
        self._database.run("INSERT OR IGNORE INTO failures VALUES (?)", digest)

    def failed_before(self, digest: str) -> bool:
        return bool(self._database.run("SELECT 1 FROM failures WHERE digest = ?", digest))

    def begin_batch(self, batch: Batch, holds: Iterable[tuple[str, float]]) -> None:
        """Write down a batch before it is sent, so that a restart knows to look for it."""
        with self._database.transaction(durable=True):
            self._database.run("INSERT INTO batches VALUES (?, ?, ?, ?)", *structs.astuple(batch))
            for digest, dollars in holds:
                self.hold(digest, dollars, batch.tag)

    def name_batch(self, batch: Batch, name: str | None) -> Batch:
        self._database.run("UPDATE batches SET id = ? WHERE tag = ?", name, batch.tag)
        return structs.replace(batch, id=name)

    def batch_names(self) -> set[str]:
        return {name for (name,) in self._database.run("SELECT id FROM batches") if name}

    def open_batches(self) -> dict[Batch, set[str]]:
        """Each batch that is not yet collected, with the requests that still wait in it."""
        batches: dict[Batch, set[str]] = {}
        query = "SELECT digest, tag, size, time, id FROM holds JOIN batches ON batch = tag"
        for digest, *batch in self._database.run(query):
            batches.setdefault(Batch(*batch), set()).add(digest)
        return batches

    def close(self) -> None:
        self._database.close()

    def _count(self, digest: str, usage: Usage) -> None:
        self.paid += usage.cost or 0.0
        self.longest = max(self.longest, usage.output_tokens)
        self.highest_cost = max(self.highest_cost, usage.cost or 0.0)
        self._end_hold(digest, maybe_billed=usage.cost is None)

    def _end_hold(self, digest: str, maybe_billed: bool) -> bool:
        """End a hold in memory first, so that nobody waits for it even if the disk fails."""
        if digest not in self.held:
            return False
        dollars = self.held.pop(digest)
        if maybe_billed:
            self.lost += dollars
        return True
