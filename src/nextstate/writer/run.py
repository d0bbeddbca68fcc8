"""A writing run: round after round, ask for each world's program and try it."""

from collections import Counter
from collections.abc import Callable, Generator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path

from msgspec import structs

from nextstate.data.dataset import Dataset
from nextstate.data.exclusion import Exclusion
from nextstate.evaluate.runs.journal import Journal
from nextstate.evaluate.runs.work import DryRun, Work
from nextstate.learner.record import TrainingRecord
from nextstate.models.base import Prompt, Reply, Usage
from nextstate.models.ledger import restore
from nextstate.models.model import Model
from nextstate.simulators.conventions import check_programmable
from nextstate.simulators.program import (
    TRAINING_FILE,
    TRAINING_FORMAT,
    ProgramSimulator,
    Training,
    program_file,
    run_folder,
)
from nextstate.simulators.sandbox.host import Program
from nextstate.util.errors import NextstateError, Unanswered
from nextstate.util.files import digest, read_text, to_json, write_bytes
from nextstate.util.parallel import rare_collection
from nextstate.writer import texts
from nextstate.writer.prompts import ProgramPrompter
from nextstate.writer.split import MOST_READ, TrainingSplit, split_rows
from nextstate.writer.stored import (
    KIND,
    ROUNDS_FILE,
    Round,
    WritingAbout,
    WritingSummary,
    best_of,
    read_rounds,
    writing_summary,
)
from nextstate.writer.trial import count_right, score_round

_Key = tuple[str, int]
"""A world and a round."""


