"""What all public functions share: their kinds of argument, and the checks of those."""

import errno
import functools
import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, ParamSpec

from msgspec import structs

from nextstate.envs.lifetime import closing_environments
from nextstate.simulators.options import FLAGS, SimulatorOptions
from nextstate.util.errors import NextstateError, Stopped, unknown
from nextstate.util.generic import R
from nextstate.util.parallel import graceful_interrupt, passing_on_sigterm

if TYPE_CHECKING:
    from nextstate.data.readers.columns import Layout
    from nextstate.envs.world import World
    from nextstate.models.managed import Model
    from nextstate.simulators.protocol import BaseSimulator

P = ParamSpec("P")

Place = str | Path
Names = str | Path | Sequence[Any]
"""A list, or a text with commas."""
Data = Place | Iterable[Any]
"""The value of `--data`, or rows in memory."""
Columns = Names | Mapping[str, str] | None
"""From our keys to a log's own: a dict, or `state=obs,action=act`."""

printing: ContextVar[Literal["text", "json"] | None] = ContextVar("printing", default=None)
"""Set when the caller is the command line, which owns the process and its signals."""

_RANGES = {
    **dict.fromkeys(
        ("limit", "variants", "budget", "transitions", "per_verb", "history"), (1, None)
    ),
    **dict.fromkeys(("walks", "show", "flips", "variant"), (0, None)),
    **dict.fromkeys(("horizon", "steps"), (1, 1000)),
    "episodes": (1, None),
    "rounds": (1, 1000),
    "first_variant": (0, None),
    "workers": (1, 1024),
    "shots": (0, 1000),
    "port": (0, 65535),
}
_FORMAT_SUFFIX = re.compile(
    r"\.(7z|arrow|bz2|[ct]sv|db|duckdb|feather|h5|hdf5|html?|jsonl?|lz4|md|ndjson|np[yz]|orc|parquet"
    r"|pddl|pdf|pickle|pkl|pq|py|sqlite|tar|tex|tgz|toml|xlsx?|xml|ya?ml|zst)"
)
_PLACES = "out", "file", "answers", "verdicts", "paths"


def public(function: Callable[P, R]) -> Callable[P, R]:
    """Check a function's keywords. Its `**flags`, if it has them, are those of a simulator."""
    own = (signature := inspect.signature(function)).parameters.values()
    parameters = [p for p in own if p.kind != p.VAR_KEYWORD]
    if len(parameters) < len(own):
        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters += [inspect.Parameter(n, keyword, default=value) for n, value in FLAGS.items()]
    names = [parameter.name for parameter in parameters]

    @functools.wraps(function)
    def checked(*arguments: P.args, **keywords: P.kwargs) -> R:
        for name in keywords.keys() - names:
            raise TypeError(f"{function.__name__}(): {unknown('keyword', name, names)}")
        call = signature.bind(*arguments, **keywords)
        call.arguments.update({name: _settled(name, v) for name, v in call.arguments.items()})
        with nullcontext() if printing.get() else passing_on_sigterm(), closing_environments():
            try:
                return function(*call.args, **call.kwargs)
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                    raise
                place = error.filename or "a file of the temporary folder or of the output"
                raise NextstateError(f"Cannot write {place}: {error.strerror}.") from None

    checked.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return checked


def listed(flag: str, value: Names | None) -> Any:
    """The items of a list, once each; or None."""
    if value is None:
        return None
    if isinstance(value, str):
        value = [item.strip() for item in value.split(",") if item.strip()]
    items: Iterable[Any] = value if isinstance(value, Iterable) else [value]
    if flag == "games":
        from nextstate.envs.registry import spelt_out

        items = spelt_out(items)
    found = list(dict.fromkeys(str(item) if isinstance(item, Path) else item for item in items))
    if not found:
        raise NextstateError(f"--{flag} needs at least one value.")
    return found


def layout(
    columns: Columns, shape: str | None, unordered: Names | None, learned: Sequence[str] = ()
) -> "Layout":
    """How a log is to be read. Without `--unordered`, the keys that a simulator `learned` hold."""
    from nextstate.data.readers.columns import Layout

    pairs = columns if isinstance(columns, Mapping) else listed("columns", columns)
    how = Layout.of(pairs, shape, listed("unordered", unordered or None))
    return structs.replace(how, learned_unordered=tuple(learned)) if unordered is None else how


