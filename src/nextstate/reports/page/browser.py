"""The data behind the HTML report, packed so that the page unpacks only what it shows."""

import base64
import gzip
from collections import Counter, defaultdict
from collections.abc import Sequence
from sys import intern
from typing import Any, NamedTuple, get_args

from msgspec import UNSET, to_builtins

from nextstate.core.actions import action_text
from nextstate.core.answers.reasoning import split_reasoning
from nextstate.core.differences import Difference, shown
from nextstate.core.excerpts import ExcerptSize
from nextstate.core.tasks import TASKS
from nextstate.core.transition import Transition
from nextstate.evaluate.episodes.records import RESPONSE_CHARS, EpisodeStep, Plan, Rollout
from nextstate.evaluate.one_step.records import Record
from nextstate.evaluate.one_step.stored import StoredRun
from nextstate.evaluate.verdicts import Outcome
from nextstate.reports.figures.breakdown import OTHERS, Breakdown, changes_of, verb_name
from nextstate.reports.figures.changes import Change, Fate
from nextstate.reports.figures.ranking import Ranking
from nextstate.reports.figures.replies import in_text
from nextstate.reports.figures.results import ConditionResult, Report
from nextstate.reports.figures.units import numbering
from nextstate.reports.page import wording
from nextstate.reports.page.links import Names
from nextstate.reports.page.sample import AnswerSample
from nextstate.reports.tables.ranking import name_of
from nextstate.util.errors import NextstateError
from nextstate.util.files import to_json
from nextstate.util.generic import both_ends, clipped

CHUNK = 200
"""Answers packed together. Neighbours are about the same state, so they pack very well."""
MAX_TEXT = 50_000
"""The most characters of a raw answer or a prompt in the page."""
MAX_ACTION = 1000
MAX_TURNS = 50
MAX_LOG_TEXT = 24_000_000
"""The most characters that the answers on logs take, with their inputs, before they are packed."""

_A_LINE = 6
_FIRST_BATCH = 250
_LONGEST_WORD = 100
"""Past this, as in Chinese or compact JSON, a marked word would not show where it differs."""
_LONG_REPLY = ExcerptSize(places=20, context=200)
_ALL = "the run folder has them all"
_OUTCOMES, _FATES = get_args(Outcome), get_args(Fate)


class _Card(NamedTuple):
    """An answer as the page shows it. `given` are the lines of its input."""

    record: Record
    verb: str
    keys: set[tuple[str, Fate]]
    details: list[Any]
    given: list[str]


