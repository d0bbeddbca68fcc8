"""Answers made elsewhere: by users' own scripts, the paper's authors or a provider's batch API."""

from nextstate.evaluate.one_step.foreign.answers import ForeignAnswers
from nextstate.evaluate.one_step.foreign.lines import Flags

__all__ = ["Flags", "ForeignAnswers"]
