"""The `score` command."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from msgspec import structs

from nextstate.api import options
from nextstate.api.arguments import layout, listed, source_file
from nextstate.api.options import PathLike, argument
from nextstate.api.outputs import check_json_lines, writing
from nextstate.api.public import public
from nextstate.util.errors import NextstateError
from nextstate.util.options import Option

if TYPE_CHECKING:
    from nextstate.evaluate.one_step.summary import Summary


@public
def score(
    answers: Annotated[
        PathLike | Sequence[Mapping[str, object]],
        argument(
            'JSON Lines of {"game", "state_id", "response"}, a provider\'s batch output, a '
            "result file of the paper's scripts, or a run folder to judge again.",
            "ANSWERS",
            path=True,
        ),
    ],
    *,
    data: options.DataOption = "builtin",
    task: Annotated[
        str | None, Option("full, action, tick or score. Default: each line's own, or full.")
    ] = None,
    answer: Annotated[
        str | None, Option("diff or state. Default: each line's own, or diff.")
    ] = None,
    rules: Annotated[
        str | None, Option("A label for the rules that the model was told: human, llm, none...")
    ] = None,
    games: options.Games = None,
    limit: options.Limit = None,
    seed: options.SampleSeed = 0,
    columns: options.Columns = None,
    shape: options.Shape = None,
    unordered: options.Unordered = None,
    verdicts: Annotated[
        PathLike | None, Option("Write each answer's verdicts to this file.", path=True)
    ] = None,
    out: Annotated[PathLike | None, Option("Write a run folder, for reports.", path=True)] = None,
) -> "Summary":
    """Judge answers that were made elsewhere, or a run again, without calling a model.

    `answers` is a file, a run folder, or the lines of such a file as dicts.
    """
    from nextstate.data.dataset import load_dataset
    from nextstate.evaluate.one_step.foreign.answers import ForeignAnswers
    from nextstate.evaluate.one_step.foreign.lines import Flags
    from nextstate.evaluate.one_step.records import writing_verdicts
    from nextstate.evaluate.one_step.stored import ANSWERS_FILE
    from nextstate.evaluate.one_step.summary import Summary, answer_warnings
    from nextstate.evaluate.one_step.tally import Tally

    check_json_lines(verdicts)
    if isinstance(answers, PathLike) and Path(answers).is_dir():
        is_default = isinstance(data, str) and data == "builtin"
        if games or limit:
            raise NextstateError("A run folder is judged whole: leave out --games and --limit.")
        if not is_default or any((task, answer, rules, columns, shape, unordered)):
            raise NextstateError(
                "A run folder is judged on its own rows, in its own conditions. To judge its "
                f"answers otherwise, score {Path(answers, ANSWERS_FILE)}."
            )
        return _score_again(Path(answers), verdicts, out)
    chosen = Flags(task, answer, rules)
    chosen.condition()  # A misspelt flag is reported before any download.
    if isinstance(answers, PathLike) and not Path(answers).exists():
        raise NextstateError(f"{answers} does not exist.")
    how = layout(columns, shape, unordered)
    dataset = load_dataset(data, listed("games", games), limit, seed, how)
    foreign = ForeignAnswers(
        Path(answers) if isinstance(answers, PathLike) else answers, dataset, chosen
    )
    with (
        writing([verdicts], [answers, source_file(data)]),
        foreign.saving(Path(out)) if out else nullcontext(foreign.records()) as records,
    ):
        figures = Tally(writing_verdicts(records, verdicts)).figures(
            foreign.simulator, foreign.rows
        )
    warnings = [*dataset.warnings, *answer_warnings(figures)]
    return Summary(figures, dataset.name, str(out) if out else None, warnings=warnings)


def _score_again(folder: Path, verdicts: PathLike | None, out: PathLike | None) -> "Summary":
    from nextstate.evaluate.one_step.records import writing_verdicts
    from nextstate.evaluate.one_step.stored import StoredRun
    from nextstate.evaluate.one_step.tally import Tally

    stored = StoredRun(folder)
    with writing([verdicts], folder.iterdir()):
        shown = stored.copy_judged_anew(Path(out)) if out else stored
        summary = shown.summary(Tally(writing_verdicts(stored.rejudged(), verdicts)))
    return structs.replace(summary, changed=stored.changed)
