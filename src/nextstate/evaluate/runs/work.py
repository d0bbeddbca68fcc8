"""The one loop that resumes, caps and dry-runs any kind of work."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from msgspec import structs

from nextstate.evaluate.runs.folder import default_folder, open_folder, resumes, without_unknown
from nextstate.evaluate.runs.journal import Journal
from nextstate.models.base import Estimate, Usage
from nextstate.util.display.result import Result
from nextstate.util.display.table import Block, Verbatim
from nextstate.util.errors import NextstateError, Stopped, Unanswered
from nextstate.util.files.fingerprints import has_unknown_identity
from nextstate.util.generic import K, R
from nextstate.util.parallel import graceful_interrupt, stopping
from nextstate.util.terminal import progress_bar

S = TypeVar("S", bound=Result)


class DryRun(Result, frozen=True, omit_defaults=True):
    """What a run would take. Those figures are None that don't apply to its kind."""

    prompts: int | None = None
    requests: int | None = None
    episodes: int | None = None
    most_calls: int | None = None
    usage: Usage | None = None
    input_tokens_without_savings: int | None = None
    cost_without_prefix_cache: float | None = None
    prompt: str | None = None

    @classmethod
    def of(cls, what: str, estimate: Estimate, prompt: str | None) -> "DryRun":
        """For work whose prompts are all known in advance."""
        blocks: list[Block] = [Verbatim(f"{prompt}\n\n{'-' * 40}")] if prompt else []
        blocks += [
            f"{what}: {estimate.prompts:,}.",
            f"Requests, without repeats and cached replies: {estimate.requests:,}.",
            f"Estimated. {estimate.usage.in_words()}",
        ]
        if estimate.usage.cached_tokens and (most := estimate.cost_without_prefix_cache):
            blocks.append(f"If the provider's prefix cache misses: ${most:,.4f}.")
        tokens = estimate.input_tokens_without_savings
        blocks.append(f"Input tokens without the savings: {tokens:,}.")
        return cls(**structs.asdict(estimate), prompt=prompt).shown_as(blocks)

    @classmethod
    def together(cls, what: str, parts: Sequence["DryRun"]) -> "DryRun":
        """The sum of several dry runs."""

        def total(name: str, nothing: Any = 0) -> Any:
            values: list[Any] = [getattr(part, name) for part in parts]
            return None if None in values else sum(values, nothing)

        if (usage := total("usage", Usage())) is None:
            words = f"{what}: {total('prompts'):,}. No requests are sent."
            return cls(total("prompts"), 0).shown_as([words])
        sums = {name: total(name) for name in Estimate.__struct_fields__ if name != "usage"}
        prompt = next((part.prompt for part in parts if part.prompt), None)
        return cls.of(what, Estimate(**sums, usage=usage), prompt)


class Work(ABC, Generic[K, R, S]):
    """Items with keys `K`, whose results `R` go into a journal, and add up to a summary `S`.

    `name` is the simulator's. `renews` says that the simulator is a Python object: if that has
    changed, the folder's earlier run is set aside.
    """

    kind: str
    journal: ClassVar[str]
    name: str
    total: int
    renews = False
    batch = 1
    """How many results may wait to be written."""
    finished_asking = True
    """False once a cap or Ctrl-C has stopped it. Single items may go unanswered without that."""

    @property
    @abstractmethod
    def settings(self) -> Mapping[str, object]:
        """Everything that can change a result."""

    @abstractmethod
    def about(self) -> object:
        """The manifest's `about`: what else a reader of the folder needs."""

    def words(self) -> list[str]:
        """What the default folder is named after."""
        return [self.kind, self.name]

    def begin(self, folder: Path) -> None:
        """Bring the locked folder up to date, before it is read."""

    @abstractmethod
    def read(self, folder: Path | None) -> int:
        """Read which items a folder has, if there is one, and return how many are left."""

    @abstractmethod
    def estimate(self, show_prompt: bool) -> DryRun:
        """What the items that are left would take."""

    @abstractmethod
    def results(self, folder: Path) -> Generator[tuple[K, R | Unanswered], None, None]:
        """Do the items that are left, in any order."""

    def keep(self, journal: Journal, key: K, result: R) -> None:
        journal.append(result)

    @abstractmethod
    def summary(self, folder: Path, stopped: str | None) -> S:
        """The figures of all that is done. `stopped` says why the rest is not."""

    def folder(self, out: str | Path | None) -> Path:
        return Path(out) if out else self._default_folder

    @cached_property
    def _default_folder(self) -> Path:
        """With an object of unknown identity, a finished run is left as it is."""
        if not has_unknown_identity(str(self.settings)):
            return default_folder(self.words(), self.settings)
        first = default_folder(self.words(), without_unknown(self.settings))
        later = (first.with_name(f"{first.name}-{number}") for number in count(2))
        return next(folder for folder in chain([first], later) if not self._is_finished(folder))

    def _is_finished(self, folder: Path) -> bool:
        if not (folder / self.journal).exists():
            return False
        with (folder / self.journal).open("rb") as lines:
            return sum(1 for _ in lines) >= self.total

    def resumed(self, out: str | Path | None) -> Path | None:
        """The folder, if it holds this run already. It is an error if it holds another."""
        folder = self.folder(out)
        return folder if resumes(folder, self.kind, self.settings, self.renews) else None

    def dry_run(self, out: str | Path | None = None, show_prompt: bool = False) -> DryRun:
        """Estimate the work that is left. Nothing is sent or written."""
        self.read(self.resumed(out))
        return self.estimate(show_prompt)

    def execute(self, out: str | Path | None = None, *, progress: bool = True) -> S:
        """Run, or resume. If it has to stop early, the summary says why and counts what is left."""
        folder, stopped = self.folder(out), None
        with open_folder(folder, self.kind, self.settings, self.about(), self.renews):
            self.begin(folder)
            if left := self.read(folder):
                with progress_bar(self.name, self.total, self.total - left, show=progress) as step:
                    stopped = self._record(folder, step)
            return self.summary(folder, stopped)

    def _record(self, folder: Path, advance: Callable[[int], None]) -> str | None:
        reason = None
        try:
            with (
                Journal(folder / self.journal, self.batch) as journal,
                graceful_interrupt(),
                closing(self.results(folder)) as results,
            ):
                for key, result in results:
                    if isinstance(result, Unanswered):
                        reason = str(result)
                    else:
                        self._keep_or_drain(journal, key, result, results)
                    advance(1)
        except (Stopped, KeyboardInterrupt) as error:
            self.finished_asking = False
            return str(error) or "Interrupted."
        return reason

    def _keep_or_drain(self, journal: Journal, key: K, result: R, rest: Iterator[object]) -> None:
        try:
            self.keep(journal, key, result)
        except NextstateError:  # What is in flight is paid for: let the ledger get it.
            stopping.set()
            with suppress(NextstateError):
                deque(rest, 0)
            raise
