"""The flags that configure a simulator, declared once for every command that takes one."""

import functools
import inspect
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from nextstate.errors import NextstateError
from nextstate.models.base import ModelOptions
from nextstate.simulators.options import SimulatorOptions


def _model(text: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Model", **limits)


def _pace(text: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Speed and money", **limits)


def _flags(
    base_url: Annotated[str | None, _model("The server of an openai: or anthropic: model.")] = None,
    temperature: Annotated[
        float | None, _model("The default is 0; anthropic: leaves it to the model.", min=0)
    ] = None,
    max_tokens: Annotated[int | None, _model("The most tokens in an answer.", min=1)] = None,
    reasoning_effort: Annotated[str | None, _model("For example low or high.")] = None,
    param: Annotated[
        list[str] | None, _model("Any other request parameter. Repeatable.", metavar="NAME=VALUE")
    ] = None,
    template: Annotated[Path | None, _model("A Jinja file that replaces the prompt.")] = None,
    examples: Annotated[
        Path | None, _model("Worked examples to replace ours, such as the authors' examples.json.")
    ] = None,
    fallback: Annotated[
        str | None,
        _model("Asked instead wherever a learned: model is unsure.", metavar="SIMULATOR"),
    ] = None,
    concurrency: Annotated[int | None, _pace("Requests at a time.", min=1, max=1024)] = None,
    requests_per_minute: Annotated[float | None, _pace("A rate limit.", min=0.001)] = None,
    tokens_per_minute: Annotated[float | None, _pace("A rate limit.", min=1)] = None,
    timeout: Annotated[
        float | None, _pace("Seconds that a server may be silent.", min=0.001)
    ] = None,
    max_cost: Annotated[
        float | None, _pace("Stop before the run's total passes this many dollars.", min=0)
    ] = None,
    price: Annotated[
        str | None, _pace("Dollars a million tokens.", metavar="IN,OUT[,CACHED]")
    ] = None,
    no_cache: Annotated[bool, _pace("Bypass the cache that runs share.", "--no-cache")] = False,
    allow_mixed: Annotated[
        bool, _model("Go on if replies name different models, as a router's do.", "--allow-mixed")
    ] = False,
    batch: Annotated[bool, _pace("Use the provider's batch API.", "--batch")] = False,
    threads: Annotated[int | None, _pace("CPU threads of an hf: model.", min=1)] = None,
    device: Annotated[str | None, _pace("For an hf: model: cpu, cuda, mps.")] = None,
    ray: Annotated[
        str | None, _pace("Spread an hf: model over this Ray cluster.", metavar="ADDRESS")
    ] = None,
) -> SimulatorOptions:
    model = ModelOptions(
        base_url=base_url,
        temperature=temperature,
        max_tokens=max_tokens,
        reasoning_effort=reasoning_effort,
        params=dict(map(_parameter, param or ())),
        concurrency=concurrency,
        requests_per_minute=requests_per_minute,
        tokens_per_minute=tokens_per_minute,
        timeout=timeout,
        max_cost=max_cost,
        price=price,
        cache=not no_cache,
        allow_mixed=allow_mixed,
        batch=batch,
        threads=threads,
        device=device,
        ray=ray,
    )
    return SimulatorOptions(model, template, examples, fallback)


def _parameter(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise NextstateError(f"--param takes NAME=VALUE, not {text!r}.")
    try:
        return name, json.loads(value, parse_constant=str)
    except (ValueError, RecursionError):
        return name, value


def with_simulator_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's keyword parameter `options: SimulatorOptions` into the flags above."""
    flags = inspect.signature(_flags).parameters
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *flags.values())]

    @functools.wraps(command)
    def wrapper(**given: Any) -> None:
        for name, value in given.items():
            if isinstance(value, float) and not math.isfinite(value):
                raise NextstateError(f"--{name.replace('_', '-')} must be a finite number.")
        options = _flags(**{name: given.pop(name) for name in flags})
        command(**given, options=options)

    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
    return wrapper
