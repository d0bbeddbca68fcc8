"""From a query to a prompt, through a template."""

import threading
import traceback
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
from msgspec import Raw, Struct

from nextstate.bytesized32.data.examples import (
    Examples,
    builtin_examples,
    has_authors_layout,
    read_examples,
    store_examples,
)
from nextstate.core.query import Query
from nextstate.core.renaming import Renaming, names_in
from nextstate.core.tasks import TaskName
from nextstate.core.transition import Transition, load_transition
from nextstate.data.shots import SHOTS, ExampleSource, Pool
from nextstate.data.store import Store
from nextstate.envs.world import World
from nextstate.models.base import Prompt
from nextstate.simulators.llm.cases import HISTORY, answer_sizes, case, right_answer
from nextstate.simulators.llm.sandbox import BoundedTemplate
from nextstate.simulators.protocol import Workload
from nextstate.util.errors import NextstateError, check_format
from nextstate.util.files import digest, read_json, read_text, to_json, write_bytes
from nextstate.util.terminal import tell

TEMPLATE_FILE = "prompt.jinja"
EXAMPLES_FILE = "examples.json"
SHOTS_FILE = "shots.json.gz"
SHOTS_FORMAT = 1
COMPACT = "compact"
"""The `--template` without instructions or worked examples, for a model that is trained on it."""

_GENERAL_TEMPLATE = "steps.jinja"
_CACHE_POINT = "\0cache point\0"
_EXAMPLE_HISTORY = 1500
_USUAL_REASONING, _LONGEST_REASONING = 2000, 16_000
"""In characters."""


class _Shots(Struct, omit_defaults=True):
    """What a prompt depends on beyond its template, and a game's beyond its worked examples."""

    format: int
    shots: int | None = None
    history: int | None = None
    reason: bool = False
    pools: list[tuple[str, bool, list[Raw]]] = []
    """A world, whether the rows are for ticks, and the rows."""


