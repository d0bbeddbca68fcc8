"""`ProgramLearner`: learns a world of JSON states, or a trace, as a program."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from nextstate.core.json_values import encode
from nextstate.core.tools.calls import error_kind, tool_name
from nextstate.core.tools.replies import is_error
from nextstate.core.transition import Transition
from nextstate.data.exclusion import Exclusion
from nextstate.data.inputs import query_key
from nextstate.learner.model import GameModel
from nextstate.learner.record import TrainingRecorder
from nextstate.learner.self_check import conflict_warning, error_warning
from nextstate.learner.synthesis.chance import has_chance
from nextstate.learner.synthesis.columns.movers import find_movers
from nextstate.learner.synthesis.examples import ExampleMaker, state_of
from nextstate.learner.synthesis.expressions import size_of
from nextstate.learner.synthesis.fitting import Context
from nextstate.learner.synthesis.holdout import HELD_OUT_EVERY, LearnedTool, learn_odds, learn_tool
from nextstate.learner.synthesis.predictor import ProgramPredictor
from nextstate.learner.synthesis.program import Program
from nextstate.learner.synthesis.values import spread
from nextstate.learner.synthesis.vocabulary import Vocabulary, keyword_options
from nextstate.learner.synthesis.work import Work
from nextstate.util.generic import grouped
from nextstate.util.parallel import check_stop

_MOST_OF_A_KIND, _FEWEST_OF_A_KIND = 3000, 60
_MOST_BYTES = 100_000_000
"""Past this much text of states, only rows of a kind that has few so far are kept."""
_MOST_TOOLS = 300
_BLOCKS = 12
"""A log with too few episodes to hold some out is cut into this many blocks."""
_WORK = 120_000_000
"""About what the search may do for one world: half a minute's worth."""
_NEARLY_EXACT = 0.995
_NO_STATE = (
    "A trace has no state, so the rules know only fixed replies, echoes of the call and the forms "
    "of errors, and are unsure of the rest. With the database as `state` and `next_state` in each "
    "row, they could learn look-ups, changes, and when a call fails."
)


class ProgramLearner:
    """Takes rows at once or in batches, and keeps a limited number of each kind."""

    def __init__(self, shape: str, exclusion: Exclusion, seed: int = 0) -> None:
        self._shape, self._seed = shape, seed
        self._recorder = TrainingRecorder(exclusion)
        self._rows: list[Transition] = []
        self._kinds: Counter[Hashable] = Counter()
        self._count = self._bytes = 0
        self._thinned: set[str] = set()
        """The tools of which a row was left out."""
        self._unfair: set[int] = set()
        """The `id` of their rows from then on, in which rare outcomes are too common."""

    def __len__(self) -> int:
        return self._count

    def add(self, rows: Iterable[Transition]) -> None:
        for row in rows:
            check_stop()
            self._recorder(row)
            self._count += 1
            kind = _kind_of(row)
            self._kinds[kind] += 1
            is_full = self._bytes > _MOST_BYTES
            if self._kinds[kind] <= (_FEWEST_OF_A_KIND if is_full else _MOST_OF_A_KIND):
                self._bytes += len(encode(state_of(row)))
                self._rows.append(row)
                if kind[0] in self._thinned:
                    self._unfair.add(id(row))
            else:
                self._thinned.add(kind[0])

    def learn(self, *, interim: bool = False) -> GameModel:
        """Learn a program for each choice of keywords until one is nearly exact. Keep the best.

        For an `interim` model, the search is shorter.
        """
        rows = list(zip(self._episodes(), self._rows, strict=True))
        vocabulary = Vocabulary(rows)
        options = keyword_options(spread(self._rows, 600), vocabulary.names)
        work = _WORK // len(options) // (5 if interim else 1)
        tried = {}
        for keywords in options:
            tried[keywords] = self._learn_tools(rows, vocabulary, keywords, work)
            if _accuracy(tried[keywords]) >= _NEARLY_EXACT:
                break
        keywords, learned = max(tried.items(), key=lambda pair: _score(pair[1]))
        first, tools = self._rows[0], {name: each.tool for name, each in learned.items()}
        has_replies = first.judged_on("full") != "state"
        program = Program(tools, keywords, first.format.has_state, has_replies)
        wrong = [example.row for each in learned.values() for example in each.wrong]
        return GameModel(
            rows=self._count,
            shape=self._shape,
            warnings=tuple(self._warnings(program, wrong)),
            training=self._recorder.record(),
            program=program,
        )

    def _episodes(self) -> list[int]:
        """The number of each row's episode."""
        numbers: dict[Hashable, int] = {}
        names = (row.episode or number for number, row in enumerate(self._rows))
        found = [numbers.setdefault(name, len(numbers)) for name in names]
        if len(numbers) >= HELD_OUT_EVERY:
            return found
        return [number * _BLOCKS // len(found) for number in range(len(found))]

    def _learn_tools(
        self,
        rows: list[tuple[int, Transition]],
        vocabulary: Vocabulary,
        keywords: Sequence[str],
        work: int,
    ) -> dict[str, LearnedTool]:
        """The rarest tool first. Each gets a share of the work that is left."""
        make, by_tool = ExampleMaker(keywords), defaultdict(list)
        for episode, row in rows:
            check_stop()
            name, example = make(row, episode)
            by_tool[name].append(example)
        moves = spread(((e.state, e.after) for own in by_tool.values() for e in own), 3000)
        context = Context(vocabulary, find_movers(moves), make.fresh_ids(), Work())
        names = sorted(by_tool, key=lambda name: len(by_tool[name]))[-_MOST_TOOLS:]
        learned: dict[str, LearnedTool] = {}
        for name in names:
            left = max(work - context.work.spent, work // 10)
            budget = left // (len(names) - len(learned) + 3)
            examples = by_tool[name]
            fair = [example for example in examples if id(example.row) not in self._unfair]
            if fair and fair[0].row.format.has_state and has_chance(fair):
                learned[name] = learn_odds(fair, context, budget, self._seed)
            else:
                learned[name] = learn_tool(examples, context, budget, self._seed)
        return dict(sorted(learned.items()))

    def _warnings(self, program: Program, wrong: list[Transition]) -> Iterator[str]:
        if not wrong:
            return
        if not program.has_state:
            yield _NO_STATE
            return
        if conflicts := _count_conflicts(self._rows):
            yield conflict_warning(conflicts)
        share = f"{len(wrong):,} of {len(self._rows):,} training rows"
        yield from error_warning(ProgramPredictor(program), spread(wrong, 200), share)


def _kind_of(row: Transition) -> tuple[str, str, bool, bool]:
    reply = row.format.observation(row.after)
    error = error_kind(row.action, reply) if row.after.error or is_error(reply) else ""
    tool = tool_name(row.action) if row.criteria else ""
    return tool, error, row.after.done, row.before.state == row.after.state


def _count_conflicts(rows: list[Transition]) -> int:
    """How many inputs have more than one outcome."""
    groups = grouped(rows, query_key).values()
    return sum(any(first.differences("full", row.after) for row in rest) for first, *rest in groups)


def _score(learned: dict[str, LearnedTool]) -> float:
    """The accuracy, less 1% for each thousand parts of the program."""
    rules = (rule for each in learned.values() for rule in each.tool.rules)
    size = sum(size_of(e) for rule in rules for e in (*rule.when, *rule.outcome_expressions()))
    return _accuracy(learned) - 1e-5 * size


def _accuracy(learned: dict[str, LearnedTool]) -> float:
    tools = [each.tool for each in learned.values()]
    return sum(tool.right for tool in tools) / max(1, sum(tool.held_out for tool in tools))
