"""What `run` and `study` share: doing a one-step run, or only saying what it would take."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

from nextstate.cli.output import print_json, print_text
from nextstate.cli.summary import print_estimate
from nextstate.errors import NextstateError
from nextstate.evaluate.one_step.run import OneStepRun
from nextstate.evaluate.one_step.summary import Summary
from nextstate.simulators.llm.simulator import LanguageModelSimulator


def execute(run: OneStepRun, out: Path | None) -> Summary:
    """Run or resume. Whatever a user's simulator prints goes to standard error."""
    with redirect_stdout(sys.stderr):
        return run.execute(out or run.default_folder)


def print_dry_run(run: OneStepRun, out: Path | None, show_prompt: bool, as_json: bool) -> None:
    """Requests, tokens and cost of what the run still lacks. Nothing is sent or written."""
    simulator, queries = run.simulator.delegated(run.remaining(out or run.default_folder))
    if not isinstance(simulator, LanguageModelSimulator):
        if show_prompt:
            raise NextstateError(f"{run.simulator.name} is no language model, and has no prompt.")
        rows = sum(1 for _ in queries)
        if as_json:
            print_json({"prompts": rows, "requests": 0})
        else:
            print_text(f"Rows to answer: {rows:,}. {simulator.name} sends no requests.")
        return
    estimate = simulator.model.estimate(map(simulator.prompter.prompt, queries))
    prompt = simulator.prompter.prompt(next(run.queries())[1]).text if show_prompt else None
    print_estimate("Rows to answer", estimate, prompt, as_json)
