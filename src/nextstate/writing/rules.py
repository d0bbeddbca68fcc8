"""A model writes games' rules into a folder that `--rules` takes, which is also its run folder."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from nextstate.data.rules import FILES, read_texts, write_parts
from nextstate.engine import Game
from nextstate.files import digest
from nextstate.models.base import Estimate, Model, Prompt, Reply, Usage
from nextstate.models.ledger import restore, spent
from nextstate.runs.folder import MANIFEST_FILE, check_manifest, open_folder
from nextstate.runs.journal import Journal, read_journal
from nextstate.runs.work import record_results
from nextstate.terminal import progress_bar
from nextstate.writing.rule_prompts import NoRules, rule_prompts, rule_text

KIND = "rule set"
REPLIES_FILE = "replies.jsonl"

_Key = tuple[str, str, str]
"""A game, a field of `Rules`, and the hash of the prompt."""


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


class Written(Struct, frozen=True):
    """Of those asked for, `games` have rules and `lacking` do not. `usage` is the folder's."""

    folder: str
    games: list[str]
    lacking: list[str]
    faults: list[Unusable]
    unanswered: int
    usage: Usage
    stopped: str | None


class RuleRun:
    """A model and some games, ready to run. A folder can be given more games later."""

    def __init__(self, name: str, model: Model, games: Iterable[Game]) -> None:
        self._name, self._model = name, model
        self.prompts: dict[_Key, Prompt] = {
            (game.name, part, digest(prompt.text)): prompt
            for game in games
            for part, prompt in rule_prompts(game).items()
        }

    def estimate(self, folder: Path) -> Estimate:
        """What a run into this folder would take. The folder is only read, if it exists."""
        if (folder / MANIFEST_FILE).exists():
            check_manifest(folder, KIND, self._settings())
        return self._model.estimate(self._pending(folder).values())

    def execute(self, folder: Path, *, progress: bool = True) -> Written:
        """Ask for the texts that the folder lacks, and save those that hold rules."""
        with open_folder(folder, KIND, self._settings(), {"simulator": self._name}):
            saved = _saved_texts(folder)  # A broken file is refused before any money is spent.
            pending = self._pending(folder)
            replies: dict[_Key, Reply] = {}
            try:
                stopped = self._ask(folder, pending, replies, progress) if pending else None
            finally:
                complete = self._save(folder, saved)
            games = list(dict.fromkeys(game for game, _, _ in self.prompts))
            return Written(
                folder=str(folder),
                games=[game for game in games if game in complete],
                lacking=[game for game in games if game not in complete],
                faults=list(_faults((key, replies[key]) for key in pending if key in replies)),
                unanswered=len(pending) - len(replies),
                usage=spent(folder),
                stopped=stopped,
            )

    def _settings(self) -> dict[str, Any]:
        # The token limit cannot change a whole reply, and a higher one mends those cut off.
        return {"simulator": self._name, "model": self._model.identity | {"max_tokens": None}}

    def _pending(self, folder: Path) -> dict[_Key, Prompt]:
        """Faults are among them: under the same limit, the ledger repeats those for nothing."""
        good = _good_texts(folder)
        return {key: prompt for key, prompt in self.prompts.items() if key not in good}

    def _ask(
        self, folder: Path, pending: dict[_Key, Prompt], replies: dict[_Key, Reply], show: bool
    ) -> str | None:
        restore(folder, sum((line.reply.usage for line in _lines(folder)), Usage()))
        self._model.attach(folder)
        known = {(line.prompt, line.reply.text, line.reply.ending) for line in _lines(folder)}

        def keep(journal: Journal, key: _Key, reply: Reply) -> None:
            if (key[2], reply.text, reply.ending) not in known:
                journal.append(_StoredReply(*key, reply))
            replies[key] = reply

        total = len(self.prompts)
        with progress_bar(self._name, total, total - len(pending), show=show) as advance:
            results = self._model.complete_all(pending.items())
            return record_results(folder / REPLIES_FILE, results, keep, advance)

    def _save(self, folder: Path, saved: dict[tuple[str, str], str]) -> set[str]:
        """Other games' rules stay, and so does any text that the user has edited."""
        good = _good_texts(folder)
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


def _good_texts(folder: Path) -> dict[_Key, str]:
    texts = {}
    for line in _lines(folder):
        with suppress(NoRules):
            texts[line.game, line.part, line.prompt] = rule_text(line.reply)
    return texts


def _saved_texts(folder: Path) -> dict[tuple[str, str], str]:
    return {
        (game, part): text
        for part, name in FILES.items()
        if (folder / name).exists()
        for game, text in read_texts(folder / name).items()
    }


def _faults(replies: Iterable[tuple[_Key, Reply]]) -> Iterator[Unusable]:
    for (game, part, _), reply in replies:
        try:
            rule_text(reply)
        except NoRules as error:
            yield Unusable(game, part, str(error))
