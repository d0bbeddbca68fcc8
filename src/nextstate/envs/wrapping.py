"""Finding the format of an environment's states, and the `CheckedWorld` that fits it."""

from collections.abc import Iterable

from nextstate.core.environment import Environment
from nextstate.core.formats.facts import look_like_facts
from nextstate.core.formats.registry import shape_name, unordered_keys
from nextstate.envs.checked import CheckedWorld, call_for_step, name_of
from nextstate.envs.text_worlds import HiddenStateWorld, TranscriptWorld
from nextstate.util.errors import NextstateError


def checked_world(
    environment: Environment,
    shape: str | None = None,
    unordered: Iterable[str] | None = None,
    spec: str = "",
    learned_unordered: Iterable[str] = (),
) -> CheckedWorld:
    """`shape` and `unordered` override the environment's.

    `learned_unordered` are the keys that a simulator was made with, which need not occur here.
    """
    name, variants = name_of(environment), environment.variants
    if not (variants is None or (isinstance(variants, int) and variants > 0)):
        raise NextstateError(f"{name}: `variants` must be None or a number above 0.")
    state = call_for_step(name, "start", environment.start, 0).state
    own = _keys(environment.unordered)
    keys = own if unordered is None else _keys(unordered)
    found = shape_name(shape or environment.shape or _guess(state), {*keys, *learned_unordered})
    if keys - own and not unordered_keys([found]):
        raise NextstateError(
            f"--unordered names keys of JSON states, and {name} is read as {found}. Leave it out."
        )
    wrapper = CheckedWorld
    if found == "text":
        wrapper = TranscriptWorld if state is None else HiddenStateWorld
    elif shape and state is None:
        raise NextstateError(f"{name} has only text, so its shape cannot be {shape}.")
    return wrapper(environment, found, keys - own, spec)


def _keys(names: Iterable[str]) -> set[str]:
    return set(names.split(",") if isinstance(names, str) else names) - {""}


def _guess(state: object) -> str:
    if state is None:
        return "text"
    if isinstance(state, list | tuple | set | frozenset) and look_like_facts(state):
        return "facts"
    return "json"
