"""Reading the human study's files, which the paper's authors published.

The items come from older versions of the games, and the answers were typed into JSON files, so
neither is held to our row format.
"""

import json
import re
import zipfile
import zlib
from pathlib import Path

import msgspec
from msgspec import Struct

from nextstate.bytesized32.data.download import ANNOTATIONS
from nextstate.core.formats.objects.state import Object, too_deep
from nextstate.core.formats.objects.wire import row_id
from nextstate.util.errors import NextstateError
from nextstate.util.files import MAX_RECORD, bad_json, read_records

MODEL = "gpt-4"
_ANSWER_NAME = re.compile(
    rf"(?:^|/)(?P<who>{MODEL}|human_annotation_\d{{1,4}})/"
    r"(?P<game>[^/]+)/(?P=game)_(?P<id>\d{1,18})_annotation\.json\Z"
)

ItemKey = tuple[str, int]


class Item(Struct, frozen=True):
    """One question. `looked` is the state after a mere `look`, so it shows what a tick does."""

    before: tuple[Object, ...]
    truth: tuple[Object, ...]
    looked: tuple[Object, ...]


class Entry(Struct, frozen=True):
    """An object in an answer. The authors' analysis needs neither its name nor its type."""

    uuid: int
    properties: dict[str, object]
    contains: tuple[str, ...]
    name: str = ""


Answer = tuple[Entry, ...] | None
"""None where the file holds no list of objects."""


class _State(Struct):
    objects: tuple[Object, ...]


class _Row(Struct):
    game: str
    state_id: int | float | str
    current_state: _State
    next_state: _State
    look_state: _State


class _Annotation(Struct):
    action_state: tuple[Entry, ...]


def read_annotations(folder: Path) -> tuple[dict[ItemKey, Item], dict[str, dict[ItemKey, Answer]]]:
    """The items, and everyone's answer to each."""
    archive, rows = (folder / name for name in sorted(ANNOTATIONS))
    for path in (archive, rows):
        if not path.is_file():
            raise NextstateError(
                f"{path} does not exist. --data is official, or a copy of the authors' repository."
            )
    items, answers = _items(rows), _answers(archive)
    if MODEL not in answers or len(answers) < 2:
        raise NextstateError(f"{archive} needs the folders {MODEL} and human_annotation_1.")
    for who, given in answers.items():
        if unmatched := items.keys() ^ given.keys():
            game, number = min(unmatched)
            what = "no answer to" if (game, number) in items else f"an answer, but {rows} has no"
            raise NextstateError(f"{archive}: {who} has {what} item {number} of {game}.")
    return items, answers


def _items(path: Path) -> dict[ItemKey, Item]:
    items = {}
    for line, row in read_records(path, _Row):
        try:
            key = row.game, row_id(row.state_id)
        except ValueError as error:
            raise bad_json(path, line, error) from None
        if key in items:
            raise bad_json(path, line, f"item {key[1]} of {key[0]} is listed twice")
        items[key] = Item(row.current_state.objects, row.next_state.objects, row.look_state.objects)
    return items


def _answers(path: Path) -> dict[str, dict[ItemKey, Answer]]:
    answers: dict[str, dict[ItemKey, Answer]] = {}
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                if found := _ANSWER_NAME.search(member.filename):
                    if member.file_size > MAX_RECORD:
                        limit = f"the limit of {MAX_RECORD >> 20} MB"
                        raise NextstateError(f"{path}: {member.filename} is larger than {limit}.")
                    key = found["game"], int(found["id"])
                    answers.setdefault(found["who"], {})[key] = _answer(archive.read(member))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise NextstateError(f"{path} is damaged or cut short: {error}.") from None
    return answers


def _answer(content: bytes) -> Answer:
    try:
        entries = msgspec.convert(json.loads(content), _Annotation).action_state
    except (ValueError, RecursionError, msgspec.ValidationError):
        return None
    return None if any(too_deep(entry.properties) for entry in entries) else entries
