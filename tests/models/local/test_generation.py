"""The constraint must never forbid a right answer: that would lower a model's score unseen."""

import pytest

from nextstate.data.dataset import load_dataset
from nextstate.models.local.generation import generations
from nextstate.models.local.loading import encode, load
from nextstate.models.local.settings import Settings
from nextstate.models.local.source import locate
from nextstate.simulators.llm.examples import right_answer
from nextstate.simulators.llm.prompts import Prompter
from tests.models.local.support import save_tiny_model

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = save_tiny_model(tmp_path_factory.mktemp("tiny"), max_position_embeddings=20_000)
    return load(locate(str(folder), "main"), Settings())


@pytest.fixture(scope="module")
def sample(shared):
    return load_dataset(shared / "bytesized32-sp", limit=8)


@pytest.mark.parametrize("form", ["diff", "state"])
@pytest.mark.parametrize("task", ["full", "action", "score"])
def test_the_right_answer_can_be_given_within_the_limits(model, sample, task, form):
    prompter = Prompter()
    for key in sample.keys(task):
        row = sample.rows[key]
        (answer,) = generations(model, Settings(), [prompter.prompt(row.query(task, form))])
        right = right_answer(row, task, form)
        for token in encode(model.chat.tokenizer, right):
            assert answer.ending is None
            assert answer.allowed().flags[token], (
                key,
                model.chat.tokenizer.decode(answer.tokens[-10:]),
            )
            answer.add(token)
        assert (answer.reply().text, answer.ending) == (right, "complete")
