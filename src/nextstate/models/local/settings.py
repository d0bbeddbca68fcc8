"""The options of a local model, checked before anything is loaded."""

import ctypes
import re
import sys

from msgspec import Struct

from nextstate.models.options import ModelOptions
from nextstate.util.errors import NextstateError, unknown

DTYPES = ("float32", "bfloat16", "float16")
PARAMS = ("dtype", "revision", "seed")
CPU_ROWS = 4
GPU_ROWS = 2048


class Settings(Struct, frozen=True, kw_only=True):
    """How to run a local model. None leaves the choice to the machine that runs it."""

    temperature: float = 0.0
    seed: int | None = None
    max_tokens: int | None = None
    dtype: str = "float32"
    revision: str = "main"
    device: str | None = None
    threads: int | None = None
    rows_at_once: int | None = None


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
    dtype = str(options.params["dtype"]) if "dtype" in options.params else _default_dtype(options)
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
        rows_at_once=options.concurrency,
    )


def _default_dtype(options: ModelOptions) -> str:
    """bfloat16 on an NVIDIA GPU that computes in it. It is settled here, as it changes answers."""
    device = options.device or ""
    if device and not device.startswith("cuda"):
        return "float32"
    if options.ray is not None:  # The workers' GPUs cannot be seen from here.
        return "bfloat16" if device else "float32"
    try:  # Without the driver, a cached run need not wait seconds for PyTorch's import.
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "float32"
    import torch

    index = int(device.partition(":")[2] or 0)
    if not torch.cuda.is_available() or index >= torch.cuda.device_count():
        return "float32"
    return "bfloat16" if torch.cuda.get_device_capability(index) >= (8, 0) else "float32"
