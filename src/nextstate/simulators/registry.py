"""From the SIMULATOR of the command line to a simulator."""

from pathlib import Path

from msgspec import structs

from nextstate.models.options import PROVIDERS
from nextstate.models.registry import open_model
from nextstate.simulators.baselines import CopySimulator, OracleSimulator
from nextstate.simulators.options import SimulatorOptions
from nextstate.simulators.protocol import BaseSimulator
from nextstate.simulators.user import UserSimulator
from nextstate.util.errors import NextstateError, unknown
from nextstate.util.files.importing import load_object
from nextstate.util.terminal import tell

_FORMS = (
    "copy", "oracle", *(f"{p}:MODEL" for p in PROVIDERS),
    "learned:FILE", "program:FILE", "py:MODULE:OBJECT",
)  # fmt: skip


def spec_kind(spec: object) -> str:
    """What comes before the colon of a name. An object is of the kind py."""
    return spec.partition(":")[0] if isinstance(spec, str) else "py"


def open_simulator(spec: object, options: SimulatorOptions | None = None) -> BaseSimulator:
    """From a name, an object with `predict`, or a function. Close it when done."""
    options = options or SimulatorOptions()
    if isinstance(spec, BaseSimulator):
        if options != SimulatorOptions():
            raise NextstateError(f"{spec.name} is open already: give its flags to open_simulator.")
        if spec.opened_from and spec.prompted and spec.opened_from[1].max_cost is not None:
            tell("Note: max_cost caps this call on its own, whatever the simulator spent before.")
        return open_simulator(*spec.opened_from) if spec.opened_from else spec
    kind = spec_kind(spec)
    name = spec if isinstance(spec, str) else "an object"
    rest = name.partition(":")[2]
    if kind in PROVIDERS:
        from nextstate.simulators.llm.prompts import Prompter
        from nextstate.simulators.llm.simulator import LanguageModelSimulator, MethodSimulator

        prompter = Prompter(
            options.template, options.examples, options.shots, options.history, options.reason
        )
        model = open_model(name, options)
        simulator = (
            MethodSimulator(name, model, prompter, options)
            if options.methods
            else LanguageModelSimulator(name, model, prompter)
        )
        simulator.sample_seed = options.params.get("seed")
        simulator.paid = kind != "hf"
        simulator.zero_temperature = options.params.get("temperature", options.temperature) == 0
        return simulator
    if kind == "learned" and rest:
        from nextstate.simulators.learned import HybridSimulator, LearnedSimulator

        learned = LearnedSimulator(Path(rest).expanduser())
        if options.fallback is None:
            options.check_for(kind, learned.name)
            return learned
        fallback = open_simulator(options.fallback, structs.replace(options, fallback=None))
        return HybridSimulator(learned, fallback)
    if not (spec in ("copy", "oracle") or kind == "py" or (kind == "program" and rest)):
        raise unknown("simulator", name, _FORMS)
    options.check_for(kind, name)
    if kind == "program":
        from nextstate.simulators.program import ProgramSimulator

        return ProgramSimulator(Path(rest).expanduser())
    if kind == "py":
        threads = options.concurrency or 1
        if isinstance(spec, str):
            target, module = load_object(spec, "MySimulator")
            return UserSimulator(target, spec, threads, module)
        return UserSimulator(spec, concurrency=threads)
    return CopySimulator() if spec == "copy" else OracleSimulator()
