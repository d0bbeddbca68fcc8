"""The examples in a prompt: fixed worked ones, or with `--shots` the most similar rows."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Protocol

from msgspec import Raw, structs

from nextstate.core.actions import parse_action
from nextstate.core.formats.registry import get_format
from nextstate.core.json_values import Json
from nextstate.core.query import Query
from nextstate.core.renaming import Renaming
from nextstate.core.tasks import AnswerForm, TaskName
from nextstate.core.tools.criteria import Criteria, Judge
from nextstate.core.transition import Transition, load_transition
from nextstate.data.shots import SHOTS, ExampleSource, Pool
from nextstate.data.store import Store
from nextstate.envs.world import World
from nextstate.simulators.protocol import Workload
from nextstate.util.errors import NextstateError
from nextstate.util.files import spaced_json, to_json
from nextstate.util.terminal import tell

WORKED_EXAMPLES = {"objects": "nextstate.bytesized32.data.examples"}
"""For each format that has worked examples, the module that is their `WorkedExamples`."""

ByTask = dict[TaskName, tuple[Transition, ...]]
StoredPool = tuple[str, bool, list[Raw]]
"""A world, whether the rows are for ticks, and the rows."""

_HISTORY = 1500
"""The most characters of an example's episode."""


class WorkedExamples(Protocol):
    """A format's worked examples, and the file in which users give others."""

    def builtin_examples(self) -> ByTask: ...
    def is_examples_file(self, path: Path) -> bool: ...
    def read_examples(self, path: Path) -> ByTask: ...
    def store_examples(self, examples: ByTask) -> object: ...


