"""What a run would take, worked out without sending anything."""

from collections.abc import Callable, Iterable
from functools import lru_cache

from nextstate.models.base import Estimate, Prompt, Usage
from nextstate.models.prices import Price

CHARS_PER_TOKEN = 3.6


def rough_tokens(chars: int) -> int:
    """About how many tokens this much of our prompts or answers makes."""
    return round(chars / CHARS_PER_TOKEN)


def estimate(
    prompts: Iterable[tuple[Prompt, bool]],
    count_tokens: Callable[[str], int],
    price: Price | None,
    max_tokens: int | None,
    shortest_cached_prefix: int | None,
) -> Estimate:
    """Each prompt comes with whether it needs a request. A prefix is cached from its second use."""
    count = lru_cache(maxsize=256)(count_tokens)
    seen: set[int] = set()
    total = Usage(cost=0.0 if price else None)
    uncached = 0.0
    asked = requests = without_savings = 0
    for prompt, is_new in prompts:
        sizes = [count(part) for part in prompt.parts]
        asked += 1
        without_savings += sum(sizes)
        if not is_new:
            continue
        cached = shared = 0
        for end in range(1, len(sizes)):
            size = sum(sizes[:end])
            if shortest_cached_prefix and size >= shortest_cached_prefix:
                prefix = hash(prompt.parts[:end])
                if prefix in seen:
                    cached = size
                shared = size
                seen.add(prefix)
        answer = rough_tokens(prompt.answer_chars)
        usage = Usage(sum(sizes), cached, min(answer, max_tokens or answer))
        requests += 1
        total += usage
        if price:
            total += Usage(cost=price.cost(usage, shared - cached))
            uncached += price.cost(Usage(sum(sizes), 0, usage.output_tokens))
    return Estimate(asked, requests, total, without_savings, uncached if price else None)
