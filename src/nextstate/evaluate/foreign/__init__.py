"""Answers made elsewhere: by users' own scripts, the paper's authors or a provider's batch API."""

from nextstate.evaluate.foreign.answers import ForeignAnswers
from nextstate.evaluate.foreign.lines import Flags

__all__ = ["Flags", "ForeignAnswers"]
