"""Table 4 from the published annotations, and why answers in it are wrong."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean

from msgspec import Struct, structs

from nextstate.bytesized32.data.download import REPOSITORY
from nextstate.bytesized32.human.annotations import MODEL, Answer, Entry, Item, ItemKey
from nextstate.core.formats.objects.state import Object
from nextstate.util.display.result import Result
from nextstate.util.display.table import Block, Cell, Table

PEOPLE = "people"
PAPER_TABLE_4 = {PEOPLE: 80, MODEL: 50}
"""As printed in Wang et al., ACL 2024."""
CREDIT = (
    "The annotations were made by five people, and published by Ruoyao Wang, Graham Todd, Ziang "
    "Xiao, Xingdi Yuan, Marc-Alexandre Côté, Peter Clark and Peter Jansen at "
    f"{REPOSITORY}."
)
CAUSES = {
    "uuid": "a new object under another uuid (fair: right)",
    "tick": "the tick left out (fair: right)",
    "leftover": "a removed object left in the list, in no holder",
    "agent": "the true state has lost the agent",
    "unreadable": "no readable list of objects",
    "other": "other",
}
_RIGHT = {"published": {"right"}, "fair": {"right", "uuid", "tick"}}

Ticking = set[tuple[str, str]]
"""The (type, property) pairs that time changes."""


class Score(Struct, frozen=True):
    """Percent right in each game, and the mean of those."""

    by_game: dict[str, float]
    mean: float
    n: int
    correct: int


class Scores(Result, frozen=True):
    """`published` and `fair` have each person, all the people together, and the model."""

    games: list[str]
    people: list[str]
    published: dict[str, Score]
    fair: dict[str, Score]
    paper: dict[str, int]
    causes: dict[str, dict[str, int]]
    credit: str

    def blocks(self) -> Iterator[Block]:
        names = [*self.people, PEOPLE, MODEL]
        header = ["game", *(name.replace("human_annotation_", "person ") for name in names)]
        fair = "A new object may have any uuid, and what a tick changes may be left as it was."
        for title, caption, table in (
            ("The authors' analysis", "", self.published),
            ("Fair", fair, self.fair),
        ):
            rows: list[Sequence[Cell]] = []
            rows += [[g, *(f"{table[n].by_game[g]:.1f}" for n in names)] for g in self.games]
            rows.append(["mean", *(f"{table[name].mean:.1f}" for name in names)])
            if table is self.published:
                rows.append(["the paper's Table 4", *(self.paper.get(n, "") for n in names)])
            yield Table("people", f"{title}: % right", caption, header, rows)
        title = "Answers that the authors' analysis finds wrong, by the first cause that fits"
        rows = [[w, self.causes[PEOPLE][c], self.causes[MODEL][c]] for c, w in CAUSES.items()]
        yield Table("causes", title, "", ("cause", PEOPLE, MODEL), rows)
        yield self.credit


def score_annotations(
    items: Mapping[ItemKey, Item], answers: Mapping[str, Mapping[ItemKey, Answer]]
) -> Scores:
    """Both scores. People and the model are judged alike."""
    games = sorted({game for game, _ in items})
    ticking = {g: ticking_properties(i for key, i in items.items() if key[0] == g) for g in games}
    counts = {
        who: Counter(
            (game, cause(item, given[game, number], ticking[game]))
            for (game, number), item in items.items()
        )
        for who, given in sorted(answers.items())
    }
    people = [who for who in counts if who != MODEL]
    counts[PEOPLE] = sum((counts[who] for who in people), Counter())
    published, fair = (
        {who: _score(found, games, right) for who, found in counts.items()}
        for right in _RIGHT.values()
    )
    causes = {
        who: {name: sum(counts[who][game, name] for game in games) for name in CAUSES}
        for who in (PEOPLE, MODEL)
    }
    return Scores(games, people, published, fair, PAPER_TABLE_4, causes, CREDIT)


def cause(item: Item, answer: Answer, ticking: Ticking) -> str:
    """`right` under the authors' analysis, or else the first of `CAUSES` that fits."""
    if answer is None:
        return "unreadable"
    if matches(item.truth, answer):
        return "right"
    unticked = before_tick(item, ticking)
    if matches_renumbered(item, item.truth, answer):
        return "uuid"
    if matches(unticked, answer) or matches_renumbered(item, unticked, answer):
        return "tick"
    tidied = without_leftovers(item, answer)
    if any(matches_renumbered(item, truth, tidied) for truth in (item.truth, unticked)):
        return "leftover"
    had, has = ("Agent" in {found.type for found in side} for side in (item.before, item.truth))
    return "agent" if had and not has else "other"


