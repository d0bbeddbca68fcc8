import os
import pickle
import re
import subprocess
import sys

import pytest

import nextstate
from nextstate import NextstateError, Step
from nextstate.envs.adapters import pddl
from nextstate.envs.adapters.pddl import open_pddl
from nextstate.envs.registry import open_world
from tests.envs.recorded import misses, rows_of

DOMAINS = [
    *("blocksworld", "depots", "ferry", "floortile", "grippers"),
    *("matchingbw", "miconic", "rovers", "tpp", "visitall"),
]
DOMAIN = """\
; Lamps in a house (with a bracket in a comment
(define (domain House)
  (:requirements :strips)
  (:types hall cellar - room lamp fan - object)
  (:constants Porch - hall)
  (:predicates (here ?r - room) (door ?r ?r - room) (in ?t - (either lamp fan) ?r - room)
               (on ?t) (dark) (lamp ?t))
  (:functions (total-cost) - number)
  (:action WALK :parameters (?from ?to - room)
    :precondition (and (here ?from) (not (= ?from ?to)) (or (door ?from ?to) (door ?to ?from)))
    :effect (and (not (here ?from)) (here ?to) (increase (total-cost) 2)))
  (:action switch :parameters (?t - (either lamp fan))
    :precondition (exists (?r - room) (and (here ?r) (in ?t ?r)))
    :effect (and (when (on ?t) (not (on ?t))) (when (not (on ?t)) (on ?t))))
  (:action fuse :parameters () :precondition (imply (dark) (here porch))
    :effect (and (not (dark)) (dark) (forall (?t - lamp) (not (on ?t)))))
  (:action wait :parameters ()))
"""
PROBLEM = """\
(define (problem one) (:domain house)
  (:objects den - hall vault - cellar l1 l2 - lamp f1 - fan)
  (:init (HERE porch) (door porch den) (door den vault) (in l1 den) (in l2 vault) (in f1 porch)
         (on f1) (= (total-cost) 0))
  (:goal (and (here porch) (not (on f1)) (forall (?t - lamp) (on ?t))))
  (:metric minimize (total-cost)))
"""


@pytest.fixture
def house(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "house").mkdir()
    (folder / "domain.pddl").write_bytes(DOMAIN.replace("\n", "\r\n").encode("utf-8-sig"))
    (folder / "one.pddl").write_text(PROBLEM)
    return folder


def played(world, *commands):
    at = world.start(0)
    for command in commands:
        at = world.step(at, command)
    return {fact for fact in at.state if fact.startswith(("here", "on", "dark"))}


def test_states_and_the_goal_are_spelt_as_in_logs(house):
    world = open_pddl(str(house))
    first = world.start(0)
    assert (world.name, world.variants) == ("pddl-house", 1)
    assert {"here(porch)", "hall(porch)", "cellar(vault)", "type_lamp(l1)"} <= set(first.state)
    assert "room(den)" not in first.state
    assert "here(porch) and not on(f1) and (for every lamp ?t: on(?t))" in first.task_text


@pytest.mark.parametrize(
    ("commands", "facts"),
    [
        (["walk(porch, den)", "switch(l1)"], {"here(den)", "on(l1)", "on(f1)"}),
        (["(WALK Porch den)", "walk( den,porch )", "switch(f1)"], {"here(porch)"}),
        (["walk(porch, den)", "switch(l1)", "fuse()"], {"here(den)", "on(f1)", "dark()"}),
        (
            ["fuse()", "walk(porch, den)", "switch(l1)", "fuse()"],
            {"here(den)", "on(l1)", "on(f1)", "dark()"},
        ),
        (
            ["walk(porch, vault)", "switch(l1)", "switch(den)", "walk(porch)", "fly()", "wait()"],
            {"here(porch)", "on(f1)"},
        ),
    ],
)
def test_preconditions_and_effects(house, commands, facts):
    assert played(open_pddl(str(house)), *commands) == facts


def test_an_argument_of_the_wrong_type_changes_nothing(house):
    world = open_pddl(str(house))
    at = Step([*world.start(0).state, "door(porch, l1)"])
    assert world.step(at, "walk(porch, l1)") == at


