"""The options of a local model, checked before anything is loaded."""

import re

from msgspec import Struct

from nextstate.models.options import ModelOptions
from nextstate.util.errors import NextstateError, unknown

DTYPES = ("float32", "bfloat16", "float16")
PARAMS = ("dtype", "revision", "seed")
ROWS_AT_ONCE = 4


class Settings(Struct, frozen=True, kw_only=True):
    """How to run a local model. None leaves the choice to the machine that runs it."""

    temperature: float = 0.0
    seed: int | None = None
    max_tokens: int | None = None
    dtype: str = "float32"
    revision: str = "main"
    device: str | None = None
    threads: int | None = None
    rows_at_once: int = ROWS_AT_ONCE


def read_settings(options: ModelOptions) -> Settings:
    """The settings that the options ask for. Whatever can't be honoured is refused."""
    for name in options.params:
        if name not in PARAMS:
            raise unknown("parameter of hf: models", name, PARAMS)
    if options.device and not re.fullmatch(r"cpu|mps|(cuda|xpu)(:[0-9]+)?", options.device):
        raise unknown("device", options.device, ("cpu", "cuda", "cuda:N", "mps", "xpu"))
    seed = options.params.get("seed", 0)
    if type(seed) is not int or seed < 0:
        raise NextstateError(f"The parameter seed must be a whole number from 0 up, not {seed!r}.")
    dtype = str(options.params.get("dtype", "float32"))
    if dtype not in DTYPES:
        raise unknown("dtype", dtype, DTYPES)
    revision = options.params.get("revision", "main")
    if type(revision) not in (str, int):  # As a number, the tag 1.10 has become the tag 1.1.
        raise NextstateError(
            f"The parameter revision was read as {revision!r}, and not as a name. "
            """Quote it: --param 'revision="NAME"'."""
        )
    return Settings(
        temperature=float(options.temperature or 0),
        seed=seed if "seed" in options.params else None,
        max_tokens=options.max_tokens,
        dtype=dtype,
        revision=str(revision),
        device=options.device or None,
        threads=options.threads,
        rows_at_once=options.concurrency or ROWS_AT_ONCE,
    )
