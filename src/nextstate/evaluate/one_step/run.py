"""One-step runs: ask a simulator about each row, and record each answer as it arrives."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from nextstate.data.dataset import Dataset
from nextstate.data.rule_sources import load_rules
from nextstate.errors import NextstateError, Unanswered
from nextstate.evaluate.one_step.records import Condition, make_record
from nextstate.evaluate.one_step.stored import ANSWERS_FILE, KIND, StoredRun, create_run
from nextstate.evaluate.one_step.summary import Summary, Tally
from nextstate.evaluate.verdicts import as_reply
from nextstate.files import digest
from nextstate.models.ledger import restore
from nextstate.runs.folder import MANIFEST_FILE, check_manifest, default_folder
from nextstate.runs.journal import Journal
from nextstate.runs.work import record_results
from nextstate.simulators.protocol import Managed, Prediction
from nextstate.state.transition import Query
from nextstate.terminal import progress_bar, tell

_Key = tuple[Condition, str, int]
_Done = dict[tuple[Condition, str], set[int]]


class OneStepRun:
    """A simulator, rows and conditions, checked and ready to run."""

    def __init__(
        self, simulator: Managed, dataset: Dataset, conditions: Sequence[Condition]
    ) -> None:
        if not conditions:
            raise NextstateError("A run needs at least one task, answer form and source of rules.")
        self.simulator = simulator
        self.dataset = dataset
        tasks = list(dict.fromkeys(condition.task for condition in conditions))
        sizes = {task: sum(1 for _ in dataset.keys(task)) for task in tasks}
        self.rows = {condition: sizes[condition.task] for condition in conditions}
        games = sorted({game for game, _ in dataset.all_keys(tasks)})
        simulator.check(dataset.engines(games))
        sources = dict.fromkeys(condition.rules for condition in conditions)
        self.rules = {s: load_rules(s, games, dataset.folder, dataset.given) for s in sources}
        lacking = [game for game, rules in self.rules.get("builtin", {}).items() if rules is None]
        if lacking and simulator.reads_rules:
            raise NextstateError(
                f"There are no built-in rules for {', '.join(lacking)}. Use --rules none or "
                "--rules FOLDER, or give the game's file to --games."
            )

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Everything that can change an answer or a figure."""
        dataset = self.dataset
        return {
            "simulator": self.simulator.name,
            "model": self.simulator.identity(),
            "games": dataset.games,
            "limit": dataset.limit,
            "seed": None if dataset.limit is None else dataset.seed,
            "data": dataset.rows.digest(dataset.all_keys([c.task for c in self.rows]))[:16],
            "conditions": sorted(f"{c.task}/{c.answer}/{c.rules}" for c in self.rows),
            "rules": {source: digest(book) for source, book in self.rules.items()},
        }

    @property
    def default_folder(self) -> Path:
        """Where the run goes unless it is told otherwise."""
        parts = zip(*((c.task, c.answer, Path(c.rules).name) for c in self.rows), strict=True)
        words = ["-".join(sorted(set(part))) for part in parts]
        return default_folder([self.simulator.name, self.dataset.name, *words], self.settings)

    def queries(self, done: _Done | None = None) -> Iterator[tuple[_Key, Query]]:
        """What is still to ask, ordered so that neighbours share the longest prefix of a prompt."""
        for condition in self.rows:
            rules = self.rules[condition.rules]
            for game, number in self.dataset.keys(condition.task):
                if not done or number not in done.get((condition, game), ()):
                    row = self.dataset.rows[game, number]
                    query = row.query(condition.task, condition.answer, rules[game])
                    yield (condition, game, number), query

    def remaining(self, folder: Path) -> Iterator[Query]:
        """What a run into this folder would ask. The folder is only read, if it exists."""
        done = None
        if (folder / MANIFEST_FILE).exists():
            check_manifest(folder, KIND, self.settings)
            done = _recorded(StoredRun(folder))[1]
        return (query for _, query in self.queries(done))

    def execute(self, folder: Path, *, progress: bool = True) -> Summary:
        """Run, or resume. If it has to stop early, the summary says why and counts what is left."""
        name = self.simulator.name
        renews = self.simulator.in_memory
        with create_run(
            folder, name, self.settings, self.dataset, self.rows, self.rules, renews
        ) as stored:
            stored.update_verdicts()
            if stored.changed:
                tell(f"The stored answers were judged again. Verdicts changed: {stored.changed:,}.")
            tally, done = _recorded(stored)
            answered, total = sum(map(len, done.values())), sum(self.rows.values())
            if answered and progress:
                begun = stored.manifest.created[:10]
                tell(f"Answers reused from this folder, begun on {begun}: {answered:,}.")
            stopped = None
            if answered < total:
                restore(folder, tally.usage)
                self.simulator.attach(folder)
                with progress_bar(name, total, answered, show=progress) as advance:
                    stopped = self._answer(folder, tally, done, advance)
            return stored.summary(tally, stopped)

    def _answer(
        self, folder: Path, tally: Tally, done: _Done, advance: Callable[[int], None]
    ) -> str | None:
        def keep(journal: Journal, key: _Key, prediction: Prediction) -> None:
            condition, game, number = key
            row = self.dataset.rows[game, number]
            reply = as_reply(row.query(condition.task, condition.answer), prediction)
            record = make_record(row, condition, reply)
            journal.append(record)
            tally.add(record)

        def predictions() -> Iterator[tuple[_Key, Prediction | Unanswered]]:
            asked, queries = self.simulator.delegated(query for _, query in self.queries(done))
            asked.prepare(queries)
            yield from self.simulator.predict_all(self.queries(done))

        return record_results(folder / ANSWERS_FILE, predictions(), keep, advance)


def _recorded(stored: StoredRun) -> tuple[Tally, _Done]:
    tally = Tally()
    done: _Done = defaultdict(set)
    for record in stored.records():
        tally.add(record)
        done[record.condition, record.game].add(record.state_id)
    return tally, done