def live_world(
    world: Any,
    shape: str | None = None,
    unordered: Names | None = None,
    learned: Sequence[str] = (),
    *,
    examine: bool = True,
) -> "World":
    """What `--world` names, with `--shape` and `--unordered` in place of its own.

    Without `--unordered`, the keys that a simulator `learned` join the world's own.
    """
    from nextstate.envs.registry import open_world

    keys = listed("unordered", unordered or None)
    learned = learned if unordered is None else ()
    return open_world(world, shape, keys, examine=examine, learned_unordered=learned)


def opened(simulator: Any, flags: dict[str, Any], *, stepwise: bool = False) -> "BaseSimulator":
    """A simulator to use in a `with` block. A `stepwise` one is asked one step after another."""
    from nextstate.simulators.registry import open_simulator

    for flag in ("batch", "ray") if stepwise else ():
        if flags.get(flag):
            raise NextstateError(
                f"--{flag} needs many prompts at once, and here each prompt depends on the answer "
                f"before it. Leave out --{flag}."
            )
    return open_simulator(simulator, SimulatorOptions.from_flags(**flags))


def writer(model: Any, what: str, flags: dict[str, Any]) -> "Model":
    """The language model that is to write something down. Close it when done."""
    from nextstate.models.registry import PROVIDERS, open_model

    if str(model).partition(":")[0] not in PROVIDERS:
        forms = ", ".join(f"{provider}:MODEL" for provider in PROVIDERS)
        raise NextstateError(f"Only a language model writes {what} ({forms}), not {model!r}.")
    for name in ("template", "examples", "reason", "votes", "phases", "method", "fallback"):
        if flags.get(name) is not FLAGS[name] and flags.get(name) is not None:
            raise NextstateError(f"--{name} is for predicting states, not for writing {what}.")
    return open_model(model, SimulatorOptions.from_flags(**flags))


def sources(given: Place | Sequence[Data]) -> list[Data]:
    """The value of `--exclude`: one source of rows, or several."""
    from nextstate.data.rows import is_row

    if isinstance(given, Place):
        return [given]
    items: list[Any] = list(given or ())
    return [items] if any(is_row(item) or isinstance(item, dict) for item in items) else items


@contextmanager
def writing(outputs: Iterable[Place | None], inputs: Iterable[Any]) -> Iterator[None]:
    """Refuse to write over an input, and let Ctrl-C or SIGTERM leave no partial file behind."""
    read = [Path(name) for name in inputs if isinstance(name, Place) and Path(name).is_file()]
    for output in map(Path, filter(None, outputs)):
        if output.exists() and any(map(output.samefile, read)):
            raise NextstateError(f"This would overwrite {output}, which is an input.")
    try:
        with graceful_interrupt():
            yield
    except Stopped as stop:
        raise Stopped(f"{stop} Nothing was written.") from None


def check_json_lines(out: Place | None) -> None:
    """Refuse a name that promises another format than JSON Lines."""
    check_suffix(out, "JSON Lines", ".jsonl", ".ndjson")


def check_suffix(out: Place | None, kind: str, *suffixes: str) -> None:
    """Refuse a name that promises another format than the `kind` that will be written."""
    path = Path(str(out or "").lower())
    if path.suffix in (".gz", ".xz", ".zip"):
        path = path.with_suffix("")
    if _FORMAT_SUFFIX.fullmatch(path.suffix) and path.suffix not in suffixes:
        raise NextstateError(
            f"Cannot write {out}: the file would be {kind}, so name it {suffixes[0]}."
        )


def processes(asked: int | None) -> int | None:
    """None is one a core. Workers import a script again, which few scripts are ready for."""
    return asked or (None if printing.get() else 1)


def source_file(data: Data) -> Path | None:
    """The file that some data is read from, if there is one."""
    from nextstate.data.source import locate

    return locate(data)[0] if isinstance(data, Place) and data != "builtin" else None


def _settled(name: str, value: Any) -> Any:
    """An argument, checked and in its plain form."""
    if name in _PLACES and isinstance(value, Place):
        return Path(value).expanduser()
    value = int(value) if isinstance(value, Integral) and not isinstance(value, int) else value
    if name in _RANGES and value is not None:
        least, most = _RANGES[name]
        if not isinstance(value, int) or not least <= value <= (most or value):
            span = f"from {least} to {most:,}" if most else f"of at least {least}"
            flag = name.replace("_", "-")
            raise NextstateError(f"--{flag} must be a whole number {span}, not {value!r}.")
    return value
