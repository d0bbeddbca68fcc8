"""A one-step run on disk: everything needed to show it or judge it again, without its source."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from msgspec import UNSET, Struct, structs, to_builtins

from nextstate.core.actions import action_text
from nextstate.core.rules import Rules
from nextstate.core.tasks import TaskName
from nextstate.core.tools.criteria import Judge, Judging
from nextstate.core.tools.schemas import schema_name
from nextstate.core.transition import Transition
from nextstate.data.dataset import Dataset
from nextstate.data.origins import ORIGINS_FILE, Origin, origins
from nextstate.data.rules import RuleBook
from nextstate.data.source import open_store
from nextstate.data.store import RowKey, Store
from nextstate.evaluate.metrics import Metric
from nextstate.evaluate.one_step.records import (
    Condition,
    Record,
    make_record,
    verdicts_differ,
    with_draws,
)
from nextstate.evaluate.one_step.summary import Summary, Tally, answer_warnings
from nextstate.evaluate.runs.folder import MANIFEST_FILE, read_about
from nextstate.evaluate.runs.journal import read_journal
from nextstate.evaluate.verdicts import JUDGE, judge_answer
from nextstate.models.ledger import account
from nextstate.models.server_notes import figure_warnings, read_notes
from nextstate.util.display.result import data_frame
from nextstate.util.errors import NextstateError
from nextstate.util.files import cache_folder, digest, read_json, replacing, to_json, write_bytes

if TYPE_CHECKING:
    from nextstate.simulators.llm.prompts import Prompter

KIND = "run"
ANSWERS_FILE = "answers.jsonl"
ROWS_FILE = "rows.jsonl.gz"
RULES_FILE = "rules.json"
_ROWS_COMPARED = 100_000
_MEAN_PROPER_SCORE = "nextstate.reports.figures.odds:mean_proper_score"
"""Its interval needs the reports' clusters and SciPy, which load only for a random world."""


class _Planned(Condition, frozen=True):
    rows: int


class RunAbout(Struct, frozen=True, omit_defaults=True):
    """The manifest's `about`. `official` is about the source, of which a run may use a part."""

    simulator: str
    data: str
    official: bool
    source_rows: int
    games: list[str]
    conditions: list[_Planned]
    shapes: dict[str, str] = {}
    """Of each world of a log."""
    warnings: list[str] = []
    """Warnings about the data or the simulator, which the answers alone do not show."""
    judging: dict[str, Judging] = {}
    """Of each world whose actions are tool calls, or whose replies are judged."""
    tools: dict[str, list[str]] = {}
    """The names of the tools that have a schema, in each world that has any."""
    random: bool = False
    """Whether a world was found to be random, or said to be."""
    samples: int = 0
    """The most times that a row is asked for its proper score, or 0 if the run has none."""

    @classmethod
    def of(cls, simulator: str, data: Dataset, rows: Mapping[Condition, int]) -> "RunAbout":
        """`rows` says how many each condition has."""
        planned = [_Planned(c.task, c.answer, c.rules, count) for c, count in rows.items()]
        size, shapes = len(data.rows), dict(data.rows.shapes)
        warnings = list(data.warnings)
        if data.limit and data.limit < size:  # A sample can hide that a world is random.
            for game in data.games:
                keys = ((game, n) for n in islice(data.rows.ids(game), _ROWS_COMPARED))
                ceiling = data.rows.ceiling(keys)
                if ceiling and (warning := ceiling.in_words(f"all of {game}")):
                    warnings.append(warning)
        about = cls(
            simulator, data.name, data.official, size, data.games, planned, shapes, warnings
        )
        tools = {game: list(map(schema_name, own)) for game, own in data.tools.items()}
        return structs.replace(about, judging=data.judging, tools=tools)


