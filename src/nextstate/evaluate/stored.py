"""A one-step run on disk: everything needed to show it or judge it again, without its source."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from nextstate.data.dataset import Dataset, store_rows
from nextstate.data.rows import write_rows
from nextstate.data.rule_sources import RuleBook
from nextstate.data.store import RowStore
from nextstate.errors import NextstateError
from nextstate.evaluate.folder import MANIFEST_FILE, open_folder, read_manifest
from nextstate.evaluate.journal import read_journal
from nextstate.evaluate.records import Condition, Record, make_record
from nextstate.evaluate.summary import Summary, Tally
from nextstate.files import bad_json, read_json, to_json, write_bytes
from nextstate.state.transition import Row
from nextstate.state.values import Rules

KIND = "run"
ANSWERS_FILE = "answers.jsonl"
ROWS_FILE = "rows.jsonl.gz"
RULES_FILE = "rules.json"


class _Planned(Condition, frozen=True):
    rows: int


class About(Struct, frozen=True):
    """The manifest's `about`. `official` is about the source, of which a run may use a part."""

    simulator: str
    data: str
    official: bool
    source_rows: int
    games: list[str]
    conditions: list[_Planned]


class StoredRun:
    """A run folder, opened for reading. It may be unfinished, or still running."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = read_manifest(folder)
        if self.manifest.kind != KIND:
            raise NextstateError(f"{folder} holds a {self.manifest.kind}, not a one-step run.")
        try:
            self.about = msgspec.convert(self.manifest.about, About)
        except msgspec.ValidationError as error:
            raise bad_json(folder / MANIFEST_FILE, None, error) from None
        self.conditions = {
            Condition(c.task, c.answer, c.rules): c.rows for c in self.about.conditions
        }
        """Each condition, with how many rows it has when finished."""

    @cached_property
    def rows(self) -> RowStore:
        """The rows that the run asks about."""
        return store_rows(self.folder / ROWS_FILE)

    def records(self) -> Iterator[Record]:
        """The answers so far, as they were judged then. A row counts once in a condition."""
        seen: dict[tuple[Condition, str], set[int]] = {}
        for record in read_journal(self.folder / ANSWERS_FILE, Record):
            ids = seen.setdefault((record.condition, record.game), set())
            if record.state_id not in ids:
                ids.add(record.state_id)
                yield record

    def row(self, record: Record) -> Row:
        """The row that a record answers."""
        row = self.rows.get(record.game, record.state_id)
        if row is None:
            raise NextstateError(
                f"{self.folder / ANSWERS_FILE} answers row {record.state_id} of {record.game}, "
                f"which {ROWS_FILE} lacks."
            )
        return row

    def rejudged(self) -> Iterator[Record]:
        """The answers, judged afresh from their raw text."""
        return (make_record(self.row(r), r.condition, r.reply) for r in self.records())

    def summary(self, tally: Tally | None = None) -> Summary:
        """The figures of the stored verdicts, or of another tally of this run's records."""
        figures = (tally or Tally(self.records())).figures(self.about.simulator, self.conditions)
        return Summary(figures, self.about.data, str(self.folder))

    def prompt(self, record: Record) -> str | None:
        """The prompt that a record answers, or None if the simulator takes no prompts."""
        if self._prompter is None:
            return None
        rules = self._rules[record.rules][record.game]
        text: str = self._prompter.prompt(
            self.row(record).query(record.task, record.answer, rules)
        ).text
        return text

    @cached_property
    def _prompter(self) -> Any:
        from nextstate.simulators.llm.prompts import TEMPLATE_FILE, Prompter

        return Prompter.of_run(self.folder) if (self.folder / TEMPLATE_FILE).exists() else None

    @cached_property
    def _rules(self) -> dict[str, dict[str, Rules | None]]:
        return read_json(self.folder / RULES_FILE, dict[str, dict[str, Rules | None]])


@contextmanager
def create_run(
    folder: Path,
    simulator: str,
    settings: Mapping[str, Any],
    dataset: Dataset,
    rows: Mapping[Condition, int],
    rules: Mapping[str, RuleBook],
) -> Iterator[StoredRun]:
    """Start or resume a one-step run's folder, and hold its lock."""
    planned = [_Planned(c.task, c.answer, c.rules, count) for c, count in rows.items()]
    about = About(
        simulator, dataset.name, dataset.official, len(dataset.rows), dataset.games, planned
    )
    with open_folder(folder, KIND, settings, msgspec.to_builtins(about)):
        if not (folder / ROWS_FILE).exists():
            keys = dataset.all_keys([condition.task for condition in rows])
            write_rows(folder / ROWS_FILE, (dataset.rows[key] for key in keys))
        if not (folder / RULES_FILE).exists():
            write_bytes(folder / RULES_FILE, to_json(rules))
        yield StoredRun(folder)
