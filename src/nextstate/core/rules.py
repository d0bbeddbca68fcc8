"""A world's rules, in prose."""

from msgspec import Struct


class Rules(Struct, frozen=True):
    """A game's rules have three parts. Those of any other world are one text, under `actions`."""

    objects: str = ""
    actions: str = ""
    scoring: str = ""

    def __str__(self) -> str:
        if not (self.objects or self.scoring):
            return self.actions
        return f"Objects\n{self.objects}\n\nActions\n{self.actions}\n\nScoring\n{self.scoring}"