class StoredRun:
    """A run folder, opened for reading. It may be unfinished, or still running."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest, self.about = read_about(folder, [KIND], "a one-step run", RunAbout)
        self.conditions = {
            Condition(c.task, c.answer, c.rules): c.rows for c in self.about.conditions
        }
        """Each condition, with how many rows it has when finished."""
        self.changed = 0
        """How many answers got another verdict than the stored one, when last judged anew."""

    @cached_property
    def rows(self) -> Store:
        """The rows that the run asks about."""
        return self.open_rows()

    def open_rows(self) -> Store:
        return open_store(self.folder / ROWS_FILE, self.about.shapes, self.about.judging)

    def digest_of(self, *names: str) -> str:
        """A hash of those of some files that the folder has."""
        hashes = []
        for name in names:
            with suppress(OSError), (self.folder / name).open("rb") as file:
                hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
        return digest(hashes)

    def records(self, *, anew: bool = False) -> Iterator[Record]:
        """The answers so far, one for each row. With `anew`, older verdicts give way to today's."""
        seen: dict[tuple[Condition, str], set[int]] = {}
        if anew:
            self.changed = 0
        for record in read_journal(self.folder / ANSWERS_FILE, Record):
            ids = seen.setdefault((record.condition, record.game), set())
            if record.state_id not in ids:
                ids.add(record.state_id)
                yield self._rejudged(record) if anew and record.judge != JUDGE else record

    def shape(self, world: str) -> str:
        """The state format that a world's rows were judged in."""
        return self.about.shapes.get(world, "objects")

    def has(self, metric: Metric) -> bool:
        """Whether a metric applies in all the run's worlds."""
        return all(metric.applies_to(self.shape(w), self.judged_on(w)) for w in self.about.games)

    def judged_on(self, world: str) -> Judge:
        """Whether a world's states were judged, its replies, or both."""
        return self.judging(world).judge or "state"

    def judging(self, world: str) -> Judging:
        """How a world was judged. Earlier releases judged only states, and a trace's as text."""
        return self.about.judging.get(world, Judging("state"))

    def origins(self, world: str) -> dict[int, Origin]:
        """Which episode each row of a log is from: as stored beside a sample, or from the rows."""
        if world not in self._origins:
            self._origins[world] = origins(self.rows, world)
        return self._origins[world]

    @cached_property
    def judge(self) -> int | None:
        """The version of its verdicts. A run is brought up to date before it grows, so has one."""
        return next((record.judge for record in self.records()), None)

    @cached_property
    def older_verdicts(self) -> int:
        """How many stored verdicts, given by an older release, today's rules would change.

        That takes judging the whole run, so the count is kept in the user's cache folder.
        """
        if self.judge in (None, JUDGE):
            return 0
        content = self.digest_of(MANIFEST_FILE, ROWS_FILE, ANSWERS_FILE)
        path = cache_folder() / "older-verdicts" / f"{JUDGE}-{content}"
        with suppress(OSError, ValueError):
            return int(path.read_text("ascii"))
        count = sum(verdicts_differ(old, self._judged(old)) for old in self.records())
        with suppress(NextstateError):
            write_bytes(path, str(count).encode())
        return count

    def warnings(self, anew: bool = False) -> list[str]:
        """Those of the manifest, and one about older verdicts. See `records` for `anew`."""
        if not self.older_verdicts:
            return self.about.warnings
        if anew:
            warning = (
                "An older release stored this run. It is judged anew here, to compare with newer "
                f"runs, which changes {self.older_verdicts:,} of its verdicts."
            )
        else:
            warning = (
                f"These are the verdicts of an older release, of which today's rules change "
                f"{self.older_verdicts:,}. `nextstate score` on the run's folder judges it anew."
            )
        return [*self.about.warnings, warning]

    def row(self, record: Record) -> Transition:
        """The row that a record answers."""
        return self.row_at((record.game, record.state_id))

    def row_at(self, key: RowKey) -> Transition:
        """The row of an answer's game and id."""
        row = self.rows.get(*key)
        if row is None:
            raise NextstateError(
                f"{self.folder / ANSWERS_FILE} answers row {key[1]} of {key[0]}, "
                f"which {ROWS_FILE} lacks."
            )
        return row

    def rejudged(self) -> Iterator[Record]:
        """The answers, judged afresh from their raw text."""
        self.changed = 0
        return map(self._rejudged, self.records())

    def update_verdicts(self) -> None:
        """Write today's verdicts over older ones, so that the file holds one kind."""
        if any(record.judge != JUDGE for record in self.records()):
            with replacing(self.folder / ANSWERS_FILE) as file:
                file.writelines(to_json(record) + b"\n" for record in self.records(anew=True))

    def copy_judged_anew(self, out: Path) -> "StoredRun":
        """A copy of the folder whose answers have today's verdicts."""
        if out.resolve().is_relative_to(self.folder.resolve()):
            raise NextstateError(f"{out} is inside the run that it would copy. Give another --out.")
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise NextstateError(f"{out} is in use. Give --out a new or empty folder.")
        left_out = shutil.ignore_patterns(".*", "report.html", MANIFEST_FILE, ANSWERS_FILE)
        try:
            shutil.copytree(self.folder, out, ignore=left_out, dirs_exist_ok=True)
            with replacing(out / ANSWERS_FILE) as file:
                file.writelines(to_json(record) + b"\n" for record in self.rejudged())
            shutil.copy(self.folder / MANIFEST_FILE, out)  # Last, as it makes the folder a run.
        except OSError as error:
            raise NextstateError(f"Cannot copy {self.folder} to {out}: {error}.") from None
        return StoredRun(out)

    def summary(self, tally: Tally | None = None, stopped: str | None = None) -> Summary:
        """The figures of the stored answers, or of another tally of them."""
        warnings = self.about.warnings if tally else self.warnings()
        tally = tally or Tally(self.records())
        paid, maybe_billed = account(self.folder)
        figures = tally.figures(self.about.simulator, self.conditions, paid)
        if self.about.samples:
            mean = resolve_name(_MEAN_PROPER_SCORE)
            tables = (tally.scores[condition] for condition in self.conditions)
            figures = [
                structs.replace(own, proper_score=mean(self, scores)) if len(scores) else own
                for own, scores in zip(figures, tables, strict=True)
            ]
        notes = read_notes(self.folder)
        return Summary(
            figures,
            self.about.data,
            str(self.folder),
            stopped,
            warnings=[*warnings, *answer_warnings(figures), *figure_warnings(notes)],
            reused=tally.reused,
            reused_since=tally.reused_since,
            first_crash=tally.first_crash,
            answered_by=str(notes.source) or None,
            dropped=list(notes.rejected),
            maybe_billed=maybe_billed,
        )

    @cached_property
    def _origins(self) -> dict[str, dict[int, Origin]]:
        path = self.folder / ORIGINS_FILE
        return read_json(path, dict[str, dict[int, Origin]]) if path.exists() else {}

    def _rejudged(self, old: Record) -> Record:
        new = self._judged(old)
        self.changed += verdicts_differ(old, new)
        return new

    def _judged(self, old: Record) -> Record:
        row = self.row(old)
        new = make_record(row, old.condition, old.reply)
        return with_draws(new, row, old.draws or (), scored=old.proper_score is not UNSET)

    def prompt(self, record: Record) -> str | None:
        """The prompt that a record answers (of a method, the first), or None if there is none."""
        if self._prompter is None:
            return None
        first = record.replies[0] if record.replies else None
        if first and first.prompt:
            return first.prompt
        rules = self._rules[record.rules][record.game]
        query = self.row(record).query((first or record).task, record.answer, rules)
        return str(self._prompter.prompt(query).text)

    def to_pandas(self) -> Any:
        """A line an answer, with the keys of `answers.jsonl` and the `action` as text.

        Where replies are judged, it has the `true_reply` and the `predicted_reply` too.
        """
        return data_frame(map(self._line, self.records()))

    def _line(self, record: Record) -> dict[str, object]:
        row = self.row(record)
        line: dict[str, object] = to_builtins(record) | {"action": action_text(row.action)}
        if record.reply_class is not UNSET:
            answer = judge_answer(row, row.query(record.task, record.answer), record.reply)
            line["true_reply"] = row.format.observation(answer.truth)
            line["predicted_reply"] = answer.said
        return line

    @cached_property
    def _prompter(self) -> "Prompter | None":
        from nextstate.simulators.llm.prompts import Prompter
        from nextstate.simulators.llm.templating import TEMPLATE_FILE

        return Prompter.of_run(self.folder) if (self.folder / TEMPLATE_FILE).exists() else None

    @cached_property
    def _rules(self) -> dict[str, dict[str, Rules | None]]:
        return read_json(self.folder / RULES_FILE, dict[str, dict[str, Rules | None]])


def judged_unlike(runs: Iterable[StoredRun]) -> bool:
    """Whether some runs have verdicts of different versions, which must not be compared."""
    return len({run.judge for run in runs} - {None}) > 1


def write_inputs(
    folder: Path, dataset: Dataset, tasks: Sequence[TaskName], rules: Mapping[str, RuleBook]
) -> None:
    """Leave in a new run's folder the rows and rules that it uses."""
    dataset.write(folder / ROWS_FILE, tasks)
    if not (folder / RULES_FILE).exists():
        write_bytes(folder / RULES_FILE, to_json(rules))
