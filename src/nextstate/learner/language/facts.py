"""Between the text of a fact and its relation and names."""

from collections.abc import Iterable
from functools import lru_cache

from nextstate.core.formats.facts import normalize_fact
from nextstate.learner.language.scene import Names


@lru_cache(maxsize=2**17)
def parse_fact(text: str) -> tuple[str, Names]:
    """A relation and its names. The relation of `(on a b)` is `(on`, and that of `on` is `=on`."""
    fact = normalize_fact(text)
    if fact.startswith("(") and fact.endswith(")") and (words := fact[1:-1].split()):
        return f"({words[0]}", tuple(words[1:])
    relation, bracket, rest = fact.partition("(")
    if not (relation and bracket and rest.endswith(")")) or relation[0] == "=":
        return f"={fact}", ()
    return relation, tuple(rest[:-1].split(", ")) if rest[:-1] else ()


def spell_fact(relation: str, names: Iterable[str]) -> str:
    """The reverse of `parse_fact`."""
    if relation.startswith("("):
        return " ".join((relation, *names)) + ")"
    return relation[1:] if relation.startswith("=") else f"{relation}({', '.join(names)})"
