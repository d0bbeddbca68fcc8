"""What a writing run stores about each round, and the figures that follow from that."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

from msgspec import UNSET, Struct, UnsetType

from nextstate.evaluate.runs.folder import read_about
from nextstate.evaluate.runs.journal import read_journal
from nextstate.evaluate.runs.summary import last_lines, left_to_resume
from nextstate.evaluate.scores import Accuracy, Split
from nextstate.models.base import Ending, Reply, Usage
from nextstate.models.ledger import spent
from nextstate.util.display.result import Result
from nextstate.util.display.table import Block, Cell, Table, out_of
from nextstate.util.generic import grouped

KIND = "writing run"
ROUNDS_FILE = "rounds.jsonl"

_CUT: dict[Ending, tuple[str, str]] = {
    "cut_off": ("Replies cut off at the token limit", "Try a higher --max-tokens"),
    "too_long": (
        "Worlds whose shortest prompt is too long for the model",
        "Try fewer --shots, shorter --rules or a larger context,",
    ),
}


class Counts(Struct, frozen=True, omit_defaults=True):
    """(n, correct) of each kind of row. A trace's rows are also counted as `known` or `open`."""

    dynamic: tuple[int, int]
    static: tuple[int, int]
    known: tuple[int, int] | None = None
    open: tuple[int, int] | None = None

    @property
    def n(self) -> int:
        return self.dynamic[0] + self.static[0]

    @property
    def correct(self) -> int:
        return self.dynamic[1] + self.static[1]

    @property
    def merit(self) -> tuple[float, ...]:
        """What ranks programs. Dynamic and static rows weigh the same, or copying would win."""
        if self.known or self.open:
            return self.known[1] if self.known else 0, self.correct
        return (fmean(correct / n for n, correct in (self.dynamic, self.static) if n),)


class Mistake(Struct, frozen=True):
    """A training row that a program gets wrong, and how many it gets wrong in the same way."""

    state_id: int
    errors: list[str]
    crashed: bool
    alike: int = 1


class Round(Struct, frozen=True, omit_defaults=True):
    """One line of `rounds.jsonl`.

    A `fault` says why no program could be scored. Only a program that became the best so far has
    met the `held_out` rows, which decide nothing.
    """

    game: str
    round: int
    prompt: str
    reply: Reply
    program: str = ""
    fault: str = ""
    training: Counts | None = None
    held_out: Counts | None = None
    mistakes: list[Mistake] = []


class WritingAbout(Struct, frozen=True, omit_defaults=True):
    """`held_out` is what each game scores without a program. `shots` is 0 for prose alone.

    `starts` has the programs of `--from`, each as a round 0.
    """

    simulator: str
    data: str
    rules: str
    shots: dict[str, int]
    files: dict[str, str]
    held_out: dict[str, Counts]
    warnings: Sequence[str] = ()
    starts: dict[str, Round] = {}


class WrittenProgram(Struct, frozen=True):
    """One world's best program. Without one there is no `file`, and `fault` is the last round's."""

    game: str
    file: str | None
    rounds: int
    best_round: int | None
    training: Counts | None
    held_out: Counts
    fault: str | None


class AfterRound(Struct, frozen=True):
    """The best programs so far on the held-out rows, and all that the rounds so far have taken.

    Where all worlds are traces, `reply` has the `known` rows and the `open` ones.
    """

    round: int
    strict: Split
    usage: Usage
    reply: dict[str, Accuracy] | UnsetType = UNSET


class WritingSummary(Result, frozen=True):
    """`accuracy` is the share of all held-out rows, and `strict` has them by kind.

    `rounds` is the most that any world took. `failed` worlds have rounds left.
    """

    rounds: int
    accuracy: float | None
    strict: Split
    programs: list[WrittenProgram]
    by_round: list[AfterRound]
    data: str
    seen: str
    usage: Usage
    folder: str
    warnings: list[str]
    failed: int = 0
    stopped: str | None = None

    def unfinished(self) -> str | None:
        return left_to_resume(self.stopped, "Programs unfinished", self.failed)

    def passed(self) -> bool:
        return all(program.file for program in self.programs)

    def table(self) -> Table:
        """A line for each world."""
        counts = [each.held_out for each in self.programs]
        only_traces = all(each.known or each.open for each in counts)
        kinds = ("known", "open") if only_traces else ("dynamic", "static")
        rows: list[list[Cell]] = [
            [
                each.game,
                each.rounds,
                each.best_round,
                out_of(each.training.n, each.training.correct) if each.training else None,
                *(out_of(*getattr(each.held_out, kind) or (0, 0)) for kind in kinds),
            ]
            for each in self.programs
        ]
        header = "world", "rounds", "best", "training", *(f"held out, {kind}" for kind in kinds)
        return Table("programs", "The best programs", self.seen, header, rows)

    def blocks(self) -> Iterator[Block]:
        yield from (f"Warning: {warning}" for warning in self.warnings)
        if self.programs:
            yield self.table()
        if files := [program.file for program in self.programs if program.file]:
            yield f"Written: {', '.join(files)}"
        yield from last_lines(self.usage, self.folder)


