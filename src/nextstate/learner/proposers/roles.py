"""Proposers of roles: terms that pick out one object."""

from collections import Counter
from collections.abc import Sequence

from nextstate.learner.language import mentions
from nextstate.learner.language.scene import Scene, stem_of
from nextstate.learner.language.terms import term
from nextstate.learner.search.columns import Columns
from nextstate.learner.search.space import Candidate

MAX_ARGUMENTS = 6
MAX_LANDMARKS = 24


def argument_roles(table: Columns) -> list[Candidate]:
    """The objects that the command names."""
    count = max(len(case.command.arguments) for case in table.cases)
    # A score depends on the state more often than on the command.
    cost = 0 if table.cases[0].earlier is None else 2
    return [Candidate(term("argument", data=index), cost) for index in range(count)]


def with_holders(roles: list[Candidate]) -> list[Candidate]:
    """Some roles, and the holder of each."""
    return roles + [Candidate(term("holder", role.term), role.cost + 1) for role in roles]


def part_roles(table: Columns, roles: list[Candidate]) -> list[Candidate]:
    """What the objects in some roles hold, under a name that most of them have."""
    found = []
    for role in roles:
        owners = [(case.scene, at) for case, at in table.owners(role.term)[0] if at is not None]
        names = Counter(name for scene, at in owners for name in {*scene.objects[at].contains})
        common = sorted(name for name, count in names.items() if count > len(owners) / 2)
        found += [Candidate(term("part", role.term, data=name), role.cost + 1) for name in common]
    return found[:MAX_LANDMARKS]


def landmarks(scenes: Sequence[Scene]) -> list[Candidate]:
    """Objects that are known without the command: by their type, by the task, or by name."""
    most: Counter[str] = Counter()
    present: Counter[tuple[str, str]] = Counter()
    for scene in scenes:
        most |= Counter(item.type for item in scene.objects)
        stems = Counter((item.type, stem_of(item)) for item in scene.objects)
        present.update(pair for pair, count in stems.items() if count == 1)
    found = [Candidate(term("the", data=kind), 1.5) for kind, count in most.items() if count == 1]
    tasks = list({scene.task_text: scene for scene in scenes}.values())
    for kind in (kind for kind, count in most.items() if count > 1):
        named = [(scene, mentions.mentioned(scene, kind)) for scene in tasks]
        stems_named = Counter(stem_of(scene.objects[at[0]]) for scene, at in named if len(at) == 1)
        # If every task names the same one, it is that object which matters, not the mention.
        if stems_named and (len(stems_named) > 1 or len(tasks) == 1):
            usual = term("named", data=stems_named.most_common(1)[0][0])
            found.append(Candidate(term("mentioned", usual, data=kind), 1.8))
    found += [
        Candidate(term("named", data=stem), 2.5)
        for (kind, stem), count in present.most_common()
        if most[kind] > 1 and count >= 0.8 * len(scenes)
    ]
    return found[:MAX_LANDMARKS]
