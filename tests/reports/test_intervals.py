import random
from math import comb

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextstate.reports import statistics
from nextstate.reports.statistics import (
    across_games,
    across_units,
    rate_sample,
    within_game,
)
from nextstate.util.display.table import flat_text, percent


@pytest.mark.parametrize(("n", "count"), [(2, 1), (10, 3), (31, 30), (400, 7), (1000, 500)])
def test_within_a_game_each_end_leaves_a_binomial_tail_of_one_in_forty(n, count):
    def chance(share, counts):
        return sum(comb(n, k) * share**k * (1 - share) ** (n - k) for k in counts)

    found = within_game(n, count).over_rows
    assert chance(found.low, range(count, n + 1)) == pytest.approx(0.025, abs=1e-6)
    assert chance(found.high, range(count + 1)) == pytest.approx(0.025, abs=1e-6)


@pytest.mark.parametrize("games", [1, 3, 31])
def test_a_perfect_score_is_only_as_sure_as_its_number_of_games(games):
    perfect, nothing = across_games([(500, 500)] * games), across_games([(500, 0)] * games)
    assert (perfect.over_rows.value, perfect.over_rows.high) == (1, 1)
    assert perfect.over_rows.low == pytest.approx(0.025 ** (1 / games), abs=1e-6)
    assert nothing.mean_over_games.high == pytest.approx(1 - 0.025 ** (1 / games), abs=1e-6)


def test_repeating_every_row_does_not_narrow_the_interval():
    games = [(10, 3), (20, 19), (15, 5), (8, 8)]
    once, often = across_games(games), across_games((50 * n, 50 * c) for n, c in games)
    assert often.over_rows.low == pytest.approx(once.over_rows.low)
    assert often.over_rows.high == pytest.approx(once.over_rows.high)


# Each population lists its equally likely games, as (rows, chance that a row is right).
POPULATIONS = {
    "spread": [(n, p) for n in (10, 40) for p in (0.2, 0.5, 0.7, 0.95)],
    "all or nothing": [(30, 0.0), (30, 1.0)],
    "a rare hopeless game": [(30, 1.0)] * 11 + [(30, 0.0)],
    "nearly nothing right": [(20, 0.0)] * 9 + [(20, 0.3)],
    "large games are hard": [(10, 0.95)] * 4 + [(80, 0.3)],
}


@pytest.mark.parametrize("games", [2, 5, 31])
@pytest.mark.parametrize("name", POPULATIONS)
def test_intervals_cover_the_truth_95_times_in_100(name, games):
    population, dice, trials = POPULATIONS[name], random.Random(0), 300
    over_rows = sum(n * p for n, p in population) / sum(n for n, _ in population)
    mean = sum(p for _, p in population) / len(population)
    covered = [0, 0]
    for _ in range(trials):
        drawn = dice.choices(population, k=games)
        rate = across_games((n, sum(dice.random() < p for _ in range(n))) for n, p in drawn)
        covered[0] += rate.over_rows.low <= over_rows <= rate.over_rows.high
        covered[1] += rate.mean_over_games.low <= mean <= rate.mean_over_games.high
    assert min(covered) >= 0.94 * trials


@pytest.mark.parametrize(("share", "games"), [(0.3, 8), (0.5, 31), (0.9, 31)])
def test_games_that_agree_leave_room_for_hopeless_ones_that_were_missed(share, games):
    found = across_games([(10, round(10 * share))] * games).over_rows
    assert (found.low / share) ** games == pytest.approx(0.025)


def test_the_interval_covers_when_the_few_large_games_are_hopeless():
    population = [(20, 20)] * 20 + [(50, 50)] * 6 + [(80, 80)] * 3 + [(130, 0)] * 3
    dice = random.Random(0)
    truth = sum(hits for _, hits in population) / sum(n for n, _ in population)
    found = [across_games(dice.choices(population, k=20)).over_rows for _ in range(300)]
    assert sum(each.low <= truth <= each.high for each in found) >= 0.95 * len(found)


def test_with_many_games_the_interval_is_near_the_textbook_one():
    found = across_games([(10, 4), (10, 8)] * 200).mean_over_games
    assert found.high - found.low == pytest.approx(2 * 1.96 * 0.2 / 20, rel=0.1)


@given(st.lists(st.tuples(st.integers(1, 10**6), st.floats(0, 1)), min_size=1, max_size=40))
def test_an_interval_always_holds_its_figure(games):
    rate = across_games((n, round(n * share)) for n, share in games)
    for found in rate.over_rows, rate.mean_over_games:
        assert 0 <= found.low <= found.value <= found.high <= 1
        assert found.low < found.high


@pytest.mark.parametrize(("n", "count"), [(40, 9), (961, 0), (961, 2), (300_000, 299_990)])
def test_episodes_of_one_row_get_the_binomial_interval(n, count):
    found = across_units([(1, 1)] * count + [(1, 0)] * (n - count), 1).over_rows
    exact = within_game(n, count).over_rows
    assert (found.low, found.high) == pytest.approx((exact.low, exact.high), abs=1e-9)


@pytest.mark.parametrize("name", [*POPULATIONS, "one giant"])
def test_past_the_exact_method_the_tails_stay_what_they_should_be(name, monkeypatch):
    dice, giant = random.Random(0), [(5000, 4000)] * (name == "one giant")
    drawn = dice.choices(POPULATIONS.get(name, POPULATIONS["spread"]), k=statistics.MOST_EXACT + 1)
    sample = rate_sample(giant + [(n, sum(dice.random() < p for _ in range(n))) for n, p in drawn])
    ends, middle = sample.interval(), sample.p(sample.mean)
    monkeypatch.setattr(statistics, "MOST_EXACT", 1000)
    assert [sample.p(end) for end in ends] == pytest.approx([0.05, 0.05], rel=0.1)
    assert sample.p(sample.mean) == pytest.approx(middle, rel=0.1)


@given(
    st.lists(
        st.tuples(st.integers(1, 10**5), st.floats(0, 1), st.integers(130, 2000)),
        min_size=2,
        max_size=5,
    )
)
def test_an_interval_of_many_episodes_always_holds_its_figure(kinds):
    episodes = [each for n, share, times in kinds for each in [(n, round(n * share))] * times]
    found = across_units(episodes, 1).over_rows
    assert 0 <= found.low <= found.value <= found.high <= 1
    assert found.low < found.high


def test_rounding_never_flatters():
    assert [percent(share) for share in (0, 1e-5, 0.99999, 1)] == ["0.0", "0.1", "99.9", "100.0"]
    assert flat_text(within_game(10, 3).over_rows) == "30.0 (6\N{EN DASH}66)"  # 6.7 to 65.2
