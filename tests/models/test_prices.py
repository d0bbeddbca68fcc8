import genai_prices
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextstate.models.base import Usage
from nextstate.models.prices import listed_price, parse_price

OPENAI, ANTHROPIC = "https://api.openai.com/v1", "https://api.anthropic.com"


@pytest.mark.parametrize("context", [{}, {"processing": "batch"}])
@pytest.mark.parametrize("size", [5000, 200_000, 200_001])
@pytest.mark.parametrize(
    ("provider", "model", "url"),
    [
        ("openai", "gpt-4-0125-preview", OPENAI),
        ("openai", "gpt-4o-mini", OPENAI),
        ("anthropic", "claude-sonnet-4-5", ANTHROPIC),
    ],
)
def test_costs_agree_with_the_price_package(provider, model, url, size, context):
    usage = genai_prices.Usage(
        input_tokens=size, cache_read_tokens=3000, cache_write_tokens=900, output_tokens=700
    )
    theirs = genai_prices.calc_price(usage, model, provider_id=provider, price_context=context)
    price = listed_price(provider, model, url, context)
    assert price.cost(Usage(size, 3000, 700), 900) == pytest.approx(float(theirs.total_price))
    assert not price.caveat


def test_on_another_server_only_the_makers_own_models_have_a_price():
    local = "http://127.0.0.1:8000/v1"
    assert "list price" in listed_price("openai", "gpt-4o-mini", local, {}).caveat
    for model in ("llama3.2", "gpt-oss-120b", "Qwen/Qwen3-8B", "deepseek-r1"):
        assert listed_price("openai", model, local, {}) is None


def test_a_users_price_covers_anthropics_charge_for_cache_writes():
    usage = Usage(input_tokens=3 * 10**6, cached_tokens=10**6)
    assert parse_price("4,20,0.4", "anthropic").cost(usage, 10**6) == pytest.approx(4 + 0.4 + 5)
    assert parse_price("$4, $20", "openai").cost(usage) == pytest.approx(12)


@given(st.lists(st.integers(0, 150_000), min_size=5, max_size=5))
def test_no_usage_costs_more_than_the_bound(counts):
    plain, cached, written, made, slack = counts
    price = listed_price("anthropic", "claude-sonnet-4-5", ANTHROPIC, {})
    size = plain + cached + written
    assert price.cost(Usage(size, cached, made), written) <= price.most(size + slack, made) + 1e-12
