"""From a query to a prompt, through a template."""

import traceback
from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
from msgspec import Struct

from nextstate.data.examples import Examples, builtin_examples, read_examples, store_examples
from nextstate.data.logs.ceiling import input_of
from nextstate.data.logs.log import Log
from nextstate.data.shots import SHOTS, answered_by, choose_shots
from nextstate.errors import NextstateError, check_format
from nextstate.files import digest, read_json, read_text, to_json, write_bytes
from nextstate.models.base import Prompt
from nextstate.simulators.llm.cases import HISTORY, answer_sizes, case, right_answer
from nextstate.simulators.llm.sandbox import BoundedTemplate
from nextstate.state.plain.entries import LogLine, entry_of, row_of
from nextstate.state.shapes import get_shape
from nextstate.state.transition import Query, Row

TEMPLATE_FILE = "prompt.jinja"
EXAMPLES_FILE = "examples.json"
SHOTS_FILE = "shots.json"
SHOTS_FORMAT = 1

_PLAIN_TEMPLATE = "steps.jinja"
_CACHE_POINT = "\0cache point\0"
_EXAMPLE_HISTORY = 1500


class _Shots(Struct, omit_defaults=True):
    """What a prompt depends on beyond its template, and a game's beyond its worked examples."""

    format: int
    shots: int | None = None
    history: int | None = None
    examples: dict[str, list[LogLine]] = {}


class Prompter:
    """Builds prompts. Without arguments it uses our templates, and for games our worked examples.

    `meet` says which worlds its `identity` is about. Until then, they are games.
    """

    def __init__(
        self,
        template: str | Path | None = None,
        examples: str | Path | None = None,
        shots: int | None = None,
        history: int | None = None,
    ) -> None:
        self._path = Path(examples).expanduser() if examples else None
        if self._path and not self._path.exists():
            raise NextstateError(f"Cannot read {self._path}: it does not exist.")
        self._shots, self._history = shots, history
        self._templates: dict[bool, _Template] = {}
        if template:
            own = _Template(str(template), read_text(Path(template).expanduser()))
            self._templates = {True: own, False: own}
        self._shapes: dict[str, str] = {}
        self._chosen: dict[str, list[Row]] = {}
        self._answered: dict[str, list[set[int]]] = {}
        self._shown: dict[tuple[str, ...], list[dict[str, Any]]] = {}

    @classmethod
    def of_run(cls, folder: Path) -> "Prompter":
        """The one that `save` left in a run folder."""
        examples, path = folder / EXAMPLES_FILE, folder / SHOTS_FILE
        kept = read_json(path, _Shots) if path.exists() else _Shots(SHOTS_FORMAT)
        check_format(path, kept.format, SHOTS_FORMAT)
        made = cls(
            folder / TEMPLATE_FILE,
            examples if examples.exists() else None,
            kept.shots,
            kept.history,
        )
        made._chosen = {game: list(map(row_of, rows)) for game, rows in kept.examples.items()}
        return made

    def meet(self, shapes: Mapping[str, str], judged: Log | None = None) -> None:
        """Choose the examples for some worlds, none of them among the rows that are `judged`."""
        plain = {game: shape for game, shape in shapes.items() if shape != "objects"}
        if plain and len(plain) < len(shapes):
            raise NextstateError("Games and other worlds have different prompts: run them apart.")
        self._shapes |= plain
        if shapes and not plain:
            self._for_games("full")
        for game, shape in plain.items():
            if judged or game not in self._chosen:
                self._choose(game, shape, judged)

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
            rules=query.rules,
            row=row,
        )
        return Prompt(parts, get_shape(query.shape).schema(query), *answer_sizes(query, row))

    def identity(self) -> dict[str, Any]:
        """Hashes of the template and the examples, and what else shapes a prompt."""
        kept = self._kept()
        examples = kept.examples if self._shapes else store_examples(self._worked)
        more = {"shots": None if self._shapes else kept.shots, "history": kept.history}
        return {
            "template": digest(self._template(not self._shapes).source),
            "examples": digest(examples),
            **{key: value for key, value in more.items() if value is not None},
        }

    def save(self, folder: Path) -> None:
        """Leave in a run folder the means to rebuild its prompts."""
        write_bytes(folder / TEMPLATE_FILE, self._template(not self._shapes).source.encode())
        if not self._shapes:
            write_bytes(folder / EXAMPLES_FILE, to_json(store_examples(self._worked)))
        if (kept := self._kept()) != _Shots(SHOTS_FORMAT):
            write_bytes(folder / SHOTS_FILE, to_json(kept))

    @cached_property
    def _worked(self) -> Examples:
        return read_examples(self._path) if self._path else builtin_examples()

    def _kept(self) -> _Shots:
        history = (self._history or HISTORY) if "text" in self._shapes.values() else None
        examples = {game: list(map(entry_of, self._chosen[game])) for game in sorted(self._shapes)}
        return _Shots(SHOTS_FORMAT, self._shots, history, examples)

    def _template(self, for_games: bool) -> "_Template":
        if for_games not in self._templates:
            name = TEMPLATE_FILE if for_games else _PLAIN_TEMPLATE
            source = (resources.files(__package__) / name).read_text("utf-8")
            self._templates[for_games] = _Template(name, source)
        return self._templates[for_games]

    def _for_games(self, task: Any) -> Sequence[Row]:
        if self._shots:
            raise NextstateError("A game has its worked examples, or with --shots 0 none.")
        return self._worked[task][: self._shots]

    def _choose(self, game: str, shape: str, judged: Log | None = None) -> None:
        count = (SHOTS if self._path else 0) if self._shots is None else self._shots
        if count and not self._path:
            raise NextstateError("--shots needs --examples: another log, to take them from.")
        path = self._path
        self._chosen[game] = (
            choose_shots(path, count, game, shape, judged) if count and path else []
        )
        self._shown.clear()
        self._answered.clear()

    def _examples(self, query: Query) -> list[dict[str, Any]]:
        task, answer, games = query.task, query.answer, query.shape == "objects"
        if (shown := self._shown.get(key := ("" if games else query.game, task, answer))) is None:
            if not games and query.game not in self._chosen:
                self._choose(query.game, query.shape)
            shown = self._shown[key] = [
                case(row.query(task, answer), _EXAMPLE_HISTORY)
                | {"answer": right_answer(row, task, answer)}
                for row in (self._for_games(task) if games else self._chosen[query.game])
            ]
        if games or not shown:
            return shown
        # In a live world, nothing tells in advance which steps will be asked about.
        if query.game not in self._answered:
            self._answered[query.game] = list(map(answered_by, self._chosen[query.game]))
        given = get_shape(query.shape).given(query)
        asked = input_of(Row(query.game, 0, given, query.action, None, None, query.shape))
        return [
            s for s, own in zip(shown, self._answered[query.game], strict=True) if asked not in own
        ]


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
