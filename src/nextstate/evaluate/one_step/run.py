"""One-step runs: ask a simulator about each row, and record each answer as it arrives."""

from collections import Counter, defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import nullcontext
from functools import cached_property
from itertools import groupby, product
from operator import itemgetter
from pathlib import Path

from msgspec import structs

from nextstate.core.formats.registry import get_format
from nextstate.core.query import Query
from nextstate.core.tasks import check_form
from nextstate.core.transition import Transition
from nextstate.data.dataset import Dataset
from nextstate.evaluate.one_step.records import Condition, make_record, record_with_draws
from nextstate.evaluate.one_step.sampling import NOT_SAMPLED, Sampling
from nextstate.evaluate.one_step.stored import ANSWERS_FILE, KIND, RunAbout, StoredRun, write_inputs
from nextstate.evaluate.one_step.summary import Summary, Tally
from nextstate.evaluate.overlap import trained_rows
from nextstate.evaluate.runs.journal import Journal
from nextstate.evaluate.runs.work import DryRun, Work
from nextstate.models.ledger import restore
from nextstate.simulators.distributions import sample_number
from nextstate.simulators.protocol import BaseSimulator, Prediction, Samples, Workload
from nextstate.util.errors import NextstateError, Unanswered
from nextstate.util.files import digest
from nextstate.util.parallel import rare_collection
from nextstate.util.terminal import tell

_Key = tuple[Condition, str, int]


