import subprocess
import sys

import pytest

from nextstate.models.registry import open_model
from nextstate.simulators.options import SimulatorOptions
from nextstate.util.errors import NextstateError


@pytest.mark.parametrize(
    ("spec", "options", "words"),
    [
        ("opnai:x", {}, "Did you mean 'openai'"),
        ("openai:", {}, "Name a model"),
        ("openai:x", {"threads": 2}, "--threads is for hf:"),
        ("anthropic:x", {"ray": "auto"}, "--ray is for hf:"),
        ("hf:x", {"batch": True}, "--batch is for openai:"),
        ("hf:x", {"max_cost": 1}, "--max-cost is for openai:"),
        ("openai:x", {"batch": True, "tokens_per_minute": 5}, "does not go with --batch"),
        ("openai:x", {"concurrency": 0}, "--concurrency must be a whole number of at least 1"),
        ("openai:x", {"concurrency": 10**6}, "at most 1024"),
        ("openai:x", {"timeout": float("inf")}, "--timeout must be"),
        ("openai:x", {"max_cost": float("nan")}, "--max-cost must be"),
        ("openai:x", {"temperature": -1}, "--temperature must be"),
        ("openai:x", {"price": "1"}, "--price must be IN,OUT"),
        ("openai:x", {"price": "1,nan"}, "--price must be IN,OUT"),
        ("openai:x", {"price": "-1,2"}, "--price must be IN,OUT"),
        ("openai:x", {"max_cost": 5}, "price of x at .* is unknown"),
        ("openai:x", {"params": {"n": 5}}, "cannot set n"),
        ("openai:x", {"params": {"max_tokens": 5}}, "use --max-tokens"),
        ("openai:x", {"base_url": "localhost:8000"}, "must be a URL"),
        ("openai:x", {"base_url": "http://localhost:port"}, "must be a URL"),
        ("openai:x", {"base_url": "http://[::1"}, "must be a URL"),
        ("openai:x", {"base_url": ""}, "must be a URL"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused(spec, options, words):
    with pytest.raises(NextstateError, match=words) as raised:
        open_model(spec, SimulatorOptions(**options))
    assert raised.value.exit_status == 2


def test_a_model_name_may_hold_colons():
    assert open_model("openai:qwen3:8b", SimulatorOptions()).identity["model"] == "qwen3:8b"


def test_opening_a_model_loads_no_sdk():
    code = (
        "import sys; from nextstate.models.registry import *\n"
        "open_model('openai:x', ModelOptions()).identity\n"
        "assert not {'openai', 'anthropic', 'genai_prices', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