def read_rounds(folder: Path) -> dict[str, list[Round]]:
    """Each world's rounds, in order."""
    return grouped(read_journal(folder / ROUNDS_FILE, Round), lambda each: each.game)


def best_of(rounds: Sequence[Round]) -> Round | None:
    return next((each for each in reversed(rounds) if each.held_out), None)


def writing_summary(folder: Path) -> WritingSummary:
    """The figures of a folder. A world that has had no round is in none."""
    about = read_about(folder, [KIND], "a writing run", WritingAbout)[1]
    history = dict(sorted(({game: [] for game in about.starts} | read_rounds(folder)).items()))

    def after(count: int) -> list[WrittenProgram]:
        return [_written(about, game, rounds[:count]) for game, rounds in history.items()]

    most = max(map(len, history.values()), default=0)
    by_round = []
    for count in range(1, most + 1):
        usage = sum((r.reply.usage for own in history.values() for r in own[:count]), Usage())
        by_round.append(AfterRound(count, _split(after(count)), usage, _replies(after(count))))
    programs = after(most)
    judged = sum(each.held_out.n for each in programs)
    faults = [f"No program for {p.game}: {p.fault}." for p in programs if not p.file]
    if waiting := [game for game in about.files if game not in history]:
        faults.append(f"Worlds that have had no round, and are in no figure: {', '.join(waiting)}.")
    endings = Counter(each.reply.ending for own in history.values() for each in own)
    endings["too_long"] = sum(own[-1].reply.ending == "too_long" for own in history.values() if own)
    faults += [
        f"{words}: {endings[k]:,}. {advice} and another --out."
        for k, (words, advice) in _CUT.items()
        if endings[k]
    ]
    return WritingSummary(
        rounds=most,
        accuracy=sum(each.held_out.correct for each in programs) / judged if judged else None,
        strict=_split(programs),
        programs=programs,
        by_round=by_round,
        data=about.data,
        seen=_seen(about),
        usage=spent(folder),
        folder=str(folder),
        warnings=[*about.warnings, *faults],
    )


def _written(about: WritingAbout, game: str, rounds: Sequence[Round]) -> WrittenProgram:
    if (best := best_of(rounds) or about.starts.get(game)) and best.held_out:
        file = about.files[game]
        return WrittenProgram(
            game, file, len(rounds), best.round, best.training, best.held_out, fault=None
        )
    all_wrong = about.held_out[game]
    return WrittenProgram(game, None, len(rounds), None, None, all_wrong, fault=rounds[-1].fault)


def _split(programs: Sequence[WrittenProgram]) -> Split:
    dynamic = {p.game: p.held_out.dynamic for p in programs if p.held_out.dynamic[0]}
    static = {p.game: p.held_out.static for p in programs if p.held_out.static[0]}
    return Split(Accuracy.of(dynamic), Accuracy.of(static))


def _replies(programs: Sequence[WrittenProgram]) -> dict[str, Accuracy] | UnsetType:
    if not all(p.held_out.known or p.held_out.open for p in programs):
        return UNSET
    known = {p.game: own for p in programs if (own := p.held_out.known) and own[0]}
    unknown = {p.game: own for p in programs if (own := p.held_out.open) and own[0]}
    return {"known": Accuracy.of(known), "open": Accuracy.of(unknown)}


def _seen(about: WritingAbout) -> str:
    rules = "no rules" if about.rules == "none" else f"the rules ({about.rules})"
    rows = "a few training rows" if any(about.shots.values()) else "no rows"
    start = " Round 0 is the program that it went on from." if about.starts else ""
    return (
        f"{about.simulator} saw {rules} and {rows} of {about.data}. The training rows chose the "
        f"best program. No held-out input is among them.{start}"
    )
