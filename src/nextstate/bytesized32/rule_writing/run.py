"""A model writes games' rules into a folder that `--rules` takes, which is also its run folder."""

import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from nextstate.bytesized32.engine import Game
from nextstate.bytesized32.rule_writing.source import game_source
from nextstate.core.answers.reasoning import split_reasoning
from nextstate.data.rules import FILES, read_texts, write_parts
from nextstate.evaluate.runs.journal import Journal, read_journal
from nextstate.evaluate.runs.summary import last_lines, left_to_resume
from nextstate.evaluate.runs.work import DryRun, Work
from nextstate.models.base import ENDINGS, Prompt, Reply, Usage
from nextstate.models.ledger import restore, spent
from nextstate.models.model import Model
from nextstate.util.display.result import Result
from nextstate.util.errors import NextstateError, Unanswered
from nextstate.util.files import digest

REPLIES_FILE = "replies.jsonl"

_Key = tuple[str, str, str]
"""A game, a field of `Rules`, and the hash of the prompt."""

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


class _StoredReply(Struct, frozen=True):
    game: str
    part: str
    prompt: str
    reply: Reply


class Unusable(Struct, frozen=True):
    """A final reply that holds no rules."""

    game: str
    part: str
    reason: str


class Written(Result, frozen=True):
    """Of those asked for, `games` have rules and `lacking` do not. `usage` is the folder's."""

    folder: str
    games: list[str]
    lacking: list[str]
    faults: list[Unusable]
    unanswered: int
    usage: Usage
    stopped: str | None

    def unfinished(self) -> str | None:
        return left_to_resume(self.stopped, "Texts unwritten", self.unanswered)

    def passed(self) -> bool:
        return not self.lacking

    def blocks(self) -> Iterator[str]:
        yield from (
            f"{each.game}, {each.part}: not saved, as {each.reason}." for each in self.faults
        )
        asked = len(self.games) + len(self.lacking)
        yield f"Games with rules in {self.folder}: {len(self.games)} of {asked}."
        yield from last_lines(self.usage, None)
        if any(reply.reason == ENDINGS["cut_off"] for reply in self.faults):
            yield (
                "The same command with a higher --max-tokens asks again for those alone. If "
                f"{REPLIES_FILE} shows the model repeating itself, try --temperature 0.7."
            )


class RuleRun(Work[_Key, Reply, Written]):
    """A model and some games, ready to run. A folder can be given more games later."""

    kind = "rule set"
    journal = REPLIES_FILE

    def __init__(self, name: str, model: Model, games: Iterable[Game]) -> None:
        self.name = name
        self._model = model
        self.prompts: dict[_Key, Prompt] = {
            (game.name, part, digest(prompt.text)): prompt
            for game in games
            for part, prompt in rule_prompts(game).items()
        }
        self.total = len(self.prompts)
        self._unusable: dict[_Key, Unusable] = {}
        self._answered = 0

    @property
    def settings(self) -> dict[str, object]:
        # The token limit cannot change a whole reply, and a higher one fixes those cut off.
        return {"simulator": self.name, "model": self._model.identity | {"max_tokens": None}}

    def about(self) -> dict[str, str]:
        return {"simulator": self.name}

    def begin(self, folder: Path) -> None:
        """A broken file is refused before any money is spent."""
        self._saved = {
            (game, part): text
            for part, name in FILES.items()
            if (folder / name).exists()
            for game, text in read_texts(folder / name).items()
        }

    def read(self, folder: Path | None) -> int:
        """Unusable replies count as missing. With the same limit, the ledger repeats them free."""
        self._lines = list(_lines(folder)) if folder else []
        good = _good_texts(self._lines)
        self._left = {key: prompt for key, prompt in self.prompts.items() if key not in good}
        return len(self._left)

    def estimate(self, show_prompt: bool) -> DryRun:
        prompt = next(iter(self.prompts.values())).text if show_prompt else None
        estimate = self._model.estimate(self._left.values())
        return DryRun.of("Texts to write, three a game", estimate, prompt)

    def results(self, folder: Path) -> Generator[tuple[_Key, Reply | Unanswered], None, None]:
        restore(folder, sum((line.reply.usage for line in self._lines), Usage()))
        self._model.attach(folder)
        try:
            yield from self._model.complete_all(self._left.items())
        except NextstateError:
            self._save(folder)
            raise

    def keep(self, journal: Journal, key: _Key, result: Reply) -> None:
        game, part, prompt = key
        known = ((line.prompt, line.reply.text, line.reply.ending) for line in self._lines)
        if (prompt, result.text, result.ending) not in known:
            journal.append(_StoredReply(game, part, prompt, result))
        self._answered += 1
        try:
            rule_text(result)
        except NoRules as error:
            self._unusable[key] = Unusable(game, part, str(error))

    def summary(self, folder: Path, stopped: str | None) -> Written:
        complete = self._save(folder)
        games = list(dict.fromkeys(game for game, _, _ in self.prompts))
        return Written(
            folder=str(folder),
            games=[game for game in games if game in complete],
            lacking=[game for game in games if game not in complete],
            faults=[self._unusable[key] for key in self._left if key in self._unusable],
            unanswered=len(self._left) - self._answered,
            usage=spent(folder),
            stopped=stopped,
        )

    def _save(self, folder: Path) -> set[str]:
        """Other games' rules stay, and so does any text that the user has edited."""
        saved, good = self._saved, _good_texts(_lines(folder))
        unedited = {(game, part, text) for (game, part, _), text in good.items()}
        texts = dict(saved)
        for key in self.prompts:
            place = key[:2]
            if place not in saved or (*place, saved[place]) in unedited:
                texts.pop(place, None)  # It may describe an older version of the game.
                if key in good:
                    texts[place] = good[key]
        parts: dict[str, dict[str, str]] = {part: {} for part in FILES}
        for (game, part), text in sorted(texts.items()):
            parts[part][game] = text
        write_parts(folder, parts)
        return {game for game, _ in texts if all(game in found for found in parts.values())}


def _lines(folder: Path) -> Iterator[_StoredReply]:
    return read_journal(folder / REPLIES_FILE, _StoredReply)


def _good_texts(lines: Iterable[_StoredReply]) -> dict[_Key, str]:
    texts = {}
    for line in lines:
        with suppress(NoRules):
            texts[line.game, line.part, line.prompt] = rule_text(line.reply)
    return texts
