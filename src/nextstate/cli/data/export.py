"""`nextstate data export`."""

from pathlib import Path
from typing import Annotated

import typer

from nextstate.cli import options as flag
from nextstate.cli.data.shared import OutFile, Source, game_files, writing
from nextstate.cli.output import print_json, print_text
from nextstate.files import replacing, to_json
from nextstate.parallel import check_stop
from nextstate.terminal import progress_bar, tell


def command(
    data: Source,
    out: OutFile,
    task: flag.Tasks = "full",
    answer: flag.Answers = "diff",
    rules: flag.RuleSources = None,
    games: flag.Games = None,
    limit: flag.Limit = None,
    seed: flag.Seed = 0,
    chat: Annotated[
        bool, typer.Option("--chat", help='Write "messages", not "prompt" and "completion".')
    ] = False,
    template: Annotated[
        Path | None, typer.Option(help="A Jinja file that replaces the prompt.")
    ] = None,
    examples: Annotated[Path | None, typer.Option(help="Worked examples to replace ours.")] = None,
    as_json: flag.AsJson = False,
) -> None:
    """Write the prompts of a run with their right answers, as JSON Lines for fine-tuning.

    Example: nextstate data export my-data/train.jsonl --limit 2000 --chat --out pairs.jsonl
    """
    from nextstate.data.dataset import load_dataset, locate
    from nextstate.data.rule_sources import default_rules
    from nextstate.evaluate.one_step.records import grid
    from nextstate.simulators.llm.pairs import pairs
    from nextstate.simulators.llm.prompts import Prompter

    tasks, answers = flag.split("--task", task), flag.split("--answer", answer)
    grid(tasks, answers, ["none"])  # A misspelt flag is reported before any download.
    prompter, names = Prompter(template, examples), flag.game_list(games)
    source = None if data == "builtin" else locate(data)[0]
    dataset = load_dataset(data, names, limit, seed)
    sources = flag.split("--rules", default_rules(dataset.folder) if rules is None else rules)
    settings = [(each.task, each.answer, each.rules) for each in grid(tasks, answers, sources)]
    records = pairs(dataset, settings, prompter, chat=chat)
    total = sum(1 for task, _, _ in settings for _ in dataset.keys(task))
    with (
        writing([out], [source, template, examples, *game_files(names)]),
        replacing(out) as file,
        progress_bar("Exporting", total) as advance,
    ):
        for record in records:
            check_stop()
            file.write(to_json(record) + b"\n")
            advance(1)
    if source is None or dataset.official or dataset.folder:
        tell("Note: these are test rows. A model that is trained on them cannot be judged on them.")
    if as_json:
        print_json({"pairs": total, "out": str(out)})
    else:
        print_text(f"Wrote {total:,} pairs to {out}.")
