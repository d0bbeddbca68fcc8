"""The `write` command."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from nextstate.api.calls import (
    Columns,
    Data,
    Names,
    Place,
    layout,
    listed,
    public,
    sources,
    writer,
)
from nextstate.util.errors import NextstateError


@public
def write(
    simulator: str,
    *,
    data: Data,
    out: Place,
    games: Names | None = None,
    rules: Place | None = None,
    rounds: int = 10,
    exclude: Place | Sequence[Data] = (),
    seed: int = 0,
    columns: Columns = None,
    shape: str | None = None,
    unordered: Names | None = None,
    dry_run: bool = False,
    show_prompt: bool = False,
    progress: bool = True,
    **flags: Any,
) -> Any:
    """Have a language model write a simulator as a program, and repair it from its mistakes.

    The same call resumes. The exit status is 1 if a world is left without a program.
    """
    from nextstate.api.run import perform
    from nextstate.data.dataset import load_dataset
    from nextstate.data.exclusion import exclusions
    from nextstate.data.parts import training_part
    from nextstate.simulators.sandbox.host import require_sandbox
    from nextstate.writer.run import WritingRun

    require_sandbox()
    if flags.get("history") is not None:
        raise NextstateError("--history is for episodes of text, and a program needs states.")
    if (place := Path(out)).suffix != ".py" and place.is_file():
        raise NextstateError(f"{out} is a file. Give --out a .py file, or a folder.")
    with closing(writer(simulator, "programs", flags)) as model:
        how, chosen = layout(columns, shape, unordered), listed("games", games)
        dataset = load_dataset(part := training_part(data), chosen, None, seed, how)
        if part is not data and isinstance(data, Place):
            dataset.folder = Path(data).expanduser()  # It may hold the games' rules.
        work = WritingRun(
            simulator,
            model,
            dataset,
            out=place,
            rules=str(rules or dataset.default_rules),
            shots=flags.get("shots"),
            rounds=rounds,
            kept_out=exclusions(sources(exclude), chosen, how),
        )
        return perform(work, out, dry_run, show_prompt, progress)
