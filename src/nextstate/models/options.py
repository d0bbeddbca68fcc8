"""The options of a language model, and the providers that take each."""

from functools import cache, partial
from typing import Annotated

from msgspec import NODEFAULT, Struct, structs

from nextstate.util.options import Option, Parameter, Scope, check_combination, refusal

PROVIDERS = ("hf", "openai", "anthropic")

LANGUAGE_MODELS = Scope(PROVIDERS, "language models")
_REMOTE = Scope(("openai", "anthropic"), "openai: and anthropic: models")
_LOCAL = Scope(("hf",), "hf: models")
THREADED = Scope((*PROVIDERS, "py"), "language models and py: simulators")

_any_model = partial(Option, scope=LANGUAGE_MODELS, section="Language models")
_remote = partial(Option, scope=_REMOTE, section="openai: and anthropic: models")
_local = partial(Option, scope=_LOCAL, section="hf: models")
_rate_limit = partial(_remote, above=0, excludes=("batch",))


class ModelOptions(Struct, frozen=True, kw_only=True):
    """How to reach and drive a model. None leaves the choice to the back end."""

    temperature: Annotated[
        float | None,
        _any_model(
            "How random the answers are. Default: 0, or for anthropic: its own.", at_least=0
        ),
    ] = None
    max_tokens: Annotated[int | None, _any_model("The most tokens in an answer.", at_least=1)] = (
        None
    )
    params: Annotated[
        dict[str, object],
        _any_model("Any other request parameter.", metavar="NAME=VALUE", repeatable=True),
    ] = {}
    concurrency: Annotated[
        int | None,
        _any_model(
            "How many requests to make at a time.",
            at_least=1,
            at_most=1024,
            scope=THREADED,
            excludes=("batch",),
        ),
    ] = None
    cache: Annotated[
        bool | None,
        _any_model(
            "Never, or always, reuse the replies that other runs got. By default they are reused "
            "only where a model's weights cannot have changed.",
            spelling="--no-cache/--cache",
        ),
    ] = None
    base_url: Annotated[str | None, _remote("The server's address.", metavar="URL")] = None
    reasoning_effort: Annotated[str | None, _remote("For example low or high.")] = None
    max_cost: Annotated[
        float | None,
        _remote(
            "Stop before the run's total cost passes this.",
            metavar="DOLLARS",
            at_least=0,
            why="what any other simulator spends is not tracked",
        ),
    ] = None
    price: Annotated[
        str | None,
        _remote("Dollars a million tokens, in place of the list price.", metavar="IN,OUT[,CACHED]"),
    ] = None
    requests_per_minute: Annotated[float | None, _rate_limit("Send no more than this.")] = None
    tokens_per_minute: Annotated[float | None, _rate_limit("Use no more than this.")] = None
    timeout: Annotated[
        float | None,
        _remote("How long a server may be silent. Default: 600.", metavar="SECONDS", above=0),
    ] = None
    batch: Annotated[
        bool,
        _remote("Use the provider's batch API: cheaper, but slower.", needs_all_prompts=True),
    ] = False
    allow_mixed: Annotated[
        bool, _remote("Go on if replies name different models, as a router's do.")
    ] = False
    threads: Annotated[int | None, _local("How many CPU threads to use.", at_least=1)] = None
    device: Annotated[
        str | None, _local("cpu, cuda, cuda:N, mps or xpu. By default a GPU, if there is one.")
    ] = None
    ray: Annotated[
        str | None,
        _local("Spread the work over this Ray cluster.", metavar="ADDRESS", needs_all_prompts=True),
    ] = None

    def __post_init__(self) -> None:
        for field, parameter in declared_fields(type(self)).items():
            parameter.checked(getattr(self, field))

    @property
    def may_sample(self) -> bool:
        """Whether a prompt may be a `sample`, whatever the temperature."""
        return False

    def in_use(self) -> list[Parameter]:
        """The options that are not at their defaults."""
        fields = declared_fields(type(self))
        return [fields[name] for name in fields if fields[name].is_set(getattr(self, name))]

    def check_for(self, kind: str, name: str) -> None:
        """Refuse the options that would do nothing for a simulator of this kind."""
        for parameter in self.in_use():
            scope = parameter.option.scope
            if scope and kind not in scope.kinds:
                raise refusal(parameter, f"is for {scope.description}, and {name} is not one")
        check_combination(declared_fields(type(self)), structs.asdict(self))


_KEYWORDS = {"params": "param", "cache": "no_cache"}
"""The fields whose keyword has another name."""


@cache
def declared_fields(options: type[ModelOptions]) -> dict[str, Parameter]:
    return {
        field.name: Parameter.of(
            _KEYWORDS.get(field.name, field.name),
            field.type,
            {} if field.default is NODEFAULT else field.default,
        )
        for field in structs.fields(options)
    }
