"""What one call of a program may use."""

from nextstate.util.errors import Crashed

FUEL = 5_000_000_000
"""WebAssembly instructions, beside `FUEL_PER_BYTE` of its input."""
FUEL_PER_BYTE = 10_000
MEMORY = 256 << 20
OUTPUT = 1_000_000
"""Characters of JSON that it may return, beside four times its input."""
MAX_SOURCE = 1_000_000
STACK = 64 << 20
"""Bytes of machine stack: so many that the interpreter's own limits on recursion come first."""


class OutOfFuel(Crashed):
    """The one kind of crash that takes long."""