class Prompter:
    """Builds prompts. Without arguments it uses our templates, and for games our worked examples.

    `bind` says which worlds its `identity` is about. Until then, they are games.
    """

    def __init__(
        self,
        template: str | Path | None = None,
        examples: str | Path | Sequence[Any] | None = None,
        shots: int | None = None,
        history: int | None = None,
        reason: bool = False,
    ) -> None:
        self._path: Path | None = None
        self._source: ExampleSource | None = None
        if isinstance(examples, str | Path) and examples:
            if not (path := Path(examples).expanduser()).exists():
                raise NextstateError(f"Cannot read {path}: it does not exist.")
            if has_authors_layout(path):
                self._path = path
            else:
                self._source = ExampleSource(path)
        elif not isinstance(examples, str | Path | None):
            self._source = ExampleSource(examples)
        if shots and not self._source:
            raise NextstateError(
                "--shots needs --examples: a log or rows, to take them from. Otherwise a game has "
                "its worked examples, or with --shots 0 none."
            )
        self._shots = SHOTS if self._source and shots is None else shots
        self._history, self._reason = history, reason
        self._templates: dict[bool, _Template] = {}
        if template:
            file = Path(template).expanduser()
            if str(template) == COMPACT and not file.is_file():
                if reason:
                    raise NextstateError("--template compact has no instructions, so no --reason.")
                file = Path(__file__).with_name("compact.jinja")
            own = _Template(str(template), read_text(file))
            self._templates = {True: own, False: own}
        self._shapes: dict[str, str] = {}
        self._tasks: Sequence[TaskName] = ()
        self._judged: Store | None = None
        self._pools: dict[tuple[str, bool], Pool] = {}
        self._refused = 0
        self._twins: dict[str, World] = {}
        self._renamed: int | None = None
        self._lock = threading.Lock()
        self._shown: dict[tuple[str, str], list[dict[str, Any]]] = {}

    @classmethod
    def of_run(cls, folder: Path) -> "Prompter":
        """The one that `save` left in a run folder."""
        examples, path = folder / EXAMPLES_FILE, folder / SHOTS_FILE
        kept = read_json(path, _Shots) if path.exists() else _Shots(SHOTS_FORMAT)
        check_format(path, kept.format, SHOTS_FORMAT)
        source: Any = [] if kept.shots else examples if examples.exists() else None
        made = cls(folder / TEMPLATE_FILE, source, kept.shots, kept.history, kept.reason)
        for game, tick, rows in kept.pools:
            made._pools[game, tick] = Pool([load_transition(bytes(row)) for row in rows], tick)
        return made

    def bind(self, workload: Workload) -> None:
        """Learn what will be asked. No example will have the input of a row that is judged."""
        self._note_twins(workload.worlds.values())
        shapes, judged, tasks = workload.shapes, workload.rows, workload.tasks
        games = [game for game, shape in shapes.items() if shape == "objects"]
        if games and len(games) < len(shapes):
            raise NextstateError("Games and other worlds have different prompts: run them apart.")
        if self._path and shapes and not games:
            raise NextstateError(f"{self._path} is not a log, so it has no examples for one.")
        for game in games if self._shots else ():
            assert self._source
            self._source.check(game)
        self._shapes |= shapes
        if judged is not None and judged is not self._judged:
            self._judged, self._tasks, self._pools = judged, tasks, {}
        elif self._judged is None:
            self._tasks = tasks

    def _note_twins(self, worlds: Iterable[World | None]) -> None:
        """Worked examples are renamed as the games are, and a twin's own must be from it."""
        worlds = list(worlds)
        if len(seeds := {world.renamed if world else None for world in worlds}) > 1:
            raise NextstateError("Games that are renamed unlike each other need runs of their own.")
        self._renamed = next(iter(seeds), None)
        self._twins |= {world.name: world for world in worlds if world and world.twin}

    def prompt(self, query: Query) -> Prompt:
        """The prompt for a query."""
        kind, _, unordered = query.shape.partition(":")
        row = case(query, self._history or HISTORY)
        parts = self._template(kind == "objects").parts(
            shape=kind,
            unordered=unordered.split(",") if unordered else [],
            task=query.task,
            answer=query.answer,
            examples=self._examples(query),
            similar=bool(self._shots),
            reason=self._reason,
            rules=query.rules,
            row=row,
        )
        if self._reason:
            return _in_prose(parts, query, row)
        return Prompt(parts, query.format.schema(query), *answer_sizes(query, row))

    def free(self, query: Query, text: str) -> Prompt:
        """Any text as a prompt, with room for reasoning and for an answer to a query."""
        return _in_prose((text,), query, case(query, self._history or HISTORY))

    def identity(self) -> dict[str, Any]:
        """Hashes of the template and the examples, and what else shapes a prompt."""
        kept, worked = self._kept(), self._for_games and not self._shots
        shots = kept.shots if self._for_games else kept.shots or None
        more = {"shots": shots, "history": kept.history, "reason": kept.reason or None}
        return {
            "template": digest(self._template(self._for_games).source),
            "examples": digest(store_examples(self._worked) if worked else kept.pools),
            **{key: value for key, value in more.items() if value is not None},
        }

    def save(self, folder: Path) -> None:
        """Leave in a run folder the means to rebuild its prompts."""
        write_bytes(folder / TEMPLATE_FILE, self._template(self._for_games).source.encode())
        if self._for_games and not self._shots:
            write_bytes(folder / EXAMPLES_FILE, to_json(store_examples(self._worked)))
        if (kept := self._kept()) != _Shots(SHOTS_FORMAT):
            write_bytes(folder / SHOTS_FILE, to_json(kept))

    def keep_out(self, unwanted: Callable[[Transition], object]) -> None:
        """No example is one of these rows."""
        if self._source:
            self._source.unwanted = unwanted

    def choose_pools(self) -> list[tuple[str, bool, Pool]]:
        """Those of the worlds that were met. It says how many examples it has refused."""
        before = self._refused
        pools = [
            (game, tick, self._pool(game, shape, tick))
            for game, shape in sorted(self._shapes.items() if self._shots else ())
            for tick in sorted({task == "tick" and shape == "objects" for task in self._tasks})
        ]
        if refused := self._refused - before:
            tell(f"Note: examples refused, as they have the input of a judged row: {refused:,}.")
        return pools

    @cached_property
    def _worked(self) -> Examples:
        worked = read_examples(self._path) if self._path else builtin_examples()
        if self._renamed is None:
            return worked
        # Any word of a task may be a name in the tested game, and left here would give that away.
        shown = [row for rows in worked.values() for row in rows]
        met = (text for row in shown for text in (*names_in(row), row.before.task_text))
        rename = Renaming(met, self._renamed).row
        return {task: tuple(map(rename, rows)) for task, rows in worked.items()}

    @property
    def _for_games(self) -> bool:
        return set(self._shapes.values()) <= {"objects"}

    def _kept(self) -> _Shots:
        history = (self._history or HISTORY) if "text" in self._shapes.values() else None
        pools = [
            (game, tick, [Raw(row.to_json()) for row in pool.rows])
            for game, tick, pool in self.choose_pools()
        ]
        return _Shots(SHOTS_FORMAT, self._shots, history, self._reason, pools)

    def _template(self, for_games: bool) -> "_Template":
        released = for_games and not (self._reason or self._shots)
        if released not in self._templates:
            name = TEMPLATE_FILE if released else _GENERAL_TEMPLATE
            source = (resources.files(__package__) / name).read_text("utf-8")
            self._templates[released] = _Template(name, source)
        return self._templates[released]

    def _pool(self, game: str, shape: str, tick: bool) -> Pool:
        assert self._source and self._shots
        with self._lock:
            if (game, tick) not in self._pools:
                rows, refused = self._source.pool(game, shape, tick, self._judged, self._shots)
                if (twin := self._twins.get(game)) and not all(map(twin.gives, rows)):
                    raise NextstateError(
                        f"{self._source.name} is not from {game}{twin.twin}, so it has no examples "
                        "for that twin. `nextstate data crawl` makes some."
                    )
                self._pools[game, tick] = Pool(rows, tick)
                self._refused += refused
            return self._pools[game, tick]

    def _examples(self, query: Query) -> list[dict[str, Any]]:
        def shown(rows: Sequence[Transition]) -> list[dict[str, Any]]:
            return [
                case(row.query(*form), _EXAMPLE_HISTORY) | {"answer": right_answer(row, *form)}
                for row in rows
            ]

        form = query.task, query.answer
        if self._shots:
            pool = self._pool(query.game, query.shape, query.task == "tick")
            return shown(pool.nearest(query, self._shots))
        if query.shape != "objects" or self._shots == 0:
            return []
        if form not in self._shown:
            self._shown[form] = shown(self._worked[query.task])
        return self._shown[form]


def _in_prose(parts: tuple[str, ...], query: Query, row: dict[str, Any]) -> Prompt:
    usual, most = answer_sizes(query, row)
    return Prompt(parts, None, usual + _USUAL_REASONING, most + _LONGEST_REASONING)


class _Template:
    def __init__(self, place: str, source: str) -> None:
        self._place, self.source = place, source
        try:
            self._template = BoundedTemplate(source)
        except (jinja2.TemplateSyntaxError, RecursionError) as error:
            raise NextstateError(f"{place}, line {getattr(error, 'lineno', 1)}: {error}.") from None

    def parts(self, **variables: Any) -> tuple[str, ...]:
        """The text, cut at each cache point."""
        try:
            text = self._template.render(**variables, cache_point=_CACHE_POINT)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            line = next((f.lineno for f in reversed(frames) if f.filename == "<template>"), None)
            place = f"{self._place}, line {line}" if line else self._place
            raise NextstateError(f"{place}: {str(error) or type(error).__name__}.") from None
        if not (parts := tuple(filter(None, text.split(_CACHE_POINT)))):
            raise NextstateError(f"{self._place} gives an empty prompt.")
        return parts
