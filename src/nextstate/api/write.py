"""The `write` command."""

from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

from nextstate.api import options
from nextstate.api.arguments import layout, listed, sources, writer
from nextstate.api.options import PathLike
from nextstate.api.outputs import (
    perform,
)
from nextstate.api.public import public
from nextstate.util.errors import NextstateError
from nextstate.util.options import Option


@public
def write(
    simulator: options.Writer,
    *,
    data: options.DataOption,
    out: Annotated[
        PathLike, Option("The .py file to write, or for several worlds a folder.", path=True)
    ],
    games: options.Games = None,
    rules: options.DataRules = None,
    rounds: Annotated[
        int,
        Option(
            "The most requests for each world. A higher number goes on.", at_least=1, at_most=1000
        ),
    ] = 10,
    shots: Annotated[
        int | None,
        Option(
            "Steps to show at first: by default 3 to 8. 0 for the rules alone.",
            at_least=0,
            at_most=1000,
        ),
    ] = None,
    exclude: options.Exclude = (),
    seed: options.Seed = 0,
    columns: options.Columns = None,
    shape: options.Shape = None,
    unordered: options.Unordered = None,
    dry_run: options.DryRun = False,
    show_prompt: options.ShowPrompt = False,
    progress: bool = True,
    **flags: options.WriterFlags,
) -> Any:
    """Have a language model write a simulator as a program, and repair it from its mistakes.

    The same call resumes. The exit status is 1 if a world is left without a program.
    """
    from nextstate.data.dataset import load_dataset
    from nextstate.data.exclusion import exclusions
    from nextstate.data.source import training_part
    from nextstate.simulators.sandbox.host import require_sandbox
    from nextstate.writer.run import WritingRun

    require_sandbox()
    if Path(out).suffix != ".py" and Path(out).is_file():
        raise NextstateError(f"{out} is a file. Give --out a .py file, or a folder.")
    with closing(writer(simulator, "programs", flags)) as model:
        how = layout(columns, shape, unordered)
        chosen = listed("games", games)
        part = training_part(data)
        dataset = load_dataset(part, chosen, None, seed, how)
        if part is not data and isinstance(data, PathLike):
            dataset.folder = Path(data).expanduser()  # It may hold the games' rules.
        work = WritingRun(
            simulator,
            model,
            dataset,
            out=Path(out),
            rules=str(rules or dataset.default_rules),
            shots=shots,
            rounds=rounds,
            kept_out=exclusions(sources(exclude), chosen, how),
        )
        return perform(work, out, dry_run, show_prompt, progress)
