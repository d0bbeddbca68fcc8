import random
from itertools import combinations

import nextstate
from nextstate.learner.language.terms import term
from nextstate.learner.proposers.spaces import FactsSpace
from nextstate.learner.search.space import Candidate
from nextstate.simulators.learned import LearnedSimulator


def sums(goal):
    for left, right in combinations(goal.vocabulary.values, 2):
        yield Candidate(term("plus", left.term, right.term), left.cost + right.cost)


def additions(seed, count):
    rng = random.Random(seed)
    for episode in range(count):
        a, b = rng.randrange(1000), rng.randrange(1000)
        action = {"name": "pay", "a": a, "b": b}
        step = {"state": ["due(bill)"], "action": action, "next_state": ["paid(bill)"]}
        yield {"episode": episode, **step, "reward": a + b}


def test_a_new_proposer_of_effects_needs_only_to_be_listed(tmp_path, monkeypatch):
    monkeypatch.setattr(FactsSpace, "effect_proposers", (*FactsSpace.effect_proposers, sums))
    nextstate.train(tmp_path / "rules.json", data=list(additions(0, 40)), progress=False)
    simulator = LearnedSimulator(tmp_path / "rules.json")
    for row in nextstate.load_rows(list(additions(1, 10))):
        assert simulator.predict(row.query()).reward == row.transition().after.reward
