"""Environments for TRL, read in the way that its trainer reads them."""

import inspect
import json
import re
import runpy
from dataclasses import dataclass
from decimal import Decimal

import pytest
from transformers.utils import get_json_schema

import nextstate
from nextstate import NextstateError, Step
from tests.agents.till import EXAMPLES, LOG, Till, call, simulator


def tools_of(environment):
    names = [name for name, _ in inspect.getmembers(type(environment), inspect.isfunction)]
    public = [n for n in names if n not in ("reset", "get_reward") and not n.startswith("_")]
    return {getattr(environment, name).__name__: getattr(environment, name) for name in public}


def echoing(*tools):
    world = Till()
    world.tools = list(tools)

    def echo(query):
        return Step(query.state, observation=json.dumps(query.action))

    return nextstate.environment_factory(echo, world=world)


def test_rollouts_stay_apart_and_take_no_real_step():
    world = Till()
    with nextstate.environment_factory(simulator, world=world) as factory:
        one, other = factory(), factory()
        assert [row["variant"] for row in factory.rows()] == [0, 1, 2]
        assert one.reset(**factory.rows()[2]) == other.reset(variant=2) == "Get to 10."
        assert (one.pay(amount=8), other.pay(amount=1)) == ("cash 10", "cash 3")
        assert (one.get_reward(), other.get_reward()) == (1, 0)
        assert (one.won, other.state["cash"]) == (True, 3)
        one.reset(variant=0)
        assert one.count() == "cash 0"
        assert tools_of(one).keys() == {"pay", "count"}
    assert world.calls == []
    with pytest.raises(NextstateError, match="No episode is open"):
        one.count()


def test_a_row_must_name_its_variant():
    with nextstate.environment_factory(simulator, world=Till(), reward=False) as factory:
        assert not hasattr(factory(), "get_reward")
        with pytest.raises(NextstateError, match="column `variant`"):
            factory().reset(prompt=[])


def test_a_log_gives_a_state_and_no_win():
    with nextstate.environment_factory(simulator, data=LOG) as factory:
        environment = factory()
        environment.reset(variant=1)
        assert (environment.pay(amount=2), environment.state) == ("cash 32", {"cash": 32})
        assert not hasattr(environment, "get_reward")
        with pytest.raises(NextstateError, match="does not say"):
            _ = environment.won


def test_a_failure_of_the_real_world_is_no_lost_episode():
    class Broken(Till):
        def step(self, at, action):
            raise ConnectionError("the pin is hidden")

    with nextstate.environment_factory("oracle", world=Broken()) as factory:
        environment = factory()
        environment.reset(variant=0)
        assert environment.pay(amount=1) == "Error: the tool is not available."
        with pytest.raises(NextstateError, match="the pin is hidden"):
            environment.get_reward()


def test_any_name_of_a_tool_works():
    names = ["reset", "get_reward", "state", "won", "variant", "_call", "__init__", "a-b.c", "if"]
    with echoing(*({"name": name} for name in names)) as factory:
        environment = factory()
        assert environment.reset(variant=0) == "Get to 10."
        tools = tools_of(environment)
        assert sorted(tools) == sorted(names)
        for name, tool in tools.items():
            assert get_json_schema(tool)["function"]["name"] == name
            assert json.loads(tool()) == call(name)
        assert (environment.get_reward(), environment.state["cash"]) == (0, 0)


def test_arguments_are_renamed_only_where_python_needs_it():
    shown = {"from_": "from", "a_b_": "a-b", "a_b": "a_b", "self_": "self", "_2": "2", "é_1": "é_1"}
    schema = {"properties": {name: {} for name in shown.values()}}
    with echoing({"name": "send", "inputSchema": schema}) as factory:
        environment = factory()
        environment.reset(variant=0)
        found = get_json_schema(environment.send)["function"]["parameters"]["properties"]
        assert list(found) == list(shown)
        assert json.loads(environment.send(**shown))["arguments"] == {n: n for n in shown.values()}


