"""`nextstate rules`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nextstate.cli import learned_rules
from nextstate.cli import options as flag
from nextstate.cli.output import print_json, print_text
from nextstate.cli.simulator_flags import with_simulator_flags
from nextstate.cli.suggestions import using_rules
from nextstate.cli.summary import print_estimate, spending
from nextstate.errors import NextstateError, Stopped
from nextstate.simulators.options import SimulatorOptions

if TYPE_CHECKING:
    from nextstate.writing.rules import RuleRun, Written

app = typer.Typer(
    help="Have a model write a game's rules, or read those that were learned.\n\n"
    "Example: nextstate rules generate openai:gpt-6.1-terra --out my-rules"
)


@app.command()
@with_simulator_flags
def generate(
    simulator: Annotated[
        str,
        typer.Argument(
            metavar="SIMULATOR",
            help="hf:MODEL, openai:MODEL or anthropic:MODEL.",
            show_default=False,
        ),
    ],
    out: Annotated[Path, typer.Option(help="The folder to write, for --rules.")],
    games: flag.Games = None,
    dry_run: flag.DryRun = False,
    show_prompt: flag.ShowPrompt = False,
    as_json: flag.AsJson = False,
    *,
    options: SimulatorOptions,
) -> None:
    """Have a language model read each game's code and write its object, action and score rules.

    The same command resumes. The exit status is 1 if a game is left without rules.

    Example: nextstate rules generate openai:gpt-6.1-terra --games boil-water --out my-rules
    """
    from nextstate.games.registry import select_games
    from nextstate.models.registry import PROVIDERS, open_model
    from nextstate.writing.rules import RuleRun

    if simulator.partition(":")[0] not in PROVIDERS:
        forms = ", ".join(f"{provider}:MODEL" for provider in PROVIDERS)
        raise NextstateError(f"Only a language model writes rules ({forms}), not {simulator!r}.")
    for name in ("template", "examples", "fallback"):
        if getattr(options, name) is not None:
            raise NextstateError(f"--{name} is for predicting states, not for writing rules.")
    with closing(open_model(simulator, options.model)) as model:
        run = RuleRun(simulator, model, select_games(flag.game_list(games)))
        if dry_run or show_prompt:
            _print_dry_run(run, out, show_prompt, as_json)
        else:
            _print_written(run.execute(out), games, as_json)


app.command()(learned_rules.show)
app.command()(learned_rules.export)


def _print_dry_run(run: "RuleRun", out: Path, show_prompt: bool, as_json: bool) -> None:
    estimate = run.estimate(out)
    prompt = next(iter(run.prompts.values())).text if show_prompt else None
    print_estimate("Texts to write, three a game", estimate, prompt, as_json)


def _print_written(written: "Written", games: str | None, as_json: bool) -> None:
    from nextstate.writing.rule_prompts import ENDINGS
    from nextstate.writing.rules import REPLIES_FILE

    if as_json:
        print_json(written)
    else:
        for fault in written.faults:
            print_text(f"{fault.game}, {fault.part}: not saved, as {fault.reason}.")
        asked = len(written.games) + len(written.lacking)
        print_text(f"Games with rules in {written.folder}: {len(written.games)} of {asked}.")
        if written.usage.input_tokens:
            print_text(spending(written.usage))
        if any(fault.reason == ENDINGS["cut_off"] for fault in written.faults):
            print_text(
                "The same command with a higher --max-tokens asks again for those alone. If "
                f"{REPLIES_FILE} shows the model repeating itself, try --temperature 0.7."
            )
        if written.games:
            print_text(using_rules(Path(written.folder), written.games, flag.game_list(games)))
    if written.unanswered:
        raise Stopped(
            f"{written.stopped} Texts unwritten: {written.unanswered:,}. The same command resumes."
        )
    if written.lacking:
        raise typer.Exit(1)
