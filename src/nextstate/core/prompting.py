"""What a state format tells the prompt of a language model."""

from msgspec import Struct

USUAL_DIFF = 500
"""About how many characters a diff or a reply has."""


class Wording(Struct, frozen=True):
    """The name of a format's `template`, and the phrases that the `json` template leaves open."""

    template: str = "json"
    state: str = "a JSON value"
    """Completes "Its state is"."""
    diff: str = '"state": the whole next state'
    """The keys of an answer under `--answer diff`."""
    diff_note: str = ""
    """Any sentences that explain those keys."""
    shows_history: bool = False
    """Whether a prompt shows earlier steps, so that `--history` counts."""


class Rendering(Struct, frozen=True):
    """A query as a template's `row`, and the size of its answer in characters."""

    fields: dict[str, object]
    usual_answer: int
    longest_answer: int
    """A length that no right answer should need."""
