"""`nextstate run`."""

from contextlib import closing

from nextstate.cli import options as flag
from nextstate.cli.simulator_flags import with_simulator_flags
from nextstate.cli.summary import print_summary
from nextstate.simulators.options import SimulatorOptions


@with_simulator_flags
def command(
    simulator: flag.SimulatorArgument,
    data: flag.Data = "builtin",
    task: flag.Tasks = "full",
    answer: flag.Answers = "diff",
    rules: flag.RuleSources = None,
    games: flag.Games = None,
    limit: flag.Limit = None,
    seed: flag.Seed = 0,
    out: flag.RunOut = None,
    dry_run: flag.DryRun = False,
    show_prompt: flag.ShowPrompt = False,
    as_json: flag.AsJson = False,
    *,
    options: SimulatorOptions,
) -> None:
    """Measure how well a simulator predicts one step. The same command resumes a run.

    Example: nextstate run openai:gpt-6.1-terra --data official --task full,action,tick
    """
    from nextstate.cli.execute import execute, print_dry_run
    from nextstate.data.dataset import load_dataset
    from nextstate.data.rule_sources import default_rules
    from nextstate.evaluate.one_step.records import grid
    from nextstate.evaluate.one_step.run import OneStepRun
    from nextstate.simulators.registry import open_simulator

    tasks, answers = flag.split("--task", task), flag.split("--answer", answer)
    grid(tasks, answers, ["none"])  # A misspelt flag is reported before any download.
    with closing(open_simulator(simulator, options)) as opened:
        dataset = load_dataset(data, flag.game_list(games), limit, seed)
        sources = flag.split("--rules", default_rules(dataset.folder) if rules is None else rules)
        run = OneStepRun(opened, dataset, grid(tasks, answers, sources))
        if dry_run or show_prompt:
            print_dry_run(run, out, show_prompt, as_json)
        else:
            print_summary(execute(run, out), as_json)
