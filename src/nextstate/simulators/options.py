"""The options of a simulator: those of its model, and how that is prompted."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from nextstate.models.options import LANGUAGE_MODELS, ModelOptions
from nextstate.util.errors import NextstateError
from nextstate.util.options import Option, Scope

_prompting = partial(Option, scope=LANGUAGE_MODELS, section="Prompts for language models")

Template = Annotated[
    str | Path | None,
    _prompting(
        "A Jinja file that replaces the prompt, or compact: a short prompt for a fine-tuned model.",
        metavar="FILE",
    ),
]
Examples = Annotated[
    str | Path | Sequence[Any] | None,
    _prompting("Show each prompt's most similar steps from this data as examples.", metavar="DATA"),
]
Shots = Annotated[
    int | None,
    _prompting(
        "How many to take from --examples: by default 3. 0 for no examples at all.",
        at_least=0,
        at_most=1000,
    ),
]
History = Annotated[
    int | None,
    _prompting(
        "The most characters of a text episode or a trace in a prompt. Default: 24000.", at_least=1
    ),
]


class SimulatorOptions(ModelOptions, frozen=True, kw_only=True):
    """The model's options, how it is prompted, and a learned model's fallback."""

    template: Template = None
    examples: Examples = None
    shots: Shots = None
    history: History = None
    reason: Annotated[bool, _prompting("Let the model reason in prose before it answers.")] = False
    votes: Annotated[
        int | None,
        _prompting("Ask so many times, and take the most common answer.", at_least=1, at_most=100),
    ] = None
    phases: Annotated[
        bool, _prompting("Ask separately what the action does, what time does, and the score.")
    ] = False
    method: Annotated[
        str | Callable[..., object] | None,
        _prompting("Prompt with your own function(query, ask).", metavar="py:MODULE:OBJECT"),
    ] = None
    fallback: Annotated[
        object,
        Option(
            "Ask this simulator wherever a learned: one is unsure.",
            metavar="SIMULATOR",
            scope=Scope(("learned",), "learned:FILE simulators"),
        ),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.votes and self.temperature == 0:
            raise NextstateError(
                "--votes needs samples that can differ: leave out --temperature 0."
            )
        if self.methods:
            for parameter in self.in_use():
                if parameter.option.needs_all_prompts:
                    raise NextstateError(
                        f"{parameter.flag} needs all prompts at once, and {self.methods[0]} sends "
                        f"a row's one after another. Leave out {parameter.flag}."
                    )

    @property
    def methods(self) -> list[str]:
        """The flags in use that answer a query with several requests."""
        used = {"--votes": self.votes, "--phases": self.phases, "--method": self.method is not None}
        return [flag for flag in used if used[flag]]

    @property
    def may_sample(self) -> bool:
        return bool(self.votes) or self.method is not None

    @classmethod
    def from_flags(cls, **flags: Any) -> "SimulatorOptions":
        """From the command line's flags, or the keywords of the same names."""
        no_cache, price = flags.pop("no_cache", None), flags.pop("price", None)
        if isinstance(price, tuple | list):
            price = ",".join(map(str, price))
        return cls(
            params=_request_parameters(flags.pop("param", None) or ()),
            cache=None if no_cache is None else not no_cache,
            price=None if price is None else str(price),
            **flags,
        )


def _request_parameters(given: Mapping[str, object] | Sequence[str] | str) -> dict[str, object]:
    """The value of `--param`. What follows the = is JSON, or else a text."""
    if isinstance(given, Mapping):
        return dict(given)
    parameters: dict[str, object] = {}
    for text in [given] if isinstance(given, str) else given:
        name, equals, value = text.partition("=")
        if not (name and equals):
            raise NextstateError(f"--param takes NAME=VALUE, not {text!r}.")
        try:
            parameters[name] = json.loads(value, parse_constant=str)
        except (ValueError, RecursionError):
            parameters[name] = value
    return parameters
