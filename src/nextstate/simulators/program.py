"""`program:FILE`: a simulator written in Python, and run in the sandbox."""

from pathlib import Path
from urllib.parse import quote

from msgspec import Struct

from nextstate.core.formats.registry import kind_of, unordered_keys
from nextstate.core.query import Query
from nextstate.learner.record import TrainingRecord
from nextstate.models.base import Reply
from nextstate.simulators.conventions import check_programmable, function_for, run_program
from nextstate.simulators.protocol import BaseSimulator, Prediction, Workload
from nextstate.simulators.sandbox.host import Program, require_sandbox
from nextstate.simulators.sandbox.limits import FUEL
from nextstate.util.errors import Crashed, NextstateError, check_format
from nextstate.util.files import Versioned, digest, read_json, read_text

TRAINING_FILE = "training-inputs.json"
TRAINING_FORMAT = 1


class Training(Struct):
    """What the programs of a writing run were made from."""

    format: int
    games: dict[str, TrainingRecord]


class ProgramSimulator(BaseSimulator):
    """One program for any world, or a folder with one for each."""

    reopens = True

    def __init__(self, path: Path) -> None:
        require_sandbox()
        self.name = f"program:{path}"
        self._path = path
        self._is_folder = path.is_dir()
        files = sorted(path.glob("*.py")) if self._is_folder else [path]
        self._sources = {file: read_text(file) for file in files}
        self._programs: dict[str, Program] = {}
        self._training = _training_records(path)
        self.unordered = unordered_keys(record.shape for record in self._training.values())

    def predict(self, query: Query, /) -> Prediction:
        program = self.program(query.game)
        try:
            return run_program(program, query)
        except Crashed as crash:
            return Reply(str(crash), "crashed")

    def identity(self) -> dict[str, object]:
        hashes = {file.name: digest(source) for file, source in self._sources.items()}
        return {"program": hashes if self._is_folder else hashes[self._path.name], "fuel": FUEL}

    def record(self, game: str, shape: str) -> TrainingRecord | None:
        own = game if self._is_folder else next(iter(self._training), game)
        found = self._training.get(own)
        return found if found and kind_of(found.shape) == kind_of(shape) else None

    def bind(self, workload: Workload) -> None:
        for name, shape in workload.shapes.items():
            world, rows = workload.worlds[name], workload.rows
            judging = world.judging if world else None
            check_programmable(name, shape, judging if rows is None else rows.judging.get(name))
        for name in workload.worlds:
            self.program(name)
        if set(workload.tasks) & {"action", "tick"}:
            for query in workload.queries:
                function_for(self.program(query.game), query)

    def program(self, game: str) -> Program:
        """A world's program, compiled."""
        if game not in self._programs:
            file = program_file(self._path, game) if self._is_folder else self._path
            if file not in self._sources:
                have = ", ".join(file.stem for file in self._sources) or "none"
                raise NextstateError(
                    f"{self._path} has no program for {game}: that would be {file.name}. It has: "
                    f"{have}. Choose with --games, or name one file."
                )
            try:
                self._programs[game] = Program(self._sources[file])
            except Crashed as fault:
                raise NextstateError(f"{file}: {fault}.") from None
        return self._programs[game]


def _training_records(path: Path) -> dict[str, TrainingRecord]:
    """What a writing run noted, for its own file or folder or for one file of its folder."""
    own = run_folder(path) / TRAINING_FILE
    beside = path.parent / TRAINING_FILE
    if own.is_file():
        return _read_training(own)
    if path.is_dir() or not beside.is_file():
        return {}
    records = _read_training(beside).items()
    return {game: record for game, record in records if program_file(path.parent, game) == path}


def _read_training(file: Path) -> dict[str, TrainingRecord]:
    check_format(file, read_json(file, Versioned).format, TRAINING_FORMAT)
    return read_json(file, Training).games


def program_file(folder: Path, game: str) -> Path:
    """Where a folder keeps a world's program, whatever the world is called."""
    return folder / f"{quote(game, safe=' ')}.py"


def run_folder(programs: Path) -> Path:
    """The writing run of a file lies beside it. A folder of programs is its own."""
    return programs.with_suffix(".run") if programs.suffix == ".py" else programs
