"""Checking the keys of `--unordered` against the states that a live world has shown."""

from collections.abc import Iterator
from difflib import get_close_matches

from nextstate.core.step import Step
from nextstate.envs.checked import CheckedWorld
from nextstate.util.errors import NextstateError


def check_unordered(world: CheckedWorld, steps: list[Step], *, played: bool) -> None:
    """Refuse a key that the states lack, unless the environment itself declares it.

    If the world was not `played`, a later state may bring the key. Then it is refused only if it
    looks like a misspelling.
    """
    if not world.undeclared_keys:
        return
    entries = [entry for step in steps for entry in _entries(step.state)]
    lists = {key for key, value in entries if isinstance(value, list)}
    for key in sorted(world.undeclared_keys - {key for key, _ in entries}):
        close = get_close_matches(key, lists - world.undeclared_keys, n=1)
        if not (close or played):
            continue
        if close:
            hint = f"Did you mean {close[0]!r}?"
        else:
            hint = f"Keys with lists: {', '.join(sorted(lists)) or 'none'}."
        raise NextstateError(
            f"--unordered: no state that {world.name} has shown has the key {key!r}. {hint} "
            "If the key comes later in an episode, name it in the Environment's `unordered`."
        )


def _entries(value: object) -> Iterator[tuple[str, object]]:
    """Each key with its value, however deep."""
    if isinstance(value, dict):
        yield from value.items()
        value = list(value.values())
    if isinstance(value, list):
        for part in value:
            yield from _entries(part)
