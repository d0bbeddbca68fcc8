"""The `human` commands."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from nextstate.api import options
from nextstate.api.arguments import rows_and_conditions
from nextstate.api.options import PathLike, argument
from nextstate.api.public import public
from nextstate.util.display.result import Result
from nextstate.util.errors import NextstateError
from nextstate.util.options import Option
from nextstate.util.terminal import tell

if TYPE_CHECKING:
    from nextstate.evaluate.one_step.summary import Summary


@public
def human_test(
    name: Annotated[str, argument("Who takes the test. Reports show human:NAME.", "NAME")],
    *,
    data: options.DataOption = "builtin",
    task: Annotated[
        str, Option("Predict what the action changes, what time does (tick), or both (full).")
    ] = "action",
    answer: options.Answer = "state",
    rules: options.DataRules = None,
    games: options.Games = None,
    limit: options.Limit = 20,
    seed: options.Seed = 0,
    out: options.RunFolder = None,
    port: Annotated[
        int, Option("The port on 127.0.0.1; 0 takes a free one.", at_least=0, at_most=65535)
    ] = 0,
    no_browser: Annotated[bool, Option("Only print the page's address.")] = False,
) -> "Summary":
    """Take the test in your browser. The result is an ordinary run; the same call goes on."""
    import webbrowser

    from nextstate.bytesized32.human.person import Person
    from nextstate.evaluate.one_step.run import OneStepRun

    def invite(url: str) -> None:
        tell(f"Take the test at {url}\nEach answer is saved at once. Ctrl-C stops for now.")
        if not no_browser and sys.stderr.isatty():
            webbrowser.open(url)

    if task == "score":
        raise NextstateError("The test is one of editing a state: use --task action, tick or full.")
    person = Person(name, port, invite)
    with person:
        sources = [rules] if rules else None
        dataset, conditions = rows_and_conditions(
            data, [task], [answer], sources, games, limit, seed
        )
        if dataset.rows.shapes:
            raise NextstateError("The test is one of editing objects, and a log has none.")
        work = OneStepRun(person, dataset, conditions)
        person.total = work.total
        person.draft_file = work.folder(out) / "draft.json"
        return work.execute(out, progress=False)


@public
def human_annotations(
    *,
    data: Annotated[
        PathLike, Option("official, or a folder laid out as the paper's data is.")
    ] = "official",
) -> Result:
    """Score the answers of five people and GPT-4 that the paper's authors published (Table 4)."""
    from nextstate.bytesized32.data.download import official_folder
    from nextstate.bytesized32.human.annotations import read_annotations
    from nextstate.bytesized32.human.scores import score_annotations

    folder = official_folder(annotations=True) if data == "official" else Path(data).expanduser()
    return score_annotations(*read_annotations(folder))
