"""PDDL as planners take it, through the public API."""

import json
import re
from itertools import product
from pathlib import Path

import gymnasium
import pytest

import nextstate
from nextstate import NextstateError

TOOLS = """\
(define (domain shed)
  (:types blade lever - object axe - blade axe - lever)
  (:predicates (sharp ?t - blade) (bent ?t - lever))
  (:action grind :parameters (?t - blade) :precondition (and) :effect (sharp ?t))
  (:action pry :parameters (?t - lever) :precondition (sharp ?t) :effect (bent ?t)))
"""
JOB = "(define (problem job) (:domain shed) (:objects a - axe) (:init) (:goal (bent a)))"
TYPES = "(:types blade lever - object axe - blade axe - lever)"


@pytest.fixture(autouse=True)
def elsewhere(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def world_of(domain, problem):
    Path("domain.pddl").write_text(domain)
    Path("problem.pddl").write_text(problem)
    return "pddl:."


def started(world):
    env = gymnasium.make("nextstate.gym:nextstate/World-v0", world=world)
    return env, env.reset(seed=0)[1]


def edited(old, new):
    assert old in TOOLS + JOB
    return world_of(TOOLS.replace(old, new), JOB.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("shed", "shed"),
        ("axe - blade axe - lever", "axe - (either blade lever)"),
        (TYPES, "(:types axe - blade) (:types axe - lever)"),
        ("a - axe", "a - (either blade lever)"),
        ("a - axe", "a - blade a - lever"),
        (TYPES, f"(:constants a - (either blade lever)) {TYPES}"),
        ("?t - blade", "?t -blade"),
        (":effect (bent ?t)", ":effect (and (and (bent ?t) (and)) ())"),
        (":effect (bent ?t)", ":effect (when (and) (forall (?u - lever) (when (and) (bent ?u))))"),
        (
            ":precondition (sharp ?t) :effect (bent ?t)",
            ":effect (bent ?t) :precondition (sharp ?t)",
        ),
        (":precondition (and)", ":precondition ()"),
        ("(:init)", ""),
        ("(:init)", "(:init (= (wear a) -1.5)) (:metric minimize (total-time))"),
        (":effect (bent ?t)", ":effect (and (bent ?t) (increase (total-cost) (wear ?t)))"),
        ("(define (domain", '(in-package "PDDL") (define (domain'),
        ("sharp", "2nd_edge"),
        ("sharp", "assign"),
    ],
)
def test_each_spelling_gives_the_same_world(old, new):
    env, info = started(edited(old, new))
    assert info["commands"] == ("grind(a)", "pry(a)")
    assert [env.step(command)[2] for command in ("pry(a)", "grind(a)", "pry(a)")] == [0, 0, 1]


def test_an_action_needs_no_parameters():
    world = edited(
        "pry :parameters (?t - lever) :precondition (sharp ?t) :effect (bent ?t)", "rest"
    )
    assert started(world)[1]["commands"] == ("grind(a)", "rest()")


@pytest.mark.parametrize("name", ["shade", "type_shade"])
@pytest.mark.parametrize("variables", ["", "?c", "?c ?c"])
def test_a_type_may_share_its_name_with_a_changing_predicate(name, variables):
    domain = f"""(define (domain dye) (:types shade type_shade) (:predicates ({name} {variables}))
      (:action dip :parameters (?c - shade) :effect ({name} {variables})))"""
    goal = f"({name} {variables.replace('?c', 'teal')})"
    problem = f"(define (problem p) (:objects teal - shade tan - type_shade) (:goal {goal}))"
    world = world_of(domain, problem)
    assert started(world)[1]["commands"] == ("dip(teal)",)
    summary = nextstate.plan("oracle", world=world)
    assert (summary.won, summary.mean_length) == (1, 1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("action pry", "action grind", "line 5: expected an action with a name of its own"),
        (":effect (bent ?t)", ":effect (or (bent ?t))", "line 5: expected a predicate"),
        (":effect (bent ?t)", ":effect", "line 5: .*found ':effect'"),
        (":effect (bent ?t)", ":effect (decrease (wear ?t) 1)", "line 5: .*no numeric fluents"),
        ("(?t - lever) :pre", "(t - lever) :pre", r"line 5: expected a \?variable"),
        ("(?t - lever) :pre", "(?t ?t) :pre", "line 5: expected parameters with different names"),
        ("a - axe", "a -", "expected a type after"),
        ("a - axe", "a,b - axe", "expected a name"),
        ("(:init)", "(:init (at 9 (bent a)))", "no timed initial literals"),
        ("(:init)", "(:inits)", "expected a section of a problem"),
        ("(:init)", "(:init)))", "closes nothing"),
        ("(:goal (bent a))", "", "has no :goal"),
        ("(bent a)", "(bent a) (sharp a)", "one condition"),
    ],
)
def test_what_is_wrong_is_named(old, new, message):
    with pytest.raises(NextstateError, match=message):
        nextstate.plan("copy", world=edited(old, new))


def test_a_file_that_lacks_any_one_word_is_read_or_refused_with_its_name():
    for word in re.finditer(r"[^\s()]+|\([^()]*\)", TOOLS):
        try:
            started(world_of(TOOLS[: word.start()] + TOOLS[word.end() :], JOB))
        except NextstateError as error:
            assert re.match(r"\w+\.pddl", str(error))


@pytest.mark.slow
def test_of_a_huge_action_just_those_are_listed_that_the_unchanging_facts_allow():
    domain = """(define (domain ring) (:types stop) (:constants s0 - stop)
      (:predicates (link ?a ?b) (shut ?a) (been ?a))
      (:action ride :parameters (?a ?b ?c ?d - stop)
        :precondition (and (been ?a) (link ?c ?b) (link ?b ?a) (link ?c ?c) (link ?a s0)
                           (not (shut ?b)) (not (= ?c ?d)))
        :effect (been ?c)))"""
    stops = range(20)
    links = {(a, b) for a, b in product(stops, stops) if (a * a + b) % 3 == 0 or a == b < 9}
    problem = f"""(define (problem p) (:objects {" ".join(f"s{n}" for n in stops)} - stop van)
      (:init (shut s3) (link van van) (link van s0) (been s0)
             {" ".join(f"(link s{a} s{b})" for a, b in links)})
      (:goal (been s19)))"""
    world = world_of(domain, problem)
    assert list(started(world)[1]["commands"]) == sorted(
        f"ride(s{a}, s{b}, s{c}, s{d})"
        for a, b, c, d in product(stops, repeat=4)
        if {(c, b), (b, a), (c, c), (a, 0)} <= links and b != 3 and c != d
    )
    nextstate.record(world=world, episodes=1, steps=6, policy="random", out="log.jsonl")
    rows = map(json.loads, Path("log.jsonl").read_text("utf-8").splitlines())
    assert any(row["state"] != row["next_state"] for row in rows)
