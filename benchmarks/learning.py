"""How well, and at what cost, rules are learned. Run it from the checkout:

    python -m benchmarks.learning --shared $NEXTSTATE_TEST_DATA --out runs/learning

Everything runs in one process, and each game's result is saved as it comes, so the same command
resumes. No model is trained on the input of any task in a set that it is judged on.
Exploration calls no solver, except in the part `explore-solver`. The models are left in the
folder, for `nextstate plan` and `nextstate rollout`.
"""

import argparse
import json
import resource
import time
from collections import Counter, defaultdict
from functools import cache
from itertools import chain, count, islice
from pathlib import Path

import msgspec

from benchmarks.lookup import LookupSimulator
from nextstate import Row
from nextstate.bytesized32.data.builtin import TEST_VARIANTS, builtin_rows
from nextstate.bytesized32.games.registry import builtin_names, get_game
from nextstate.core.tasks import TASKS
from nextstate.data.exclusion import Exclusion
from nextstate.envs.registry import open_world
from nextstate.learner.model import GameModel, LearnedModel
from nextstate.learner.predictor import predictor_for
from nextstate.learner.training import (
    TRANSITIONS,
    VARIANTS,
    Exploration,
    Recording,
    learn_games,
    run_job,
)
from nextstate.util.files import write_bytes
from nextstate.util.terminal import progress_bar
from tests.learner.play import random_play
from tests.learner.renaming import renamed
from tests.samples import differences, read_rows, truth_of

CURVE = (100, 300, 1000)
PARTS = (
    "explore",
    "explore-solver",
    "walks",
    "corpus",
    "walks-renamed",
    "corpus-renamed",
    *(f"explore-{size}" for size in CURVE),
)


def layouts_kept_out(world, rows=()):
    """As `--exclude builtin` keeps them out."""
    exclusion = Exclusion(row.transition() for row in rows)
    exclusion.add_variants(world, TEST_VARIANTS if world.varies else ())
    return exclusion


def unseen_variants(world, first, number):
    """Variants that are laid out unlike any that is explored. Some games have few layouts."""
    explored = layouts_kept_out(world).variants(world, VARIANTS)
    layouts = {frozenset(world.start(variant).state.objects) for variant in explored}
    unseen = (v for v in count(first) if frozenset(world.start(v).state.objects) not in layouts)
    return list(islice(unseen, number)) if world.varies else []


class Bench:
    def __init__(self, shared, out):
        self.files = {
            "official": shared / "bytesized32-sp/data/test.zip",
            "walks": shared / "recorded/walks.jsonl.xz",
            "corpus": shared / "recorded/corpus.jsonl.xz",
        }
        self.out = out
        self.rows = cache(self._rows)
        self._by_game = cache(self._read)

    def _read(self, name):
        found = defaultdict(list)
        for row in read_rows(self.files[name]):
            found[row.game].append(row)
        return found

    def _rows(self, name, game):
        if name == "builtin":
            return list(map(Row.of, builtin_rows([get_game(game)])))
        if name == "unseen variants":
            return random_play(get_game(game), unseen_variants(open_world(game), 2_000_000, 10), 20)
        if name == "fresh play":
            return random_play(get_game(game), [0] * 10, 20)
        return self._by_game(name)[game]

    def run(self, part):
        source, _, option = part.partition("-")
        todo = [game for game in builtin_names() if not self.path(part, game).exists()]
        if source == "explore":
            size = int(option) if option.isdigit() else TRANSITIONS
            with progress_bar(part, len(todo)) as advance:
                for game in todo:
                    self.save(part, game, self.explored(game, size, option == "solver"))
                    advance(1)
        elif todo:
            for game, result in self.recorded(source, renamed if option else lambda row: row):
                self.save(part, game, result)
        games = {game: msgspec.convert(r["model"], GameModel) for game, r in self.results(part)}
        LearnedModel(games=games).save(self.out / f"{part}.json")

    def save(self, part, game, result):
        write_bytes(self.path(part, game), msgspec.json.encode(result))

    def path(self, part, game):
        return self.out / part / f"{game}.json"

    def results(self, part):
        paths = sorted((self.out / part).glob("*.json"))
        return [(path.stem, json.loads(path.read_bytes())) for path in paths]

    def explored(self, game, transitions, solver):
        whole = transitions == TRANSITIONS
        sets = {n: self.rows(n, game) for n in ("official", "walks", "builtin", "unseen variants")}
        seen = []
        exclusion = layouts_kept_out(open_world(game), chain(*sets.values()))
        job = Exploration(
            open_world(game), exclusion, transitions, VARIANTS, 0, seen.extend, solver
        )
        start = time.process_time()
        model = run_job(job.run)
        seconds = time.process_time() - start
        if not whole:
            sets = {name: sets[name] for name in ("official", "unseen variants")}
        result = judged(model, seen, sets, seconds, TASKS if whole else ("full",))
        return result | (speed(model, get_game(game), sets["unseen variants"]) if whole else {})

    def recorded(self, source, rename):
        name = "official" if source == "corpus" else "fresh play"
        held_out = {game: list(map(rename, self.rows(name, game))) for game in builtin_names()}
        start = time.process_time()
        jobs = {
            game: Recording(game, Exclusion(row.transition() for row in rows))
            for game, rows in held_out.items()
        }
        for row in read_rows(self.files[source]):
            jobs[row.game].add(rename(row).transition())
        models = learn_games(jobs)
        seconds = (time.process_time() - start) / len(jobs)
        for game, job in jobs.items():
            yield game, judged(models[game], job.rows(), {name: held_out[game]}, seconds, TASKS)