class OneStepRun(Work[_Key, Prediction | Samples, Summary]):
    """A simulator, rows and conditions, checked and ready to run."""

    kind, journal = KIND, ANSWERS_FILE

    def __init__(
        self, simulator: BaseSimulator, dataset: Dataset, conditions: Sequence[Condition]
    ) -> None:
        self.simulator, self.name, self.renews = simulator, simulator.name, simulator.in_memory
        self.dataset = dataset
        self.batch = 256 if simulator.reopens else 1
        self._tasks = list(dict.fromkeys(condition.task for condition in conditions))
        counts = {task: Counter(map(itemgetter(0), dataset.keys(task))) for task in self._tasks}
        sizes = {task: count.total() for task, count in counts.items()}
        self.rows = {condition: sizes[condition.task] for condition in conditions}
        self.total = sum(self.rows.values())
        games = sorted(set().union(*counts.values()))
        for shape, task in product({dataset.rows.shape(g) for g in games}, sizes):
            check_form(task, "diff", get_format(shape).tasks)
        worlds = {name: dataset.world(name) for name in games}
        self._workload = Workload(worlds, dataset.rows, self._tasks)
        simulator.bind(self._workload)
        self.rules = {
            source: dataset.rule_book(source, games, needed=simulator.prompted)
            for source in dict.fromkeys(condition.rules for condition in conditions)
        }
        told = simulator.prompted and "builtin" in self.rules
        self._rule_warnings = dataset.rule_warnings() if told else []
        for warning in self._rule_warnings:
            tell(f"Warning: {warning}")
        self.sampling = Sampling()
        self._latest: tuple[_Key, Transition, Query] | None = None
        self._done: dict[tuple[Condition, str], set[int]] = defaultdict(set)

    @cached_property
    def settings(self) -> dict[str, object]:
        dataset = self.dataset
        is_sampled_here = self.sampling.samples > 1 and not self.simulator.paid
        sample_seed = self.simulator.sample_seed if is_sampled_here else None
        return {
            "simulator": self.name,
            "model": self.simulator.identity(),
            "games": dataset.games,
            "limit": dataset.limit,
            "seed": None if dataset.limit is None else dataset.seed,
            "data": dataset.digest(self._tasks)[:16],
            **({"shapes": dict(dataset.rows.shapes)} if dataset.rows.shapes else {}),
            **dataset.judging_settings(),
            **({"samples": self.sampling.samples} if self.sampling.chosen else {}),
            **({} if sample_seed is None else {"sample_seed": sample_seed}),
            "conditions": sorted(map(str, self.rows)),
            "rules": {source: digest(book) for source, book in self.rules.items()},
        }

    def about(self) -> RunAbout:
        about = RunAbout.of(self.name, self.dataset, self.rows)
        trained = trained_rows(self.simulator, self.dataset, self._tasks)
        warnings = [*about.warnings, *trained, *self._rule_warnings]
        random, samples = self.sampling.random, self.sampling.samples
        if random and not samples:
            warnings.append(NOT_SAMPLED)
        return structs.replace(about, warnings=warnings, random=random, samples=samples)

    def words(self) -> list[str]:
        parts = zip(*((c.task, c.answer, Path(c.rules).name) for c in self.rows), strict=True)
        return [self.name, self.dataset.name, *("-".join(sorted(set(part))) for part in parts)]

    def begin(self, folder: Path) -> None:
        if shapes := {self.dataset.rows.shapes.get(game) for game in self.dataset.games} - {None}:
            tell(f"The log is judged as {' and '.join(sorted(map(str, shapes)))} (see --shape).")
        write_inputs(folder, self.dataset, self._tasks, self.rules)
        stored = StoredRun(folder)
        stored.update_verdicts()
        if stored.changed:
            tell(f"The stored answers were judged again. Verdicts changed: {stored.changed:,}.")

    def read(self, folder: Path | None) -> int:
        self._tally = Tally()
        self._done.clear()
        self._resumes = folder
        if folder:
            stored = StoredRun(folder)
            if self.sampling.samples and not stored.about.samples:
                tell(f"Warning: {NOT_SAMPLED}")
            # A run goes on as it began, perhaps before its world was known to be random.
            self.sampling = structs.replace(self.sampling, samples=stored.about.samples)
            for record in stored.records():
                self._tally.add(record, record.condition)
                self._done[record.condition, record.game].add(record.state_id)
        if answered := sum(map(len, self._done.values())):
            begun = stored.manifest.created[:10]
            tell(f"Answers reused from this folder, begun on {begun}: {answered:,}.")
        return self.total - answered

    def queries(self, everything: bool = False) -> Iterator[tuple[_Key, Query]]:
        """What is still to ask, ordered so that neighbours share the longest prefix of a prompt."""
        rows = self.dataset.rows
        for condition in self.rows:
            task, answer, rules = condition.task, condition.answer, self.rules[condition.rules]
            for game, keys in groupby(self.dataset.keys(task), itemgetter(0)):
                done = () if everything else self._done.get((condition, game), ())
                ask = rows.format(game).query
                for _, number in keys:
                    if number not in done and (row := rows.get(game, number)):
                        key, query = (condition, game, number), ask(row, task, answer, rules[game])
                        self._latest = key, row, query
                        yield key, query

    def _samples(self) -> Iterator[tuple[_Key, list[Query]]]:
        """Rows with equal inputs share no sample, as their errors would then not average out."""
        positions = range(self.sampling.samples)
        for key, query in self.queries():
            yield key, [query.replace(sample=sample_number(*key[1:], n)) for n in positions]

    def _asked(self) -> Iterator[Query]:
        if self.sampling.samples > 1:
            return (query for _, queries in self._samples() for query in queries)
        return (query for _, query in self.queries())

    def estimate(self, show_prompt: bool) -> DryRun:
        self.simulator.bind(structs.replace(self._workload, resumes=self._resumes))
        prompt = self.simulator.prompt(next(self.queries(everything=True))[1])
        if show_prompt and prompt is None:
            raise NextstateError(f"{self.name} is no language model, and has no prompt.")
        if prompt is not None:
            samples = self.sampling.samples
            what = f"Samples to draw, {samples:,} a row" if samples > 1 else "Rows to answer"
            estimate = self.simulator.estimate(self._asked())
            return DryRun.of(what, estimate, prompt if show_prompt else None)
        estimate = self.simulator.estimate(query for _, query in self.queries())
        words = f"Rows to answer: {estimate.prompts:,}. {self.name} sends no requests."
        return DryRun(estimate.prompts, 0).shown_as([words])

    def results(
        self, folder: Path
    ) -> Generator[tuple[_Key, Prediction | Samples | Unanswered], None, None]:
        restore(folder, self._tally.usage)
        self.simulator.bind(structs.replace(self._workload, folder=folder, queries=self._asked()))
        # A model's or a user's garbage may hold much memory in few objects.
        with rare_collection() if self.simulator.reopens else nullcontext():
            if self.sampling.samples > 1:
                yield from self.simulator.sample_all(self._samples())
            else:
                yield from self.simulator.predict_all(self.queries())

    def keep(self, journal: Journal, key: _Key, result: Prediction | Samples) -> None:
        if self._latest and self._latest[0] is key:
            _, row, query = self._latest
        else:
            row, query = self.dataset.rows[key[1:]], None
        if self.sampling.samples or isinstance(result, (list, tuple)):
            record = record_with_draws(row, key[0], result, scored=self.sampling.samples > 0)
        else:
            record = make_record(row, key[0], result, query)
        journal.append(record)
        self._tally.add(record, key[0])

    def summary(self, folder: Path, stopped: str | None) -> Summary:
        unwritten = stopped and self.batch > 1  # A full disk may have lost the last batch.
        return StoredRun(folder).summary(None if unwritten else self._tally, stopped)