def test_the_model_is_shown_the_whole_schema_and_none_of_it_is_run():
    properties = {
        "size": {"type": "string", "enum": ["1/0", "big"], "description": "How big.\nkind: x"},
        "tags": {"type": "array", "items": {"type": "string"}},
        "box": {"type": "object", "properties": {"n": {"type": "integer"}}},
        "odd": {"type": "1/0", "description": "(choices: a)"},
    }
    schema = {"properties": properties, "required": ["size"]}
    tool = {"name": "pack", "description": 'Pack """.\n\nReturns: a box', "inputSchema": schema}
    with echoing(tool) as factory:
        found = get_json_schema(factory().pack)["function"]
    assert found["description"] == 'Pack """. Returns - a box'
    assert found["parameters"]["required"] == ["size"]
    size, tags, box, odd = found["parameters"]["properties"].values()
    assert size == properties["size"] | {"description": "How big. kind: x"}
    assert tags == properties["tags"] | {"description": "tags"}
    assert json.loads(box["description"]) == {"properties": {"n": {"type": "integer"}}}
    assert "enum" not in odd


@pytest.mark.slow
def test_a_step_of_grpo_calls_tools_and_is_rewarded(tmp_path):
    """Two added tokens are each a whole call, and a bias makes the random network write one."""
    from transformers import AutoTokenizer
    from trl.chat_template_utils import qwen2_5_chat_template

    from tests.models.local.support import save_tiny_model

    model = save_tiny_model(tmp_path / "tiny", vocab_size=49154, initializer_range=0.02)
    tokenizer = AutoTokenizer.from_pretrained(model)
    calls = [call("place_order", customer_id=1, sku="mug", quantity=n) for n in (2, 999)]
    texts = [f"<tool_call>\n{json.dumps(each)}\n</tool_call>" for each in calls]
    tokenizer.add_tokens(texts)
    tokenizer.chat_template = qwen2_5_chat_template
    tokenizer.save_pretrained(model)
    ids = tokenizer.convert_tokens_to_ids(texts)
    bias = [[[n], 30.0] for n in ids] + [[[n, tokenizer.eos_token_id], 90.0] for n in ids]

    trainer = runpy.run_path(str(EXAMPLES / "train_agent.py"))["train"](
        str(model),
        "oracle",
        str(tmp_path / "out"),
        max_steps=1,
        logging_steps=1,
        per_device_train_batch_size=4,
        num_generations=4,
        shuffle_dataset=False,
        max_tool_calling_iterations=1,
        generation_kwargs={"sequence_bias": bias},
        use_cpu=True,
        bf16=False,
        report_to="none",
    )
    logged = {key: value for entry in trainer.state.log_history for key, value in entry.items()}
    assert (logged["tools/call_frequency"], logged["tools/failure_frequency"]) == (1, 0)
    assert 0 < logged["rewards/ToolEnvironment/mean"] < 1
    assert logged["grad_norm"] > 0


class Hidden(nextstate.Environment):
    disposable, tools = True, ({"name": "pay"}, {"name": "wait"})

    def start(self, variant):
        self.paid = False
        return Step(None)

    def step(self, at, call):
        self.paid |= call["name"] == "pay"
        return Step(None, observation="ok")

    def won(self, at):
        return self.paid


def test_without_a_state_each_real_rollout_gets_its_own_reward():
    with nextstate.environment_factory("oracle", world=Hidden) as factory:
        idle, busy = factory(), factory()
        idle.reset(variant=0)
        busy.reset(variant=0)
        assert (idle.wait(), busy.pay()) == ("ok", "ok")
        assert [each.get_reward() for each in (idle, busy, idle)] == [0, 1, 0]


def test_without_a_state_a_simulator_is_not_rewarded_with_0_for_ever():
    with pytest.raises(NextstateError, match="cannot judge a simulator's episode"):
        nextstate.environment_factory(lambda query: "ok", world=Hidden)
    nextstate.environment_factory(lambda query: "ok", world=Hidden, reward=False).close()