def judged(model, training, sets, seconds, tasks):
    predictor, counts = predictor_for(model), Counter()
    kept_out = Exclusion(row.transition() for row in chain(*sets.values()))
    lookup = LookupSimulator(map(Row.of, training), lambda row: kept_out.allowed(row.transition()))
    for name, rows in sets.items():
        for task in tasks if name == "official" else ("full",):
            for row in rows:
                query, truth = row.query(task), truth_of(row, task)
                state, uncertainties = predictor.predict(query)
                right = not differences(task, truth, state)
                # No recorded row starts from a finished game, so those are counted apart.
                where = f"{name}, game over" if row.before.progress.over else name
                group = f"{where}|{task}|{'dynamic' if row.dynamic(task) else 'static'}"
                counts[f"{group}|n"] += 1
                counts[f"{group}|learned"] += right
                counts[f"{group}|lookup"] += not differences(task, truth, lookup.predict(query))
                counts[f"{group}|unsure"] += bool(uncertainties)
                counts[f"{group}|unsure and wrong"] += bool(uncertainties) and not right
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {"model": model, "counts": counts, "seconds": seconds, "peak_mb": peak}


def speed(model, game, rows):
    """CPU seconds for the same steps, in an order that lets neither side reuse its last state."""
    queries = [row.query("full") for row in rows]
    queries = queries[::7] + [query for at, query in enumerate(queries[::-1]) if at % 7 == 3]
    queries *= 5
    predictor, found = predictor_for(model), {"steps": len(queries)}
    for name, step in (
        ("engine_seconds", lambda query: game.step(query.state, query.action)),
        ("predict_seconds", predictor.predict),
    ):
        times = []
        for _ in range(3):
            start = time.process_time()
            for query in queries:
                step(query)
            times.append(time.process_time() - start)
        found[name] = min(times)
    return found


def report(part, results):
    counts = sum((Counter(result["counts"]) for _, result in results), Counter())
    total = {
        key: sum(result.get(key, 0) for _, result in results)
        for key in ("seconds", "steps", "engine_seconds", "predict_seconds")
    }
    print(
        f"\n{part}: {len(results)} games, {sum(r['model']['rows'] for _, r in results):,} "
        f"transitions ({sum(r['model'].get('excluded', 0) for _, r in results):,} excluded), "
        f"{sum(r['model'].get('steps', 0) for _, r in results):,} real steps, "
        f"{total['seconds']:.0f} CPU s, peak {max(r['peak_mb'] for _, r in results):.0f} MB"
    )
    for group in sorted({key.rpartition("|")[0] for key in counts}):
        n, right = counts[f"{group}|n"], counts[f"{group}|learned"]
        shares = [
            r["counts"].get(f"{group}|learned", 0) / r["counts"][f"{group}|n"]
            for _, r in results
            if f"{group}|n" in r["counts"]
        ]
        print(
            f"  {group:40} n {n:5}  learned {right / n:6.1%} (over games "
            f"{sum(shares) / len(shares):6.1%})  lookup {counts[f'{group}|lookup'] / n:6.1%}  "
            f"unsure {counts[f'{group}|unsure']:4}, with "
            f"{counts[f'{group}|unsure and wrong']} of {n - right} errors"
        )
    if total["steps"]:
        ratios = {game: r["predict_seconds"] / r["engine_seconds"] for game, r in results}
        worst = max(ratios, key=ratios.get)
        print(
            f"  a prediction: {1e6 * total['predict_seconds'] / total['steps']:.0f} µs, "
            f"{total['predict_seconds'] / total['engine_seconds']:.1f} engine steps; "
            f"at worst {ratios[worst]:.1f} ({worst})"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--shared", type=Path, required=True, help="the reference data")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    bench = Bench(arguments.shared, arguments.out)
    for part in arguments.parts:
        bench.run(part)
        report(part, bench.results(part))


if __name__ == "__main__":
    main()
