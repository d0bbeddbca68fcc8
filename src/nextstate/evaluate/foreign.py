"""Answers made elsewhere: by users' own scripts, or by those of the paper's authors."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import UNSET, Struct

from nextstate.data.dataset import Dataset
from nextstate.data.rows import row_id
from nextstate.data.store import RowKey
from nextstate.errors import NextstateError
from nextstate.evaluate.journal import Journal
from nextstate.evaluate.records import Condition, Record, make_record
from nextstate.evaluate.stored import ANSWERS_FILE, create_run
from nextstate.files import bad_json, digest, read_records, to_json
from nextstate.models.base import Reply, Usage
from nextstate.terminal import tell

_NAMED = 10


class _Line(Struct):
    game: str
    state_id: int | float | str
    response: Any = UNSET
    predicted_state_raw: Any = UNSET
    model: Any = None


class ForeignAnswers:
    """A file of answers, checked whole against the rows before any is judged."""

    def __init__(self, path: Path, dataset: Dataset, condition: Condition) -> None:
        self._path, self._dataset, self._condition = path, dataset, condition
        self._wanted = set(dataset.keys(condition.task))
        self._answers: list[tuple[int, RowKey, str]] = []
        models, strays, left_out = set(), [], 0
        for line, answer in read_records(path, _Line, lax=True):
            key, text = _key_and_text(answer, path, line)
            if key in self._wanted:
                self._answers.append((line, key, text))
                models.add(answer.model if isinstance(answer.model, str) else None)
            elif dataset.rows.get(*key) is None:
                strays.append(f"{key[0]} {key[1]} (line {line})")
            else:
                left_out += 1
        if strays:
            more = f", and {len(strays) - _NAMED:,} more" if len(strays) > _NAMED else ""
            raise NextstateError(
                f"{path} answers rows that are not in the data ({dataset.name}): "
                f"{', '.join(strays[:_NAMED])}{more}. Is --data right?"
            )
        if left_out:
            tell(f"{left_out:,} answers are for rows that --games or --limit leave out.")
        if not self._answers:
            raise NextstateError(f"{path} holds no answers to judge.")
        self.simulator = (models.pop() if len(models) == 1 else None) or path.name

    def __len__(self) -> int:
        return len(self._answers)

    def records(self) -> Iterator[Record]:
        """Each answer judged, in the order of the file."""
        for _, key, text in self._answers:
            reply = Reply(text, usage=Usage(cost=None))
            yield make_record(self._dataset.rows[key], self._condition, reply)

    def save(self, folder: Path) -> None:
        """Write an ordinary run folder, of the rows that were answered."""
        first_line: dict[RowKey, int] = {}
        for line, key, _ in self._answers:
            if first_line.setdefault(key, line) != line:
                raise NextstateError(
                    f"{self._path}, line {line}: row {key[1]} of {key[0]} is also answered on line "
                    f"{first_line[key]}. A run folder holds one answer a row; leave out --out."
                )
        condition, source = self._condition, self._dataset
        answered = source.only(set(first_line))
        settings = {
            "simulator": self.simulator,
            "answers": digest([answer[1:] for answer in self._answers]),
            "data": source.rows.digest(first_line)[:16],
            "conditions": [f"{condition.task}/{condition.answer}/{condition.rules}"],
        }
        rows = {condition: len(first_line)}
        with create_run(folder, self.simulator, settings, answered, rows, {}) as stored:
            done = {(record.game, record.state_id) for record in stored.records()}
            with Journal(folder / ANSWERS_FILE) as journal:
                for record in self.records():
                    if (record.game, record.state_id) not in done:
                        journal.append(record)


def _key_and_text(answer: _Line, path: Path, line: int) -> tuple[RowKey, str]:
    given = answer.predicted_state_raw if answer.response is UNSET else answer.response
    if given is UNSET:
        raise bad_json(path, line, "the answer has neither `response` nor `predicted_state_raw`")
    try:
        # A script may have saved null for an empty reply, or the JSON that it parsed.
        text = given if isinstance(given, str) else "" if given is None else to_json(given).decode()
        return (answer.game, row_id(answer.state_id)), text
    except (ValueError, RecursionError) as error:
        raise bad_json(path, line, error) from None
