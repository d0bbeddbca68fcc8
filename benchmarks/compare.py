"""False alarms and power of `compare`, and misses of a rate's interval, by seeded simulation.

    python benchmarks/compare.py --data official
    python benchmarks/compare.py --logs
    python benchmarks/compare.py --repeats

Games are drawn from a population whose true figures are known. The baseline is the test that swaps
the sign of each game's net gain. The data gives only the sizes of its games. Logs are drawn row by
row, and their baseline takes the rows as independent. With --repeats, each log or world is really
run, so that `compare` has to find the episodes and starts itself; only the verdicts are drawn.
"""

import argparse
from itertools import combinations, product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import binomtest

import nextstate
from nextstate.data.dataset import load_dataset
from nextstate.evaluate.scores import ScoreTable
from nextstate.reports.figures.clustering import block_of
from nextstate.reports.figures.contest import run_scores
from nextstate.reports.figures.sources import EVERYTHING, find_sources
from nextstate.reports.statistics import (
    EPISODE_REVERSAL,
    TAIL,
    holm,
    paired_sample,
    rate_sample,
    within_game,
)

GAMES = (5, 8, 12, 20, 32)
GRID = (np.arange(200) + 0.5) / 200


def rare(share, loss):
    """B loses on a share of the games, and gains just as much in all on the others."""
    return np.where(share > GRID, -loss, loss * share / (1 - share))


def centred(losses):
    """B less A, with a mean of 0 and a worst loss of 100 points."""
    return (losses.mean() - losses) / (losses.max() - losses.mean())


# Each kind has several populations, and each of those lists its equally likely differences.
KINDS = {
    "Symmetric": [GRID - 0.5, rare(0.5, 0.2), rare(0.5, 1)],
    "A long tail of losses": [centred(-np.log(GRID)), centred(GRID**-0.5), centred(GRID**4)],
    "5% to 30% of games lose 40 points": [rare(share, 0.4) for share in (0.05, 0.1, 0.2, 0.3)],
    "2% to 30% of games lose 100 points": [
        rare(share, 1) for share in (0.02, 0.05, 0.075, 0.11, 0.17, 0.3)
    ],
}


def largest(sizes, count, loss):
    """The largest games lose, and the others gain as many rows."""
    sizes = np.sort(sizes)
    gain = loss * sizes[-count:].sum() / sizes[:-count].sum()
    differences = np.where(np.arange(len(sizes)) < len(sizes) - count, gain, -loss)
    return sizes, differences / max(1, gain)


def crossed(sizes, differences):
    """A population in which a game's size says nothing of its difference."""
    return np.repeat(sizes, len(differences)), np.tile(differences, len(sizes))


def draw(dice, population, games, trials, churn):
    """Each trial's sizes and net gains. A share `churn` of the other rows flips either way."""
    chosen = dice.integers(len(population[0]), size=(trials, games))
    sizes, differences = (column[chosen] for column in population)
    moved = dice.binomial(sizes, abs(differences))
    flipped = dice.binomial(sizes - moved, churn)
    return sizes, np.sign(differences) * moved + 2 * dice.binomial(flipped, 0.5) - flipped


def p_values(sizes, totals, sample=paired_sample, supposed=0):
    """An interval misses just the values whose p is below 0.05."""
    trials = zip(sizes.tolist(), totals.tolist(), strict=True)
    return np.array([sample([*zip(*trial, strict=True)]).p(supposed) for trial in trials])


def swapped(dice, nets):
    """The baseline's p."""
    games = nets.shape[1]
    signs = [*product((1, -1), repeat=games)] if games < 11 else dice.choice((1, -1), (2000, games))
    return (abs(nets @ np.transpose(signs)) >= abs(nets.sum(1, keepdims=True)) - 1e-9).mean(1)


def both_measures(sizes, totals):
    return (sizes, totals), (np.ones_like(sizes), totals / sizes)


