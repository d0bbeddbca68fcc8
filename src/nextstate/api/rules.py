"""The `rules` and `games` commands."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from nextstate.api import options
from nextstate.api.calls import listed, writer
from nextstate.api.options import Names, PathLike, argument
from nextstate.api.public import public
from nextstate.core.rules import Rules
from nextstate.util.display.result import Result
from nextstate.util.display.table import Block, Cell, Table, Verbatim
from nextstate.util.errors import NextstateError, unknown
from nextstate.util.options import Option

if TYPE_CHECKING:
    from nextstate.bytesized32.engine import Game


_ModelFile = Annotated[
    PathLike, argument("A file that `nextstate learn` wrote.", "FILE", path=True)
]


class GameList(Result, frozen=True):
    games: list[dict[str, Any]]

    def passed(self) -> bool:
        return not any(game.get("faults") for game in self.games)


class GameFacts(Result, frozen=True):
    name: str
    task: str
    objects: int
    verbs: list[str]
    solution: list[str]
    rules: Rules
    laws: list[dict[str, Any]]


@public
def inspect_games(
    game: Annotated[
        object, argument("A game's name or .py file, to show its task and rules.", "[GAME]")
    ] = None,
    *,
    world: Annotated[object, Option(options.WORLD, needs="check", excludes=("game",))] = None,
    check: Annotated[
        bool, Option("Check the game or the world, or all games. Exit 1 if one has a fault.")
    ] = False,
    variants: Annotated[
        int | None, Option("Check so many starting states. Default: 20.", at_least=1, needs="check")
    ] = None,
) -> Any:
    """List the games, show one game's rules, or check a game or a world of your own."""
    from nextstate.envs.registry import games_of, known_names, open_worlds

    game = world if game is None else game
    worlds = open_worlds(known_names() if game is None else [game])
    if check:
        variants = variants or 20
        found = {name: world.faults(variants) for name, world in worlds.items()}
        blocks: list[Block] = []
        lines = []
        for name, faults in found.items():
            played = min(variants, worlds[name].variants or variants)
            notes = [warning for warning in worlds[name].warnings if warning not in faults]
            verdict = "FAILED" if faults else f"ok in variants 0 to {played - 1}"
            blocks.append(Verbatim("\n  ".join([f"{name}: {verdict}", *faults, *notes])))
            more = {"warnings": notes} if notes else {}
            lines.append({"name": name, "variants": played, "faults": faults, **more})
        return GameList(lines).shown_as(blocks)
    facts = list(map(_facts, games := games_of(worlds)))
    if game is not None:
        return _shown(games[0])
    rows: list[list[Cell]] = [
        [f["name"], f["task"], f["objects"], len(f["solution"])] for f in facts
    ]
    header = "Game", "Task in variant 0", "Objects", "Steps"
    return GameList(facts).shown_as([Table("games", "", "", header, rows, 2)])


@public
def generate_rules(
    simulator: options.Writer,
    *,
    out: Annotated[PathLike, Option("The folder to write, which --rules then takes.", path=True)],
    games: options.Games = None,
    dry_run: options.DryRun = False,
    show_prompt: options.ShowPrompt = False,
    progress: bool = True,
    **flags: options.WriterFlags,
) -> Any:
    """Have a language model read each game's code and write its object, action and score rules.

    The same call resumes. The exit status is 1 if a game is left without rules.
    """
    from nextstate.api.run import perform
    from nextstate.bytesized32.rule_writing.run import RuleRun
    from nextstate.envs.registry import games_of, open_worlds

    with closing(writer(simulator, "rules", flags)) as model:
        work = RuleRun(simulator, model, games_of(open_worlds(listed("games", games))))
        return perform(work, out, dry_run, show_prompt, progress)


@public
def show_rules(file: _ModelFile, *, games: options.Games = None) -> dict[str, Rules]:
    """Learned rules as sentences, each with how often training bore it out."""
    return _learned_rules(file, games, evidence=True)


@public
def export_rules(
    file: _ModelFile,
    *,
    out: Annotated[
        PathLike,
        Option("The folder to write, for --rules; or a .pddl file, for a planner.", path=True),
    ],
    games: options.Games = None,
) -> dict[str, Rules]:
    """Write learned rules as a folder that `--rules` takes, or to a .pddl file as a domain."""
    from nextstate.data.rules import FILES, write_rules

    rules = _learned_rules(file, games, evidence=False)
    if Path(out).suffix == ".pddl":
        _write_pddl(Path(file), Path(out), list(rules))
        return rules
    if any(Path(out, name).exists() for name in FILES.values()):
        raise NextstateError(f"{out} already holds rules. Remove them, or name another folder.")
    write_rules(Path(out), rules)
    return rules


def _write_pddl(file: Path, out: Path, names: list[str]) -> None:
    """The domain is named after the file, unless that is just `domain`."""
    from nextstate.learner.loading import load_model
    from nextstate.learner.wording.pddl import as_pddl
    from nextstate.util.files import write_bytes
    from nextstate.util.terminal import tell

    if len(names) != 1:
        raise NextstateError("A domain is of one world: choose it with --games.")
    if out.exists():
        raise NextstateError(f"{out} exists. Remove it, or name another file.")
    name = names[0].removeprefix("pddl-") if out.stem == "domain" else out.stem
    text, left_out = as_pddl(load_model(file).games[names[0]], name)
    write_bytes(out, text.encode())
    for sentence in left_out:
        tell(f"Warning: {sentence}")


def _shown(game: "Game") -> GameFacts:
    from nextstate.bytesized32.engine.laws import law_text
    from nextstate.bytesized32.twins.altered import laws_of
    from nextstate.bytesized32.twins.spec import original_of

    laws = laws_of(original_of(game)).values()
    facts = GameFacts(**_facts(game), rules=game.rules, laws=[law._asdict() for law in laws])
    rows: list[list[Cell]] = [
        [law.name, law_text(law.value), None if law.in_state else law_text(law.altered), law.about]
        for law in laws
    ]
    table = Table("laws", "", "", ("Law", "Original", "@altered", "What it is"), rows, 4)
    text = Verbatim(f"{game.name}: {facts.task}\n\n{game.rules}")
    return facts.shown_as([text, table] if laws else [text])


def _facts(game: "Game") -> dict[str, Any]:
    start = game.start()
    return {
        "name": game.name,
        "task": start.task_text,
        "objects": len(start.objects),
        "verbs": [verb.syntax for verb in game.verbs],
        "solution": game.solve(),
    }


def _learned_rules(file: PathLike, games: Names | None, evidence: bool) -> dict[str, Rules]:
    from nextstate.envs.registry import plain_names
    from nextstate.learner.loading import load_model
    from nextstate.learner.wording.sentences import describe

    learned = load_model(Path(file)).games
    for name in (names := plain_names(listed("games", games) or learned)):
        if name not in learned:
            raise NextstateError(f"{file}: {unknown('game', name, learned)}")
    return {name: describe(learned[name], evidence) for name in names}
