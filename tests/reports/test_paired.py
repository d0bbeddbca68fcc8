from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from nextstate.reports.statistics import (
    EPISODE_REVERSAL,
    FEWEST_CLUSTERS,
    mean_difference,
    paired_sample,
)

SIZES = {"equal": [40], "unequal": [10, 10, 20, 20, 20, 20, 30, 40, 50, 70, 130]}
# Each lists equally likely differences, whose mean is 0.
SKEWS = {
    "none": [-1, 1],
    "a long tail": [0.2] * 5 + [0.1, 0, -0.1, -0.3, -0.7],
    "one in five loses": [0.1] * 4 + [-0.4],
    "one in six loses all": [0.2] * 5 + [-1],
    "one in twenty gains all": [-1 / 19] * 19 + [1],
}


@pytest.mark.parametrize("clusters", [5, 8, 17, 32])
@pytest.mark.parametrize("sizes", SIZES)
@pytest.mark.parametrize("skew", SKEWS)
def test_no_true_difference_gives_at_most_5_false_alarms_in_100(skew, sizes, clusters):
    dice, shape = np.random.RandomState(0), (500, clusters)
    cases, differences = dice.choice(SIZES[sizes], shape), dice.choice(SKEWS[skew], shape)
    nets = np.sign(differences) * dice.binomial(cases, abs(differences))
    for counts in np.dstack([cases, nets]), np.dstack([np.ones(shape), nets / cases]):
        alarms = sum(paired_sample(map(tuple, each)).p(0) < 0.05 for each in counts.tolist())
        assert alarms <= binom.ppf(0.99, len(counts), 0.05)  # 5%, and the simulation's own noise.


@pytest.mark.parametrize("sizes", SIZES)
def test_a_gain_of_30_points_on_31_clusters_is_found(sizes):
    dice = np.random.RandomState(0)
    for cases in dice.choice(SIZES[sizes], (20, 31)):
        nets = dice.binomial(cases, dice.uniform(0.15, 0.45, 31))
        assert mean_difference(zip(cases, nets, strict=True)).p < 0.05
        assert mean_difference((1, share) for share in nets / cases).p < 0.005


@pytest.mark.parametrize(("net", "clusters"), [(1, 31), (-3, 8), (10, 200), (1, 1000)])
def test_where_all_agree_p_is_the_chance_of_missing_the_clusters_that_would_cancel_it(
    net, clusters
):
    reversal = 0.6 if abs(net) == 1 else 1  # The others go this far the other way: the mean is 0.
    usual = reversal / (reversal + abs(net) / 10)
    assert mean_difference([(10, net)] * clusters).p == pytest.approx(
        2 * usual**clusters, rel=1e-9, abs=0
    )


def test_single_cases_get_mcnemars_exact_p():
    found = mean_difference([(1, 1)] * 22 + [(1, -1)] * 9 + [(1, 0)] * 50)
    assert found.p == pytest.approx(2 * sum(comb(31, k) for k in range(10)) / 2**31)


@pytest.mark.parametrize(("gained", "lost"), [(5, 0), (6, 0), (22, 9)])
def test_episodes_of_one_row_get_mcnemars_p_even_if_none_is_lost(gained, lost):
    found = mean_difference(
        [(1, 1)] * gained + [(1, -1)] * lost + [(1, 0)] * 200_000, EPISODE_REVERSAL
    )
    assert found.p == pytest.approx(2 * binom.cdf(lost, gained + lost, 0.5))
    assert (found.p < 0.05) == (found.low > 0)


@pytest.mark.parametrize("skew", SKEWS)
def test_many_episodes_give_at_most_5_false_alarms_in_100(skew):
    dice, shape = np.random.RandomState(0), (400, 600)
    cases, differences = dice.choice(SIZES["unequal"], shape), dice.choice(SKEWS[skew], shape)
    counts = np.dstack([cases, np.sign(differences) * dice.binomial(cases, abs(differences))])
    samples = (paired_sample(map(tuple, each), EPISODE_REVERSAL) for each in counts.tolist())
    assert 2 <= sum(sample.p(0) < 0.05 for sample in samples) <= binom.ppf(0.99, len(counts), 0.05)


def test_p_is_that_of_the_bootstrap_with_an_added_cluster():
    counts = [(10, 7), (10, -2), (30, 21), (20, 20), (40, 9), (10, 0)]
    weights = np.random.RandomState(0).dirichlet([1] * 7, 200_000)
    totals = weights @ [*(net for _, net in counts), -3200 / 120]
    assert mean_difference(counts).p == pytest.approx(2 * np.mean(totals <= 0), abs=0.005)


def test_many_cases_of_few_clusters_prove_nothing():
    assert mean_difference([(1000, 1000)] * (FEWEST_CLUSTERS - 1)).p > 0.05
    assert mean_difference([(1000, 1000)] * FEWEST_CLUSTERS).p < 0.05


@given(
    st.lists(st.tuples(st.integers(1, 200), st.floats(0, 1)), min_size=1, max_size=40),
    st.floats(-1, 1),
)
def test_the_interval_agrees_with_p_and_swapping_sides_mirrors_both(drawn, least):
    counts = [(n, round(n * (least + (1 - least) * share))) for n, share in drawn]
    found, mirrored = mean_difference(counts), mean_difference((n, -net) for n, net in counts)
    assert -1 <= found.low <= found.value <= found.high <= 1
    assert (found.p < 0.05) == (not found.low <= 0 <= found.high)
    for end in {found.low, found.high} - {-1, 1}:
        assert paired_sample(counts).p(end) == pytest.approx(0.05)
    assert (-mirrored.high, -mirrored.low) == pytest.approx((found.low, found.high), abs=1e-9)
    assert mirrored.p == pytest.approx(found.p)
