"""The options that several commands share. One that a single command has is in its signature."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from nextstate.api.public import ModelUse
from nextstate.core.formats.registry import PLAIN
from nextstate.util.options import Option

PathLike = str | Path
Names = str | Path | Sequence[Any]
"""A list, or a text with commas."""
Data = PathLike | Iterable[Any]
"""The value of `--data`, or rows in memory."""

argument = partial(Option, positional=True)

# What is asked

Simulator = Annotated[
    object,
    argument(
        "What predicts the next state: openai:MODEL, anthropic:MODEL, hf:MODEL (run here), "
        "learned:FILE, program:FILE, py:MODULE:OBJECT, copy (predicts no change) or oracle (the "
        "real world).",
        "SIMULATOR",
    ),
]
Writer = Annotated[str, argument("hf:MODEL, openai:MODEL or anthropic:MODEL.", "MODEL")]
SimulatorFlags = Annotated[object, ModelUse()]
StepwiseFlags = Annotated[object, ModelUse(knows_all_prompts=False)]
WriterFlags = Annotated[object, ModelUse(predicts=False)]

_TASKS = (
    "What to predict: full (the whole step), action (what the action changes), tick (what time "
    "changes) or score."
)
_ANSWERS = "The form of an answer: diff (what changed) or state (all of it)."
_RULES = (
    "The rules that a model is told: builtin (the world's own), human or llm (from the paper's "
    "data), tools (their schemas), none, a folder, or a text file."
)
_DATA_RULES = (
    f"{_RULES} Default: tools or none for a log; else human if the data has them, or builtin."
)
_SEVERAL = " Several with commas."

Task = Annotated[str, Option(_TASKS)]
Tasks = Annotated[Names, Option(_TASKS + _SEVERAL)]
Answer = Annotated[str, Option(_ANSWERS)]
Answers = Annotated[Names, Option(f"{_ANSWERS} Both with a comma.")]
DataRules = Annotated[PathLike | None, Option(_DATA_RULES)]
SeveralRules = Annotated[Names | None, Option(_DATA_RULES + _SEVERAL)]
WorldRules = Annotated[
    PathLike | None, Option(f"{_RULES} Default: builtin for games, none for other worlds.")
]

# Data and worlds

_DATA = (
    "A log of steps (JSON Lines, JSON, CSV or Parquet), agents' traces, builtin (rows of our "
    "games), official (the paper's test set), a folder (its test split or its traces), or a file "
    "of rows."
)
WORLD = "A live world: pddl:FOLDER, textworld:FOLDER, gym:ID, mcp:FILE or py:MODULE:OBJECT."

DataOption = Annotated[Data, Option(_DATA)]
DataArgument = Annotated[Data, argument(_DATA, "DATA")]
Games = Annotated[
    Names | None,
    Option(
        "Only these games or worlds, with commas. A game of your own is its .py file. A changed "
        "copy of a game is NAME@renamed, NAME@altered or NAME@LAW=VALUE."
    ),
]
World = Annotated[object, Option(WORLD, excludes=("games", "data"))]
TasksFile = Annotated[
    PathLike | None,
    Option(
        'The variants of a world of tools, as lines of {"task", "setup", "solution"}.',
        metavar="FILE",
        needs="world",
    ),
]
Limit = Annotated[
    int | None,
    Option(
        "Use a sample of so many rows, spread over the worlds. In half of them the state changes. "
        "Tool calls are spread over the tools, and over successes and errors.",
        at_least=1,
    ),
]
Seed = Annotated[int, Option("The seed of all random choices.")]
SampleSeed = Annotated[
    int, Option("The seed of --limit's sample.", needs="limit", why="it chooses the sample")
]
Exclude = Annotated[
    PathLike | Sequence[Data],
    Option(
        "Leave out every step that would give away a row of this test data.",
        metavar="DATA",
        repeatable=True,
    ),
]

log_option = partial(Option, section="Logs and live worlds")

Columns = Annotated[
    Names | Mapping[str, str] | None,
    log_option("The log's own names for our keys.", metavar="state=obs,action=act"),
]
Shape = Annotated[
    str | None,
    log_option(f"The format of a state, one of: {', '.join(PLAIN)}. By default it is guessed."),
]
Unordered = Annotated[
    Names | None, log_option("Keys whose lists have no order, with commas.", metavar="A,B")
]
tool_option = partial(Option, section="Tool calls")
Judge = Annotated[
    Names | None,
    tool_option(
        "What to judge: state, reply or both. Default for tool calls: each that the log has."
    ),
]
Tools = Annotated[
    PathLike | Sequence[Any] | None,
    tool_option(
        "The tools' schemas, in OpenAI's, Anthropic's or MCP's form. Default: the trace's own.",
        metavar="FILE",
    ),
]
Errors = Annotated[
    str | None,
    tool_option(
        "A reply that matches this is an error, in place of the usual signs.", metavar="REGEX"
    ),
]
Ignore = Annotated[
    Names | None,
    tool_option(
        "Values that no simulator could know, and that need only the right type: keys or paths, "
        "with commas.",
        metavar="PATHS",
    ),
]

# Where the work is done and kept

RunFolder = Annotated[
    PathLike | None,
    Option("The run's folder. Default: one under runs/, named after the settings.", path=True),
]
RowsFile = Annotated[
    PathLike, Option("The file to write: .jsonl, or packed as .gz, .xz or .zip.", path=True)
]
DryRun = Annotated[bool, Option("Print requests, tokens and estimated cost; send nothing.")]
ShowPrompt = Annotated[bool, Option("A dry run that also prints the first prompt.")]
Workers = Annotated[
    int | None, Option("How many processes. Default: one for each core.", at_least=1, at_most=1024)
]
