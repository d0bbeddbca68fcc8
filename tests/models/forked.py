"""The real command line in a process of its own, forked from one that has done the imports."""

import json
import multiprocessing
import os
import sys
from pathlib import Path
from tempfile import mkdtemp

from nextstate.cli.app import main

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    ["pytest", "openai", "anthropic", "nextstate.cli.run", "nextstate.cli.execute", "rich.progress"]
)


class Command:
    def __init__(self, *arguments, logs):
        self._logs = Path(mkdtemp(dir=logs))
        given = list(map(str, arguments)), dict(os.environ), self._logs
        self.process = _CONTEXT.Process(target=_run, args=given, daemon=True)
        self.process.start()

    def finish(self):
        self.process.join(300)
        self.status = self.process.exitcode
        assert self.status is not None, "The command hangs."
        assert "Traceback" not in self.text("stderr"), self.text("stderr")
        return self

    def text(self, stream):
        path = self._logs / stream
        return path.read_text("utf-8") if path.exists() else ""

    @property
    def json(self):
        return json.loads(self.text("stdout"))


def _run(arguments, environment, logs):
    os.environ.clear()
    os.environ.update(environment)
    sys.stdout, sys.stderr = ((logs / name).open("w", buffering=1) for name in ("stdout", "stderr"))
    main(arguments)
