"""Every flag that several commands share, by the name of its keyword."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(kind: Any, text: str, *names: str, **more: Any) -> Any:
    """A flag. Its default is that of the keyword."""
    return Annotated[kind | None, typer.Option(*names, help=text, **more)]


def argument(kind: Any, metavar: str, text: str) -> Any:
    """A positional argument."""
    return Annotated[kind, typer.Argument(metavar=metavar, help=text, show_default=False)]


def _model(kind: Any, text: str, **more: Any) -> Any:
    return option(kind, text, rich_help_panel="Model", **more)


def _log(kind: Any, text: str, **more: Any) -> Any:
    return option(kind, text, rich_help_panel="Logs", **more)


def _pace(kind: Any, text: str, *names: str, **more: Any) -> Any:
    return option(kind, text, *names, rich_help_panel="Speed and money", **more)


_SIMULATORS = (
    "copy, oracle, hf:MODEL, openai:MODEL, anthropic:MODEL, learned:FILE, program:FILE or "
    "py:MODULE:OBJECT."
)
_DATA = (
    "A log of steps (JSON Lines, JSON, CSV or Parquet), builtin, official, a folder (its test "
    "split), or a file of rows."
)
DEFAULT_RULES = "By default none for a log; else human where the data has them, otherwise builtin."

SOURCE = argument(str, "DATA", _DATA)
OUT_FILE = option(Path, "The file to write: .jsonl, or packed as .gz, .xz or .zip.")
ONE_SOURCE_OF_RULES = option(
    str,
    "The rules for a model: builtin, human, llm, none, a folder or, outside our games, a text "
    "file. By default builtin for games, and none for other worlds.",
)
ONE_FORM = option(str, "The form of the answers: diff or state.")

FLAGS = {
    "simulator": argument(str, "SIMULATOR", _SIMULATORS),
    "data": option(str, _DATA),
    "games": option(
        str,
        "Only these games, with commas. A game of your own is its .py file, and a twin is "
        "NAME@LAW=VALUE, NAME@altered or NAME@renamed.",
    ),
    "world": option(
        str, "A live world: pddl:FOLDER, textworld:FOLDER, gym:ID or py:MODULE:OBJECT."
    ),
    "columns": _log(str, "The log's own names for our keys.", metavar="state=obs,action=act"),
    "shape": _log(str, "facts, json or text. By default it is guessed from the states."),
    "unordered": _log(str, "Keys whose lists have no order, with commas.", metavar="A,B"),
    "limit": option(int, "A seeded sample of rows, balanced over games and dynamic/static."),
    "seed": option(int, "The seed of whatever is drawn."),
    "variants": option(int, "Use variants 0 to N-1 of each game."),
    "task": option(str, "full, action, tick or score; several with commas."),
    "answer": option(str, "diff or state; both with a comma."),
    "rules": option(
        str,
        "human, llm, builtin, none, a folder or, for a log, a text file; several with commas. "
        + DEFAULT_RULES,
    ),
    "out": option(Path, "The run folder. By default, one under runs/ named after the settings."),
    "dry_run": option(bool, "Print requests, tokens and estimated cost; send nothing."),
    "show_prompt": option(bool, "A dry run that also prints the first prompt."),
    "verdict": option(str, "strict, or paper for the authors' scorer."),
    "workers": option(int, "Processes. By default, one for each core."),
    "json": option(bool, "Print one JSON document and nothing else."),
    "base_url": _model(str, "The server of an openai: or anthropic: model."),
    "temperature": _model(float, "The default is 0; anthropic: leaves it to the model."),
    "max_tokens": _model(int, "The most tokens in an answer."),
    "reasoning_effort": _model(str, "For example low or high."),
    "param": _model(list[str], "Any other request parameter. Repeatable.", metavar="NAME=VALUE"),
    "template": _model(
        Path, "A Jinja file that replaces the prompt, or compact for a tuned model."
    ),
    "examples": _model(
        Path, "A log, rows or a data folder, whose most similar steps are the worked examples."
    ),
    "shots": _model(int, "How many examples to take from --examples: by default 3. 0 for none."),
    "history": _model(int, "The most characters of a text episode in a prompt. Default: 24000."),
    "reason": _model(bool, "Let the model reason in prose before it answers."),
    "votes": _model(int, "Draw this many samples, and take the state that most agree on."),
    "phases": _model(bool, "Ask for task full's action, tick and score separately."),
    "method": _model(str, "Your own function(query, ask).", metavar="py:MODULE:OBJECT"),
    "fallback": _model(str, "Asked wherever a learned: model is unsure.", metavar="SIMULATOR"),
    "allow_mixed": _model(bool, "Go on if replies name different models, as a router's do."),
    "concurrency": _pace(int, "Requests at a time."),
    "requests_per_minute": _pace(float, "A rate limit."),
    "tokens_per_minute": _pace(float, "A rate limit."),
    "timeout": _pace(float, "Seconds that a server may be silent."),
    "max_cost": _pace(float, "Stop before the run's total passes this many dollars."),
    "price": _pace(str, "Dollars a million tokens.", metavar="IN,OUT[,CACHED]"),
    "no_cache": _pace(
        bool,
        "Bypass the cache that runs share, or reuse it for any server. By default it is reused "
        "only where a model's weights cannot change unseen.",
        "--no-cache/--cache",
    ),
    "batch": _pace(bool, "Use the provider's batch API."),
    "threads": _pace(int, "CPU threads of an hf: model."),
    "device": _pace(str, "For an hf: model: cpu, cuda, mps."),
    "ray": _pace(str, "Spread the work over this Ray cluster.", metavar="ADDRESS"),
}
