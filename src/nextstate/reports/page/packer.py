"""The data behind the HTML report, packed so that the page unpacks only what it shows."""

import base64
import gzip
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import get_args

from msgspec import UNSET, to_builtins

from nextstate.core.answers.reasoning import split_reasoning
from nextstate.core.tools.criteria import Judge, Judging
from nextstate.core.tools.replies import reply_value
from nextstate.core.tools.verdict import REPLY_CLASSES
from nextstate.core.transition import Transition
from nextstate.evaluate.episodes.records import RESPONSE_CHARS, EpisodeStep, Plan, Rollout
from nextstate.evaluate.episodes.stored import StoredEpisodes
from nextstate.evaluate.metrics import VERDICTS
from nextstate.evaluate.one_step.records import Record
from nextstate.evaluate.one_step.stored import StoredRun
from nextstate.evaluate.scores import numbering
from nextstate.evaluate.verdicts import Outcome
from nextstate.reports.domain import OTHERS, domain_of_rows
from nextstate.reports.figures.breakdown import Breakdown
from nextstate.reports.figures.changes import Change, ChangeOutcome
from nextstate.reports.figures.contest import Key
from nextstate.reports.figures.ranking import Ranking
from nextstate.reports.figures.results import Report
from nextstate.reports.page.cards import Card, CardPicker, replies, shortened, tool_replies
from nextstate.reports.page.links import Names
from nextstate.reports.page.replies import Marker
from nextstate.reports.tables.ranking import name_of
from nextstate.util.errors import NextstateError
from nextstate.util.files import to_json

CHUNK = 200
"""Answers packed together. Neighbours are about the same state, so they pack very well."""
MAX_LOG_TEXT = 24_000_000
"""The most characters that the answers on logs take, with their inputs, before they are packed."""

_OUTCOMES = get_args(Outcome)
_CHANGE_OUTCOMES = get_args(ChangeOutcome)


