"""All that a game of your own needs."""

from nextstate.bytesized32.engine import *  # noqa: F403
from nextstate.bytesized32.engine import __all__ as __all__
