"""A probe's folder holds an ordinary run for each twin. They share one limit on cost."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct, structs

from nextstate.data.dataset import Twin
from nextstate.data.store import write_rows
from nextstate.evaluate.one_step.records import Condition
from nextstate.evaluate.one_step.run import OneStepRun
from nextstate.evaluate.runs.folder import default_folder, open_folder, resumes
from nextstate.evaluate.runs.summary import RunSummary
from nextstate.evaluate.runs.work import DryRun
from nextstate.models.ledger import account
from nextstate.simulators.options import SimulatorOptions
from nextstate.simulators.registry import open_simulator

KIND = "probe"
USUAL_FILE = "under-original-laws.jsonl.gz"


class ProbeAbout(Struct, frozen=True):
    """`rows` says how many each twin has."""

    simulator: str
    data: str
    rows: dict[str, int]
    notes: list[str]


class Probe:
    """A run on each of the `twins`: first the original data, then changed copies of it."""

    def __init__(
        self,
        simulator: object,
        options: SimulatorOptions,
        twins: Sequence[Twin],
        condition: Condition,
        notes: list[str],
        summarize: Callable[[Path], RunSummary],
    ) -> None:
        self._summarize = summarize
        self._simulator, self._options = simulator, options
        self._twins, self._condition = twins, condition
        self._settings: dict[str, object] = {}
        rows = {}
        for twin in twins:
            with self._run(twin) as run:
                if twin is twins[0]:
                    self._settings.update(run.settings)
                else:
                    self._settings[twin.name] = {k: run.settings[k] for k in ("data", "rules")}
                rows[twin.name] = run.total
                self.renews = run.renews
        self._about = ProbeAbout(run.name, twins[0].dataset.name, rows, notes)

    def folder(self, out: str | Path | None) -> Path:
        words = [KIND, self._about.simulator, self._about.data]
        return Path(out) if out else default_folder(words, self._settings)

    def dry_run(self, out: str | Path | None, show_prompt: bool) -> DryRun:
        """The prompt that is shown is the renamed twin's."""
        folder = self.folder(out)
        resumes(folder, KIND, self._settings, self.renews)  # Refuses other settings.
        parts = []
        for twin in self._twins:
            with self._run(twin) as run:
                shown = show_prompt and twin.name == "renamed"
                parts.append(run.dry_run(folder / twin.name, shown))
        return DryRun.together("Rows to answer, in all twins", parts)

    def execute(self, out: str | Path | None, *, progress: bool) -> RunSummary:
        """Run, or resume. If it has to stop early, the summary says why."""
        folder, cap = self.folder(out), self._options.max_cost
        stopped = None
        original = self._twins[0].dataset
        with open_folder(folder, KIND, self._settings, self._about, self.renews):
            for twin in self._twins:
                if twin.usual:
                    write_rows(folder / USUAL_FILE, twin.usual)
                bills = (account(folder / other.name) for other in self._twins if other is not twin)
                spent = sum((usage.cost or 0) + lost for usage, lost in bills)
                with self._run(twin, spent) as run:
                    summary = run.execute(folder / twin.name, progress=progress)
                if twin is not self._twins[0]:
                    original.rows.write_origins(folder / twin.name, original.keys("full"))
                if summary.unfinished():
                    stopped = f"In the {twin.name} twin: {summary.stopped}"
                    if cap is not None and spent:
                        stopped += f" The other twins have spent ${spent:.4f} of the ${cap:g}."
                    if not run.finished_asking:
                        break
        return structs.replace(self._summarize(folder), stopped=stopped)

    @contextmanager
    def _run(self, twin: Twin, spent: float = 0) -> Iterator[OneStepRun]:
        options = self._options
        if options.max_cost is not None:
            options = structs.replace(options, max_cost=max(0, options.max_cost - spent))
        if twin.examples:
            options = structs.replace(options, examples=twin.examples)
        with open_simulator(self._simulator, options) as simulator:
            yield OneStepRun(simulator, twin.dataset, [self._condition])
