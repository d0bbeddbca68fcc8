"""Serving a simulator to agents over MCP: `serve`."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated

from nextstate.api import options
from nextstate.api.agents import HostFlags, StartsData, Variant, open_host, takes_host_options
from nextstate.api.arguments import listed
from nextstate.api.options import Names, PathLike
from nextstate.api.public import public
from nextstate.util.errors import NextstateError, require_extra
from nextstate.util.options import Option
from nextstate.util.parallel import graceful_interrupt
from nextstate.util.terminal import tell

_http_option = partial(Option, section="Over HTTP", needs="http")

Http = Annotated[
    int | None,
    Option(
        "Serve many episodes on this port, at /mcp?episode=KEY&variant=N. 0 is any free port. "
        "Default: one episode, on standard input and output.",
        metavar="PORT",
        at_least=0,
        at_most=65535,
    ),
]
Record = Annotated[
    PathLike | None, Option("Append each call to this .jsonl log.", metavar="LOG", path=True)
]
Faults = Annotated[
    float,
    Option(
        "Turn this share of calls into errors. They change nothing, and are not recorded.",
        metavar="RATE",
        at_least=0,
        at_most=1,
    ),
]
Seed = Annotated[int, Option("The seed of each episode's chance, and of --faults.")]
CallBytes = Annotated[
    int, Option("The most bytes in a call's arguments.", at_least=2, at_most=10_000_000)
]
CallTimeout = Annotated[
    float, Option("A call gets an error after so long.", metavar="SECONDS", above=0)
]
Host = Annotated[str, _http_option("The address to listen on. Any but loopback needs a token.")]
TokenFile = Annotated[
    PathLike | None,
    _http_option(
        "Holds the bearer token that clients must give. Default: $NEXTSTATE_SERVE_TOKEN, if set.",
        metavar="FILE",
        path=True,
    ),
]
AllowedHosts = Annotated[
    Names | None,
    _http_option("More names under which clients reach the server, with commas.", metavar="A,B"),
]
MaxEpisodes = Annotated[
    int | None, _http_option("The most open episodes. Default: 2000, or 64 real ones.", at_least=1)
]
IdleTimeout = Annotated[
    float, _http_option("An episode expires after so long unused.", metavar="SECONDS", above=0)
]


@public
@takes_host_options
def serve(
    simulator: options.Simulator,
    *,
    data: StartsData = None,
    world: options.World = None,
    variant: Variant = 0,
    http: Http = None,
    record: Record = None,
    faults: Faults = 0.0,
    seed: Seed = 0,
    max_call_bytes: CallBytes = 1_000_000,
    call_timeout: CallTimeout = 300.0,
    host: Host = "127.0.0.1",
    token_file: TokenFile = None,
    allowed_hosts: AllowedHosts = None,
    max_episodes: MaxEpisodes = None,
    idle_timeout: IdleTimeout = 1800.0,
    **flags: HostFlags,
) -> None:
    """Serve a simulator's tools to agents, as an MCP server.

    It returns at Ctrl-C, or when its input ends. `oracle` with a `world` serves the real tools.
    """
    require_extra("mcp", "Serving tools", "mcp")
    import asyncio

    from nextstate.agents.server.access import Access
    from nextstate.agents.server.http import serve_http
    from nextstate.agents.server.recording import CallLog, check_destination
    from nextstate.agents.server.sessions import Sessions, Settings
    from nextstate.agents.server.stdio import private_streams, serve_stdio

    settings = Settings(
        variant, faults, seed, max_call_bytes, call_timeout, max_episodes, idle_timeout
    )
    if record:
        check_destination(Path(record), [data, flags.get("examples")])
    with ExitStack() as stack:
        if http is None:
            run = partial(serve_stdio, stack.enter_context(private_streams()))
        else:
            names = listed("allowed-hosts", allowed_hosts) or ()
            access = Access(host, Path(token_file) if token_file else None, names)
            run = partial(serve_http, access, stack.enter_context(access.listen(http)))
        served = stack.enter_context(open_host(simulator, data=data, world=world, **flags))
        served.world.check_variant(variant)
        log = None
        if record:
            source = "simulated" if served.simulated else "real"
            log = stack.enter_context(CallLog(Path(record), served.world, served.tools, source))
        if served.simulated and served.simulated.simulator.cost_warning(1):
            tell("Warning: each call is a paid request, and nothing caps them. Give --max-cost.")
        with graceful_interrupt():
            asyncio.run(run(Sessions(served, settings, log)))
    if log and log.failure:
        raise NextstateError(log.failure)
