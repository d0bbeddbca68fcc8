"""From a query to a prompt."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct, structs

from nextstate.core.formats.registry import get_format
from nextstate.core.formats.text import ERROR_MARK
from nextstate.core.query import Query
from nextstate.core.state_format import Rendering, Wording
from nextstate.core.tools.calls import as_call
from nextstate.core.tools.criteria import Judge
from nextstate.models.base import Prompt
from nextstate.simulators.llm.examples import Examples, StoredPool
from nextstate.simulators.llm.lengths import AnswerLengths
from nextstate.simulators.llm.templating import Templates
from nextstate.simulators.protocol import Workload
from nextstate.util.errors import NextstateError, check_format
from nextstate.util.files import digest, read_json, to_json, write_bytes

EXAMPLES_FILE = "examples.json"
SHOTS_FILE = "shots.json.gz"
SHOTS_FORMAT = 1
HISTORY = 24_000
"""The default of `--history`: about 6,000 tokens."""

_DEFAULT_SHAPE = "objects"
# In characters:
_USUAL_SCORE, _LONGEST_SCORE = 60, 200
_USUAL_REASONING, _LONGEST_REASONING = 2000, 16_000


class _PromptSettings(Struct, omit_defaults=True):
    """What a prompt depends on beyond its template and its worked examples."""

    format: int
    shots: int | None = None
    history: int | None = None
    reason: bool = False
    pools: list[StoredPool] = []


class Prompter:
    """Builds prompts. Its `identity` is that for the bound worlds, or until `bind` for games."""

    def __init__(
        self,
        template: str | Path | None = None,
        examples: str | Path | Sequence[object] | None = None,
        shots: int | None = None,
        history: int | None = None,
        reason: bool = False,
    ) -> None:
        self.examples = Examples(examples, shots)
        self._templates = Templates(template)
        if reason and self._templates.compact:
            raise NextstateError("--template compact has no instructions, so no --reason.")
        self._history = history or HISTORY
        self._reason = reason
        self._bound: set[tuple[str, Judge]] = set()
        self._lengths = AnswerLengths()

    @classmethod
    def of_run(cls, folder: Path) -> "Prompter":
        """The one that `save` left in a run folder."""
        path = folder / SHOTS_FILE
        saved = read_json(path, _PromptSettings) if path.exists() else _PromptSettings(SHOTS_FORMAT)
        check_format(path, saved.format, SHOTS_FORMAT)
        examples: Path | list[object] | None = None
        if saved.shots:
            examples = []
        elif (folder / EXAMPLES_FILE).exists():
            examples = folder / EXAMPLES_FILE
        prompter = cls(None, examples, saved.shots, saved.history, saved.reason)
        prompter._templates = Templates.of_run(folder)
        prompter.examples.load_pools(saved.pools)
        return prompter

    def bind(self, workload: Workload) -> None:
        """Note what will be asked."""
        self.examples.bind(workload)
        shapes = workload.shapes
        for world, judge in workload.judges.items():
            self._bound.add((shapes[world], judge))
            if "score" in workload.tasks:
                self._bound.add((shapes[world], "state"))
            if judge != "state" and workload.rows is not None:
                self._lengths.measure(workload.rows, world)

    def prompt(self, query: Query) -> Prompt:
        state_format = query.format
        wording = state_format.wording.asking_for(query.judge)
        kind, _, unordered = query.shape.partition(":")
        row = self._render(query)
        examples = self.examples.for_query(query)
        parts = self._templates.get(wording).render(
            shape=kind,
            unordered=unordered.split(",") if unordered else [],
            wording=wording,
            task=query.task,
            answer=query.answer,
            judge=query.judge,
            calls=as_call(query.action) is not None,
            error_mark=ERROR_MARK,
            examples=examples,
            similar=bool(self.examples.shots),
            reason=self._reason,
            rules=query.rules,
            row=row.fields,
        )
        if query.judge != "state":  # Only an example may show how long a tool's reply gets.
            longest = max((2 * len(str(each["answer"])) for each in examples), default=0)
            row = structs.replace(row, longest_answer=max(row.longest_answer, longest))
        if self._reason:
            return _with_reasoning(parts, row)
        return Prompt(parts, state_format.schema(query), row.usual_answer, row.longest_answer)

    def free(self, query: Query, text: str) -> Prompt:
        """Any text as a prompt, with room for reasoning and for an answer to a query."""
        return _with_reasoning((text,), self._render(query))

    def identity(self) -> dict[str, object]:
        """Hashes of the template and the examples, and what else shapes a prompt."""
        settings = self._settings()
        worked = self.examples.stored_worked(self._shapes[0])
        with_methods = bool(settings.reason or settings.shots)
        identity: dict[str, object] = {
            "template": self._templates.hash(self._wordings, with_methods),
            "examples": digest(worked or settings.pools),
        }
        # --shots 0 changes a prompt only where it removes worked examples.
        if settings.shots or (settings.shots == 0 and worked):
            identity["shots"] = settings.shots
        if settings.history:
            identity["history"] = settings.history
        if settings.reason:
            identity["reason"] = True
        return identity

    def save(self, folder: Path) -> None:
        """Leave in a run folder the means to rebuild its prompts."""
        self._templates.save(folder, self._wordings)
        if worked := self.examples.stored_worked(self._shapes[0]):
            write_bytes(folder / EXAMPLES_FILE, to_json(worked))
        settings = self._settings()
        if settings != _PromptSettings(SHOTS_FORMAT):
            write_bytes(folder / SHOTS_FILE, to_json(settings))

    @property
    def _shapes(self) -> list[str]:
        return sorted({shape for shape, _ in self._bound}) or [_DEFAULT_SHAPE]

    @property
    def _wordings(self) -> list[Wording]:
        bound = sorted(self._bound) or [(_DEFAULT_SHAPE, "state")]
        return [get_format(shape).wording.asking_for(judge) for shape, judge in bound]

    def _settings(self) -> _PromptSettings:
        shows_history = any(wording.shows_history for wording in self._wordings)
        return _PromptSettings(
            format=SHOTS_FORMAT,
            shots=self.examples.shots,
            history=self._history if shows_history else None,
            reason=self._reason,
            pools=self.examples.stored_pools(),
        )

    def _render(self, query: Query) -> Rendering:
        row = query.format.render(query, self._history)
        if query.task == "score":
            return Rendering(row.fields, _USUAL_SCORE, _LONGEST_SCORE)
        return structs.replace(row, usual_answer=self._lengths.usual(query) or row.usual_answer)


def _with_reasoning(parts: tuple[str, ...], row: Rendering) -> Prompt:
    usual = row.usual_answer + _USUAL_REASONING
    return Prompt(parts, None, usual, row.longest_answer + _LONGEST_REASONING)
