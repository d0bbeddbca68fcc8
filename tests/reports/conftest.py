import shutil

import pytest

from tests.reports import planted


@pytest.fixture(scope="session")
def grid(tmp_path_factory):
    """The planted simulator's run of all four tasks."""
    return planted.run(tmp_path_factory.mktemp("grid") / "run", task="full,action,tick,score")


@pytest.fixture
def written(cli, tmp_path):
    """Writes a report with the command line, and gives its text."""

    def write(suffix, *arguments):
        done = cli("report", *arguments, "--out", f"report.{suffix}")
        assert done.status == 0, done.err
        return (tmp_path / f"report.{suffix}").read_text("utf-8", "replace")

    return write


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)  # A busy machine is slow, not wrong.
    found = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=next(filter(None, found), None),
            args=["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"],
        )


@pytest.fixture
def visit(browser, written, tmp_path):
    """Opens the HTML report of some runs. It must raise no error and ask for nothing else."""
    trouble = []
    page = browser.new_page(offline=True)
    page.on("pageerror", trouble.append)
    page.on("console", lambda message: trouble.append(message.text))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on(
        "request",
        lambda request: request.url.partition("#")[0] == address or trouble.append(request.url),
    )
    address = (tmp_path / "report.html").as_uri()

    def open_report(*arguments):
        written("html", *arguments)
        page.goto(address)
        return page

    yield open_report
    page.close()
    assert trouble == []