class Packer:
    """Takes answers one at a time, and keeps only their index and their packed details."""

    def __init__(self, rankings: Sequence[Ranking], verdict: str) -> None:
        self._verdict = VERDICTS[verdict]
        self._disputed: dict[Key, int] = {}
        """Each row on which simulators differ, with its best position in any ranking's list."""
        for ranking in rankings:
            for position, key in enumerate(ranking.disputed):
                self._disputed[key] = min(position, self._disputed.get(key, position))
        self._places: dict[tuple[int, Key], int] = {}
        self.prompts: dict[int, str] = {}
        """The first prompt of each condition that has prompts."""
        self.left_out: dict[int, str] = {}
        """Once finished, what the page lacks of any condition's answers."""
        self._blobs: dict[str, str] = {}
        self._chunk: list[object] = []
        self._columns: dict[str, list[object]] = defaultdict(list)
        self._games: dict[str, int] = numbering()
        self._verbs: dict[str, int] = numbering()
        self._keys: dict[str, int] = numbering()
        self._lines: dict[str, int] = numbering()
        self._states: dict[tuple[int, ...], int] = numbering()
        self._pickers: dict[int, CardPicker] = {}

    def add(
        self, condition: int, run: StoredRun, row: Transition, record: Record, changes: list[Change]
    ) -> None:
        if condition not in self._pickers:
            self._pickers[condition] = domain_of_rows(run.about.shapes).card_picker(run)
            try:
                self.prompts[condition] = shortened(run.prompt(record) or "")
            except NextstateError as error:  # No figure depends on it.
                self.prompts[condition] = f"The prompt cannot be rebuilt. {error}"
        priority = self._disputed.get((row.world, row.id))
        if card := self._pickers[condition].add(row, record, changes, priority):
            self._pack(condition, card)

    def add_episodes(self, kind: str, runs: Sequence[StoredEpisodes]) -> list[list[Rollout | Plan]]:
        """Take the episodes of all the rollouts, or of all the plans, and return them."""
        played = [run.episodes() for run in runs]
        for at, (run, episodes) in enumerate(zip(runs, played, strict=True)):
            for number, episode in enumerate(episodes):
                judging = (run.about.judging or {}).get(episode.game, Judging("state"))
                steps = [_step(step, judging.judge) for step in episode.steps]
                fields = to_builtins(episode) | {"steps": steps}
                self._blobs[f"{kind}-{at}-{number}"] = _packed(fields)
        return played

    def finish(self, report: Report, names: Names) -> dict[str, str]:
        """Each packed piece by name, as base64 of gzip of JSON."""
        sampled = {n: picker for n, picker in sorted(self._pickers.items()) if picker.held_back}
        for condition, picker in sampled.items():
            cards = picker.chosen(MAX_LOG_TEXT // len(sampled))
            for card in cards:
                self._pack(condition, card, report.conditions[condition].breakdown)
            if len(cards) < picker.held_back:
                self.left_out[condition] = _left_out(picker, cards)
        if self._chunk:
            self._flush()
        conditions = list(map(names.condition, report.conditions))
        index = {
            "columns": self._columns,
            "chunk": CHUNK,
            "outcomes": _OUTCOMES,
            "classes": REPLY_CLASSES,
            "fates": _CHANGE_OUTCOMES,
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

    def _disputes(self, ranking: Ranking, conditions: list[int]) -> dict[str, object]:
        """Where each simulator's answer to each row is, and on how many rows a pair differs."""
        differing: Counter[str] = Counter()
        for lead in ranking.leads:
            if lead.measure != ranking.measures[0] and ranking.measures[0] == "whole":
                continue  # The other measures count the same rows again.
            differing[f"{lead.a},{lead.b}"] += lead.only_a + lead.only_b
        rows = [
            [self._places.get((n, key)) for n in conditions] for key in sorted(ranking.disputed)
        ]
        names = [name_of(ranking, place) for place in ranking.places]
        return {"simulators": names, "conditions": conditions, "rows": rows, "differing": differing}

    def _pack(self, condition: int, card: Card, named: Breakdown | None = None) -> None:
        """A name that the breakdown `named` has pooled is filed under `OTHERS`, but not a tool."""
        record, verb, keys, _, _ = card
        world = record.game
        if named:
            world = world if world in named.by_game else OTHERS
            verb = verb if verb in named.by_verb or record.reply_class else OTHERS
            keys = {(name, end) for key, end in keys for name in _filed_under(key, end, named)}
        row = record.game, record.state_id
        if row in self._disputed:
            self._places[condition, row] = len(self._columns["game"])
        is_reply_alone = record.reply_class and record.whole is UNSET
        entry = {
            "condition": condition,
            "game": self._games[world],
            "verb": self._verbs[verb],
            "dynamic": None if is_reply_alone else int(record.dynamic),
            "reply": REPLY_CLASSES.index(record.reply_class) if record.reply_class else None,
            "open": int(record.open is True) if record.reply_class else None,
            "outcome": _OUTCOMES.index(record.outcome),
            "right": int(getattr(record, self._verdict.key) is True and record.whole is not False),
            "paper": None if record.paper is None else int(record.paper),
            # The key's number and what became of its change, in one.
            "keys": [
                len(_CHANGE_OUTCOMES) * self._keys[key] + _CHANGE_OUTCOMES.index(outcome)
                for key, outcome in sorted(keys)
            ],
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


def _filed_under(key: str, outcome: ChangeOutcome, named: Breakdown) -> list[str]:
    """Changes that were due are pooled apart from the others, so a key may be in just one pool."""
    due = key in named.properties or key in named.other_changes
    undue = key in named.undue_changes
    if undue if outcome == "undue" else due:
        return [key]
    return [key, OTHERS] if due or undue else [OTHERS]


def _step(step: EpisodeStep, judge: Judge | None) -> dict[str, object]:
    """Earlier releases stored no `reply` for a step of text, but its raw answer may hold it."""
    fields = to_builtins(step)
    said = fields.pop("reply", None)
    of_text = step.broke == ["reply"] and step.errors[0].startswith('reply is "')
    if said is None and of_text and 0 < len(step.response) < RESPONSE_CHARS:
        said = split_reasoning(step.response)[0]
    if judge != "state":
        fields["judge"] = judge
    if said is not None:
        in_words = judge == "state" or isinstance(reply_value(step.observation), str)
        true = step.observation
        fields["replies"] = (
            replies(true, said) if in_words else tool_replies(true, said, Marker((), ()))
        )
    return dict(fields)


def _left_out(picker: CardPicker, cards: list[Card]) -> str:
    wrong, right = picker.held_back - picker.right, sum(c.record.all_right for c in cards)
    return (
        f"This page holds {len(cards) - right:,} of the {wrong:,} wrong answers "
        f"and {right:,} of the {picker.right:,} right ones: a seeded sample, after a first mistake "
        "of each kind and rows on which simulators differ. The figures count them all, and the run "
        "folder has them all."
    )


def _packed(value: object) -> str:
    return base64.b64encode(gzip.compress(to_json(value), 6, mtime=0)).decode()
