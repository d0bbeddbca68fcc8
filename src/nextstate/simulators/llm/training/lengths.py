"""How long lines for training are. A trainer cuts a long one from its end, where the answer is."""

from collections.abc import Iterator, Sequence
from statistics import median_low

from msgspec import Struct

LIMITS = 1024, 2048, 4096, 8192
"""Common values of a trainer's `max_length`. The first is TRL's default."""


class Lengths(Struct, frozen=True):
    """Tokens of a prompt with its answer. Without a `tokenizer`, they are estimated."""

    tokenizer: str | None
    median: int
    longest: int
    over: dict[int, int]
    """How many lines pass each common limit."""

    @classmethod
    def of(cls, tokenizer: str | None, counts: Sequence[int]) -> "Lengths":
        over = {limit: sum(count > limit for count in counts) for limit in LIMITS}
        return cls(tokenizer, median_low(counts), max(counts), over)

    def in_words(self) -> str:
        how = f"by {self.tokenizer}" if self.tokenizer else "estimated (see --tokenizer)"
        return f"Tokens a line, {how}: median {self.median:,}, longest {self.longest:,}."

    def warnings(self) -> Iterator[str]:
        if passed := [f"{n:,} over {limit:,}" for limit, n in self.over.items() if n]:
            yield (
                f"Lines with more tokens than a common limit: {', '.join(passed)}. A trainer cuts "
                f"their answers off, TRL by default at {LIMITS[0]:,}. Raise its max_length. The "
                "shortest prompts are those of --template compact with --rules none."
            )
