"""The `data` commands."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nextstate.api.calls import (
    Columns,
    Data,
    Names,
    Place,
    check_json_lines,
    layout,
    listed,
    live_world,
    processes,
    public,
    source_file,
    sources,
    writing,
)
from nextstate.util.display.result import Result
from nextstate.util.errors import NextstateError, unknown
from nextstate.util.terminal import counted, progress_bar, tell

if TYPE_CHECKING:
    from nextstate.bytesized32.data.verify import Verified
    from nextstate.data.logs.stats import LogStats
    from nextstate.data.split import Division
    from nextstate.data.stats import Stats


class Downloaded(Result, frozen=True):
    folder: str
    commit: str


class Crawl(Result, frozen=True):
    rows: int
    out: str
    by_game: dict[str, int]
    excluded: int


class Recorded(Result, frozen=True):
    rows: int
    changing: int
    episodes: int
    won: int
    out: str
    warnings: list[str]
    excluded: int


@public
def download(*, annotations: bool = False) -> Downloaded:
    """Fetch the authors' test set, examples and rules, check them, and give their folder."""
    from nextstate.bytesized32.data.download import COMMIT, official_folder

    folder = str(official_folder(annotations=annotations))
    return Downloaded(folder, COMMIT).shown_as([folder])


@public
def crawl(
    out: Place,
    *,
    games: Names | None = None,
    variants: int = 1,
    paths: Place | None = None,
    walks: int = 0,
    steps: int = 20,
    only_walks: bool = False,
    exclude: Place | Sequence[Data] = (),
    seed: int = 0,
    workers: int | None = None,
    ray: str | None = None,
    progress: bool = True,
) -> Crawl:
    """Make rows: from each state on a winning path, try every command once."""
    from nextstate.bytesized32.data import crawl as crawler
    from nextstate.bytesized32.data.walkthroughs import games_with_paths, read_walkthroughs
    from nextstate.data.exclusion import exclusions
    from nextstate.envs.registry import games_of, open_worlds

    check_json_lines(out)
    if only_walks and not walks:
        raise NextstateError("--only-walks needs --walks N.")
    if ray is not None and workers is not None:
        raise NextstateError("--ray uses every core of the cluster: leave out --workers.")
    names, given = listed("games", games), read_walkthroughs(Path(paths)) if paths else {}
    chosen = games_with_paths(Path(paths), given, names) if paths else games_of(open_worlds(names))
    kept_out = exclusions(tests := sources(exclude), names, layout(None, None, None))
    by_name = {game.name: kept_out(game.name, "objects") for game in chosen if tests}
    plan = crawler.CrawlPlan(variants, given, not only_walks, walks, steps, seed, by_name)
    with (
        writing([out], [paths, *(names or ()), *map(source_file, tests)]),
        progress_bar("Crawling", None, show=progress) as step,
    ):
        totals = crawler.crawl(
            chosen, Path(out), plan, workers=processes(workers), ray=ray, advance=step
        )
    for name, total in totals.items():
        if odd := total.unknown_commands:
            first = f"{odd[0]!r:.200}"
            tell(f"Note: {name} does not know {len(odd)} of its path's commands, first {first}.")
        if total.hidden_states:
            tell(f"Note: {name} has hidden memory in {total.hidden_states} states, now left out.")
    by_game = {name: total.rows for name, total in totals.items()}
    rows, excluded = sum(by_game.values()), sum(total.excluded for total in totals.values())
    said = f"Wrote {rows:,} rows to {out}." + f" Excluded: {excluded:,}." * bool(tests)
    return Crawl(rows, str(out), by_game, excluded).shown_as([said])


