"""The simulator that asks a language model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from nextstate.core.query import Query
from nextstate.core.tasks import TaskName
from nextstate.data.store import Store
from nextstate.envs.world import World
from nextstate.models.base import Estimate, Reply
from nextstate.models.managed import Model
from nextstate.simulators.llm.prompts import Prompter
from nextstate.simulators.protocol import Managed
from nextstate.util.errors import Unanswered
from nextstate.util.generic import K


class LanguageModelSimulator(Managed):
    """Turns each query into a prompt, and returns the model's reply untouched."""

    prompted = reads_rules = writes_text = True

    def __init__(self, name: str, model: Model, prompter: Prompter) -> None:
        self.name = name
        self.model = model
        self.prompter = prompter
        self.concurrency, self.uncapped = model.concurrency, model.uncapped

    def predict(self, query: Query, /) -> Reply:
        return self.model.complete(self.prompter.prompt(query))

    def predict_all(
        self, queries: Iterable[tuple[K, Query]]
    ) -> Iterator[tuple[K, Reply | Unanswered]]:
        return self.model.complete_all((key, self.prompter.prompt(query)) for key, query in queries)

    def prompt(self, query: Query) -> str:
        return self.prompter.prompt(query).text

    def estimate(self, queries: Iterable[Query]) -> Estimate:
        return self.model.estimate(map(self.prompter.prompt, queries))

    def prepare(self, queries: Iterable[Query]) -> None:
        self.model.identify(map(self.prompter.prompt, queries))

    def identity(self) -> dict[str, Any]:
        return self.model.identity | self.prompter.identity()

    def check(self, worlds: Mapping[str, World | None]) -> None:
        self.prompter.meet_twins(worlds.values())
        self._meet({name: world.shape for name, world in worlds.items() if world}, None, ["full"])

    def expect(
        self, rows: Store, games: Iterable[str], tasks: Sequence[TaskName] = ("full",)
    ) -> None:
        self._meet({game: rows.shape(game) for game in games}, rows, tasks)

    def attach(self, folder: Path) -> None:
        self.prompter.save(folder)
        self.model.attach(folder)

    def close(self) -> None:
        self.model.close()

    def _meet(
        self, shapes: Mapping[str, str], rows: Store | None, tasks: Sequence[TaskName]
    ) -> None:
        self.prompter.meet(shapes, rows, tasks)
