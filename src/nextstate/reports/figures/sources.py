"""Finding the runs that a report is about, and telling them apart."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

from msgspec import Struct, structs

from nextstate.data.origins import ORIGINS_FILE, Origin
from nextstate.data.store import Store
from nextstate.evaluate.metrics import STATE_VERDICTS
from nextstate.evaluate.one_step.records import Condition
from nextstate.evaluate.one_step.stored import KIND, ROWS_FILE, StoredRun, judged_unlike
from nextstate.evaluate.probe import KIND as PROBE
from nextstate.evaluate.runs.folder import MANIFEST_FILE, Manifest, read_manifest
from nextstate.reports.figures.rows import RowFigures
from nextstate.util.errors import NextstateError, unknown
from nextstate.util.files import digest

MAX_LEVELS = 4
"""How far below a given folder runs are looked for."""
_MOST_OPEN = 16
"""An open log holds a temporary file, and a process may have only a few hundred files."""
_SETUP = "model", "games", "limit", "seed", "shapes", "judging"


class SharingRun(StoredRun):
    """A one-step run. Runs that have equal rows, and the same `firsts`, read those rows once."""

    def __init__(
        self, folder: Path, firsts: dict[str, "SharingRun"], open_rows: Callable[[StoredRun], Store]
    ) -> None:
        super().__init__(folder)
        self._firsts, self._open_rows = firsts, open_rows
        self.row_figures: dict[Hashable, RowFigures] = {}
        """What has been worked out from its rows alone."""

    @cached_property
    def first(self) -> "SharingRun":
        """The run that reads the rows for all that have them."""
        files = self.digest_of(ROWS_FILE, ORIGINS_FILE)
        return self._firsts.setdefault(digest([files, self.about.shapes, self.about.judging]), self)

    @property
    def rows(self) -> Store:
        return self._open_rows(self.first)

    def origins(self, world: str) -> dict[int, Origin]:
        return StoredRun.origins(self.first, world)


class FoundRun(Struct, frozen=True):
    """A run folder. `label` is its simulator's name, with the folder's where that is ambiguous.

    Only one of single steps has a `run`. Its answers are judged `anew` if the runs beside it have
    verdicts of another version.
    """

    folder: Path
    manifest: Manifest
    label: str
    run: SharingRun | None
    anew: bool


class Selection(Struct, frozen=True):
    """The conditions to show. None allows any."""

    tasks: Sequence[str] | None = None
    answers: Sequence[str] | None = None
    rules: Sequence[str] | None = None

    def allows(self, condition: Condition) -> bool:
        wanted = self.tasks, self.answers, self.rules
        parts = condition.task, condition.answer, condition.rules
        return all(w is None or part in w for w, part in zip(wanted, parts, strict=True))

    def __or__(self, other: "Selection") -> "Selection":
        """One that allows what either does, and their mixtures."""
        pairs = zip(structs.astuple(self), structs.astuple(other), strict=True)
        return Selection(*(one and two and [*one, *two] for one, two in pairs))

    def check(self, present: Iterable[Condition]) -> None:
        """Refuse a name that no run has, and a combination that selects nothing."""
        conditions = list(present)
        for what, wanted, known in (
            ("task", self.tasks, [c.task for c in conditions]),
            ("answer form", self.answers, [c.answer for c in conditions]),
            ("rules", self.rules, [c.rules for c in conditions]),
        ):
            for name in wanted or ():
                if not conditions:
                    raise NextstateError("--task, --answer and --rules are for one-step runs.")
                if name not in known:
                    raise unknown(what, name, dict.fromkeys(known))
        if conditions and not any(map(self.allows, conditions)):
            names = ", ".join(dict.fromkeys(map(str, conditions)))
            raise NextstateError(f"No condition matches. These runs have: {names}.")


EVERYTHING = Selection()


def only_condition(name: str) -> Selection:
    """The selection of one condition, by its name."""
    parts = name.split("/", 2)
    if len(parts) != 3:
        raise NextstateError(f"Write {name!r} as TASK/ANSWER/RULES, such as full/diff/none.")
    return Selection(*([part] for part in parts))


def find_sources(folders: Sequence[Path]) -> list[FoundRun]:
    """The runs in or under some folders, once each, in the order given."""
    found: dict[Path, Path] = {}
    for folder in folders:
        for run in runs_in(folder):
            found.setdefault(run.resolve(), run)
    if not found:
        raise NextstateError("A report needs at least one run folder.")
    manifests = {path: read_manifest(folder) for path, folder in found.items()}
    firsts: dict[str, SharingRun] = {}
    open_rows = lru_cache(_MOST_OPEN)(StoredRun.open_rows)
    one_step = (path for path in found if manifests[path].kind == KIND)
    runs = {path: SharingRun(found[path], firsts, open_rows) for path in one_step}
    anew = judged_unlike(runs.values())
    return [
        FoundRun(folder, manifests[path], _label(path, manifests), runs.get(path), anew)
        for path, folder in found.items()
    ]


def runs_in(folder: Path) -> list[Path]:
    """The folder if it is a run, or else the runs under it. It is an error if there are none."""
    if not folder.is_dir():
        fault = "is a file" if folder.exists() else "does not exist"
        raise NextstateError(f"{folder} {fault}. Give a run folder, or a folder of them.")
    if runs := list(_runs_under(folder, MAX_LEVELS)):
        return runs
    raise NextstateError(
        f"{folder} holds no run: there is no {MANIFEST_FILE} in it, or up to {MAX_LEVELS} levels "
        "below."
    )


def check_runs(sources: Sequence[FoundRun], verdict: str, selection: Selection) -> None:
    """Refuse a selection that fits no one-step run, and a verdict that a selected one lacks."""
    if verdict not in STATE_VERDICTS:
        raise unknown("verdict", verdict, STATE_VERDICTS)
    runs = [source.run for source in sources if source.run]
    selection.check(condition for run in runs for condition in run.conditions)
    metric = STATE_VERDICTS[verdict]
    for run in runs:
        if not any(map(selection.allows, run.conditions)):
            continue
        if not run.has(metric):
            raise NextstateError(
                f"{run.folder} has no {verdict} verdict, which is only for states in the shape "
                f"{' or '.join(metric.shapes)}. Leave out --verdict {verdict}."
            )
        first = next(run.records(), None)
        if first and verdict not in first.score.metrics:
            raise NextstateError(
                f"{run.folder} was stored without the verdict {verdict}. `nextstate score` with "
                "--out writes a copy that has it."
            )


def _runs_under(folder: Path, levels: int) -> Iterator[Path]:
    if (folder / MANIFEST_FILE).is_file():
        yield folder
        levels = 1 if read_manifest(folder).kind == PROBE else 0  # A twin is a run of its own.
    if levels:
        for child in sorted(folder.iterdir()):
            if not child.name.startswith(".") and child.is_dir():
                yield from _runs_under(child, levels - 1)


def _simulator(manifest: Manifest) -> str:
    return str(manifest.about.get("simulator", manifest.settings.get("simulator", "unnamed")))


def _label(path: Path, manifests: dict[Path, Manifest]) -> str:
    """Runs share a label only if they can be read as one: the same model, in other conditions."""
    own = manifests[path]
    name = _simulator(own)
    namesakes = {p: m for p, m in manifests.items() if (_simulator(m), m.kind) == (name, own.kind)}
    if not any(_clash(own, other) for p, other in namesakes.items() if p != path):
        return name
    unique = sum(other.name == path.name for other in namesakes) == 1
    return f"{name} [{path.name if unique else path.relative_to(os.path.commonpath([*namesakes]))}]"


def _clash(one: Manifest, other: Manifest) -> bool:
    if one.about.get("data") != other.about.get("data"):
        return False
    if "conditions" not in one.settings:
        return True
    asked = [set(map(str, m.settings.get("conditions") or ())) for m in (one, other)]
    setups = {digest([m.settings.get(key) for key in _SETUP]) for m in (one, other)}
    return bool(asked[0] & asked[1]) or len(setups) > 1
