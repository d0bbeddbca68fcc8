"""The `rules` commands."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from nextstate.api import options
from nextstate.api.arguments import listed, writer
from nextstate.api.options import Names, PathLike, argument
from nextstate.api.outputs import (
    perform,
)
from nextstate.api.public import public
from nextstate.core.rules import Rules
from nextstate.util.errors import NextstateError, unknown
from nextstate.util.options import Option

if TYPE_CHECKING:
    pass


_ModelFile = Annotated[
    PathLike, argument("A file that `nextstate learn` wrote.", "FILE", path=True)
]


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
    from nextstate.bytesized32.environment import games_of
    from nextstate.bytesized32.rule_writing.run import RuleRun
    from nextstate.envs.registry import open_worlds

    with closing(writer(simulator, "rules", flags)) as model:
        work = RuleRun(simulator, model, games_of(open_worlds(listed("games", games))))
        return perform(work, out, dry_run, show_prompt, progress)


@public
def show_rules(file: _ModelFile, *, games: options.Games = None) -> dict[str, Rules]:
    """Learned rules as sentences, each with how often it held in training."""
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


def _learned_rules(file: PathLike, games: Names | None, evidence: bool) -> dict[str, Rules]:
    from nextstate.envs.registry import plain_names
    from nextstate.learner.loading import load_model
    from nextstate.learner.wording.sentences import describe

    learned = load_model(Path(file)).games
    names = plain_names(listed("games", games) or learned)
    for name in names:
        if name not in learned:
            raise NextstateError(f"{file}: {unknown('game', name, learned)}")
    return {name: describe(learned[name], evidence) for name in names}
