"""Worked examples from one log, for prompts about another."""

import hashlib
from collections.abc import Iterable
from itertools import chain, islice, zip_longest
from pathlib import Path

from msgspec import structs

from nextstate.data.logs.ceiling import input_of
from nextstate.data.logs.columns import AS_IT_IS
from nextstate.data.logs.log import Log
from nextstate.data.source import Source
from nextstate.errors import NextstateError
from nextstate.generic import grouped
from nextstate.state.actions import verb_of
from nextstate.state.transition import Row

SHOTS = 3
"""How many there are if `--examples` comes without `--shots`."""

_CANDIDATES = 2000


def choose_shots(path: Path, count: int, game: str, shape: str, judged: Log | None) -> list[Row]:
    """Varied rows, of the same world if the log has it, and never with a judged row's input."""
    layout = judged.layout if judged else AS_IT_IS
    log, kind = Source(path, layout, lax=True).log, shape.partition(":")[0]
    if log is None:
        raise NextstateError(f"{path} is not a log, so it has no examples for {game}.")
    worlds = [name for name, own in log.shapes.items() if own.partition(":")[0] == kind]
    if not worlds:
        log = Source(path, structs.replace(layout, shape=shape), lax=True).log or log
    worlds = [game] if game in worlds else worlds or log.games()
    keys = [(name, number) for name in worlds for number in log.ids(name)]
    rows = [structs.replace(log[key], shape=shape) for key in keys[:: len(keys) // _CANDIDATES + 1]]
    asked: set[int] = set()
    if judged and game in judged.shapes:
        asked = {input_of(judged[game, number]) for number in judged.ids(game)}
    distinct = _varied({input_of(row): row for row in rows}.values())
    free = list(islice((row for row in distinct if asked.isdisjoint(answered_by(row))), count))
    if len(free) < count:
        raise NextstateError(
            f"--shots is {count}, but {path} has only {len(free)} different steps that are not "
            "among those being judged. `nextstate data split` makes a training part."
        )
    return free


def answered_by(row: Row) -> set[int]:
    """The inputs whose outcomes an example shows: in text, also those of the steps before it."""
    turns = row.before.state if row.shape == "text" else ()
    earlier = (
        structs.replace(row, before=row.before.replace(state=turns[:at]), action=turn.get("action"))
        for at, turn in enumerate(turns)
        if at
    )
    return {*map(input_of, earlier), input_of(row)}


def _varied(rows: Iterable[Row]) -> Iterable[Row]:
    """Two steps that change the state, then one that doesn't; each goes round the kinds of step."""

    def in_turn(some: list[Row]) -> Iterable[Row]:
        kinds = grouped(some, lambda r: (verb_of(r.action), r.after.reward > 0, r.after.done))
        return filter(None, chain.from_iterable(zip_longest(*kinds.values())))

    drawn = sorted(
        rows, key=lambda row: hashlib.sha256(f"{row.game} {row.state_id}".encode()).digest()
    )
    parts = grouped(drawn, lambda row: row.dynamic("action"))
    changing, still = (iter(in_turn(parts.get(kind, []))) for kind in (True, False))
    return filter(None, chain.from_iterable(zip_longest(changing, changing, still)))
