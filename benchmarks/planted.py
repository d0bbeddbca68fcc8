"""A simulator with planted errors, which gives reports something to show.

It runs the real engine, then spoils some of the changes: more often those that take arithmetic or
science, as the paper found of GPT-4. The same query always gets the same answer.
"""

import random
from zlib import crc32

from msgspec import structs

from nextstate.bytesized32.reports.groups import group_of
from nextstate.envs.registry import open_worlds
from nextstate.simulators.baselines import OracleSimulator
from nextstate.util.files import to_json

SLIPS = {"plain switches": 0.04, "arithmetic": 0.35, "common sense": 0.25, "science": 0.45}


class Planted:
    def __init__(self):
        self._engine = OracleSimulator(open_worlds(None).values())

    def predict(self, query):
        dice = random.Random(crc32(to_json(query)))
        if dice.random() < 0.01:
            return "Let me think about what the action does."
        truth = self._engine.predict(query)
        if query.task == "score":
            return query.state if dice.random() < 0.2 else truth
        before = {item.uuid: item for item in query.state.objects}
        care = 1.3 if query.rules is None else 1.0
        objects = [self._spoiled(i, before.get(i.uuid, i), dice, care) for i in truth.objects]
        return truth.replace(objects=objects)

    def _spoiled(self, item, old, dice, care):
        properties = dict(item.properties)
        for key, value in item.properties.items():
            was = old.properties.get(key, value)
            if was != value and dice.random() < care * SLIPS.get(group_of(key), 0.2):
                miscount = type(value) in (int, float) and dice.random() < 0.6
                properties[key] = value + dice.choice((1, 5)) if miscount else was
            elif key in ("isOn", "isOpen") and dice.random() < 0.004:
                properties[key] = not value
        contains = old.contains if dice.random() < 0.06 * care else item.contains
        return structs.replace(item, properties=properties, contains=contains)
