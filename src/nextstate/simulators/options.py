"""How a simulator named on the command line is set up."""

from pathlib import Path

from msgspec import Struct, field

from nextstate.models.base import ModelOptions


class SimulatorOptions(Struct, frozen=True):
    """The model's options, what replaces parts of our prompt, and a learned model's fallback."""

    model: ModelOptions = field(default_factory=ModelOptions)
    template: Path | None = None
    examples: Path | None = None
    fallback: str | None = None
