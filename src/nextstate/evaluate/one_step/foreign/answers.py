"""A whole file of answers: checked against the rows, judged, and saved as a run."""

from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from nextstate.core.formats.registry import kind_of
from nextstate.core.tasks import TaskName, check_form
from nextstate.data.dataset import Dataset
from nextstate.data.inputs import action_key
from nextstate.data.store import RowKey, Store
from nextstate.data.truths import truth_row
from nextstate.evaluate.one_step.foreign.lines import Flags, Line, LineResolver
from nextstate.evaluate.one_step.foreign.responses import SavedReply, read_line
from nextstate.evaluate.one_step.records import Condition, Record, make_record
from nextstate.evaluate.one_step.stored import (
    ANSWERS_FILE,
    KIND,
    ROWS_FILE,
    RunAbout,
    StoredRun,
    write_inputs,
)
from nextstate.evaluate.runs.folder import open_folder
from nextstate.evaluate.runs.journal import Journal
from nextstate.models.base import Reply, Usage
from nextstate.models.remote.errors import RequestError
from nextstate.models.remote.replies import UnknownFinishReason
from nextstate.util.errors import NextstateError
from nextstate.util.files import bad_json, digest, read_records
from nextstate.util.generic import first_few
from nextstate.util.terminal import tell


class _Entry(NamedTuple):
    line: int
    key: RowKey
    condition: Condition
    reply: SavedReply | None
    """None if the request failed."""


