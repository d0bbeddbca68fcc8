"""From a name such as `openai:gpt-4o-mini` to a model that is ready to use."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from nextstate.models.options import PROVIDERS, ModelOptions
from nextstate.util.errors import NextstateError, unknown

if TYPE_CHECKING:
    from nextstate.models.model import Model

_SOURCES = {
    "hf": "nextstate.models.local.backend:LocalBackend",
    "openai": "nextstate.models.remote.openai_api:OpenAiApi",
    "anthropic": "nextstate.models.remote.anthropic_api:AnthropicApi",
}


def open_model(spec: str, options: ModelOptions) -> "Model":
    """The model named `PROVIDER:MODEL`. Nothing is loaded or sent until the first request."""
    provider, _, name = spec.partition(":")
    if provider not in PROVIDERS:
        raise unknown("provider", provider, PROVIDERS)
    if not name.strip() or not name.isprintable():
        raise NextstateError(f"Name a model after the colon, as in {provider}:MODEL.")
    options.check_for(provider, spec)
    from nextstate.models.model import Model

    return Model(resolve_name(_SOURCES[provider])(name, options), options)