@public
def record(
    *,
    world: Any,
    out: Place,
    episodes: int = 100,
    steps: int = 50,
    policy: str = "mixed",
    first_variant: int = 0,
    variants: int | None = None,
    exclude: Place | Sequence[Data] = (),
    seed: int = 0,
    shape: str | None = None,
    unordered: Names | None = None,
    progress: bool = True,
) -> Recorded:
    """Play episodes in a live world, and write their steps as a log."""
    from nextstate.data.exclusion import exclusions
    from nextstate.data.record import POLICIES, Recorder
    from nextstate.evaluate.episodes.solver import Solver

    if policy not in POLICIES:
        raise unknown("policy", policy, POLICIES)
    check_json_lines(out)
    if not (live := live_world(world, shape, unordered)).plain:
        raise NextstateError(
            f"{live.name} is a game of our engine, whose rows have phases. Make them with "
            f"`nextstate data crawl --games {live.name} --walks N`."
        )
    recorder = Recorder(
        live, first_variant, variants or episodes, steps, policy, seed, Solver(live)
    )
    test = exclusions(tests := sources(exclude), None, layout(None, None, None))(
        live.name, live.shape
    )
    with (
        writing([out], map(source_file, tests)),
        progress_bar("Recording", episodes, show=progress) as step,
    ):
        tally = recorder.write(Path(out), episodes, test, step)
    warnings = recorder.warnings(tally)
    said = (
        f"Wrote {tally.rows:,} rows to {out}; {tally.changing:,} of them change the state. "
        f"Episodes: {episodes:,}, of which won: {tally.won:,}."
    ) + f" Steps excluded: {tally.excluded:,}." * bool(tests)
    found = Recorded(
        tally.rows, tally.changing, episodes, tally.won, str(out), warnings, tally.excluded
    )
    return found.shown_as([said, *warnings])


@public
def split(
    file: Place,
    *,
    out: Place,
    per_verb: int = 5,
    disjoint: bool = False,
    unseen_states: bool = False,
    test_share: float | None = None,
    zip: bool = False,
    seed: int = 0,
    columns: Columns = None,
    shape: str | None = None,
    unordered: Names | None = None,
    progress: bool = True,
) -> "Division":
    """Make a test part and a training part: of a log by episodes, of rows by verb."""
    from nextstate.data import split as splitter
    from nextstate.data.logs.split import split_log
    from nextstate.data.source import Source

    if not Path(file).exists():
        raise NextstateError(f"Cannot read {file}: it does not exist.")
    if not Path(file).is_file():
        raise NextstateError(f"{file} must be a plain file, as it is read twice.")
    if test_share is not None and not (isinstance(test_share, float) and 0 < test_share < 1):
        raise NextstateError(f"--test-share must be above 0 and below 1, not {test_share!r}.")
    test, train = (Path(out, f"{part}.{'zip' if zip else 'jsonl'}") for part in ("test", "train"))
    found: Path | None = test
    with suppress(NextstateError):
        found = source_file(Path(out)) if Path(out).is_dir() else test
    if found != test:  # With two test files in a folder, `--data` could read the old one.
        raise NextstateError(f"{out} already has the test split {found}. Choose another --out.")
    sampling = splitter.Sampling(per_verb, seed, disjoint, unseen_states, test_share)
    log = Source(file, layout(columns, shape, unordered)).log
    if log and (unseen_states or per_verb != 5):
        raise NextstateError("A log is split by whole episodes: use --test-share and --disjoint.")
    if test_share and not log:
        raise NextstateError("--test-share is for logs. Rows of games are drawn by --per-verb.")
    with writing([test, train], [file]), progress_bar("Reading twice", None, show=progress) as step:
        if log:
            return split_log(log, test, train, sampling, step)
        return splitter.split(Path(file), test, train, sampling, step)


@public
def stats(
    data: Data,
    *,
    games: Names | None = None,
    columns: Columns = None,
    shape: str | None = None,
    unordered: Names | None = None,
    progress: bool = True,
) -> "Stats | LogStats":
    """Count what rows hold: for games as in the paper's Table 1, and for a log how random it is."""
    from nextstate.data import stats as counter
    from nextstate.data.dataset import check_present
    from nextstate.data.logs.stats import log_stats
    from nextstate.data.source import Source
    from nextstate.data.stream import stream_rows

    names, how = listed("games", games), layout(columns, shape, unordered)
    source = data if isinstance(data, str) and data == "builtin" else Source(data, how)
    if isinstance(source, Source) and (log := source.log):
        check_present(log.path, names or (), log.games())
        return log_stats(log, sorted(names or log.games()), progress)
    return counter.stats(counted("Counting", stream_rows(source, names, how), show=progress))


@public
def verify(
    data: Data, *, games: Names | None = None, show: int = 10, progress: bool = True
) -> "Verified":
    """Check that our engine gives each recorded row. The exit status is 1 if any differs."""
    from nextstate.bytesized32.data import verify as verifier
    from nextstate.data.stream import stream_rows
    from nextstate.envs.registry import given_worlds

    names = listed("games", games)
    rows = counted("Verifying", stream_rows(data, names), show=progress)
    return verifier.verify(rows, show, given_worlds(names))
