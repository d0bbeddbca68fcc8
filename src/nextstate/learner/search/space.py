"""Terms with their prices. Of rules that explain the same changes, the cheapest is believed."""

from typing import NamedTuple

from nextstate.learner.language.terms import Term


class Candidate(NamedTuple):
    """A term, its price, and as bits the new values that it reads (see `need_bit`)."""

    term: Term
    cost: float
    needs: int = 0


class Hints(NamedTuple):
    """What is known of a whole world of `Step`s, beyond the lessons at hand."""

    roles: tuple[Candidate, ...] = ()
    values: tuple[Candidate, ...] = ()
    limits: tuple[Term, ...] = ()
    tests: tuple[Term, ...] = ()
    """Tests that the place ahead can be entered, and that the one beyond it is within the world."""
    depth: int = 0
    """How many relations a role may lie from the command's things."""
