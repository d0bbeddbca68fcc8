"""From the SIMULATOR of the command line to a simulator."""

from pathlib import Path
from typing import Any

from msgspec import structs

from nextstate.models.registry import PROVIDERS, open_model
from nextstate.simulators.copy import CopySimulator
from nextstate.simulators.options import SimulatorOptions
from nextstate.simulators.oracle import OracleSimulator
from nextstate.simulators.protocol import BaseSimulator
from nextstate.simulators.user import UserSimulator, load_user_simulator
from nextstate.util.errors import NextstateError, unknown
from nextstate.util.terminal import tell

_FORMS = (
    "copy", "oracle", *(f"{p}:MODEL" for p in PROVIDERS),
    "learned:FILE", "program:FILE", "py:MODULE:OBJECT",
)  # fmt: skip


def open_simulator(spec: Any, options: SimulatorOptions | None = None) -> BaseSimulator:
    """From a name, an object with `predict`, or a function. Close it when done."""
    options = options or SimulatorOptions()
    if isinstance(spec, BaseSimulator):
        if options != SimulatorOptions():
            raise NextstateError(f"{spec.name} is open already: give its flags to open_simulator.")
        if spec.opened_from and spec.prompted and spec.opened_from[1].max_cost is not None:
            tell("Note: max_cost caps this call on its own, whatever the simulator spent before.")
        return open_simulator(*spec.opened_from) if spec.opened_from else spec
    kind, _, rest = spec.partition(":") if isinstance(spec, str) else ("py", "", "")
    if options.fallback and kind != "learned":
        raise NextstateError("--fallback goes with a learned:FILE simulator.")
    if kind in PROVIDERS:
        from nextstate.simulators.llm.methods import MethodSimulator
        from nextstate.simulators.llm.prompts import Prompter
        from nextstate.simulators.llm.simulator import LanguageModelSimulator

        prompter = Prompter(
            options.template, options.examples, options.shots, options.history, options.reason
        )
        parts = spec, open_model(spec, options), prompter
        return (
            MethodSimulator(*parts, options) if options.methods else LanguageModelSimulator(*parts)
        )
    if kind == "learned" and rest:
        return _learned(Path(rest).expanduser(), options)
    if kind == "program" and rest:
        from nextstate.simulators.program import ProgramSimulator

        _refuse_model_flags(spec, options)
        return ProgramSimulator(Path(rest).expanduser())
    if spec not in ("copy", "oracle") and kind != "py":
        raise unknown("simulator", spec, _FORMS)
    _refuse_model_flags(spec if isinstance(spec, str) else "an object", options)
    if kind == "py":
        if options.max_cost is not None:
            raise NextstateError(
                "--max-cost cannot hold: what your own code spends is not tracked."
            )
        threads = options.concurrency or 1
        named = isinstance(spec, str)
        return load_user_simulator(spec, threads) if named else UserSimulator(spec, None, threads)
    return CopySimulator() if spec == "copy" else OracleSimulator()


def _learned(path: Path, options: SimulatorOptions) -> BaseSimulator:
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
    flags = {
        "--base-url": options.base_url,
        "--temperature": options.temperature,
        "--max-tokens": options.max_tokens,
        "--reasoning-effort": options.reasoning_effort,
        "--param": options.params or None,
        "--batch": options.batch or None,
        "--ray": options.ray,
        "--template": options.template,
        "--examples": options.examples,
        "--shots": options.shots or None,
        "--history": options.history,
        "--reason": options.reason or None,
        **dict.fromkeys(options.methods, True),
    }
    for flag, value in flags.items():
        if value is not None:
            raise NextstateError(f"{flag} is for language models, and {spec} is not one.")
