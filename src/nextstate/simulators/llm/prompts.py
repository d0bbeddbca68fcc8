"""From a query to a prompt, through a template."""

import traceback
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import msgspec

from nextstate.data.examples import Examples, builtin_examples, read_examples, store_examples
from nextstate.errors import NextstateError
from nextstate.files import digest, read_text, to_json, write_bytes
from nextstate.models.base import Prompt
from nextstate.simulators.llm.sandbox import BoundedTemplate
from nextstate.state.objects.answers import write_answer
from nextstate.state.objects.schema import answer_schema
from nextstate.state.transition import Query, Row
from nextstate.state.values import AnswerForm, Object, Task

TEMPLATE_FILE = "prompt.jinja"
EXAMPLES_FILE = "examples.json"

_CACHE_POINT = "\0cache point\0"
_DIFF_CHARS = 500


class Prompter:
    """Builds prompts. Without arguments it uses our template and our worked examples."""

    def __init__(
        self,
        template: str | Path | None = None,
        examples: str | Path | None = None,
        shots: int | None = None,
    ) -> None:
        ours = resources.files(__package__) / TEMPLATE_FILE
        self._place = str(template or TEMPLATE_FILE)
        self._source = read_text(Path(template)) if template else ours.read_text("utf-8")
        self._examples: Examples = read_examples(Path(examples)) if examples else builtin_examples()
        self._shown: dict[tuple[Task, AnswerForm], list[dict[str, Any]]] = {}
        try:
            self._template = BoundedTemplate(self._source)
        except (jinja2.TemplateSyntaxError, RecursionError) as error:
            line = getattr(error, "lineno", 1)
            raise NextstateError(f"{self._place}, line {line}: {error}.") from None

    @classmethod
    def of_run(cls, folder: Path) -> "Prompter":
        """The one that `save` left in a run folder."""
        return cls(folder / TEMPLATE_FILE, folder / EXAMPLES_FILE)

    def prompt(self, query: Query) -> Prompt:
        """The prompt for a query."""
        if query.shape != "objects":
            raise NextstateError(f"There is no prompt for states of the shape {query.shape!r}.")
        form = query.task, query.answer
        if form not in self._shown:
            self._shown[form] = [_example(row, *form) for row in self._examples[query.task]]
        row = _case(query)
        try:
            text = self._template.render(
                task=query.task,
                answer=query.answer,
                examples=self._shown[form],
                rules=query.rules,
                row=row,
                cache_point=_CACHE_POINT,
            )
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            line = next((f.lineno for f in reversed(frames) if f.filename == "<template>"), None)
            place = f"{self._place}, line {line}" if line else self._place
            raise NextstateError(f"{place}: {str(error) or type(error).__name__}.") from None
        parts = tuple(filter(None, text.split(_CACHE_POINT)))
        if not parts:
            raise NextstateError(f"{self._place} gives an empty prompt.")
        schema = answer_schema(*form)
        if query.task == "score":
            return Prompt(parts, schema, 60, 200)
        size = len(row["objects"])
        typical = size if query.answer == "state" else _DIFF_CHARS
        return Prompt(parts, schema, typical, size * 3 // 2 + 2000)

    def identity(self) -> dict[str, str]:
        """Hashes of the template and the examples."""
        return {
            "template": digest(self._source),
            "examples": digest(store_examples(self._examples)),
        }

    def save(self, folder: Path) -> None:
        """Leave in a run folder the means to rebuild its prompts."""
        write_bytes(folder / TEMPLATE_FILE, self._source.encode())
        write_bytes(folder / EXAMPLES_FILE, to_json(store_examples(self._examples)))


def right_answer(row: Row, task: Task, answer: AnswerForm) -> str:
    """A row's true answer, spelt as the worked examples spell theirs."""
    return _spelt(write_answer(row.query(task, answer), row.truth(task)))


def _example(row: Row, task: Task, answer: AnswerForm) -> dict[str, Any]:
    return _case(row.query(task, answer)) | {"answer": right_answer(row, task, answer)}


def _case(query: Query) -> dict[str, Any]:
    return {
        "game": query.game,
        "task_text": query.state.task_text,
        "objects": _listed(query.state.objects),
        "objects_after": _listed(query.after.objects) if query.after else "",
        "next_uuid": query.state.next_uuid,
        "progress": _spelt(query.state.progress),
        "action": query.action,
    }


def _listed(objects: Sequence[Object]) -> str:
    return "\n".join(map(_spelt, objects))


def _spelt(value: Any) -> str:
    """JSON on one line, with a space after each comma and colon, as models are used to."""
    return msgspec.json.format(to_json(value), indent=0).decode()
