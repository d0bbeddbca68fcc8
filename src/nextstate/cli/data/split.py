"""`nextstate data split`."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from nextstate.cli import options as flag
from nextstate.cli.data.shared import writing
from nextstate.cli.output import print_json, print_text
from nextstate.errors import NextstateError
from nextstate.terminal import progress_bar


def command(
    file: Annotated[Path, typer.Argument(help="A file of rows.", show_default=False)],
    out: Annotated[Path, typer.Option(help="The folder for test.jsonl and train.jsonl.")],
    per_verb: Annotated[
        int, typer.Option(min=1, help="The most dynamic, and static, test rows of a game's verb.")
    ] = 5,
    disjoint: Annotated[
        bool,
        typer.Option("--disjoint", help="Drop training rows with a test row's state and action."),
    ] = False,
    unseen_states: Annotated[
        bool,
        typer.Option(
            "--unseen-states",
            help="Drop training rows that share any state with a test row's input, also for tick.",
        ),
    ] = False,
    packed: Annotated[bool, typer.Option("--zip", help="Write test.zip and train.zip.")] = False,
    seed: flag.Seed = 0,
    as_json: flag.AsJson = False,
) -> None:
    """Divide rows into a test part, sampled by verb as in the paper, and a training part.

    Example: nextstate data split rows.jsonl --disjoint --out my-data
    """
    from nextstate.data.split import Sampling, split

    test, train = (out / f"{part}.{'zip' if packed else 'jsonl'}" for part in ("test", "train"))
    _refuse_other_split(out, test)
    with writing([test, train], [file]), progress_bar("Reading twice", None) as advance:
        counts = split(
            file, test, train, Sampling(per_verb, seed, disjoint, unseen_states), advance
        )
    if as_json:
        rows = counts.test + counts.train + counts.dropped
        print_json(
            {"rows": rows, **asdict(counts), "test_file": str(test), "train_file": str(train)}
        )
        return
    print_text(f"Wrote {counts.test:,} rows to {test} and {counts.train:,} to {train}.")
    if disjoint or unseen_states:
        print_text(f"Dropped {counts.dropped:,} training rows.")
    print_text(
        f"Test rows whose input is also a training row's: {counts.seen_inputs:,} for full, action "
        f"and score (see --disjoint), {counts.seen_tick_inputs:,} for tick (see --unseen-states)."
    )


def _refuse_other_split(folder: Path, test: Path) -> None:
    """With two test files in a folder, `--data` could read the old one."""
    from nextstate.data.dataset import locate

    found = test
    if folder.is_dir():
        with suppress(NextstateError):
            found, _ = locate(folder)
    if found != test:
        raise NextstateError(f"{folder} already has the test split {found}. Choose another --out.")
