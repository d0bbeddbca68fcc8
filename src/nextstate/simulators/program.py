"""`program:FILE`: a simulator written in Python, and run in the sandbox."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec import Raw, Struct

from nextstate.core.formats.base import check_outcome
from nextstate.core.formats.objects.state import State
from nextstate.core.formats.objects.wire import load_objects
from nextstate.core.formats.registry import get_format, unordered_keys
from nextstate.core.json_values import check_levels
from nextstate.core.query import Query
from nextstate.core.step import Progress, Step
from nextstate.learner.record import TrainingRecord
from nextstate.models.base import Reply
from nextstate.simulators.protocol import BaseSimulator, Prediction, Workload
from nextstate.simulators.sandbox.host import FUEL, Program, Returned, require_sandbox
from nextstate.util.errors import Crashed, NextstateError, check_format
from nextstate.util.files import Versioned, digest, read_json, read_text

TRAINING_FILE = "training-inputs.json"
TRAINING_FORMAT = 1

_PHASES = {"action": "act", "tick": "tick"}


class Training(Struct):
    """What the programs of a writing run were made from."""

    format: int
    games: dict[str, TrainingRecord]


class ProgramSimulator(BaseSimulator):
    """One program for any world, or a folder with one for each."""

    reopens = True

    def __init__(self, path: Path) -> None:
        require_sandbox()
        self.name, self._path = f"program:{path}", path
        self._many = path.is_dir()
        files = sorted(path.glob("*.py")) if self._many else [path]
        self._sources = {file: read_text(file) for file in files}
        self._programs: dict[str, Program] = {}
        self._training: dict[str, TrainingRecord] = {}
        if (file := run_folder(path) / TRAINING_FILE).is_file():
            self._training = _training(file)
        elif not self._many and (file := path.with_name(TRAINING_FILE)).is_file():
            among = _training(file).items()
            self._training = {g: own for g, own in among if program_file(path.parent, g) == path}
        self.unordered = unordered_keys(record.shape for record in self._training.values())

    def predict(self, query: Query, /) -> Prediction:
        program = self._program(query.game, query.shape)
        try:
            return run_program(program, query)
        except Crashed as crash:
            return Reply(str(crash), "crashed")

    def identity(self) -> dict[str, Any]:
        hashes = {file.name: digest(source) for file, source in self._sources.items()}
        return {"program": hashes if self._many else hashes[self._path.name], "fuel": FUEL}

    def record(self, game: str, shape: str) -> TrainingRecord | None:
        own = game if self._many else next(iter(self._training), game)
        found = self._training.get(own)
        return found if found and type(get_format(found.shape)) is type(get_format(shape)) else None

    def bind(self, workload: Workload) -> None:
        shapes = workload.shapes
        for name in workload.worlds:
            self._program(name, shapes.get(name, ""))
        for query in workload.queries:
            if query.shape != "objects":
                return
            _function(self._program(query.game, query.shape), query)

    def _program(self, game: str, shape: str) -> Program:
        refuse_text(game, shape)
        if game not in self._programs:
            file = program_file(self._path, game) if self._many else self._path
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


def _training(file: Path) -> dict[str, TrainingRecord]:
    check_format(file, read_json(file, Versioned).format, TRAINING_FORMAT)
    return read_json(file, Training).games


def program_file(folder: Path, game: str) -> Path:
    """Where a folder keeps a world's program, whatever the world is called."""
    return folder / f"{quote(game, safe=' ')}.py"


def run_folder(programs: Path) -> Path:
    """The writing run of a file lies beside it. A folder of programs is its own."""
    return programs.with_suffix(".run") if programs.suffix == ".py" else programs


def refuse_text(game: str, shape: str) -> None:
    """A program maps a state to a state."""
    if shape == "text":
        raise NextstateError(f"A program needs states, and {game} has only text.")


def run_program(program: Program, query: Query) -> Step | State:
    """What a program predicts. Raises `Crashed`."""
    name = _function(program, query)
    arguments = [program_state(query)] + [query.action] * (name != "tick")
    task_text = query.state.task_text if query.shape == "objects" else query.task_text
    returned = program.call(name, arguments, task_text)
    try:
        check_levels(text := bytes(returned.value))
        if text == b"null" and query.state is not None:
            raise ValueError("it is None")
        if query.shape == "objects":
            return _game_state(query.state, returned)
        reward, done = returned.earned or (0, False)
        step = Step(msgspec.json.decode(text), reward, done, task_text=task_text)
        state: Step = query.format.copy(step)
    except (ValueError, TypeError, OverflowError, RecursionError, msgspec.DecodeError) as error:
        raise Crashed(f"{name} returned no state of this world: {error}") from None
    return state


def program_state(query: Query) -> Any:
    """The state as a program gets it."""
    if query.shape != "objects":
        return query.state
    state = msgspec.structs.asdict(query.state)
    memory = state.pop("memory")
    return state | {"memory": Raw(bytes(memory))} if isinstance(memory, _Memory) else state


class _Memory(bytes):
    """The JSON that a program keeps under `memory`, as against what any other simulator keeps."""


class _GameState(Struct):
    objects: Raw
    next_uuid: int | None = None
    progress: Progress | None = None
    memory: Raw = Raw()


def _game_state(before: State, returned: Returned) -> State:
    own = msgspec.json.decode(returned.value, type=_GameState)
    objects = load_objects(bytes(own.objects))
    progress = own.progress or before.progress
    if returned.earned:
        reward, done = check_outcome(*returned.earned)
        progress = Progress(before.progress.score + reward, done, done and reward > 0)
    next_uuid = max([own.next_uuid or before.next_uuid, *(item.uuid + 1 for item in objects)])
    return State(objects, next_uuid, before.task_text, progress, _Memory(own.memory) or None)


def _function(program: Program, query: Query) -> str:
    """Only a game has phases. Judging a whole step as one of them would give a wrong figure."""
    name = _PHASES.get(query.task, "step") if query.shape == "objects" else "step"
    if name not in program.names:
        raise NextstateError(
            f"Task {query.task} is one phase of a step, and the program for {query.game} defines "
            f"no {name}(state{', action' * (name == 'act')}) for it. Use --task full."
        )
    return name
