"""`nextstate human`."""

import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nextstate.cli import options as flag
from nextstate.cli.output import print_json, print_table, print_text
from nextstate.cli.summary import print_summary, stop_if_unfinished
from nextstate.errors import NextstateError
from nextstate.terminal import tell

if TYPE_CHECKING:
    from nextstate.paper.human.scores import Scores

app = typer.Typer(
    help="How well people do: take the test yourself, or score the paper's annotations.\n\n"
    "Example: nextstate human test ada --limit 10"
)


@app.command()
def test(
    name: Annotated[str, typer.Argument(help="Who takes the test. Reports show human:NAME.")],
    data: flag.Data = "builtin",
    task: Annotated[str, typer.Option(help="action, tick or full.")] = "action",
    answer: Annotated[
        str, typer.Option(help="state or diff: the form in which the edited state is stored.")
    ] = "state",
    rules: Annotated[
        str | None,
        typer.Option(
            help="human, llm, builtin, none or a folder. By default human where the data has "
            "them, otherwise builtin."
        ),
    ] = None,
    games: flag.Games = None,
    limit: flag.Limit = 20,
    seed: flag.Seed = 0,
    out: flag.RunOut = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port on 127.0.0.1; 0 takes a free one.")
    ] = 0,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the page's address.")
    ] = False,
    as_json: flag.AsJson = False,
) -> None:
    """Take the test in your browser. The result is an ordinary run; the same command goes on.

    Example: nextstate human test ada --data official --games mix-paint,take-photo --limit 10
    """
    from nextstate.data.dataset import load_dataset
    from nextstate.data.rule_sources import default_rules
    from nextstate.evaluate.one_step.records import grid
    from nextstate.evaluate.one_step.run import OneStepRun
    from nextstate.paper.human.person import Person

    if grid([task], [answer], ["none"])[0].task == "score":
        raise NextstateError("The test is one of editing a state: use --task action, tick or full.")

    def invite(url: str) -> None:
        tell(f"Take the test at {url}\nEach answer is saved at once. Ctrl-C stops for now.")
        if not no_browser and sys.stderr.isatty():
            typer.launch(url)

    with closing(Person(name, port, invite)) as person:
        dataset = load_dataset(data, flag.game_list(games), limit, seed)
        run = OneStepRun(
            person, dataset, grid([task], [answer], [rules or default_rules(dataset.folder)])
        )
        person.total = sum(run.rows.values())
        summary = run.execute(out or run.default_folder, progress=False)
    if not as_json:
        stop_if_unfinished(summary)  # Figures halfway would tell which answers were right.
    print_summary(summary, as_json)


@app.command()
def annotations(
    data: Annotated[
        str, typer.Option(help="official, or a folder in the authors' layout.")
    ] = "official",
    as_json: flag.AsJson = False,
) -> None:
    """Score the answers of five people and GPT-4 that the paper's authors published (Table 4).

    Example: nextstate human annotations --data official
    """
    from nextstate.data.download import official_folder
    from nextstate.paper.human.annotations import read_annotations
    from nextstate.paper.human.scores import score_annotations

    folder = official_folder(annotations=True) if data == "official" else Path(data).expanduser()
    scores = score_annotations(*read_annotations(folder))
    if as_json:
        print_json(scores)
    else:
        _print_scores(scores)


def _print_scores(scores: "Scores") -> None:
    from nextstate.paper.human.scores import CAUSES

    names = [*scores.people, "people", "gpt-4"]
    header = ["game", *(name.replace("human_annotation_", "person ") for name in names)]
    for title, table in (("The authors' analysis", scores.published), ("Fair", scores.fair)):
        rows = [[game, *(f"{table[n].by_game[game]:.1f}" for n in names)] for game in scores.games]
        rows.append(["mean", *(f"{table[name].mean:.1f}" for name in names)])
        if table is scores.published:
            paper = (f"{scores.paper[name]}" if name in scores.paper else "" for name in names)
            rows.append(["the paper's Table 4", *paper])
        print_table(f"{title}: % right", header, rows)
    print_text(
        "Fair: a new object may have any uuid, and what a tick changes may be left as it was."
    )
    print_text("")
    print_table(
        "Answers that the authors' analysis finds wrong, by the first cause that fits",
        ["cause", "people", "gpt-4"],
        [
            [words, *(str(scores.causes[group][cause]) for group in ("people", "gpt-4"))]
            for cause, words in CAUSES.items()
        ],
    )
    print_text(scores.credit)