def errors(dice, population, games, trials):
    """How often each method is wrong: over rows, and as a mean over games."""
    sizes, differences = population
    truths = np.average(differences, weights=sizes), differences.mean()
    drawn = both_measures(*draw(dice, population, games, trials, churn=0))
    shares = 1 + np.minimum(differences, 0)  # A simulator that is right but for the losses.
    rates = np.average(shares, weights=sizes), shares.mean()
    scored = both_measures(*draw(dice, (sizes, shares), games, trials, churn=0))
    found = [
        *(swapped(dice, t - n * truth) for (n, t), truth in zip(drawn, truths, strict=True)),
        *(p_values(*d, paired_sample, truth) for d, truth in zip(drawn, truths, strict=True)),
        *(p_values(*s, rate_sample, rate) for s, rate in zip(scored, rates, strict=True)),
    ]
    return (np.array(found) < 2 * TAIL).mean(1)


def worst(dice, populations, trials):
    """Each method's highest error rate. It is measured anew, or the luckiest draw would set it."""
    settings = [*product(populations, GAMES)]
    chosen = np.argmax([errors(dice, *setting, trials // 10) for setting in settings], axis=0)
    again = {place: errors(dice, *settings[place], trials) for place in sorted(set(chosen))}
    return np.max([*again.values()], axis=0)


def episodes(count, lengths, chances):
    """Each episode has a length, and its own chance that a row is right."""

    def units(dice):
        return np.repeat(np.arange(count), dice.choice(lengths, count))

    def right(dice, of):
        return dice.random(len(of)) < dice.choice(chances, count)[of]

    return units, right, np.mean(chances)


def one_episode(rows, streak):
    """Streaks of right and of wrong rows take turns, and last `streak` steps on average."""

    def right(dice, of):
        return (dice.integers(2) + np.cumsum(dice.random(rows) < 1 / streak)) % 2 == 1

    return lambda _: np.zeros(rows, int), right, 0.5


LOGS = {
    "10 episodes of 5 to 60 rows": episodes(10, range(5, 61), GRID),
    "30 episodes of 5 to 60 rows": episodes(30, range(5, 61), GRID),
    "30 episodes, 1 in 10 all wrong": episodes(30, range(5, 61), [0] + [1] * 9),
    "1,000 episodes of 1 to 9 rows": episodes(1000, range(1, 10), GRID),
    "1,000 episodes of one row": episodes(1000, [1], [0.9]),
    "6 episodes, or start states, of 1 to 9 rows": episodes(6, range(1, 10), GRID),
    "12 of them, each all right or all wrong": episodes(12, range(1, 10), [0, 1]),
    "One of 32 rows, streaks of 2": one_episode(32, 2),
    "One of 32 rows, streaks of 8": one_episode(32, 8),
    "One of 1,000 rows, streaks of 10": one_episode(1000, 10),
    "One of 1,000 rows, streaks of 100": one_episode(1000, 100),
    "One of 1,000 rows, streaks of 300": one_episode(1000, 300),
}


def log_errors(dice, units, right, truth):
    """Whether each method is wrong on one log, with two simulators that are equally good."""
    of = units(dice)
    a, b = (right(dice, of).astype(int) for _ in range(2))

    def clusters(values):
        unit = of if of.any() else block_of(values, len(values))
        return zip(np.bincount(unit).tolist(), np.bincount(unit, values).tolist(), strict=True)

    naive, gained, flipped = within_game(len(a), a.sum()).over_rows, (b > a).sum(), (a != b).sum()
    return (
        not naive.low <= truth <= naive.high,
        rate_sample(clusters(a)).p(truth) < 2 * TAIL,
        flipped > 0 and binomtest(gained, flipped).pvalue < 2 * TAIL,
        paired_sample(clusters(b - a), EPISODE_REVERSAL).p(0) < 2 * TAIL,
    )


def any_rank(dice, units, right, _truth):
    """Whether any pair of five equal simulators is called real, before and after the correction."""
    of = units(dice)
    hits = [right(dice, of).astype(int) for _ in range(5)]
    nets = (np.bincount(of, b - a).tolist() for a, b in combinations(hits, 2))
    sizes = np.bincount(of).tolist()
    ps = [paired_sample(zip(sizes, net, strict=True), EPISODE_REVERSAL).p(0) for net in nets]
    return min(ps) < 2 * TAIL, min(holm(ps)) < 2 * TAIL


def logs(dice, trials):
    line("Log", "A rate's interval misses", "False alarms of `compare`")
    for name, log in LOGS.items():
        found = np.mean([log_errors(dice, *log) for _ in range(trials)], axis=0)
        line(name, *(pair(shares, 1) for shares in found.reshape(2, 2)))
    rows = episodes(200, [1], [0.5])
    found = np.mean([any_rank(dice, *rows) for _ in range(trials // 4)], axis=0)
    line("Five equal simulators on 200 rows: uncorrected / corrected", pair(found, 1))
    print()
    line("Episodes", *(f"{gain} points" for gain in (5, 10, 20, 30, 50)))
    for count in 10, 30, 100, 1000:
        power = []
        for gain in 0.05, 0.1, 0.2, 0.3, 0.5:
            population = crossed(np.arange(5, 61), gain + 0.3 * (GRID - 0.5))
            drawn = draw(dice, population, count, trials // 4, churn=0.1)
            p = p_values(*drawn, lambda each: paired_sample(each, EPISODE_REVERSAL))
            power.append(pair([np.mean(p < 2 * TAIL)], 0))
        line(f"{count:,}", *power)


def walks(dice, levels, plays=1, copies=1, kept=1.0, named=False, level_shows=True):
    """Shuffled rows, and each one's level. All plays of a level have the same start."""
    rows = []
    for level, play in product(range(levels), range(plays)):
        at = 0 if level_shows else 10**6 * level
        for step, jump in enumerate(dice.integers(1, 1000, dice.integers(5, 41)).tolist()):
            fixed = {"level": level} if level_shows else {}
            before, after = (fixed | {"x": x} for x in (at, at + jump))
            at += jump
            for copy in range(copies):
                row = {"state": before, "action": jump, "next_state": after}
                row |= {"episode": f"{level} {play} {copy}", "step": step} if named else {}
                rows.append((row, level))
    return [rows[n] for n in dice.permutation(len(rows)) if dice.random() < kept]


def logged(command=nextstate.run, limit=None, **design):
    """Makes a run of such a log, and says which level each row or episode is from."""

    def make(dice, folder):
        rows, levels = zip(*walks(dice, **design), strict=True)
        command("copy", data=list(rows), limit=limit, out=folder, progress=False)
        if command is nextstate.run:
            return lambda key: levels[key[1]]
        log = load_dataset(list(rows)).rows
        paths = list(log.paths(log.games()[0]))
        return lambda key: levels[paths[key[1]][0]]

    return make


class Levels(nextstate.Environment):
    """Its variants go round a number of starts."""

    def __init__(self, starts):
        self.starts = starts

    def start(self, variant):
        return nextstate.Step({"level": variant % self.starts, "x": 0})

    def commands(self, at):
        return ["left", "right"]

    def step(self, at, command):
        x = at.state["x"] + (1 if command == "right" else -1)
        return nextstate.Step(at.state | {"x": x}, reward=int(x == 3), done=x == 3)


def played(command, starts, variants):
    def make(_dice, folder):
        command("copy", world=Levels(starts), variants=variants, out=folder, progress=False)
        return lambda key: key[1] % starts

    return make


REPEATS = {
    "20 episodes": logged(levels=20),
    "100 episodes": logged(levels=100),
    "100 episodes, `--limit 400`": logged(levels=100, limit=400),
    "40 episodes, a third of their rows": logged(levels=40, kept=1 / 3),
    "Those, with no level in the state": logged(levels=40, kept=1 / 3, level_shows=False),
    "Nine tenths of their rows, with no level": logged(levels=40, kept=0.9, level_shows=False),
    "40 episodes, with no level": logged(levels=40, level_shows=False),
    "40 episodes, in a rollout": logged(nextstate.rollout, levels=40),
    "30 episodes, each logged 4 times": logged(levels=30, copies=4, named=True),
    "3 starts, 30 episodes of each": logged(levels=3, plays=30, named=True),
    "30 starts, 2 episodes of each": logged(levels=30, plays=2, named=True),
    "30 starts, 5 episodes of each": logged(levels=30, plays=5, named=True),
    "Those, without `episode`": logged(levels=30, plays=5),
    "Plans: 12 variants of one start": played(nextstate.plan, 1, 12),
    "Plans: 120 variants of 40 starts": played(nextstate.plan, 40, 120),
    "Rollouts: 120 variants of 40 starts": played(nextstate.rollout, 40, 120),
}
RUNS = 10


def found_real(dice, make, trials):
    """For each trial on one run: the baseline's alarm, ours, and ours where B is better."""
    with TemporaryDirectory() as folder:
        level_of = make(dice, Path(folder))
        [run] = run_scores(find_sources([Path(folder)])[0], EVERYTHING, "strict")
        keys = sorted(run.scores)
        clustering = run.clustering(ScoreTable(run.scores[key] for key in keys), pairs=1)
        levels = np.array(list(map(level_of, keys)))

        def right(chances):
            return (dice.random(len(keys)) < chances[levels]).astype(int)

        def real(gains):
            clusters = clustering.clusters(gains)
            return clusters.difference(clusters.cases, gains).p < 2 * TAIL

        for _ in range(trials):
            a, b, c = dice.random((3, levels.max() + 1))
            gains = right(b) - right(a)
            gained, flipped = (gains > 0).sum(), (gains != 0).sum()
            naive = flipped > 0 and binomtest(gained, flipped).pvalue < 2 * TAIL
            yield naive, real(gains), real(right(0.6 + 0.4 * c) - right(a))


def repeats(dice, trials):
    line("Run", "False alarms", "Finds a gain of 30 points")
    for name, make in REPEATS.items():
        found = [each for _ in range(RUNS) for each in found_real(dice, make, trials // RUNS)]
        shares = np.mean(found, axis=0)
        line(name, pair(shares[:2], 1), pair(shares[2:], 0))


def line(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def pair(shares, digits):
    return " / ".join(f"{100 * share:.{digits}f}" for share in shares)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="official")
    parser.add_argument("--trials", type=int, default=4000)
    parser.add_argument("--logs", action="store_true")
    parser.add_argument("--repeats", action="store_true")
    options = parser.parse_args()
    if options.repeats:
        repeats(np.random.default_rng(0), options.trials)
        return
    if options.logs:
        logs(np.random.default_rng(0), options.trials)
        return
    data, dice = load_dataset(options.data), np.random.default_rng(0)

    def sizes_of(task, dynamic):
        counts = (sum(d == dynamic for _, d in data.rows.index(game, task)) for game in data.games)
        return np.array([count for count in counts if count])

    equal, dynamic = np.array([40]), sizes_of("full", True)
    unequal = dynamic, sizes_of("full", False), sizes_of("tick", True)
    kinds = {
        name: [crossed(sizes, each) for sizes in (equal, *unequal) for each in populations]
        for name, populations in KINDS.items()
    }
    for loss in 0.4, 1:
        name = f"The 1 to 3 largest games lose {100 * loss:.0f} points"
        kinds[name] = [largest(sizes, count, loss) for sizes in unequal for count in (1, 2, 3)]
    line("No true difference", "Swapping signs", "`compare`", "A rate's interval misses")
    for name, populations in kinds.items():
        found = worst(dice, populations, options.trials)
        line(name, *(pair(shares, 1) for shares in found.reshape(3, 2)))

    print()
    line("True gain", "Games", "Swapping signs", "`compare`", "Its median p")
    designs = (12, "40 rows", equal), (31, "40 rows", equal), (31, "real sizes", dynamic)
    for (games, name, sizes), gain in product(designs, (0.1, 0.2, 0.3, 0.5)):
        population = crossed(sizes, gain + 0.3 * (GRID - 0.5))
        drawn = both_measures(*draw(dice, population, games, options.trials // 4, churn=0.1))
        old, new = [swapped(dice, nets) for _, nets in drawn], [p_values(*d) for d in drawn]
        power = (pair((np.array(p) < 2 * TAIL).mean(1), 0) for p in (old, new))
        medians = " / ".join(f"{np.median(p):.1g}" for p in new)
        line(f"{100 * gain:.0f} points", f"{games}, {name}", *power, medians)


if __name__ == "__main__":
    main()
