"""From the records of a file, or dicts in memory, to the steps that they hold."""

from collections.abc import Callable, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from nextstate.core.log_line import LOG_FORMAT, LogLine
from nextstate.data.readers import lifting, unrolling
from nextstate.data.readers.columns import called, names_in, placed
from nextstate.data.readers.parser import FAULTS, Entries, Parser, Reading, Records, checked
from nextstate.data.readers.parser import fields_of as fields_of
from nextstate.data.readers.values.cells import nested_value
from nextstate.util.errors import check_format
from nextstate.util.files import bad_json
from nextstate.util.files.json_records import pandas_hint
from nextstate.util.files.tables import Cells

_OF_ROWS = {"action_state", "tick_state", "current_score_state"}
_SAMPLE_ROWS, _SAMPLE_TEXT = 500, 2**20
_decode = msgspec.json.Decoder(LogLine).decode


def is_log(record: Any) -> bool:
    """Whether a first record is a log's, rather than a row of the paper's authors, or neither."""
    try:
        fields = fields_of(record)
    except (ValueError, RecursionError):
        return False
    names = fields.keys()
    acts = bool(called("action", names))
    if isinstance(record, str) and pandas_hint(record):
        columns = [c for c in fields.values() if isinstance(c, dict) and "".join(c).isdigit()]
        if len(columns) == len(fields) or not acts:
            return False
    return not (names & _OF_ROWS or ("game" in names and not acts))


def is_export(record: Any) -> bool:
    """Whether a first record is a line that `export` wrote."""
    try:
        names = fields_of(record).keys()
    except (ValueError, RecursionError):
        return False
    return "answer_form" in names and not names & _OF_ROWS


def stored_entries(path: Path, records: Records) -> Entries:
    """Lines of our own, exactly as they were written."""
    for line, record in records:
        try:
            entry = _decode(record)
            if type(entry.log_format) is int:
                check_format(path, entry.log_format, LOG_FORMAT)
            yield line, record, checked(entry, path.name)
        except (*FAULTS, msgspec.DecodeError) as error:
            raise bad_json(path, line, error) from None


def read_entries(
    path: Path,
    records: Records,
    columns: Mapping[str, str],
    *,
    lax: bool = False,
    quiet: bool = False,
    reading: Reading | None = None,
) -> Entries:
    """The steps of a user's log. A chat, or a record of a whole episode, has any number."""
    reading = reading or Reading()
    line, sample, records = _sampled(path, records)
    if not sample:
        return
    if outer := unrolling.episodes_key(sample[0]):
        records = _unrolled(path, records, lambda row, _: list(map(fields_of, row.get(outer, ()))))
        line, sample, records = _sampled(path, records)
    if key := unrolling.steps_key(sample[0], columns):
        records = _unrolled(path, records, lambda row, n: unrolling.listed_steps(row, key, n))
        line, sample, records = _sampled(path, records)
    names = lifting.holders(sample, columns)
    paths = lifting.named_paths(sample, columns)
    if names or paths:
        line, sample, records = _sampled(path, _lifted(path, records, names, paths))
    try:
        found = placed(names_in(sample), columns, lax)
        if unrolling.holds_episodes(sample, found):
            total = found.get("reward", "")
            if not isinstance(nested_value(sample[0].get(total, [])), list):
                reading.warnings.append(
                    f"{path} has one `{total}` for each episode, so its steps are read without any."
                )
            records = _unrolled(path, records, lambda row, n: unrolling.zipped_steps(row, found, n))
            line, sample, records = _sampled(path, records)
        if not sample:
            return
        parser = Parser(path, sample, columns, lax, reading)
    except FAULTS as error:
        raise bad_json(path, line, error) from None
    if not quiet:
        parser.explain()
    entries = parser.entries(records)
    yield from _ended_by_last_rows(path, entries) if parser.boundaries.rlds else entries
    parser.finish()


def _sampled(path: Path, records: Records) -> tuple[int, list[dict[str, Any]], Records]:
    """The first line, the fields of the first records, and all the records again."""
    head, sample, size = [], [], 0
    for line, record in records:
        head.append((line, record))
        try:
            sample.append(fields_of(record))
        except FAULTS as error:
            raise bad_json(path, line, error) from None
        size += len(record)
        if len(head) == _SAMPLE_ROWS or size > _SAMPLE_TEXT:
            break
    return head[0][0] if head else 0, sample, chain(head, records)


def _unrolled(
    path: Path, records: Records, steps: Callable[[dict[str, Any], int], list[dict[str, Any]]]
) -> Records:
    for number, (line, record) in enumerate(records, 1):
        try:
            kind = type(record) if isinstance(record, Cells) and not record.delimiter else dict
            yield from ((line, kind(step)) for step in steps(fields_of(record), number))
        except FAULTS as error:
            raise bad_json(path, line, error) from None


def _lifted(path: Path, records: Records, names: list[str], paths: list[str]) -> Records:
    for line, record in records:
        try:
            yield line, lifting.lifted(fields_of(record), names, paths)
        except FAULTS as error:
            raise bad_json(path, line, error) from None


def _ended_by_last_rows(path: Path, entries: Entries) -> Entries:
    """RLDS says that an episode is over in the row after its last step."""
    held = None
    for item in entries:
        line, _, entry = item
        if entry.action is None and entry.done and held:
            step = held[2]
            apart = None not in (step.step, entry.step) and entry.step != step.step + 1
            if apart or (step.episode, step.episode_group) != (entry.episode, entry.episode_group):
                cause = "the episode's last row must come just after its last step. Sort the rows"
                raise bad_json(path, line, cause)
            step.done = True
        if held:
            yield held
        held = item
    if held:
        yield held
