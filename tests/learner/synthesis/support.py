"""Learning and judging through the public API."""

import json
import re

import nextstate
from nextstate.util.files.tables import read_table


def learn(path, data, **flags):
    nextstate.train(path, data=data, progress=False, **flags)
    return path


def answers(simulator, data, out, **flags):
    """The records of a run, in the order of the rows."""
    summary = nextstate.run(simulator, data=data, out=out, progress=False, **flags)
    return sorted(nextstate.load_run(summary.folder).records(), key=lambda record: record.state_id)


def is_right(record):
    return record.strict and record.whole is not False


def share(flags):
    """Of none, all are right."""
    flags = list(flags)
    return sum(flags) / len(flags) if flags else 1


def figures(records):
    """The shares of dynamic and of static rows with the right state, and of whole steps."""
    dynamic, static = (share(r.strict for r in records if r.dynamic == d) for d in (True, False))
    return dynamic, static, share(map(is_right, records))


def predictions(simulator, data):
    with nextstate.open_simulator(simulator) as opened:
        return [opened.predict(row.query()) for row in nextstate.load_rows(data)]


def unsure(model, data, out):
    """For each row, whether a fallback is asked about it."""
    records = answers(f"learned:{model}", data, out, fallback=lambda query: "I was asked.")
    return ["I was asked." in record.response for record in records]


def read_log(path):
    return [json.loads(text) for _, text in read_table(path)]


def memorised(model, train, test):
    """The words and long numbers in a model that the training inputs have, and no test row."""

    def words(value):
        return set(re.findall(r"\w{4,}", json.dumps(value).replace("\\n", " ")))

    own = words([[row["state"], row["action"]] for row in train]) - words(test)
    assert len(own) > 100
    # Constants are stored as texts. Bare numbers are counts of rows, and "size" is an operator.
    stored = model.read_text(encoding="utf-8").replace('["size",', "[")
    return own & words(json.loads(stored, parse_int=lambda _: 0))
