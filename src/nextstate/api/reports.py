"""Reading runs: `report`, `compare` and `load_run`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from nextstate.api.arguments import listed
from nextstate.api.options import Names, PathLike, argument
from nextstate.api.public import printing, public
from nextstate.util.errors import NextstateError
from nextstate.util.options import Option
from nextstate.util.terminal import tell

if TYPE_CHECKING:
    from nextstate.reports.figures.compare import Comparison
    from nextstate.reports.figures.results import Report

_printing = partial(Option, excludes=("json",), why="that always has everything")
_Verdict = Annotated[str, Option("How answers are judged: strict, or paper as the paper did.")]
_Tasks = Annotated[Names | None, Option("Only these tasks, with commas.")]
_Answer = Annotated[Names | None, Option("Only this form of answer: diff or state.")]
_Rules = Annotated[Names | None, Option("Only these sources of rules, with commas.")]


@public
def report(
    *folders: Annotated[
        object, argument("Run folders of any kind, or folders of them.", "DIR...", repeatable=True)
    ],
    out: Annotated[
        PathLike | None,
        Option("Write a file: .html, .md, .csv, .tex, or charts in .svg, .pdf, .png.", path=True),
    ] = None,
    verdict: _Verdict = "strict",
    details: Annotated[
        bool, _printing("Also print the tables by world, action and change.")
    ] = False,
    task: _Tasks = None,
    answer: _Answer = None,
    rules: _Rules = None,
) -> "Report":
    """Show how well simulators did, and where they fail. Runs may be unfinished.

    A folder is a path, or what `run`, `rollout`, `plan` or `load_run` returned.
    """
    from nextstate.reports.build import write_report
    from nextstate.reports.figures.results import gather
    from nextstate.reports.figures.sources import find_sources
    from nextstate.reports.tables.outline import outline

    sources, chosen = find_sources(_paths(folders)), _selection(task, answer, rules)
    only_printed = printing.get() == "text"
    if out is None:
        made = gather(sources, verdict, chosen, details=details or not only_printed)
    else:
        made = write_report(sources, Path(out), verdict, chosen)
        tell(f"Wrote {out}.")
    return made.shown_as([] if out and only_printed and not details else outline(made, details))


@public
def compare(
    *folders: Annotated[
        object,
        argument(
            "Runs, rollouts or plans; or one run twice, with --a and --b.",
            "DIR...",
            repeatable=True,
        ),
    ],
    verdict: _Verdict = "strict",
    task: _Tasks = None,
    answer: _Answer = None,
    rules: _Rules = None,
    a: Annotated[
        str | None, Option("Take only this part of the first run.", "TASK/ANSWER/RULES")
    ] = None,
    b: Annotated[
        str | None, Option("Take only this part of the second run.", "TASK/ANSWER/RULES")
    ] = None,
    flips: Annotated[
        int, _printing("How many rows to list that only one of two runs got right.", at_least=0)
    ] = 10,
    fail_if_worse: Annotated[
        bool,
        Option(
            "Exit with status 1 if a later run is worse than the first: behind beyond chance on "
            "the figure that runs are ranked by, or else on the next. That is p below 0.05 in the "
            "paired test, or in a sign test over the episodes or games that differ. With too few "
            "for a test, any loss counts. So does giving no replies. A random world is tested on "
            "the proper score, with a t-test in place of the sign test."
        ),
    ] = False,
    out: Annotated[
        PathLike | None, Option("Also write a report that opens with the ranking.", path=True)
    ] = None,
) -> "Comparison":
    """Say which simulator is better, on the rows or episodes that all of them answered.

    With `fail_if_worse`, the result's `passed()` says whether no later run is worse than the first.
    """
    from nextstate.reports.build import write_report
    from nextstate.reports.figures import compare as paired
    from nextstate.reports.figures.sources import find_sources, only_condition
    from nextstate.reports.tables.comparison import comparison_outline

    paths, every = _paths(folders), _selection(task, answer, rules)
    chosen = [every] * len(paths)
    if a is not None or b is not None:
        if len(paths) != 2:
            raise NextstateError(f"--a and --b are for two folders, not {len(paths)}.")
        if a is not None and b is not None and (task or answer or rules):
            raise NextstateError("--a and --b choose all: leave out --task, --answer and --rules.")
        chosen = [every if name is None else only_condition(name) for name in (a, b)]
    sources = find_sources(paths)
    made = paired.compare(sources, list(zip(paths, chosen, strict=True)), verdict, fail_if_worse)
    if out is not None:
        shown = every if a is None and b is None else chosen[0] | chosen[1]
        write_report(sources, Path(out), verdict, shown, made.rankings)
        tell(f"Wrote {out}.")
    return made.shown_as(comparison_outline(made, flips))


def load_run(folder: Any) -> Any:
    """A run, rollout, plan or transfer, with `summary()` and `to_pandas()`, finished or not."""
    from nextstate.evaluate.episodes.stored import KINDS, StoredEpisodes
    from nextstate.evaluate.one_step.stored import StoredRun
    from nextstate.evaluate.runs.folder import read_manifest
    from nextstate.evaluate.transfer.stored import KIND as TRANSFER

    [path] = _paths([folder])
    kind = read_manifest(path).kind
    if kind == "probe":
        raise NextstateError(f"{path} holds a probe. Load one of its runs, as {path / 'renamed'}.")
    if kind == TRANSFER:
        from nextstate.reports.figures.transfer import StoredTransfer

        return StoredTransfer(path)
    return (StoredEpisodes if kind in KINDS else StoredRun)(path)


def _paths(folders: Any) -> list[Path]:
    found = []
    for item in folders:
        if isinstance(item, list | tuple):
            found += _paths(item)
        elif place := getattr(getattr(item, "run", item), "folder", item):
            found.append(Path(place).expanduser())
        else:
            raise NextstateError("This run was not kept. Give `out` to the call that made it.")
    return found


def _selection(task: Names | None, answer: Names | None, rules: Names | None) -> Any:
    from nextstate.reports.figures.sources import Selection

    return Selection(listed("task", task), listed("answer", answer), listed("rules", rules))
