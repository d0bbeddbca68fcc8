import json
import os
import signal
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data, which is not part of the repository."""
    folder = os.environ.get("NEXTSTATE_TEST_DATA")
    if not folder:
        pytest.skip("NEXTSTATE_TEST_DATA is unset")
    return Path(folder).resolve()


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """Keep every test away from the user's cache, keys and servers."""
    monkeypatch.setenv("NEXTSTATE_CACHE", str(tmp_path_factory.mktemp("cache")))
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def built_sandbox(pytestconfig, tmp_path_factory):
    """Kept in pytest's cache between runs. A build is named by a hash of its sources."""
    from nextstate.simulators.sandbox.host import Program

    kept = getattr(pytestconfig, "cache", None)
    cache = kept.mkdir("nextstate") if kept else tmp_path_factory.mktemp("built")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NEXTSTATE_CACHE", str(cache))
        Program("step = None")
    return cache / "sandbox"


@pytest.fixture
def sandbox(built_sandbox, private_home):
    """Lets the processes that a test starts find the build too."""
    (Path(os.environ["NEXTSTATE_CACHE"]) / "sandbox").symlink_to(built_sandbox)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in this process, in an empty folder."""
    from nextstate.cli.app import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return Finished(ended.value.code or 0, *capsys.readouterr())

    return run


class Finished(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def pytest_configure():
    """A shell's background job ignores Ctrl-C, and so would each command that a test interrupts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in signal.Signals:
        if number.name in ("SIGTERM", "SIGHUP", "SIGQUIT"):
            signal.signal(number, signal.SIG_DFL)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail any test that would be skipped.")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"Skipped under --no-skips: {report.longrepr}"
    return report
