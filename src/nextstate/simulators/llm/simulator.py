"""The simulator that asks a language model."""

from collections.abc import Iterable, Iterator

from nextstate.core.query import Query
from nextstate.models.base import Estimate, Reply
from nextstate.models.model import Model
from nextstate.simulators.llm.prompts import Prompter
from nextstate.simulators.protocol import BaseSimulator, Workload
from nextstate.util.errors import Unanswered
from nextstate.util.generic import K


class LanguageModelSimulator(BaseSimulator):
    """Turns each query into a prompt, and returns the model's reply untouched."""

    prompted = writes_text = True
    _unit = "requests"
    """What one prediction costs."""

    def __init__(self, name: str, model: Model, prompter: Prompter) -> None:
        self.name = name
        self.model = model
        self.prompter = prompter
        self.concurrency = model.concurrency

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

    def identity(self) -> dict[str, object]:
        return self.model.identity | self.prompter.identity()

    def bind(self, workload: Workload) -> None:
        self.prompter.bind(workload)
        if workload.folder:
            self.prompter.save(workload.folder)
            self.model.attach(workload.folder)
            self.model.identify(map(self.prompter.prompt, workload.queries))

    def cost_warning(self, predictions: int) -> str | None:
        if not self.model.uncapped:
            return None
        return (
            f"Up to {predictions:,} {self._unit}. --dry-run estimates their cost; --max-cost caps "
            "it."
        )

    def close(self) -> None:
        self.model.close()
