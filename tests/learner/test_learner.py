"""Worlds that share nothing with our games, given as rows."""

import random

import pytest

from nextstate import Row
from nextstate.core.formats.objects.state import Object, State
from nextstate.core.step import Progress
from nextstate.data.exclusion import Exclusion
from nextstate.learner.learner import Learner
from nextstate.learner.loading import load_model
from nextstate.learner.model import LearnedModel
from nextstate.learner.predictor import predictor_for
from nextstate.learner.training import Recording, learn_games
from nextstate.learner.wording.sentences import describe
from nextstate.util.errors import NextstateError
from tests.learner.play import accuracy
from tests.samples import differences, transitions


def bank(seed, steps=40, verbs=("pay", "freeze", "thaw"), frozen=0.3):
    """Accounts pay in the command's amount and log the payee; debts double; debtors cost points."""
    dice = random.Random(seed)
    names = dice.sample(["ann", "bob", "cy", "di", "ed", "flo"], 3)
    accounts = {
        name: {"gold": dice.randint(5, 90), "frozen": dice.random() < frozen, "paid": []}
        for name in names
    }

    def state():
        held = (Object(n, i, "Account", dict(accounts[n]), ()) for i, n in enumerate(names, 1))
        debtors = sum(account["gold"] < 0 for account in accounts.values())
        vault = Object("vault", 0, "Vault", {}, tuple(names))
        return State((vault, *held), 4, "", Progress(-debtors, False, False))

    for number in range(steps):
        before, verb, (a, b) = state(), dice.choice(verbs), dice.sample(names, 2)
        command = f"{verb} {a}"
        if verb == "pay":
            amount = dice.randint(1, 40)
            command = f"pay {a} {amount} to {b}"
            if not accounts[a]["frozen"]:
                accounts[a]["gold"] -= amount
                accounts[b]["gold"] += amount
                accounts[a]["paid"] = [*accounts[a]["paid"], b]
        else:
            accounts[a]["frozen"] = verb == "freeze"
        acted = state().replace(progress=before.progress)
        for account in accounts.values():
            account["gold"] *= 2 if account["gold"] < 0 else 1
        yield Row("bank", number, before, command, acted, state())


def learned(rows):
    learner = Learner("objects", Exclusion())
    learner.add(transitions(rows))
    return learner.learn()


@pytest.fixture(scope="module")
def model():
    return learned(row for seed in range(20) for row in bank(seed))


@pytest.mark.parametrize("task", ["action", "tick"])
def test_a_strange_world_is_learned(model, task):
    rows = [row for seed in range(100, 110) for row in bank(seed)]
    assert accuracy(lambda query: predictor_for(model).predict(query).state, rows, task) == 1


def test_a_score_that_counts_objects_beyond_a_threshold_is_learned(model):
    rows = [row for seed in range(100, 120) for row in bank(seed)]
    assert accuracy(lambda query: predictor_for(model).predict(query).state, rows, "score") == 1


def test_the_rules_read_as_sentences(model):
    rules = describe(model)
    assert "pay A NUMBER to B" in rules.actions
    assert "- If frozen of A is false, then paid of A becomes paid of A with" in rules.actions
    assert "gold of X becomes gold of X times 2." in rules.objects
    assert " right]" in describe(model, evidence=True).objects


def test_the_model_is_sure_only_of_what_it_has_seen(model):
    row = next(bank(200, verbs=["pay"]))

    def uncertainties(action, state=row.before):
        query = Row("bank", 0, state, action, state, state).query("full")
        return " ".join(predictor_for(model).predict(query).uncertainties)

    alien = row.before.replace(objects=[*row.before.objects, Object("imp", 9, "Imp", {}, ())])
    assert uncertainties(row.action) == ""
    assert "verb was never seen" in uncertainties("rob vault")
    assert "word that was never seen" in uncertainties(f"{row.action} twice")
    assert "object of this type" in uncertainties("freeze vault")
    assert "type that was never seen" in uncertainties(row.action, alien)


def test_a_change_is_doubted_in_a_situation_that_never_showed_it():
    def rung(number, holder):
        def state(count):
            bell = Object("bell", 1, "Bell", {"rings": count}, ())
            return State((Object("place", 0, holder, {}, ("bell",)), bell, *others))

        others = [Object("other", 2, "Tower" if holder == "Pond" else "Pond", {}, ())]
        return Row("bells", number, state(number), "ring bell", *[state(number + 1)] * 2)

    predictor = predictor_for(learned([rung(number, "Tower") for number in range(30)]))
    usual, sunk = (predictor.predict(rung(50, kind).query("full")) for kind in ("Tower", "Pond"))
    assert usual.uncertainties == []
    assert sunk.uncertainties == ["training never showed such things, or such a change to them"]


def test_chance_effects_make_the_model_unsure():
    dice, rows = random.Random(0), []
    for number in range(300):
        before, after = (
            State((Object("die", 0, "Die", {"face": dice.randrange(10**6)}, ()),)) for _ in range(2)
        )
        rows.append(Row("dice", number, before, "roll die", after, after))
    predictor = predictor_for(learned(rows[:250]))
    assert all(predictor.predict(row.query("full")).uncertainties for row in rows[250:])


