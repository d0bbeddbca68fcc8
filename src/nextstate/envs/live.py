"""What all worlds around an `Environment` share: its failures become errors that name it."""

from collections.abc import Callable, Iterable
from threading import RLock

from nextstate.core.environment import Environment
from nextstate.core.formats.registry import shape_name, unordered_keys
from nextstate.core.formats.text import Turns, turn
from nextstate.core.json_values import Json
from nextstate.core.rules import Rules
from nextstate.core.step import Step
from nextstate.envs.world import World
from nextstate.util.errors import NextstateError, WorldError, failure_in
from nextstate.util.generic import T


def name_of(environment: Environment) -> str:
    return str(environment.name or type(environment).__name__.lower())


def call_method(name: str, what: str, method: Callable[..., T], *arguments: object) -> T:
    """Call a method of the environment `name`, and report its failure as a `WorldError`."""
    try:
        return method(*arguments)
    except NextstateError:
        raise
    except Exception as error:
        raise WorldError(failure_in(f"{name} failed in {what}", error)) from error


def call_for_step(name: str, what: str, method: Callable[..., object], *arguments: object) -> Step:
    """The same, for a method that must return a `Step`."""
    step = call_method(name, what, method, *arguments)
    if not isinstance(step, Step):
        kind = type(step).__name__
        raise NextstateError(f"{name} returned {kind} for {what}, not a nextstate.Step.")
    return step


def check_variants(environment: Environment) -> None:
    variants = environment.variants
    if not (variants is None or (isinstance(variants, int) and variants > 0)):
        name = name_of(environment)
        raise NextstateError(f"{name}: `variants` must be None or a number above 0.")


def close(environment: Environment) -> None:
    call_method(name_of(environment), "close", environment.close)


def shape_of(
    environment: Environment, kind: str, unordered: Iterable[str] | None, learned: Iterable[str]
) -> tuple[str, set[str]]:
    """The shape, and the keys of `--unordered` that the environment does not name itself.

    `learned` are the keys that a simulator was made with, which need not occur here.
    """
    own = _key_set(environment.unordered)
    keys = own if unordered is None else _key_set(unordered)
    shape = shape_name(kind, {*keys, *learned})
    if keys - own and not unordered_keys([shape]):
        raise NextstateError(
            f"--unordered names keys of JSON states, and {name_of(environment)} is read as "
            f"{shape}. Leave it out."
        )
    return shape, keys - own


def _key_set(names: Iterable[str]) -> set[str]:
    return set(names.split(",") if isinstance(names, str) else names) - {""}


def transcript(before: Step | None, action: Json, step: Step) -> Turns:
    """The state of a world that shows only its replies. No step is `before` the start."""
    if before is None:
        return [{"observation": step.observation}]
    return [*before.state, turn(action, step.observation, bool(step.error))]


class LiveWorld(World):
    """The base of `CheckedWorld` and `ToolWorld`."""

    def __init__(self, environment: Environment) -> None:
        self.environment, self.name = environment, name_of(environment)
        self.rules = Rules(actions=str(environment.rules)) if environment.rules else None
        self.source, self.variants = environment.source, environment.variants
        self._lock = RLock()

    def close(self) -> None:
        close(self.environment)

    def _checked(self, step: Step, copy: Callable[[Step], Step]) -> Step:
        """A `copy` of the environment's step, which raises `TypeError` or `ValueError` if bad."""
        try:
            if not isinstance(step.task_text, str):
                raise ValueError(f"`task_text` must be text, not {step.task_text!r:.40}")
            return copy(step)
        except (TypeError, ValueError) as error:
            raise WorldError(f"{self.name} gives a state that cannot be used: {error}.") from None
