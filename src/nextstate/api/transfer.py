"""Whether agents' scores carry over from a simulator to the real world: `transfer`."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import structs

from nextstate.api import options
from nextstate.api.arguments import layout, listed, live_world
from nextstate.api.options import Names
from nextstate.api.outputs import perform
from nextstate.api.public import public
from nextstate.models.options import ModelOptions, declared_fields
from nextstate.simulators.options import SimulatorOptions
from nextstate.util.errors import NextstateError
from nextstate.util.options import Option
from nextstate.util.terminal import tell

if TYPE_CHECKING:
    from nextstate.agents.registry import Agent
    from nextstate.envs.tools.world import ToolWorld
    from nextstate.envs.world import World

_VARIANTS = 20
"""Of a world that has no end of them."""


@public
def transfer(
    simulator: options.Simulator,
    *,
    world: Annotated[object, Option("A disposable world of tools: mcp:FILE or py:MODULE:OBJECT.")],
    agents: Annotated[
        Names,
        Option("With commas: py:MODULE:OBJECT, openai:MODEL or anthropic:MODEL.", metavar="A,B"),
    ],
    tasks: options.TasksFile = None,
    variants: Annotated[
        int | None,
        Option(f"Play so many. Default: all, or {_VARIANTS} if there is no end.", at_least=1),
    ] = None,
    first_variant: Annotated[
        int, Option("Begin with this one, as to play those never learned from.", at_least=0)
    ] = 0,
    repeats: Annotated[
        int, Option("Play each variant so many times on each side.", at_least=1, at_most=100)
    ] = 1,
    max_calls: Annotated[
        int, Option("Stop an agent after so many calls in one episode.", at_least=1, at_most=1000)
    ] = 50,
    answer: options.Answer = "diff",
    rules: options.WorldRules = None,
    unordered: options.Unordered = None,
    judge: Annotated[
        Names | None,
        options.tool_option("reply: the simulator has no states, and sees only calls and replies."),
    ] = None,
    errors: options.Errors = None,
    ignore: options.Ignore = None,
    tools: options.Tools = None,
    out: options.RunFolder = None,
    dry_run: Annotated[
        bool, Option("Count the real episodes and calls, the requests and the cost; run no agent.")
    ] = False,
    concurrency: Annotated[
        int | None,
        Option(
            "How many episodes at a time. Default: 1, or with language models as agents up to 8.",
            at_least=1,
            at_most=1024,
        ),
    ] = None,
    progress: bool = True,
    **flags: options.StepwiseFlags,
) -> Any:
    """Play agents in a simulator and in the real world, and see whether their scores carry over.

    An agent may also be a function of an episode. The flags of language models hold for the
    simulator and for all agents, and `max_cost` caps them together.
    """
    from nextstate.agents.registry import open_agent
    from nextstate.evaluate.transfer.run import TransferOptions, TransferRun
    from nextstate.reports.figures.transfer import StoredTransfer
    from nextstate.simulators.registry import open_simulator

    specs = listed("agents", agents)
    own, of_agents = _shared_out(
        SimulatorOptions.from_flags(**flags), simulator, specs, concurrency
    )
    with ExitStack() as stack:
        asked = stack.enter_context(open_simulator(simulator, own))
        turns = max_calls + 1  # The last has no call.
        opened = [stack.enter_context(open_agent(spec, of_agents, turns)) for spec in specs]
        players = _by_name(opened)
        how = layout(None, None, unordered, judge, errors, ignore, tools, asked.unordered)
        real = _playable(live_world(world, how, examine=False, tasks=tasks))
        numbers = real.variants_from(first_variant, variants or real.variants or _VARIANTS)
        if variants and len(numbers) < variants:
            tell(f"Note: {real.name} has only {len(numbers):,} of the {variants:,} variants.")
        chosen = TransferOptions(numbers, repeats, max_calls, answer, rules, concurrency)
        work = TransferRun(
            asked, real, players, chosen, lambda folder, why: StoredTransfer(folder).summary(why)
        )
        return perform(work, out, dry_run, False, progress)


def _playable(world: "World") -> "ToolWorld":
    from nextstate.envs.tools.world import HOW_TO_DISPOSE, Service, ToolWorld

    if not isinstance(world, ToolWorld):
        raise NextstateError(
            f"{world.name} has no tools for agents to call. Give mcp:FILE, or an Environment with "
            "the attribute `tools`."
        )
    if not world.disposable:
        raise NextstateError(
            f"Agents may call any tool of {world.name}, which may spend money or destroy data. If "
            f"no call outlasts an episode, say so with {HOW_TO_DISPOSE}."
        )
    if isinstance(world.environment, Service) and not world.tasks:
        raise NextstateError(f"Nothing decides a win in {world.name}. Give --tasks FILE.")
    return world


def _shared_out(
    given: SimulatorOptions, simulator: object, agents: Sequence[object], concurrency: int | None
) -> tuple[SimulatorOptions, ModelOptions]:
    """The simulator's options and the agents'. One that suits neither is left to be refused."""
    from nextstate.agents.registry import MODEL_KINDS
    from nextstate.simulators.registry import spec_kind

    kind = spec_kind(given.fallback or simulator)
    models = {spec_kind(spec) for spec in agents}.intersection(MODEL_KINDS)
    own: dict[str, Any] = structs.asdict(given)
    own["concurrency"] = concurrency
    theirs: dict[str, Any] = {"concurrency": concurrency}
    for name, parameter in declared_fields(ModelOptions).items():
        kinds = parameter.option.scope.kinds if parameter.option.scope else ()
        if name in theirs or models.intersection(kinds):
            theirs[name] = own[name] if kind in kinds else own.pop(name)
    return SimulatorOptions(**own), ModelOptions(**theirs)


def _by_name(agents: Sequence["Agent"]) -> Mapping[str, "Agent"]:
    """Functions that share a name, as those of one factory do, are numbered."""
    named: dict[str, Agent] = {}
    for number, agent in enumerate(agents, 1):
        is_unique = sum(other.name == agent.name for other in agents) == 1
        named[agent.name if is_unique else f"{agent.name} #{number}"] = agent
    return named