class Examples:
    """What `--examples` and `--shots` chose."""

    def __init__(self, given: str | Path | Sequence[object] | None, shots: int | None) -> None:
        self._file: Path | None = None
        self._source: ExampleSource | None = None
        if isinstance(given, str | Path):
            if given:
                self._open(Path(given).expanduser())
        elif given is not None:
            self._source = ExampleSource(given)
        if shots and not self._source:
            raise NextstateError(
                "--shots needs --examples: a log or rows, to take them from. Otherwise a game has "
                "its worked examples, or with --shots 0 none."
            )
        self.shots = SHOTS if self._source and shots is None else shots
        self._shapes: dict[str, str] = {}
        self._judges: dict[str, Judge] = {}
        self._tasks: Sequence[TaskName] = ()
        self._judged: Store | None = None
        self._twins: dict[str, World] = {}
        self._renaming_seed: int | None = None
        self._pools: dict[tuple[str, bool], Pool] = {}
        self._refused = 0
        self._lock = threading.Lock()
        self._worked: dict[str, ByTask] = {}
        self._rendered: dict[tuple[object, ...], tuple[Transition, dict[str, object]]] = {}

    def bind(self, workload: Workload) -> None:
        """No example will have the input of a row that is judged."""
        worlds = workload.worlds.values()
        seeds = {world.renamed if world else None for world in worlds}
        if len(seeds) > 1:
            raise NextstateError("Games that are renamed unlike each other need runs of their own.")
        self._renaming_seed = next(iter(seeds), None)
        self._twins |= {world.name: world for world in worlds if world and world.twin}
        self._shapes |= workload.shapes
        self._judges |= workload.judges
        have_worked = {shape in WORKED_EXAMPLES for shape in self._shapes.values()}
        if len(have_worked) > 1:
            raise NextstateError("Games and other worlds have different prompts: run them apart.")
        if self._file and False in have_worked:
            raise NextstateError(f"{self._file} is not a log, so it has no examples for one.")
        if workload.rows is not None and workload.rows is not self._judged:
            self._judged, self._pools = workload.rows, {}
        if workload.rows is self._judged:
            self._tasks = workload.tasks

    def keep_out(self, unwanted: Callable[[Transition], object]) -> None:
        """No example will be one of these rows."""
        if self._source:
            self._source.unwanted = unwanted

    def for_query(self, query: Query) -> list[dict[str, object]]:
        """The template's `examples`."""
        rows: Sequence[Transition] = ()
        if self.shots:
            judge = self._judges.get(query.game, query.judge)
            pool = self._pool(query.game, query.shape, query.task == "tick", judge)
            rows = pool.nearest(query, self.shots)
        elif self.shots is None and query.shape in WORKED_EXAMPLES:
            rows = self._worked_examples(query.shape)[query.task]
        return [self._shown(row, query) for row in rows]

    def stored_worked(self, shape: str) -> object | None:
        """A format's worked examples as a file holds them, unless similar ones replace them."""
        if self.shots or shape not in WORKED_EXAMPLES:
            return None
        return _worked_source(shape).store_examples(self._worked_examples(shape))

    def stored_pools(self) -> list[StoredPool]:
        """Choose the rows that each bound world's examples come from, and note any refused."""
        if not self.shots:
            return []
        earlier, stored = self._refused, []
        for game, shape in sorted(self._shapes.items()):
            tasks = get_format(shape).tasks
            for tick in sorted({task == "tick" and task in tasks for task in self._tasks}):
                rows = self._pool(game, shape, tick, self._judges[game]).rows
                stored.append((game, tick, [Raw(row.to_json()) for row in rows]))
        if refused := self._refused - earlier:
            tell(f"Note: examples refused, as they have the input of a judged row: {refused:,}.")
        return stored

    def load_pools(self, stored: Sequence[StoredPool]) -> None:
        """Use the pools that `stored_pools` gave."""
        for game, tick, rows in stored:
            self._pools[game, tick] = Pool([load_transition(bytes(row)) for row in rows], tick)

    def _shown(self, row: Transition, asked: Query) -> dict[str, object]:
        key = id(row), asked.task, asked.answer, asked.judge
        if key not in self._rendered:  # The row is kept too, so that no other gets its id.
            self._rendered[key] = row, _render(row, asked)
        return self._rendered[key][1]

    def _open(self, path: Path) -> None:
        if not path.exists():
            raise NextstateError(f"Cannot read {path}: it does not exist.")
        if any(_worked_source(shape).is_examples_file(path) for shape in WORKED_EXAMPLES):
            self._file = path
        else:
            self._source = ExampleSource(path)

    def _worked_examples(self, shape: str) -> ByTask:
        if shape not in self._worked:
            source = _worked_source(shape)
            examples = source.read_examples(self._file) if self._file else source.builtin_examples()
            seed = self._renaming_seed
            self._worked[shape] = examples if seed is None else _renamed(examples, seed)
        return self._worked[shape]

    def _pool(self, game: str, shape: str, tick: bool, judge: Judge) -> Pool:
        assert self._source and self.shots
        with self._lock:
            if (game, tick) not in self._pools:
                rows, refused = self._source.pool(
                    game, shape, tick, self._judged, self.shots, judge
                )
                twin = self._twins.get(game)
                if twin and not all(map(twin.gives, rows)):
                    raise NextstateError(
                        f"{self._source.name} is not from {game}{twin.twin}, so it has no examples "
                        "for that twin. `nextstate data crawl` makes some."
                    )
                self._pools[game, tick] = Pool(rows, tick)
                self._refused += refused
            return self._pools[game, tick]


def right_answer(row: Transition, task: TaskName, answer: AnswerForm) -> str:
    """A row's true answer, written as in the examples."""
    written = row.format.answer(row.query(task, answer), row.truth(task))
    if isinstance(written, dict) and "reply" in written:
        written["reply"] = _unquoted(written["reply"])
    return written if isinstance(written, str) else spaced_json(written)


def _unquoted(reply: str) -> Json:
    """The object or list that a reply spells, if that loses nothing. As a string it is longer."""
    value = parse_action(reply)
    if isinstance(value, dict | list) and reply in (spaced_json(value), to_json(value).decode()):
        return value
    return reply


def _render(row: Transition, asked: Query) -> dict[str, object]:
    if row.criteria and row.criteria.judge != asked.judge:
        row = structs.replace(row, criteria=Criteria(asked.judge))
    fields = row.format.render(row.query(asked.task, asked.answer), _HISTORY).fields
    return fields | {"answer": right_answer(row, asked.task, asked.answer)}


def _worked_source(shape: str) -> WorkedExamples:
    source: WorkedExamples = resolve_name(WORKED_EXAMPLES[shape])
    return source


def _renamed(examples: ByTask, seed: int) -> ByTask:
    """Any word of a task may be a name in the tested game, and left here would give that away."""
    rows = [row for own in examples.values() for row in own]
    texts = (text for row in rows for text in (*row.format.names(row), row.before.task_text))
    renaming = Renaming(texts, seed)
    return {task: tuple(map(renaming.row, own)) for task, own in examples.items()}
