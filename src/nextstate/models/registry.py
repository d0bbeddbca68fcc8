"""From a name such as `openai:gpt-4o-mini` to a model that is ready to use."""

from nextstate.models.backend import Backend
from nextstate.models.base import ModelOptions
from nextstate.models.managed import Model
from nextstate.util.errors import NextstateError, unknown

PROVIDERS = ("hf", "openai", "anthropic")

_LOCAL_ONLY = ("threads", "device", "ray")
_REMOTE_ONLY = (
    "base_url",
    "reasoning_effort",
    "requests_per_minute",
    "tokens_per_minute",
    "timeout",
    "max_cost",
    "price",
    "allow_mixed",
    "batch",
)
_NOT_IN_BATCHES = ("requests_per_minute", "tokens_per_minute")


def open_model(spec: str, options: ModelOptions) -> Model:
    """The model named `PROVIDER:MODEL`. Nothing is loaded or sent until the first request."""
    provider, _, name = spec.partition(":")
    if provider not in PROVIDERS:
        raise unknown("provider", provider, PROVIDERS)
    if not name.strip() or not name.isprintable():
        raise NextstateError(f"Name a model after the colon, as in {provider}:MODEL.")
    _check_options(provider, options)
    return Model(_backend(provider, name, options), options)


def _backend(provider: str, name: str, options: ModelOptions) -> Backend:
    if provider == "hf":
        from nextstate.models.local.backend import LocalBackend

        return LocalBackend(name, options)
    from nextstate.models.remote.anthropic_api import AnthropicApi
    from nextstate.models.remote.backend import RemoteBackend
    from nextstate.models.remote.batch import BatchBackend
    from nextstate.models.remote.openai_api import OpenAiApi

    api = (OpenAiApi if provider == "openai" else AnthropicApi)(name, options)
    return BatchBackend(api) if options.batch else RemoteBackend(api)


def _check_options(provider: str, options: ModelOptions) -> None:
    defaults = ModelOptions()
    for field in _REMOTE_ONLY if provider == "hf" else _LOCAL_ONLY:
        if getattr(options, field) != getattr(defaults, field):
            others = "openai: and anthropic:" if provider == "hf" else "hf:"
            raise NextstateError(f"{_flag(field)} is for {others} models, not for {provider}:.")
    for field in _NOT_IN_BATCHES if options.batch else ():
        if getattr(options, field) is not None:
            raise NextstateError(
                f"{_flag(field)} does not go with --batch: the provider sets the pace."
            )


def _flag(field: str) -> str:
    return "--" + field.replace("_", "-")
