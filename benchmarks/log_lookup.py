"""The baseline that only remembers, for logs of facts or JSON."""

import json
from collections import Counter, defaultdict

from nextstate import Step


class LogLookup:
    """Replays the commonest edit that the same action made, of those whose old parts are all there.

    A part is a fact, a value at its path, or an item of an unordered list. The edit brings its
    reward and `done`. Without one the state stays, with the commonest reward and `done` of the
    steps in which that action left it alone.
    """

    def __init__(self, rows, unordered=()):
        self._unordered = unordered
        edits, idle = defaultdict(Counter), defaultdict(Counter)
        for row in rows:
            before, after = (frozenset(self._parts(s.state)) for s in (row.before, row.after))
            edit = before - after, after - before, row.after.reward, row.after.done
            (idle if before == after else edits)[json.dumps(row.action)][edit] += 1
        self._edits = {
            action: [edit for kind in (edits, idle) for edit, _ in kind[action].most_common()]
            for action in {*edits, *idle}
        }

    def predict(self, query):
        parts = frozenset(self._parts(query.state))
        for gone, came, reward, done in self._edits.get(json.dumps(query.action), ()):
            if gone <= parts:
                return Step(_whole(parts - gone | came), reward, done)
        return Step(query.state)

    def _parts(self, value, path=()):
        if isinstance(value, dict):
            yield path, "", "{}"
            for key, part in value.items():
                yield from self._parts(part, (*path, key))
        elif isinstance(value, list) and (not path or path[-1] in self._unordered):
            yield path, "", "[]"
            yield from ((path, "item", json.dumps(item, sort_keys=True)) for item in value)
        else:
            yield path, "", json.dumps(value, sort_keys=True)


def _whole(parts):
    made = {}
    for path, item, text in sorted(parts):
        if item:
            made[path].append(json.loads(text))
        else:
            made[path] = json.loads(text)
            if path and isinstance(made.get(path[:-1]), dict):
                made[path[:-1]][path[-1]] = made[path]
    return made[()]
