"""From the SIMULATOR of the command line to a simulator."""

from pathlib import Path

from msgspec import structs

from nextstate.errors import NextstateError, unknown
from nextstate.models.registry import PROVIDERS, open_model
from nextstate.simulators.copy import CopySimulator
from nextstate.simulators.options import SimulatorOptions
from nextstate.simulators.oracle import OracleSimulator
from nextstate.simulators.protocol import Managed
from nextstate.simulators.user import load_user_simulator

_FORMS = ("copy", "oracle", *(f"{p}:MODEL" for p in PROVIDERS), "learned:FILE", "py:MODULE:OBJECT")


def open_simulator(spec: str, options: SimulatorOptions | None = None) -> Managed:
    """Make a simulator. Close it when done; `contextlib.closing` does."""
    options = options or SimulatorOptions()
    kind, _, rest = spec.partition(":")
    if options.fallback and kind != "learned":
        raise NextstateError("--fallback goes with a learned:FILE simulator.")
    if kind in PROVIDERS:
        from nextstate.simulators.llm.prompts import Prompter
        from nextstate.simulators.llm.simulator import LanguageModelSimulator

        prompter = Prompter(options.template, options.examples)
        return LanguageModelSimulator(spec, open_model(spec, options.model), prompter)
    if kind == "learned" and rest:
        return _learned(Path(rest).expanduser(), options)
    if spec not in ("copy", "oracle") and kind != "py":
        raise unknown("simulator", spec, _FORMS)
    _refuse_model_flags(spec, options)
    if kind == "py":
        if options.model.max_cost is not None:
            raise NextstateError(f"--max-cost cannot hold: what {spec} spends is not tracked.")
        return load_user_simulator(spec, options.model.concurrency or 1)
    return CopySimulator() if spec == "copy" else OracleSimulator()


def _learned(path: Path, options: SimulatorOptions) -> Managed:
    from nextstate.simulators.hybrid import HybridSimulator
    from nextstate.simulators.learned import LearnedSimulator

    learned = LearnedSimulator(path)
    if options.fallback is None:
        _refuse_model_flags(learned.name, options)
        return learned
    fallback = open_simulator(options.fallback, structs.replace(options, fallback=None))
    return HybridSimulator(learned, fallback)


def _refuse_model_flags(spec: str, options: SimulatorOptions) -> None:
    """Limits and caps hold trivially for any simulator; these flags would be silently untrue."""
    model = options.model
    flags = {
        "--base-url": model.base_url,
        "--temperature": model.temperature,
        "--max-tokens": model.max_tokens,
        "--reasoning-effort": model.reasoning_effort,
        "--param": model.params or None,
        "--batch": model.batch or None,
        "--ray": model.ray,
        "--template": options.template,
        "--examples": options.examples,
    }
    for flag, value in flags.items():
        if value is not None:
            raise NextstateError(f"{flag} is for language models, and {spec} is not one.")
