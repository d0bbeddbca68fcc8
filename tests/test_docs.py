import re
import shlex
from pathlib import Path

import nbformat
import pytest
import typer
from nbclient import NotebookClient

import nextstate
from nextstate.cli.app import build

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    ("page", "index"), [("README.md", 0), ("docs/python.md", 0), ("docs/python.md", 1)]
)
def test_the_python_example_runs_and_gets_some_changes_right(page, index, capsys):
    exec(blocks(ROOT / page, "python")[index], {"__name__": "example"})
    assert 0 < float(capsys.readouterr().out) < 1


def test_the_pieces_fit_together():
    exec(blocks(ROOT / "docs/python.md", "python")[2], names := {})
    assert len(names["rows"]) == 10


@pytest.mark.slow
def test_the_notebook_runs_on_public_names_and_shows_tables(tmp_path):
    notebook = nbformat.read(ROOT / "examples/tour.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    code = "\n".join(cell.source for cell in cells)
    assert re.findall(r"^(?:import|from) .*", code, re.MULTILINE) == ["import nextstate"]
    assert set(re.findall(r"nextstate\.(\w+)", code)) <= set(nextstate.__all__)
    assert all("<table>" in cell.outputs[-1].data["text/html"] for cell in cells[-3:])


def test_users_pages_do_without_the_reference_data():
    needy = [page.name for page in PAGES if "NEXTSTATE_TEST_DATA" in page.read_text("utf-8")]
    assert needy == ["development.md"]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """Return the anchor that GitHub gives each heading."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_to_a_file_and_to_one_heading(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchors(target).count(anchor) != 1):
            broken.append(link)
    assert broken == []


def test_every_command_shown_exists_with_its_flags():
    root = typer.main.get_command(build())
    text = "\n".join(block for page in PAGES for block in blocks(page, r"\w*"))
    lines = re.findall(r"^(?:\$ )?nextstate (.*)", text.replace("\\\n", " "), re.MULTILINE)
    assert lines
    for line in lines:
        words, command = shlex.split(line, comments=True), root
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        flags = {name for p in command.params for name in (*p.opts, *p.secondary_opts)} | {"--help"}
        assert {word for word in words if word.startswith("--")} <= flags, line


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_paths_in_the_architecture_exist():
    text = (ROOT / "docs/development.md").read_text(encoding="utf-8")
    section = text.partition("## Architecture")[2].partition("\n## ")[0]
    paths = re.findall(r"`(\w+/[\w/]*\.py|\w+\.pyi?)`", section)
    assert paths
    assert [path for path in paths if not (ROOT / "src/nextstate" / path).exists()] == []
