"""`oracle` finds a right log of a PDDL domain right, however the log spells it."""

import pytest

import nextstate
from tests.data.readers.support import counts

DOMAIN = """
(define (domain lamps) (:types Lamp Key) (:predicates (IsLit ?l - Lamp) (Idle))
  (:action Light :parameters (?l - Lamp) :precondition (Idle)
    :effect (and (IsLit ?l) (not (Idle)))))
"""
PROBLEM = (
    "(define (problem p) (:domain lamps) (:objects L1 L2 - Lamp K - Key) (:init) (:goal (Idle)))"
)
SPELLINGS = {
    "capitals": lambda name, *rest: f"{name}({','.join(rest)})",
    "lists": lambda *words: f"({' '.join(words).lower()})",
    "shouted": lambda *words: f"( {' '.join(words).upper()} )",
    "bare": lambda name, *rest: f"{name}({rest[0]})" if rest else name,
}


@pytest.mark.parametrize("typed", [True, False])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_right_log_is_right_and_a_wrong_step_is_wrong(tmp_path, spelling, typed):
    (tmp_path / "domain.pddl").write_text(DOMAIN)
    (tmp_path / "p.pddl").write_text(PROBLEM)
    fact = SPELLINGS[spelling]
    types = [fact("Lamp", "L1"), fact("Lamp", "L2"), fact("Key", "K")] if typed else []
    start = [fact("Idle"), *types]
    log = [
        {"state": start, "action": fact("Light", name), "next_state": following}
        for name, following in [
            ("L1", [fact("IsLit", "L1"), *types]),
            ("L2", [fact("IsLit", "L1"), *types]),
            ("K", start),
        ]
    ]
    found = nextstate.run(
        "oracle", data=log, shape="facts", world=f"pddl:{tmp_path}", out=tmp_path / "run"
    )
    assert counts(found) == ((2, 1), (1, 1))
