"""`nextstate score`."""

from collections.abc import Iterable
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec import structs

from nextstate.cli import options as flag
from nextstate.cli.summary import print_summary
from nextstate.errors import NextstateError
from nextstate.files import replacing, to_json

if TYPE_CHECKING:
    from nextstate.evaluate.one_step.records import Record
    from nextstate.evaluate.one_step.summary import Tally


def command(
    answers: Annotated[
        Path,
        typer.Argument(
            help='JSON Lines of {"game", "state_id", "response"}, a provider\'s batch output, a '
            "result file of the authors' scripts, or a run folder to judge again."
        ),
    ],
    data: flag.Data = "builtin",
    task: Annotated[
        str | None,
        typer.Option(help="full, action, tick or score. By default each line's own, or else full."),
    ] = None,
    answer: Annotated[
        str | None, typer.Option(help="diff or state. By default each line's own, or else diff.")
    ] = None,
    rules: Annotated[
        str | None,
        typer.Option(help="The rules that the model was given, as a label: human, llm, none..."),
    ] = None,
    games: flag.Games = None,
    limit: flag.Limit = None,
    seed: flag.Seed = 0,
    verdicts: Annotated[
        Path | None, typer.Option(help="Write each answer's verdicts to this file, in order.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Write a run folder, for reports.")] = None,
    as_json: flag.AsJson = False,
) -> None:
    """Judge answers that were made elsewhere, or a run again, without calling a model.

    Example: nextstate score answers.jsonl --data official --task action --answer state
    """
    from nextstate.data.dataset import load_dataset, locate
    from nextstate.evaluate.one_step.foreign import Flags, ForeignAnswers
    from nextstate.evaluate.one_step.stored import StoredRun
    from nextstate.evaluate.one_step.summary import Summary, doubts

    if answers.is_dir():
        if out or games or limit:
            raise NextstateError(
                "A run folder is judged whole: leave out --out, --games and --limit."
            )
        stored = StoredRun(answers)
        _protect(verdicts, answers.iterdir())
        summary = stored.summary(_tally(stored.rejudged(), verdicts))
        print_summary(structs.replace(summary, changed=stored.changed), as_json)
        return
    flags = Flags(task, answer, rules)
    flags.condition()  # A misspelt flag is reported before any download.
    if not answers.exists():
        raise NextstateError(f"{answers} does not exist.")
    _protect(verdicts, [answers] if data == "builtin" else [answers, locate(data)[0]])
    dataset = load_dataset(data, flag.game_list(games), limit, seed)
    foreign = ForeignAnswers(answers, dataset, flags)
    with foreign.saving(out) if out else nullcontext(foreign.records()) as records:
        figures = _tally(records, verdicts).figures(foreign.simulator, foreign.rows)
    folder = str(out) if out else None
    print_summary(Summary(figures, dataset.name, folder, warnings=doubts(figures)), as_json)


def _protect(verdicts: Path | None, inputs: Iterable[Path]) -> None:
    if verdicts and verdicts.exists() and any(map(verdicts.samefile, inputs)):
        raise NextstateError(f"--verdicts would overwrite {verdicts}, which is an input.")


def _tally(records: Iterable["Record"], verdicts: Path | None) -> "Tally":
    from nextstate.evaluate.one_step.summary import Tally

    tally = Tally()
    keys = (
        "game",
        "state_id",
        "paper",
        "strict",
        "task",
        "answer",
        "rules",
        "dynamic",
        "outcome",
        "errors",
    )
    with ExitStack() as stack:
        file = stack.enter_context(replacing(verdicts)) if verdicts else None
        for record in records:
            tally.add(record)
            if file:
                file.write(to_json({key: getattr(record, key) for key in keys}) + b"\n")
    return tally
