"""Short ways to open a model on the stub, and to ask it."""

from contextlib import closing, contextmanager

from nextstate.models.base import Prompt
from nextstate.models.options import ModelOptions
from nextstate.models.registry import open_model

SCHEMA = {"type": "object"}
BOTH = ["openai:any", "anthropic:any"]


def prompt(row="row", *shared):
    return Prompt((*(shared or ["Answer in JSON. "]), str(row)), SCHEMA, 40, 1000)


def rows(count):
    return [(number, prompt(f"row {number:04}")) for number in range(count)]


@contextmanager
def opened(stub, spec="openai:any", folder=None, **options):
    """The model reuses the shared cache, as with `--cache`."""
    options = {"base_url": stub.url, "cache": True} | options
    with closing(open_model(spec, ModelOptions(**options))) as model:
        if folder:
            model.attach(folder)
        yield model


def ask(stub, spec="openai:any", asked=None, **options):
    with opened(stub, spec, **options) as model:
        return model.complete(asked or prompt())


def ask_all(stub, prompts, spec="openai:any", into=None, **options):
    """The results by key. They also go `into` a dictionary, to be seen after an error."""
    results = {} if into is None else into
    with opened(stub, spec, **options) as model:
        for key, result in model.complete_all(prompts):
            assert key not in results
            results[key] = result
    return results


def cost(results):
    return sum(reply.usage.cost for reply in results.values())


def static_score(finished):
    """The right and the judged static rows of a command's summary."""
    static = finished.json["conditions"][0]["strict"]["static"]
    return static["correct"], static["n"]