class Kept(Till):
    """Its cash is also in `self`, where no simulator's step changes it."""

    def start(self, variant):
        self.cash = variant
        return super().start(variant)

    def step(self, at, action):
        after = super().step(at, action)
        self.cash = after.state["cash"]
        return after

    def won(self, at):
        return self.cash == 10


class ThroughOthers(Till):
    @property
    def paid(self):
        return sum(each["arguments"]["amount"] for each in self.calls)

    def is_full(self):
        return self.paid == 10

    def won(self, at):
        return super().won(at) or self.is_full()


class OnlyLater(Kept):
    def won(self, at):
        return at.state["cash"] > 5 and self.cash == 10


def counted(method):
    return lambda *arguments: method(*arguments)


class KeptByClosure(Till):
    cash = 0

    @counted
    def step(self, at, action):
        def keep(after):
            self.cash = after.state["cash"]
            return after

        return keep(super().step(at, action))

    def won(self, at):
        return self.cash == 10


class KeptBySetter(Kept):
    _cash = 0
    cash = property()

    @cash.setter
    def cash(self, value):
        self._cash = value

    def won(self, at):
        return self._cash == 10


class KeptInTuple(Till):
    def __init__(self):
        super().__init__()
        self.books = (self.calls,)

    def won(self, at):
        return bool(self.books[0])


@dataclass
class ParsedGoal(Till):
    def __post_init__(self):
        super().__init__()
        self.number, self.fee = re.compile(r"\d+"), Decimal(0)

    def won(self, at):
        return at.state["cash"] == int(self.number.search(at.task_text)[0]) + self.fee


class FixedGoal(Till):
    step_size = 2

    def __init__(self):
        super().__init__()
        self.goal = 5

    def won(self, at):
        return at.state["cash"] == self.goal * self.step_size


class GoalTable(Till):
    overlaps = True

    def __init__(self):
        super().__init__()
        self.goals = {"Get to 10.": 10}

    def won(self, at):
        return at.state["cash"] == self.goals[at.task_text]


def reward_for_paying_ten(answers, world):
    with nextstate.environment_factory(answers, world=world) as factory:
        one, other = factory(), factory()
        one.reset(variant=0)
        one.pay(amount=10)
        other.reset(variant=1)
        return one.get_reward(), other.get_reward()


@pytest.mark.parametrize("answers", [simulator, "oracle"])
@pytest.mark.parametrize(
    ("world", "name"),
    [
        (Kept, "cash"),
        (ThroughOthers, "calls"),
        (OnlyLater, "cash"),
        (KeptByClosure, "cash"),
        (KeptBySetter, "_cash"),
        (KeptInTuple, "books"),
    ],
)
def test_a_won_that_reads_self_gives_no_wrong_reward(answers, world, name):
    with pytest.raises(NextstateError, match=f"reads `self.{name}`"):
        reward_for_paying_ten(answers, world())


def test_such_a_won_is_refused_before_any_rollout_unless_it_gives_no_reward():
    with pytest.raises(NextstateError, match=r"reads `self\.cash`"):
        nextstate.environment_factory(simulator, world=Kept())
    with nextstate.environment_factory(simulator, world=Kept(), reward=False) as factory:
        (environment := factory()).reset(variant=0)
        assert environment.pay(amount=10) == "cash 10"


@pytest.mark.parametrize("answers", [simulator, "oracle"])
@pytest.mark.parametrize("world", [FixedGoal, GoalTable, ParsedGoal])
def test_a_won_may_read_constants(answers, world):
    assert reward_for_paying_ten(answers, world()) == (1, 0)


def test_gymnasium_refuses_such_a_won_only_for_a_simulator():
    from nextstate.gym import GameEnv

    with GameEnv(world=Kept(), variant=0) as real:
        real.reset()
        assert real.step(call("pay", amount=10))[-1]["won"]
    simulated = GameEnv(world=Kept(), simulator=simulator)
    with simulated, pytest.raises(NextstateError, match=r"reads `self\.cash`"):
        simulated.reset()