class Packer:
    """Takes answers one at a time, and keeps only their index and their packed details."""

    def __init__(self, rankings: Sequence[Ranking]) -> None:
        self._disputed: dict[Any, int] = {}
        """Each row on which simulators differ, with its best position in any ranking's list."""
        for ranking in rankings:
            for position, key in enumerate(ranking.disputed):
                self._disputed[key] = min(position, self._disputed.get(key, position))
        self._places: dict[tuple[int, Any], int] = {}
        self.prompts: dict[int, str] = {}
        """The first prompt of each condition that has prompts."""
        self.left_out: dict[int, str] = {}
        """Once finished, what the page lacks of any condition's answers."""
        self._blobs: dict[str, str] = {}
        self._chunk: list[Any] = []
        self._columns: dict[str, list[Any]] = defaultdict(list)
        numbers = (numbering() for _ in range(5))
        self._games, self._verbs, self._keys, self._lines, self._states = numbers
        self._known: dict[bytes, list[str]] = {}
        self._samples: dict[int, tuple[StoredRun, AnswerSample]] = {}

    def add(
        self, condition: int, run: StoredRun, row: Transition, record: Record, changes: list[Change]
    ) -> None:
        """Take an answer."""
        if condition not in self.prompts:
            try:
                self.prompts[condition] = shortened(run.prompt(record) or "")
            except NextstateError as error:  # No figure depends on it.
                self.prompts[condition] = f"The prompt cannot be rebuilt. {error}"
        if not run.about.shapes:
            self._pack(condition, _card(row, record, changes, self._objects(row, record)))
            return
        if condition not in self._samples:
            self._samples[condition] = run, AnswerSample()
        names: list[tuple[str, ...]] = [(record.game,), (verb_name(row), record.outcome)]
        names += [(verb_name(row), c.key, c.fate) for c in changes if c.fate != "right"]
        self._samples[condition][1].add(record, names, self._disputed.get((row.world, row.id)))

    def add_episodes(self, kind: str, runs: Sequence[Sequence[Rollout | Plan]]) -> None:
        """Take the episodes of all the rollouts, or of all the plans."""
        for run, episodes in enumerate(runs):
            for number, episode in enumerate(episodes):
                steps = list(map(_step, episode.steps))
                self._blobs[f"{kind}-{run}-{number}"] = _packed(
                    to_builtins(episode) | {"steps": steps}
                )

    def finish(self, report: Report, names: Names) -> dict[str, str]:
        """Each packed piece by name, as base64 of gzip of JSON."""
        for condition, (run, sample) in sorted(self._samples.items()):
            cards = _cards(run, sample, MAX_LOG_TEXT // len(self._samples))
            for card in cards:
                self._pack(condition, card, report.conditions[condition].breakdown)
            if len(cards) < sample.seen:
                self.left_out[condition] = _left_out(report.conditions[condition], cards)
        if self._chunk:
            self._flush()
        conditions = list(map(names.condition, report.conditions))
        index = {
            "columns": self._columns,
            "chunk": CHUNK,
            "outcomes": _OUTCOMES,
            "fates": _FATES,
            "conditions": conditions,
            "games": [*self._games],
            "verbs": [*self._verbs],
            "keys": [*self._keys],
        }
        for number, ranking in enumerate(report.rankings):
            if ranking.kind == "run":
                own = [conditions.index(names.condition(place)) for place in ranking.places]
                self._blobs[f"ranking-{number}"] = _packed(self._disputes(ranking, own))
        states = {"lines": [*self._lines], "states": [*self._states]}
        return {"index": _packed(index), "states": _packed(states), **self._blobs}

    def _disputes(self, ranking: Ranking, conditions: list[int]) -> dict[str, Any]:
        """Where each simulator's answer to each row is, and on how many rows a pair differs."""
        differing: Counter[str] = Counter()
        for lead in ranking.leads:
            differing[f"{lead.a},{lead.b}"] += lead.only_a + lead.only_b
        rows = [
            [self._places.get((n, key)) for n in conditions] for key in sorted(ranking.disputed)
        ]
        names = [name_of(ranking, place) for place in ranking.places]
        return {"simulators": names, "conditions": conditions, "rows": rows, "differing": differing}

    def _objects(self, row: Transition, record: Record) -> list[str]:
        shape, state = row.format, row.given(record.task)
        if (objects := to_json(shape.as_objects(state))) not in self._known:
            self._known[objects] = list(map(intern, shape.lines(state)))
        progress = (
            [to_json(shape.progress(state)).decode()]
            if "reward" in TASKS[record.task].judged
            else []
        )
        return [state.task_text, *progress, *self._known[objects]]

    def _pack(self, condition: int, card: _Card, named: Breakdown | None = None) -> None:
        """What a breakdown has not `named` is filed as it is pooled there."""
        record, world, verb, keys = card.record, card.record.game, card.verb, card.keys
        if named:
            world = world if world in named.by_game else OTHERS
            verb = verb if verb in named.by_verb else OTHERS
            keys = {(name, fate) for key, fate in keys for name in _filed_under(key, fate, named)}
        if (row := (record.game, record.state_id)) in self._disputed:
            self._places[condition, row] = len(self._columns["game"])
        entry = {
            "condition": condition,
            "game": self._games[world],
            "verb": self._verbs[verb],
            "dynamic": int(record.dynamic),
            "outcome": _OUTCOMES.index(record.outcome),
            "paper": None if record.paper is None else int(record.paper),
            # The key's number and what became of its change, in one.
            "keys": [len(_FATES) * self._keys[key] + _FATES.index(f) for key, f in sorted(keys)],
        }
        for name, value in entry.items():
            self._columns[name].append(value)
        state = self._states[tuple(map(self._lines.__getitem__, card.given))]
        self._chunk.append([state, *card.details])
        if len(self._chunk) == CHUNK:
            self._flush()

    def _flush(self) -> None:
        number = (len(self._columns["game"]) - 1) // CHUNK
        self._blobs[f"answers-{number}"] = _packed(self._chunk)
        self._chunk = []


def _filed_under(key: str, fate: Fate, named: Breakdown) -> list[str]:
    """Changes that were due are pooled apart from the others, so a key may be in just one pool."""
    due = key in named.properties or key in named.other_changes
    undue = key in named.undue_changes
    if undue if fate == "undue" else due:
        return [key]
    return [key, OTHERS] if due or undue else [OTHERS]


def _card(row: Transition, record: Record, changes: list[Change], given: list[str]) -> _Card:
    details = [
        str(record.state_id),  # JavaScript would round a long number.
        clipped(action_text(row.action), MAX_ACTION),
        *wording.lines(changes),
        "" if record.outcome in ("right", "wrong") else " ".join(record.errors),
        shortened(record.response),
    ]
    keys = {(change.key, change.fate) for change in changes}
    return _Card(record, verb_name(row), keys, details, given)


def _cards(run: StoredRun, sample: AnswerSample, room: int) -> list[_Card]:
    """As many of a log's answers as fit in some characters, in the order of the run."""
    chosen = sample.by_priority()
    found: dict[int, _Card] = {}
    lines: set[str] = set()
    size = _FIRST_BATCH
    while chosen:
        batch, chosen, size = chosen[:size], chosen[size:], 2 * size
        # A row of text is built from the rows before it, so they are read in the run's order.
        cards = {place: _log_card(run.row(record), record) for place, record in sorted(batch)}
        for place, _ in batch:
            card = cards[place]
            new = set(card.given) - lines
            room -= len(to_json(card.details)) + sum(map(len, new)) + _A_LINE * len(card.given)
            if room < 0 and found:
                chosen = []
                break
            found[place] = card
            lines |= new
    return [found[place] for place in sorted(found)]


def _log_card(row: Transition, record: Record) -> _Card:
    shape, before, after = row.format, row.given(record.task), row.truth(record.task)
    changes, step = changes_of(row, record), {"world": record.game, "episode": row.episode}
    facts: dict[str, Any] = {name: clipped(text, MAX_ACTION) for name, text in step.items()}
    if in_text(row.shape):
        true = "\n".join(shape.lines(after))
        said = next((change.predicted for change in changes if change.fate != "right"), true)
        facts["replies"] = _replies(true, None if said is UNSET else said)
        facts["f1"] = record.f1
        changes, lines = [], _latest(before.state)
    else:
        facts["earned"] = [shown(after.reward), after.done]
        lines = _first(shape.lines(before))
    task = [f"Task: {shortened(before.task_text)}"] if before.task_text else []
    card = _card(row, record, changes, list(map(intern, [*task, *lines])))
    card.details.append(facts)
    return card


def _replies(true: str, said: str | None) -> dict[str, Any]:
    """The page marks the words that differ. It gets excerpts where that would not show enough."""
    if said is None or said == true:
        return {"true": shortened(true), "said": said and shortened(said)}
    unspaced = any(len(word) > _LONGEST_WORD for word in set(true.split()) ^ set(said.split()))
    if unspaced or max(len(true), len(said)) > MAX_TEXT:
        true, said = Difference("reply", "reply", expected=true, got=said).excerpts(_LONG_REPLY)
        return {"true": true, "said": said, "marked": True}
    return {"true": true, "said": said, "alike": wording.first_difference(true, said)}


def _step(step: EpisodeStep) -> dict[str, Any]:
    """Where a step of text has no `reply`, its raw answer may still hold that."""
    fields: dict[str, Any] = to_builtins(step)
    said = fields.pop("reply", None)
    of_text = step.broke == ["reply"] and step.errors[0].startswith('reply is "')
    if said is None and of_text and 0 < len(step.response) < RESPONSE_CHARS:
        said = split_reasoning(step.response)[0]
    if said is not None:
        fields["replies"] = _replies(step.observation, said)
    return fields


def _first(lines: list[str]) -> list[str]:
    """The start of a state."""
    room = MAX_TEXT
    for count, line in enumerate(lines):
        if len(line) > room:
            rest = sum(map(len, lines[count:])) - room
            return [*lines[:count], line[:room], f"[{rest:,} characters left out; {_ALL}]"]
        room = max(0, room - len(line) - 1)
    return lines


def _latest(turns: list[dict[str, Any]]) -> list[str]:
    """The end of an episode so far."""
    kept: list[str] = []
    room = MAX_TEXT
    for turn in reversed(turns[-MAX_TURNS:]):
        action = f"\n> {action_text(turn['action'])}\n" if "action" in turn else ""
        room -= len(text := shortened(action + turn["observation"]))
        if room < 0 and kept:
            break
        kept.append(text)
    earlier = len(turns) - len(kept)
    return [f"[Earlier steps left out: {earlier:,}; {_ALL}]"] * bool(earlier) + kept[::-1]


def _left_out(result: ConditionResult, cards: list[_Card]) -> str:
    every, right = result.strict.all, sum(card.record.strict for card in cards)
    return (
        f"This page holds {len(cards) - right:,} of the {every.n - every.count:,} wrong answers "
        f"and {right:,} of the {every.count:,} right ones: a seeded sample, after a first mistake "
        "of each kind and rows on which simulators differ. The figures count them all, and the run "
        "folder has them all."
    )


def shortened(text: str) -> str:
    """Both ends of a very long text: an answer comes after its reasoning."""
    return both_ends(text, MAX_TEXT)


def _packed(value: Any) -> str:
    return base64.b64encode(gzip.compress(to_json(value), 6, mtime=0)).decode()
