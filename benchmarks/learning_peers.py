"""Published learners of PDDL domains, for learning_logs.py. They need an environment of their own:

    pip install n-sam==1.3.1 pddl-plus-parser==3.14.7 offlam==1.0.1
    pip install scipy scikit-learn sympy anytree networkx

A learner gets the real domain's types and signatures, and the steps of a log that changed the
state. This writes the learned domain.pddl to the working folder, and prints its CPU seconds, less
those of converting the log.
"""

import json
import lzma
import re
import sys
import time
from itertools import product
from pathlib import Path


def nested(text):
    stack = [[]]
    for word in re.findall(r"[()]|[^\s()]+", re.sub(";.*", "", text.lower())):
        if word == "(":
            stack.append([])
        else:
            item = stack.pop() if word == ")" else word
            stack[-1].append(item)
    return stack[0][0]


def spelt(item):
    return item if isinstance(item, str) else f"({' '.join(map(spelt, item))})"


def signatures(domain):
    """The domain's text, with no precondition and no effect."""
    parts = []
    for part in domain[1:]:
        if part[0] == ":action":
            parts.append(
                f"(:action {part[1]}\n:parameters {spelt(part[3])}\n"
                ":precondition (and )\n:effect (and ))"
            )
        elif part[0] == ":types":  # OffLAM reads one parent a line.
            parts.append(re.sub(r"(- \S+) ", r"\1\n", spelt(part)))
        else:
            parts.append(spelt(part))
    return "(define " + "\n\n".join(parts) + "\n)"


def types_of(words):
    """From `a b - t c`, each name's type."""
    found, waiting = {}, []
    for word in (rest := iter([*words, "-", "object"])):
        if word == "-":
            found |= dict.fromkeys(waiting, next(rest))
            waiting = []
        else:
            waiting.append(word)
    return found


def atom(fact):
    return tuple(re.findall(r"[^\s(),]+", fact))


def traces(log):
    """Runs of steps that join up, each as its states and its actions."""
    found, last = [], None
    with lzma.open(log, "rt") as file:
        for row in map(json.loads, file):
            before, after = (set(map(atom, row[key])) for key in ("state", "next_state"))
            if before != after:
                if last != (row["episode"], before):
                    found.append(([before], []))
                found[-1][0].append(after)
                found[-1][1].append(atom(row["action"]))
                last = row["episode"], after
    return found


class Writer:
    def __init__(self, domain):
        parts = {head: rest for head, *rest in domain[1:]}
        self.parents = types_of(parts[":types"])
        self.predicates = {p[0]: [*types_of(p[1:]).values()] for p in parts[":predicates"]}

    def true(self, state):
        return [spelt(fact) for fact in sorted(state) if fact[0] in self.predicates]

    def false(self, state, names):
        """The well-typed facts about these things that don't hold."""
        kinds = {name: {"object"} for name in names}
        for kind, *about in state:
            while kind in self.parents and len(about) == 1 and about[0] in names:
                kinds[about[0]].add(kind)
                kind = self.parents[kind]
                kinds[about[0]].add(kind)
        return {
            f"(not {spelt((predicate, *about))})"
            for predicate, types in self.predicates.items()
            for about in product(*([n for n in names if t in kinds[n]] for t in types))
            if (predicate, *about) not in state
        }

    def sam(self, states, actions):
        lines = [f"(:init {' '.join(self.true(states[0]))})"]
        for action, state in zip(actions, states[1:], strict=True):
            lines += [f"(operator: {spelt(action)})", f"(:state {' '.join(self.true(state))})"]
        return "(" + "\n".join(lines) + ")"

    def offlam(self, states, actions):
        """As in AMLGym, a state also says what is false of the things that act before and after."""
        lines = []
        for at, state in enumerate(states):
            near = actions[max(at - 1, 0) : at + 1]
            false = set().union(*(self.false(state, action[1:]) for action in near))
            lines.append(f"(:state {' '.join([*self.true(state), *sorted(false)])})")
            lines += [f"(:action {spelt(action)})" for action in actions[at : at + 1]]
        return "(:observation\n" + "\n".join(lines) + "\n)"


def sam(domain, files):
    from pddl_plus_parser.lisp_parsers import DomainParser, TrajectoryParser
    from sam_learning.learners import SAMLearner

    known = DomainParser(domain, partial_parsing=True).parse_domain()
    seen = [TrajectoryParser(known).parse_trajectory(file) for file in files]
    return SAMLearner(known).learn_action_model(seen)[0].to_pddl()


def offlam(domain, files):
    from offlam.algorithm import learn

    return learn(str(domain), [*map(str, files)])


def main(peer, real, log):
    start = time.process_time()
    domain, given, files = nested(Path(real).read_text()), Path("signatures.pddl"), []
    given.write_text(signatures(domain))
    write = Writer(domain).offlam if peer == "OffLAM" else Writer(domain).sam
    for number, trace in enumerate(traces(log)):
        files.append(Path(f"trace-{number}"))
        files[-1].write_text(write(*trace))
    converting = time.process_time() - start
    text = (offlam if peer == "OffLAM" else sam)(given, files)
    Path("domain.pddl").write_text(text)
    print(f"{time.process_time() - converting:.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
