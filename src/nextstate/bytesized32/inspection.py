"""What `nextstate games` shows: the list of games, one game's rules, or the results of checks."""

from collections.abc import Mapping, Sequence

from msgspec import structs

from nextstate.bytesized32.engine import Game
from nextstate.bytesized32.engine.laws import law_text
from nextstate.bytesized32.twins.altered import laws_of
from nextstate.bytesized32.twins.spec import original_of
from nextstate.core.rules import Rules
from nextstate.envs.world import World
from nextstate.util.display.result import Result
from nextstate.util.display.table import Block, Cell, Table, Verbatim


class GameList(Result, frozen=True):
    games: list[dict[str, object]]

    def passed(self) -> bool:
        return not any(game.get("faults") for game in self.games)


class _Outline(Result, frozen=True):
    name: str
    task: str
    objects: int
    verbs: list[str]
    solution: list[str]


class GameDetails(_Outline, frozen=True):
    rules: Rules
    laws: list[dict[str, object]]


def _outline(game: Game) -> _Outline:
    start = game.start()
    verbs = [verb.syntax for verb in game.verbs]
    return _Outline(game.name, start.task_text, len(start.objects), verbs, game.solve())


def list_games(games: Sequence[Game]) -> GameList:
    outlines = list(map(_outline, games))
    rows: list[list[Cell]] = [[g.name, g.task, g.objects, len(g.solution)] for g in outlines]
    table = Table("games", "", "", ("Game", "Task in variant 0", "Objects", "Steps"), rows, 2)
    return GameList([structs.asdict(outline) for outline in outlines]).shown_as([table])


def describe_game(game: Game) -> GameDetails:
    laws = laws_of(original_of(game)).values()
    details = GameDetails(
        **structs.asdict(_outline(game)), rules=game.rules, laws=[law._asdict() for law in laws]
    )
    rows: list[list[Cell]] = [
        [law.name, law_text(law.value), None if law.in_state else law_text(law.altered), law.about]
        for law in laws
    ]
    table = Table("laws", "", "", ("Law", "Original", "@altered", "What it is"), rows, 4)
    text = Verbatim(f"{game.name}: {details.task}\n\n{game.rules}")
    return details.shown_as([text, table] if laws else [text])


def check_worlds(worlds: Mapping[str, World], variants: int) -> GameList:
    blocks: list[Block] = []
    results = []
    for name, world in worlds.items():
        faults = world.faults(variants)
        played = min(variants, world.variants or variants)
        warnings = [warning for warning in world.warnings if warning not in faults]
        verdict = "FAILED" if faults else f"ok in variants 0 to {played - 1}"
        blocks.append(Verbatim("\n  ".join([f"{name}: {verdict}", *faults, *warnings])))
        result: dict[str, object] = {"name": name, "variants": played, "faults": faults}
        if warnings:
            result["warnings"] = warnings
        results.append(result)
    return GameList(results).shown_as(blocks)
