"""Messages and progress bars on standard error."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from nextstate.util.generic import T

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    """Text from users or models with its control codes escaped, so a terminal obeys none."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def tell(message: str) -> None:
    """Say something on standard error."""
    print(harmless(message), file=sys.stderr, flush=True)


def counted(label: str, items: Iterable[T], total: int | None = None, *, show: bool) -> Iterator[T]:
    """The same items, with a progress bar."""
    with progress_bar(label, total, show=show) as advance:
        for item in items:
            yield item
            advance(1)


@contextmanager
def progress_bar(
    label: str, total: int | None, done: int = 0, *, show: bool = True
) -> Iterator[Callable[[int], None]]:
    """A progress bar. The value is a function that advances it by some steps."""
    if not show:
        yield lambda _: None
        return
    from rich import progress
    from rich.console import Console, RenderableType

    def advance(steps: int) -> None:
        nonlocal done
        done += steps

    class Bar(progress.Progress):
        """Reads the count when it is drawn, since an update takes as long as reading a row."""

        def get_renderables(self) -> Iterable[RenderableType]:
            for task in self.task_ids:
                self.update(task, completed=done)
            return super().get_renderables()

    with Bar(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        refresh_per_second=4,
        redirect_stdout=False,
    ) as bar:
        bar.add_task(harmless(label), total=total, completed=done)
        yield advance