class ForeignAnswers:
    """A file of answers, checked whole against the rows before any is judged."""

    def __init__(self, source: Path | Iterable[object], dataset: Dataset, flags: Flags) -> None:
        self._path = path = source if isinstance(source, Path) else Path("answers")
        self._dataset = dataset
        lines: Iterable[tuple[int, object]]
        if isinstance(source, Path):
            lines = read_records(source, Line, lax=True)
        else:
            lines = enumerate(source, 1)
        self._answers = list(self._read(lines, flags))
        self._fail_notices()
        if not self._answers:
            raise NextstateError(f"{path} holds no answers to judge.")
        reply = {answer.line: answer.reply for answer in self._answers if answer.reply}
        unknown = [line for line, each in reply.items() if each.parsed == "unknown"]
        # Among answers that a script has parsed, an odd shape is the model's own mistake.
        if unknown and not any(each.parsed == "answer" for each in reply.values()):
            raise bad_json(
                path,
                unknown[0],
                "`response` is not an answer, a message, or a completion of OpenAI or Anthropic: "
                f"{reply[unknown[0]].text[:80]}... Put the model's text in `response`",
            )
        models = {each.model for each in reply.values() if each.text or each.model}
        model = models.pop() if len(models) == 1 else None
        self.simulator = model if model and isinstance(model, str) else path.name

    @property
    def rows(self) -> dict[Condition, int]:
        """How many answers each condition has, with those that failed."""
        return Counter(answer.condition for answer in self._answers)

    def records(self) -> Generator[Record, None, None]:
        """Each answer judged, in the order of the file."""
        for _, key, condition, saved in self._answers:
            if saved:
                reply = Reply(saved.text, saved.ending, Usage(cost=None), reasoning=saved.reasoning)
                yield make_record(self._dataset.rows[key], condition, reply)

    def saving(self, folder: Path) -> Generator[Record, None, None]:
        """`records`, each of which also goes into an ordinary run folder as it passes."""
        self._keep_one_a_row()
        keys, rows = {answer.key for answer in self._answers}, self.rows
        settings = {
            "simulator": self.simulator,
            "answers": digest([self._identity(answer, len(rows) > 1) for answer in self._answers]),
            "data": self._dataset.rows.digest(keys)[:16],
            **self._dataset.judging_settings(),
            "conditions": list(map(str, rows)),
            **({"shapes": dict(shapes)} if (shapes := self._dataset.rows.shapes) else {}),
        }
        answered = self._dataset.only(keys)
        with open_folder(folder, KIND, settings, RunAbout.of(self.simulator, answered, rows)):
            write_inputs(folder, answered, [condition.task for condition in rows], {})
            run = StoredRun(folder)
            run.update_verdicts()
            done = {(record.condition, record.game, record.state_id) for record in run.records()}
            with Journal(folder / ANSWERS_FILE) as journal:
                for record in self.records():
                    if (record.condition, record.game, record.state_id) not in done:
                        journal.append(record)
                    yield record

    def _read(self, lines: Iterable[tuple[int, object]], flags: Flags) -> Iterator[_Entry]:
        path, dataset = self._path, self._dataset
        resolver = LineResolver(dataset.rows.games(), flags)
        run = _run_on_other_rows(path, dataset.rows)
        wanted = cache(lambda task: set(dataset.keys(task)))
        strays, left_out, first_failure = [], 0, None
        for number, given in lines:
            try:
                line = given if isinstance(given, Line) else msgspec.convert(given, Line)
                key, condition = resolver.place(line)
                state_format = dataset.rows.format(key[0])
                check_form(condition.task, condition.answer, state_format.tasks)
                if key in wanted(condition.task):
                    if _answers_another_row(line, dataset.rows, key, run):
                        raise ValueError(
                            f"it answers another row than row {key[1]} of {key[0]} in "
                            f"{dataset.name}. Give --data the file or folder that the prompts "
                            "were made from"
                        )
                    yield _Entry(number, key, condition, read_line(line))
                elif dataset.rows.get(*key) is None:
                    strays.append(f"{key[0]} {key[1]} (line {number})")
                else:
                    left_out += 1
            except RequestError as fault:
                # A server's own words are not shown, as they may quote a key.
                cause = fault if isinstance(fault, UnknownFinishReason) else "the request failed"
                first_failure = first_failure or f"line {number}: {cause!s:.100}"
                yield _Entry(number, key, condition, None)
            except (ValueError, RecursionError, msgspec.ValidationError) as error:
                raise bad_json(path, number, error) from None
        if strays:
            raise NextstateError(
                f"{path} answers rows that are not in the data ({dataset.name}): "
                f"{', '.join(first_few(strays))}. Is --data right?"
            )
        if left_out:
            tell(f"{left_out:,} answers are for rows that --games or --limit leave out.")
        if first_failure:
            tell(f"Lines without an answer count as failed. The first is {first_failure}.")

    def _fail_notices(self) -> None:
        """A reply that no model wrote is a request that failed."""
        server_counts = any(answer.reply and answer.reply.counted for answer in self._answers)
        lines = []
        for place, answer in enumerate(self._answers):
            wants_json = self._dataset.rows.format(answer.key[0]).answers_in_json
            if answer.reply and answer.reply.is_gateway_error(wants_json, server_counts):
                self._answers[place] = answer._replace(reply=None)
                lines.append(answer.line)
        if lines:
            tell(
                f"Replies that no model wrote count as failed: {len(lines):,}. The first is on "
                f"line {lines[0]}."
            )

    def _keep_one_a_row(self) -> None:
        """A request that failed gives way to a later or earlier try at its row."""
        kept: dict[tuple[RowKey, Condition], _Entry] = {}
        for answer in self._answers:
            other = kept.setdefault((answer.key, answer.condition), answer)
            if other is not answer and answer.reply:
                if other.reply:
                    raise NextstateError(
                        f"{self._path}, line {answer.line}: row {answer.key[1]} of {answer.key[0]} "
                        f"is also answered on line {other.line}. A run folder holds one answer a "
                        "row; leave out --out."
                    )
                kept[answer.key, answer.condition] = answer
        self._answers = sorted(kept.values(), key=lambda answer: answer.line)

    @staticmethod
    def _identity(answer: _Entry, with_condition: bool) -> list[object]:
        """Only what is unusual is added to row and text, so that older folders still match."""
        reply = answer.reply
        identity: list[object] = [answer.key, reply and reply.text]
        if reply and (reply.ending != "complete" or reply.reasoning):
            identity += [reply.ending, reply.reasoning]
        return [*identity, answer.condition] if with_condition else identity


def _run_on_other_rows(path: Path, rows: Store) -> StoredRun | None:
    """The run whose answers these are, if any, unless it asked about exactly these rows."""
    if path.name != ANSWERS_FILE or not path.with_name(ROWS_FILE).is_file():
        return None
    run = StoredRun(path.parent)
    same_rows = run.manifest.settings.get("data") == rows.digest()[:16]
    return None if same_rows and run.about.shapes == rows.shapes else run


def _answers_another_row(line: Line, rows: Store, key: RowKey, run: StoredRun | None) -> bool:
    """Ids count from 0 in every file, so a game and a `state_id` also fit the wrong data.

    The row that was asked about is known for an exported line, and for one in a run's folder.
    """
    task: TaskName = "full"
    asked = run.rows.get(*key) if run else None
    if isinstance(line.truth, str):
        try:
            asked, task, _ = truth_row(line.truth)
        except NextstateError:  # The user's own column of that name.
            return False
    if asked is None:
        return False
    row = rows[key]
    return bool(
        kind_of(asked.shape) != kind_of(row.shape)
        or action_key(0, asked.action) != action_key(0, row.action)
        or row.format.differences("action", asked.given(task), row.given(task))
        or row.format.differences(task, asked.truth(task), row.truth(task))
    )
