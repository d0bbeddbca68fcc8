"""Asking a model for a game's rules, and telling whether its reply holds any."""

import re

from nextstate.bytesized32.engine import Game
from nextstate.bytesized32.rule_writing.source import game_source
from nextstate.core.answers.reasoning import split_reasoning
from nextstate.models.base import ENDINGS, Prompt, Reply
from nextstate.util.errors import NextstateError

_OPENING = """\
Below is the Python code of a text game, after the parts of the engine that it uses. Descriptions \
were taken out, and None stands in their place.

Someone must predict, without seeing this code, exactly how each step changes the game's state. \
They see a list of objects, each with a name, a uuid, a type, properties and the names of the \
objects that it contains. A step has three phases: the player's action, one tick of time, and \
scoring, which gives Progress(score, gameOver, gameWon).

"""
_CLOSING = " Be exact about property names, values and conditions. Answer in short sentences."
_QUESTIONS = {
    "objects": "What are the object rules of {name}? For each type of object ({types}), explain in "
    "plain English which properties it has and what it does on a tick, if anything.",
    "actions": "What are the action rules of {name}? For each command ({commands}), explain in "
    "plain English when it succeeds and what it then changes, creates or removes.",
    "scoring": "What are the score rules of {name}? Explain in plain English how the score is "
    "worked out after a step, when gameOver is true, and when gameWon is true.",
}
_TYPICAL_CHARS = {"objects": 2500, "actions": 2500, "scoring": 600}
_MOST_CHARS = 16_000

_APOLOGY = re.compile(
    r"\W*(?:I(?:\Wm| am) (?:sorry|afraid|unable|not able)|I (?:can\Wt|cannot|won\Wt|apologi[sz]e)"
    r"|Sorry|Unfortunately, I)\b",
    re.IGNORECASE,
)


class NoRules(NextstateError):
    """A reply that must not be saved as rules. The message is the reason."""


def rule_prompts(game: Game) -> dict[str, Prompt]:
    """A prompt for each field of `Rules`. The code comes first, for the sake of prefix caches."""
    # Small models answer a Markdown fence with more code.
    code = f"{_OPENING}<code>\n{game_source(game)}\n</code>\n\n"
    names = {
        "name": game.name,
        "types": ", ".join(dict.fromkeys(kind.type for kind in game.kinds)),
        "commands": "; ".join(dict.fromkeys(verb.syntax for verb in game.verbs)),
    }
    return {
        part: Prompt(
            (code, question.format(**names) + _CLOSING), None, _TYPICAL_CHARS[part], _MOST_CHARS
        )
        for part, question in _QUESTIONS.items()
    }


def rule_text(reply: Reply) -> str:
    """The rules in a reply, without any reasoning. Raises `NoRules` if it holds none."""
    if reply.ending != "complete":
        raise NoRules(ENDINGS[reply.ending])
    text, reasoning = split_reasoning(reply.text)
    if not (text := text.replace("\r\n", "\n").strip()):
        raise NoRules("no rules follow the reasoning" if reasoning else "the reply is empty")
    if _APOLOGY.match(text):  # Most servers mark a refusal in words as an ordinary reply.
        raise NoRules(ENDINGS["refused"])
    return text
