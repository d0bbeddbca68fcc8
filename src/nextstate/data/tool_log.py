"""A log's world whose actions are tool calls, or whose replies are judged: its rows' criteria."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import compress, count, islice

import msgspec
from msgspec import structs

from nextstate.core.json_values import Json, encode
from nextstate.core.tools.calls import Call, as_call, tool_name
from nextstate.core.tools.criteria import Criteria, Judging
from nextstate.core.tools.open_values import Open
from nextstate.core.tools.replies import is_error
from nextstate.data.hidden.episode import Exchange, open_values, survey
from nextstate.data.readers.episodes.rows import RowReader
from nextstate.data.store import temporary_file
from nextstate.util.errors import NextstateError

_ROWS_FOR_KIND = 40
SAMPLE_ROWS = 5000
"""A longer log's commonest replies, and its survey, come from an even sample of so many rows."""

_decode_opens = msgspec.json.Decoder(tuple[Open, ...]).decode


def choose_judging(world: str, rows: RowReader, asked: Judging) -> Judging | None:
    """How a world is judged, by the flags and by what it has. None is by its states alone."""
    has_state = not rows.index.is_text
    is_tool_log = _mostly_calls(rows)
    if not (is_tool_log or asked != Judging()):
        return None
    has_replies = not has_state or rows.index.has_replies()
    judge = asked.judge
    if judge is None:
        judge = "both" if is_tool_log and has_replies else "state"
        judge = judge if has_state else "reply"
    elif judge != "reply" and not has_state:
        raise NextstateError(f"{world} has only text, and judging states needs a `state`.")
    elif judge != "state" and not has_replies:
        raise NextstateError(
            f"--judge {judge} needs replies, and {world} has no `next_observation`. If a column "
            "holds them, give --columns next_observation=NAME."
        )
    if asked.errors and judge == "state":
        raise NextstateError(f"--errors is about replies, and those of {world} are not judged.")
    if judge == "state" and not (is_tool_log or asked.ignore):
        return None
    return structs.replace(asked, judge=judge)


def _mostly_calls(rows: RowReader) -> bool:
    positions = _sample(rows, _ROWS_FOR_KIND)
    calls = sum(as_call(rows.exchange(at).action) is not None for at in positions)
    return 2 * calls >= len(positions) > 0


def _sample(rows: RowReader, size: int) -> list[int]:
    """About so many positions, spread evenly."""
    judged = rows.index.judged
    return list(islice(compress(count(), judged), 0, None, max(1, judged.count(1) // size)))


class ToolLog:
    """Gives each row its criteria. What they need of the whole log is read when first asked for."""

    def __init__(self, rows: RowReader, judging: Judging) -> None:
        self._rows, self._judging = rows, judging
        self._plain = Criteria(*structs.astuple(judging))

    def criteria(self, position: int, action: Json, own: Criteria | None) -> Criteria:
        """A row of a sample has its `own`, from the log that it was drawn from."""
        if own is not None:
            return structs.replace(own, **structs.asdict(self._judging))
        if self._judging.judge == "state":
            return self._plain
        criteria = self._by_tool.get(tool_name(action), self._plain)
        if self._rows.index.is_text and (opens := self._opens(position)):
            return structs.replace(criteria, opens=opens)
        return criteria

    @cached_property
    def _by_tool(self) -> dict[str, Criteria]:
        counts: dict[str, Counter[int]] = defaultdict(Counter)
        places: dict[int, int] = {}
        for position in _sample(self._rows, SAMPLE_ROWS):
            line = self._rows.exchange(position)
            reply = hash((line.next_observation, line.error))
            counts[tool_name(line.action)][reply] += 1
            places.setdefault(reply, position)
        found = {}
        for tool, replies in counts.items():
            usual = self._rows.exchange(places[replies.most_common(1)[0][0]]).next_observation
            found[tool] = structs.replace(self._plain, usual=usual)
        return found

    def _opens(self, position: int) -> tuple[Open, ...]:
        offset = self._offsets[position]
        if offset < 0:
            return ()
        self._file.seek(offset)
        return _decode_opens(self._file.readline())

    @cached_property
    def _offsets(self) -> Sequence[int]:
        """Where each row's open values are in a temporary file, or -1 if it has none."""
        index = self._rows.index
        offsets = array("q", [-1]) * len(index.judged)
        if not _mostly_calls(self._rows):
            return offsets
        step = max(1, index.judged.count(1) // SAMPLE_ROWS)
        sample = islice(index.paths(), 0, None, step)
        places = survey(self._exchanges(path[:SAMPLE_ROWS]) for path in sample)
        with temporary_file(self) as self._file:
            for path in index.paths():
                found = open_values(self._exchanges(path), places, self._earlier(path[0]))
                for position, opens in zip(path, found, strict=True):
                    if opens:
                        offsets[position] = self._file.tell()
                        self._file.write(encode(opens) + b"\n")
        return offsets

    def _exchanges(self, path: Sequence[int]) -> Iterator[Exchange]:
        for position in path:
            line = self._rows.exchange(position)
            told = line.told or []
            if position == path[0]:
                opening = (text for text in (line.task, line.observation) if isinstance(text, str))
                told = [*told, *({"role": "user", "content": text} for text in opening)]
            yield self._exchange(told, line.action, line.next_observation, line.error)

    def _earlier(self, position: int) -> Iterator[Exchange]:
        """The calls before a row that stands alone, with its episode so far."""
        told: list[dict[str, str]] = []
        for turn in self._rows.entry(position).history or ():
            yield self._exchange(told, turn.get("action"), turn["observation"], turn.get("error"))
            told = turn.get("told", [])
        if told:
            yield self._exchange(told, None, "", False)

    def _exchange(
        self, told: list[dict[str, str]], action: Json, reply: str, marked: object
    ) -> Exchange:
        failed = marked is True or is_error(reply, self._judging.errors)
        return Exchange(told, as_call(action) or Call(tool_name(action), action), reply, failed)
