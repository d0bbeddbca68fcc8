import random
from itertools import product

import pytest

from nextstate.report.paired import shift


def p_by_swapping_signs(nets):
    swaps = list(product((1, -1), repeat=len(nets)))
    totals = (sum(sign * net for sign, net in zip(signs, nets, strict=True)) for signs in swaps)
    return sum(abs(total) >= abs(sum(nets)) for total in totals) / len(swaps)


@pytest.mark.parametrize("nets", [[3], [0, 0], [1, -1], [4, 1, -2, 0, 3, 3, -1, 5], [-2] * 7])
def test_p_is_the_share_of_sign_swaps_that_are_as_extreme(nets):
    assert shift([(10, net) for net in nets]).p == pytest.approx(p_by_swapping_signs(nets))


def test_many_games_get_the_binomial_p_by_sampling():
    # 22 or more heads in 31 tosses, both ways.
    assert shift([(10, 1)] * 22 + [(10, -1)] * 9).p == pytest.approx(0.0294, abs=0.003)


def test_many_rows_of_few_games_prove_nothing():
    found = shift([(1000, 400)] * 3 + [(1000, 0)] * 28)
    assert (found.low, found.high, found.p) == (None, None, 0.25)


def test_games_that_all_agree_give_a_p_but_no_interval_of_no_width():
    found = shift([(10, 10)] * 8)
    assert (found.value, found.low, found.high, found.p) == (1, None, None, 2 / 2**8)


@pytest.mark.parametrize("effect", [0.0, 0.1])
def test_the_interval_covers_the_truth_and_agrees_with_the_test(effect):
    dice, trials, missed = random.Random(1), 500, 0
    for _ in range(trials):
        games = []
        for n in dice.choices((10, 30, 60), k=10):
            edge = effect + dice.uniform(-0.3, 0.3)  # A game's rows flip together.
            right = [sum(dice.random() < p for _ in range(n)) for p in (0.5, 0.5 + edge)]
            games.append((n, right[1] - right[0]))
        found = shift(games)
        if found.low is not None:
            missed += not found.low <= effect <= found.high
            assert (found.p <= 0.05) == (not found.low <= 0 <= found.high)
    assert 0.02 * trials <= missed <= 0.07 * trials
