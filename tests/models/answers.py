"""A stand-in for a model that is right on most rows, so that figures have something to show."""

from hashlib import sha256

from nextstate.bytesized32.data.rules import load_game_rules
from nextstate.data.dataset import load_dataset
from nextstate.simulators.llm.examples import right_answer
from nextstate.simulators.llm.prompts import Prompter

WRONG = '{"modified": [], "removed": [1], "score": {}}'


def prompts_and_answers(data, games=None, limit=None):
    """Each row's prompt and true answer, for the default task, answer form and rules."""
    dataset, prompter = load_dataset(data, games, limit), Prompter()
    rules = load_game_rules(dataset.default_rules, dataset.games, {}, dataset.folder)
    for key in dataset.keys("full"):
        row = dataset.rows[key]
        prompt = prompter.prompt(row.query("full", "diff", rules[row.world]))
        yield prompt.text, right_answer(row, "full", "diff")


def mostly_right(pairs):
    """A `Stub`'s answer function. It is wrong on a quarter of these prompts, and on all others."""
    known = {_name(prompt): answer for prompt, answer in pairs if _name(prompt)[0] % 4}
    return lambda prompt: known.get(_name(prompt), WRONG)


def _name(prompt):
    return sha256(prompt.encode()).digest()