def test_the_commands_do_not_tell_which_work(house, monkeypatch):
    world = open_pddl(str(house))
    first = world.start(0)
    offered = world.commands(first)
    assert len(offered) == 3 * 3 + 3 + 2
    assert world.commands(world.step(first, "walk(porch, den)")) == offered
    assert world.likely(first) == ["walk(porch, den)", "switch(f1)", "fuse()", "wait()"]
    monkeypatch.setattr(pddl, "MOST_COMMANDS", 8)
    assert len(open_pddl(str(house)).commands(first)) == 4 + 3 + 2


def test_the_oracle_plans_a_win_and_copy_finds_none(house):
    assert open_world(f"pddl:{house}").faults() == []
    assert nextstate.plan("oracle", world=f"pddl:{house}").won == 1
    copy = nextstate.plan("copy", world=f"pddl:{house}")
    assert (copy.no_plan, copy.calls) == (1, 14)


def test_a_simulator_that_ignores_preconditions_wins_falsely(house):
    def lax(query):
        thing = re.fullmatch(r"switch\((.*)\)", query.action)
        return Step(sorted(set(query.state) ^ ({f"on({thing[1]})"} if thing else set())))

    assert nextstate.plan(lax, world=f"pddl:{house}").false_wins == 1


@pytest.mark.slow
def test_a_plan_does_not_depend_on_the_order_of_sets(house):
    def plan(seed):
        command = [sys.executable, "-m", "nextstate", "plan", "oracle", "--world", f"pddl:{house}"]
        environment = os.environ | {"PYTHONHASHSEED": seed}
        subprocess.run([*command, "--out", seed], env=environment, check=True, capture_output=True)
        return (house.parent / seed / "episodes.jsonl").read_text()

    assert plan("1") == plan("2")


def test_another_process_knows_the_goal(house):
    world = pickle.loads(pickle.dumps(open_pddl(str(house))))
    first = open_pddl(str(house)).start(0)
    facts = [*(fact for fact in first.state if fact != "on(f1)"), "on(l1)"]
    assert not world.won(first.replace(state=facts))
    assert world.won(first.replace(state=[*facts, "on( l2 )"]))


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("domain", "(:action wait", "(:durative-action wait", "line 17: .* durative actions"),
        ("domain", "(:action wait :parameters ())", "(:derived (dark) (dark))", "derived pred"),
        ("domain", "(increase (total-cost) 2)", "(increase (fuel) 2)", "numeric fluents"),
        ("domain", "(not (= ?from ?to))", "(= (fuel) 2)", "numeric fluents"),
        ("domain", "(here ?to)", "(oneof (here ?to) (dark))", "random effects"),
        ("domain", ":precondition (exists", ":precondtion (exists", "line 13: .*:precondtion"),
        ("domain", "(here ?to)", "(here ?too)", r"\?too in \(here \?too\) is not declared"),
        ("one", "(total-cost)))", "(total-cost))", "ends too early"),
        ("one", "(on f1) (=", "(on f1 f1) (=", "fits no predicate"),
        ("one", "f1 - fan", "f1 - fin", "type fin is not declared"),
    ],
)
def test_a_fault_is_named_with_its_file(house, file, old, new, message):
    text = DOMAIN if file == "domain" else PROBLEM
    (house / f"{file}.pddl").write_text(text.replace(old, new))
    with pytest.raises(NextstateError, match=f"{file}.pddl.*{message}"):
        open_world(f"pddl:{house}")


def test_missing_files_are_named(house):
    (house / "one.pddl").unlink()
    with pytest.raises(NextstateError, match="no problem"):
        open_pddl(str(house))
    with pytest.raises(NextstateError, match=r"no .*domain\.pddl"):
        open_pddl(str(house.parent))


@pytest.mark.parametrize("domain", DOMAINS)
def test_it_reproduces_recorded_steps(shared, domain):
    world = open_pddl(str(shared / "worlds" / "pddl" / domain))
    rows = rows_of(shared, world.name)
    assert misses(world, rows[::5]) == []
    assert world.start(1).state in [row["state"] for row in rows]


@pytest.mark.parametrize("domain", ["blocksworld", "depots", "ferry", "miconic", "visitall"])
def test_a_small_problem_is_won_in_few_calls(shared, domain, tmp_path):
    world = f"pddl:{shared}/worlds/pddl/{domain}/problem-train.pddl"
    assert nextstate.plan("oracle", world=world, budget=1000, out=tmp_path / "plan").won == 1
    exact = nextstate.rollout("oracle", world=world, horizon=50, out=tmp_path / "rollout")
    assert exact.exact_by_step == [1] * 50
