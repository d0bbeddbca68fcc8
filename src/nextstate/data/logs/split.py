"""Dividing a log into a test part and a training part, with each episode whole."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from nextstate.data.inputs import change, inputs
from nextstate.data.log import Log
from nextstate.data.readers.pipeline import fields_of, read_entries
from nextstate.data.split import Division, Sampling
from nextstate.util.errors import NextstateError
from nextstate.util.files import replacing_together, spaced_json
from nextstate.util.files.tables import read_table
from nextstate.util.parallel import check_stop

TEST_SHARE = 0.2


def split_log(
    log: Log, test: Path, train: Path, sampling: Sampling, advance: Callable[[int], None]
) -> Division:
    """Each record is copied as it is, with its `world` and `episode` if it lacked them."""
    parts: dict[str, dict[int, Path | None]] = {}
    rows: Counter[Path | None] = Counter()
    seen = changes = 0
    for game in log.games():
        sizes = log.episodes(game)
        drawn = _drawn(log, game, sampling)
        part = parts[game] = {episode: test if episode in drawn else train for episode in sizes}
        tested = Counter(keys for _, keys in _inputs(log, game, drawn.__contains__, advance))
        wanted, shared = {key for keys in tested for key in keys if key}, set()
        for episode, keys in _inputs(log, game, lambda e, drawn=drawn: e not in drawn, advance):  # type: ignore[misc]
            if sampling.disjoint and not wanted.isdisjoint(keys):
                part[episode] = None
            else:
                shared |= wanted.intersection(keys)
        for (given, made), count in tested.items():
            seen += count * (given in shared)
            changes += count * (given not in shared and made in shared)
        for episode, size in sizes.items():
            rows[part[episode]] += size
    if not rows[train]:
        raise NextstateError(
            "Every other episode shares an input with the test part: leave out --disjoint."
        )
    with replacing_together(test, train) as (test_file, train_file):
        for game, episode, line in _lines(log):
            if target := parts.get(game, {}).get(episode):
                (test_file if target == test else train_file).write(line)
    counts = rows[test], rows[train], rows[None]
    return Division(sum(counts), *counts, seen, None, str(test), str(train), changes)


def _drawn(log: Log, game: str, sampling: Sampling) -> set[int]:
    """Episodes in a seeded order, until they hold the test part's share of the rows."""
    sizes, label = log.episodes(game), log.sheets[game].name
    if len(sizes) < 2:
        raise NextstateError(
            f"{log.path}: {game} has one episode, and a split keeps episodes whole. If the log "
            "has more, name their column: --columns episode=NAME"
        )
    wanted, drawn = (sampling.test_share or TEST_SHARE) * sizes.total(), set[int]()
    order = sorted(
        sizes, key=lambda e: hashlib.sha256(f"{sampling.seed} {label(e)}".encode()).digest()
    )
    for episode in order[:-1]:
        if drawn and wanted < sizes[episode] / 2:
            break
        drawn.add(episode)
        wanted -= sizes[episode]
    return drawn


def _inputs(
    log: Log, game: str, wanted: Callable[[int], bool], advance: Callable[[int], None]
) -> Iterator[tuple[int, tuple[int, int | None]]]:
    """Each row's episode, and the hashes of its input and its change."""
    sheet = log.sheets[game]
    for number in log.ids(game):
        if wanted(episode := sheet.episodes[sheet.ids.get(number, number)]):
            check_stop()
            advance(1)
            yield episode, (inputs(row := log[game, number])["action"], change(row, "full"))


def _lines(log: Log) -> Iterator[tuple[str, int, bytes]]:
    """Each record as a line of JSON, after its world and its episode."""
    positions: Counter[str] = Counter()
    columns, last = log.layout.columns, None
    for line, record, entry in read_entries(log.path, read_table(log.path), columns, quiet=True):
        check_stop()
        sheet = log.sheets[entry.world]
        episode = sheet.episodes[positions[entry.world]]
        positions[entry.world] += 1
        if last is None or last[0] != line or last[1] is not record:  # A chat has many steps.
            last, fields = (line, record), fields_of(record)
            ours = {"world": entry.world, "episode": sheet.name(episode)}
            added = {
                columns.get(k, k): v
                for k, v in ours.items()
                if fields.get(columns.get(k, k)) in (None, "")
            }
            yield entry.world, episode, _spelt(record, fields, added) + b"\n"


def _spelt(record: Any, fields: dict[str, Any], added: dict[str, str]) -> bytes:
    if isinstance(record, str) and not added and "\n" not in record:
        return record.encode()
    return spaced_json(fields | added).encode()
