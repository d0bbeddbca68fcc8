"""What all the models of one run folder have spent, so that one `--max-cost` covers them.

Open every model with the same `max_cost`, and attach each to the same locked run folder before
any of them is asked. Nothing else is needed, also on a resume:

    simulator.bind(Workload(..., folder=folder))    # calls model.attach(folder)
    agent.bind(folder)                              # calls model.attach(folder, name)

A named model keeps its replies and notes in a folder of its own, under `models/`. The cap counts
every ledger of the run, open or not, and so do `ledger.spent` and `ledger.account`.
"""

import threading
from pathlib import Path
from weakref import WeakValueDictionary

from nextstate.models.ledger import Ledger, committed, ledger_folders


class Spending:
    """The ledgers of one run."""

    def __init__(self, run: Path | None) -> None:
        self._run = run
        self._open: dict[Ledger, Path | None] = {}
        self._closed_dollars = 0.0

    def open(self, folder: Path | None) -> Ledger:
        ledger = Ledger(folder)
        self._open[ledger] = folder and folder.resolve()
        self._read_closed()
        return ledger

    def close(self, ledger: Ledger) -> None:
        del self._open[ledger]
        self._closed_dollars += ledger.paid + ledger.earlier + ledger.lost
        self._closed_dollars += sum(ledger.held.values())
        ledger.close()

    @property
    def paid(self) -> float:
        """With all that the ledgers which are not open may have cost."""
        return self._closed_dollars + sum(ledger.paid + ledger.earlier for ledger in self._open)

    @property
    def lost(self) -> float:
        return sum(ledger.lost for ledger in self._open)

    @property
    def held(self) -> list[float]:
        return [dollars for ledger in self._open for dollars in ledger.held.values()]

    def _read_closed(self) -> None:
        folders = ledger_folders(self._run) if self._run else []
        closed = (folder for folder in folders if folder.resolve() not in self._open.values())
        self._closed_dollars = sum(map(committed, closed))


_RUNS: WeakValueDictionary[Path, Spending] = WeakValueDictionary()
_LOCK = threading.Lock()


def spending_of(run: Path | None) -> Spending:
    """The same object for all who ask. A run's lock keeps other processes out of its folder."""
    if run is None:
        return Spending(None)
    with _LOCK:
        run = run.resolve()
        return _RUNS.setdefault(run, Spending(run))