class WritingRun(Work[_Key, Round, WritingSummary]):
    """`out` is a .py file, or a folder. More `rounds` go on from where fewer ended.

    `start` has programs to go on from, which are tried as a round 0 that costs nothing.
    """

    kind, journal = KIND, ROUNDS_FILE

    @rare_collection()
    def __init__(
        self,
        name: str,
        model: Model,
        dataset: Dataset,
        *,
        out: Path,
        rules: str,
        shots: int | None,
        rounds: int,
        kept_out: Callable[[str, str], Exclusion],
        start: ProgramSimulator | None = None,
    ) -> None:
        self.name = name
        self._model = model
        self._dataset = dataset
        self._out = out
        self._rules = rules
        self._rounds = rounds
        games = dataset.games
        self.total = rounds * len(games)
        if out.suffix == ".py" and len(games) > 1:
            raise NextstateError(
                f"{dataset.name} has {len(games)} worlds, and each gets its own program. Give "
                "--out a folder, or choose one with --games."
            )
        self._files = {g: out if out.suffix == ".py" else program_file(out, g) for g in games}
        self._book = dataset.rule_book(rules, needed=True)
        self._splits: dict[str, TrainingSplit] = {}
        self._prompters: dict[str, ProgramPrompter] = {}
        self._start = start
        self._starts: dict[str, Round] = {}
        for game in games:
            shape = dataset.rows.shape(game)
            check_programmable(game, shape, dataset.judging.get(game))
            if shots == 0 and not self._book[game]:
                raise NextstateError("With --shots 0 the model sees only prose: give it --rules.")
            split = split_rows(dataset, game, kept_out(game, shape))
            if seen := self._start_record(game):
                split = split.without(seen)
            if start:
                self._starts[game] = _round_zero(start, game, split)
            self._splits[game] = split
            self._prompters[game] = ProgramPrompter(split, self._book[game], shots)
        self._history = read_rounds(run_folder(out))
        for game in games:
            self._check_overwrite(game)

    @cached_property
    def settings(self) -> dict[str, object]:
        keys = [
            [[(game, row.id) for row in rows] for rows in (split.training, split.held_out)]
            for game, split in self._splits.items()
        ]
        replies = any(split.replies for split in self._splits.values())
        starts = {game: start.program for game, start in self._starts.items()}
        return {
            "simulator": self.name,
            "model": self._model.identity,
            "games": self._dataset.games,
            "seed": self._dataset.seed,
            "data": self._dataset.rows.digest(k for own in keys for part in own for k in part)[:16],
            "split": digest(keys),
            "shapes": dict(self._dataset.rows.shapes),
            "rules": digest(self._book),
            "shots": self._shots(),
            "wording": texts.REPLY_DIGEST if replies else texts.DIGEST,
            **self._dataset.judging_settings(),
            **({"from": digest(starts)} if starts else {}),
        }

    def about(self) -> WritingAbout:
        return WritingAbout(
            simulator=self.name,
            data=self._dataset.name,
            rules=Path(self._rules).name,
            shots=self._shots(),
            files={game: str(file) for game, file in self._files.items()},
            held_out={
                game: count_right(((row, False) for row in split.held_out), split.kinds)
                for game, split in self._splits.items()
            },
            warnings=[
                *self._dataset.warnings,
                *filter(None, map(self._randomness_warning, self._prompters)),
            ],
            starts=self._starts,
        )

    @rare_collection()  # It keeps thousands of rows, which each collection would go through.
    def execute(self, out: str | Path | None = None, *, progress: bool = True) -> WritingSummary:
        return super().execute(out, progress=progress)

    def folder(self, out: str | Path | None) -> Path:
        return run_folder(self._out)

    def begin(self, folder: Path) -> None:
        records = {
            game: split.record(self._dataset.name, self._start_record(game))
            for game, split in self._splits.items()
        }
        write_bytes(folder / TRAINING_FILE, to_json(Training(TRAINING_FORMAT, records)))

    def read(self, folder: Path | None) -> int:
        stored = read_rounds(folder) if folder else {}
        self._history = {game: stored.get(game, []) for game in self._prompters}
        return sum(self._rounds - len(self._history[game]) for game in self._unfinished())

    def estimate(self, show_prompt: bool) -> DryRun:
        prompts = []
        for game in self._unfinished():
            prompter, history = self._prompters[game], self._history[game]
            prompts.append(prompter.prompts(self._tried(game))[0])
            prompts += map(prompter.likely_repair, range(len(history) + 2, self._rounds + 1))
        first = prompts[0] if prompts else next(iter(self._prompters.values())).prompts([])[0]
        what = "Rounds, if no program becomes exact sooner"
        return DryRun.of(what, self._model.estimate(prompts), first.text if show_prompt else None)

    def results(self, folder: Path) -> Generator[tuple[_Key, Round | Unanswered], None, None]:
        Program("step = None")  # A sandbox that can't be built is found out before any spending.
        past = (each.reply.usage for rounds in self._history.values() for each in rounds)
        restore(folder, sum(past, Usage()))
        self._model.attach(folder)
        unanswered: set[str] = set()
        refused: Counter[_Key] = Counter()
        while games := [game for game in self._unfinished() if game not in unanswered]:
            left = {}
            for game in games:
                key = game, len(self._history[game]) + 1
                left[key] = self._prompters[game].prompts(self._tried(game))[refused[key] :]
            replies, failure = self._ask({key: prompts[0] for key, prompts in left.items()})
            for key, reply in replies:
                if isinstance(reply, Unanswered):
                    unanswered.add(key[0])
                    yield key, reply
                elif reply.ending == "too_long" and len(left[key]) > 1:
                    refused[key] += 1  # It costs no round: the next shorter prompt is asked.
                else:
                    game, number = key
                    answered = Round(game, number, left[key][0].text, reply)
                    best = best_of(self._tried(game))
                    yield key, score_round(answered, self._splits[game], best)
            if failure:
                raise failure

    def keep(self, journal: Journal, key: _Key, result: Round) -> None:
        journal.append(result)
        self._history[result.game].append(result)
        self._save(result.game)

    def summary(self, folder: Path, stopped: str | None) -> WritingSummary:
        for game in self._prompters:
            self._save(game)
        return structs.replace(
            writing_summary(folder), failed=len(self._unfinished()), stopped=stopped
        )

    def _ask(
        self, prompts: dict[_Key, Prompt]
    ) -> tuple[Sequence[tuple[_Key, Reply | Unanswered]], NextstateError | None]:
        """All replies arrive before any is tried, so that a stop leaves none in flight."""
        replies = []
        try:
            for reply in self._model.complete_all(prompts.items()):
                replies.append(reply)
        except NextstateError as error:
            return replies, error
        return replies, None

    def _tried(self, game: str) -> list[Round]:
        """A world's rounds, from any round 0 on."""
        start = [self._starts[game]] if self._starts else []
        return [*start, *self._history.get(game, ())]

    def _start_record(self, game: str) -> TrainingRecord | None:
        return self._start.record(game, self._dataset.rows.shape(game)) if self._start else None

    def _randomness_warning(self, game: str) -> str | None:
        """Only the first of equal inputs is used, which would hide that a log is random."""
        rows = self._dataset.rows
        keys = ((game, number) for number in islice(rows.ids(game), MOST_READ))
        ceiling = rows.ceiling(keys)
        return ceiling.in_words(game) if ceiling else None

    def _shots(self) -> dict[str, int]:
        return {game: prompter.examples for game, prompter in self._prompters.items()}

    def _unfinished(self) -> list[str]:
        """The worlds that have rounds left, and something that another could mend."""

        def is_unfinished(game: str, rounds: list[Round]) -> bool:
            if len(rounds) >= self._rounds:
                return False
            if rounds and rounds[-1].reply.ending == "too_long":
                shortest = self._prompters[game].prompts(self._tried(game)[:-1])[-1]
                return len(shortest.text) < len(rounds[-1].prompt)
            best = best_of(self._tried(game))
            return best is None or bool(self._prompters[game].mistakes_to_show(best))

        return [game for game, rounds in self._history.items() if is_unfinished(game, rounds)]

    def _save(self, game: str) -> None:
        if best := best_of(self._tried(game)):
            self._check_overwrite(game)
            write_bytes(self._files[game], best.program.encode(errors="replace"))

    def _check_overwrite(self, game: str) -> None:
        ours = {each.program.encode(errors="replace") for each in self._tried(game)}
        file = self._files[game]
        if file.exists() and read_text(file).encode() not in ours:
            raise NextstateError(
                f"{file} is not a program that this run wrote, or was edited since. Move it, or "
                "give another --out."
            )


def _round_zero(start: ProgramSimulator, game: str, split: TrainingSplit) -> Round:
    source = start.program(game).source.rstrip("\n") + "\n"
    tried = score_round(Round(game, 0, "", Reply(""), source), split, None)
    if tried.fault:
        raise NextstateError(f"{start.name} cannot be tried on {game}: {tried.fault}.")
    return tried