def test_a_game_borrows_a_verb_that_its_rows_never_show_at_work():
    jobs = {name: Recording(name, Exclusion()) for name in ("a", "b", "c")}
    for seed in range(6):
        for row in bank(seed):
            jobs["a"].add(row.transition())
            jobs["b"].add(row.transition())
            if not (row.action.startswith("thaw") and row.dynamic("action")):
                jobs["c"].add(row.transition())
    thawing = [row for row in bank(50, 100) if row.action.startswith("thaw")]
    alone, helped = (
        predictor_for(jobs["c"].run()),
        predictor_for(learn_games(jobs, progress=False)["c"]),
    )
    assert accuracy(lambda query: alone.predict(query).state, thawing, "action") == 0
    assert accuracy(lambda query: helped.predict(query).state, thawing, "action") == 1


def test_a_game_does_not_borrow_what_its_rows_contradict():
    jobs = {name: Recording(name, Exclusion()) for name in ("a", "b", "c")}
    for row in bank(0, 100):
        jobs["a"].add(row.transition())
        jobs["b"].add(row.transition())
        jobs["c"].add(Row("c", 0, row.before, row.action, row.before, row.before).transition())
    assert not any(verb.laws for verb in learn_games(jobs, progress=False)["c"].verbs.values())


def test_an_impossible_state_is_refused_with_its_row():
    state = State((Object("box", 0, "Box", {}, ("ghost",)),))
    with pytest.raises(NextstateError, match=r"row 7 of haunt: ghost"):
        learned([Row("haunt", 7, state, "wait", state, state)])


@pytest.mark.parametrize("value", [None, 10**400, 1e308, "", [], [[1], {}], {"": None}, -0.5])
@pytest.mark.parametrize("crowd", [0, 70])
def test_odd_values_and_large_states_are_learned_from(value, crowd):
    others = tuple(Object(f"n{i}", i + 1, "N", {"v": i}, ()) for i in range(crowd))
    empty = State(())
    states = [State((*others, Object("", 0, "", {"v": v}, ()))) for v in (1, value, 2.5, "x")]
    rows = [Row("g", 0, old, "go", states[1], states[1]) for old in states]
    predictor = predictor_for(learned([*rows, Row("g", 0, empty, "", empty, empty)]))
    assert accuracy(lambda query: predictor.predict(query).state, rows) == 1


def hatching(seed, outcome, phase="action", share=0.5):
    """A warm egg gives what `outcome(nest, egg, next uuid)` lists; a cold one gives nothing."""
    dice = random.Random(seed)
    for number in range(400):
        warm, uuid = dice.random() < share, dice.randint(2, 500)
        egg = Object("egg", 1, "Egg", {"warm": warm, "size": dice.randint(1, 1000)}, ())
        nest = Object("nest", 0, "Nest", {}, ("egg",))
        before = after = State((nest, egg), uuid)
        if warm:
            objects = outcome(nest, egg, uuid)
            after = State(objects, max(uuid, *(item.uuid + 1 for item in objects)))
        yield Row("eggs", number, before, "tap egg", after if phase == "action" else before, after)


def chick(egg, uuid, *contains):
    return Object(f"chick (ID: {uuid})", uuid, "Chick", {"size": egg.properties["size"]}, contains)


def holding(nest, *names):
    return Object(nest.name, nest.uuid, nest.type, {}, names)


@pytest.mark.parametrize("phase", ["action", "tick"])
@pytest.mark.parametrize(
    "outcome",
    [
        lambda nest, egg, n: (nest, egg, chick(egg, n)),
        lambda nest, egg, n: (holding(nest), chick(egg, n), chick(egg, n + 1)),
        lambda nest, egg, n: (
            holding(nest, "egg", f"chick (ID: {n})"), egg, chick(egg, n), chick(egg, n + 1)
        ),
    ],
    ids=["one", "twins", "one held and one not"],
)  # fmt: skip
def test_a_created_object_that_nothing_holds_is_learned(tmp_path, outcome, phase):
    LearnedModel(games={"eggs": learned(hatching(0, outcome, phase))}).save(tmp_path / "m")
    model = load_model(tmp_path / "m").games["eggs"]
    for row in hatching(1, outcome, phase):
        assert predictor_for(model).predict(row.query("full")) == (row.after, [])
    assert "new Chick, which nothing holds" in describe(model).actions + describe(model).objects


@pytest.mark.parametrize("phase", ["action", "tick"])
@pytest.mark.parametrize("share", [0.5, 0.015])
@pytest.mark.parametrize(
    "outcome",
    [
        lambda nest, egg, n: (holding(nest), egg),
        lambda nest, egg, n: (holding(nest), chick(egg, n, "egg"), egg),
        lambda nest, egg, n: (nest, egg, chick(egg, n, f"chick (ID: {n + 1})"), chick(egg, n + 1)),
    ],
    ids=["leaves its holder", "moves into a new object", "is created in a new object"],
)
def test_a_change_that_no_rule_can_express_is_doubted_where_it_happens(outcome, share, phase):
    predictor = predictor_for(learned(hatching(0, outcome, phase, share)))
    for row in hatching(1, outcome, phase):
        state, uncertainties = predictor.predict(row.query("full"))
        assert (
            bool(uncertainties)
            == bool(differences("full", row.after, state))
            == row.dynamic("full")
        )
