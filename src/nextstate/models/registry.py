"""From a name such as `openai:gpt-4o-mini` to a model that is ready to use."""

from nextstate.models.model import Model
from nextstate.models.options import PROVIDERS, ModelOptions
from nextstate.util.errors import NextstateError, unknown


def open_model(spec: str, options: ModelOptions) -> Model:
    """The model named `PROVIDER:MODEL`. Nothing is loaded or sent until the first request."""
    provider, _, name = spec.partition(":")
    if provider not in PROVIDERS:
        raise unknown("provider", provider, PROVIDERS)
    if not name.strip() or not name.isprintable():
        raise NextstateError(f"Name a model after the colon, as in {provider}:MODEL.")
    options.check_for(provider, spec)
    if provider == "hf":
        from nextstate.models.local.backend import LocalBackend

        return Model(LocalBackend(name, options), options, paid=None)
    from nextstate.models.remote.anthropic_api import AnthropicApi
    from nextstate.models.remote.backend import RemoteBackend
    from nextstate.models.remote.batch import BatchBackend
    from nextstate.models.remote.openai_api import OpenAiApi

    api = (OpenAiApi if provider == "openai" else AnthropicApi)(name, options)
    backend = BatchBackend(api) if options.batch else RemoteBackend(api)
    return Model(backend, options, paid=backend)