def _score(counts: Counter[tuple[str, str]], games: list[str], right: set[str]) -> Score:
    asked = {game: sum(n for key, n in counts.items() if key[0] == game) for game in games}
    correct = {game: sum(counts[game, name] for name in right) for game in games}
    by_game = {game: 100 * correct[game] / asked[game] for game in games}
    return Score(by_game, fmean(by_game.values()), sum(asked.values()), sum(correct.values()))


def matches(truth: Sequence[Object], answer: Sequence[Entry]) -> bool:
    """The authors' test: the same uuids, properties and `contains`. Names are not compared."""
    given = {entry.uuid: entry for entry in answer}
    return given.keys() == {true.uuid for true in truth} and all(
        given[true.uuid].properties == true.properties
        and sorted(given[true.uuid].contains) == sorted(true.contains)
        for true in truth
    )


def ticking_properties(items: Iterable[Item]) -> Ticking:
    """What a `look` changes somewhere among a game's items. Only its tick can have done that."""
    found = set()
    for item in items:
        before = {old.uuid: old.properties for old in item.before}
        for new in item.looked:
            old = before.get(new.uuid, new.properties)
            found |= {(new.type, key) for key in old if old[key] != new.properties.get(key)}
    return found


def before_tick(item: Item, ticking: Ticking) -> tuple[Object, ...]:
    """The true state, with each property that time changes put back as it was."""
    before = {old.uuid: old.properties for old in item.before}

    def undone(true: Object) -> Object:
        old = before.get(true.uuid, {})
        return true.with_properties(**{k: v for k, v in old.items() if (true.type, k) in ticking})

    return tuple(map(undone, item.truth))


def matches_renumbered(item: Item, truth: Sequence[Object], answer: Sequence[Entry]) -> bool:
    """`matches`, whatever the uuids of new objects. No spare object may hide under a new uuid."""
    return len(answer) == len(truth) and matches(truth, _renumbered(item, answer))


def without_leftovers(item: Item, answer: Sequence[Entry]) -> tuple[Entry, ...]:
    """The answer without the removed objects that it took from their holder but left listed."""
    gone = {old.uuid for old in item.before} - {true.uuid for true in item.truth}
    was_held = {name for old in item.before for name in old.contains}
    freed = was_held - {name for entry in answer for name in entry.contains}
    return tuple(entry for entry in answer if entry.uuid not in gone or entry.name not in freed)


def _renumbered(item: Item, answer: Sequence[Entry]) -> tuple[Entry, ...]:
    """The answer, with each object that the action creates under its true uuid and name.

    A match has the true name, apart from the ID, and the true properties. It may have taken
    any uuid: a free one, that of the object that it replaces, or one that is still in use.
    """
    old = {found.uuid for found in item.before}
    staying = {(true.uuid, true.name) for true in item.truth if true.uuid in old}
    entries = list(answer)
    free = [n for n, entry in enumerate(entries) if (entry.uuid, entry.name) not in staying]
    names: dict[str, str] = {}
    for true in item.truth:
        if true.uuid not in old and (position := _matching_entry(true, entries, free)) is not None:
            free.remove(position)
            names[entries[position].name] = true.name
            entries[position] = structs.replace(entries[position], uuid=true.uuid, name=true.name)
    # A name that an old object still has, in a holder that still holds it, is not renamed.
    held = {(true.uuid, name) for true in item.truth for name in true.contains}
    return tuple(
        structs.replace(
            entry,
            contains=tuple(
                name if (entry.uuid, name) in held else names.get(name, name)
                for name in entry.contains
            ),
        )
        for entry in entries
    )


def _matching_entry(true: Object, entries: Sequence[Entry], free: Sequence[int]) -> int | None:
    fitting = [
        n
        for n in free
        if _label(entries[n].name) == _label(true.name) and entries[n].properties == true.properties
    ]
    return min(fitting, key=lambda n: entries[n].name != true.name, default=None)


def _label(name: str) -> str:
    return name.partition(" (ID: ")[0]
