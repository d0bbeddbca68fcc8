import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
import typer

import nextstate
from nextstate.cli.app import build

ROOT = Path(__file__).parent.parent
HEAVY = {
    "torch",
    "transformers",
    "openai",
    "anthropic",
    "matplotlib",
    "numpy",
    "pandas",
    "scipy",
    "ray",
    "gymnasium",
    "jinja2",
    "genai_prices",
    "prompt_toolkit",
}


def output(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def commands(group, path=()):
    for name, command in group.commands.items():
        yield from (
            commands(command, (*path, name)) if hasattr(command, "commands") else [(*path, name)]
        )


def test_help_imports_no_heavy_library():
    log = output(sys.executable, "-X", "importtime", "-m", "nextstate", "--help")
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert not HEAVY & imported


def test_every_command_has_help_with_an_example(cli):
    for path in commands(typer.main.get_command(build())):
        result = cli(*path, "--help")
        assert result.status == 0
        assert "Example" in result.out, path


def test_every_public_name_loads():
    assert all(getattr(nextstate, name).__name__ == name for name in nextstate.__all__)


def test_every_imported_package_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [lines for name, lines in project["optional-dependencies"].items() if name != "dev"]
    declared = {
        package_name(line) for lines in (project["dependencies"], *extras) for line in lines
    }
    modules = set()
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    modules -= {*sys.stdlib_module_names, "nextstate", "wit_world"}  # The sandbox makes the last.
    packages = metadata.packages_distributions()
    assert not {name for name in modules if declared.isdisjoint(map(package_name, packages[name]))}


def package_name(requirement):
    return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_runs_when_installed_outside_the_checkout(tmp_path, source):
    project, site = tmp_path / "project", tmp_path / "site"
    shutil.copytree(ROOT / "src", project / "src")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, project)
    if source == "wheel":
        output(sys.executable, "-m", "build", "--no-isolation", project)
        (requirement,) = project.glob("dist/*.whl")
    else:
        git = ("git", "-C", project, "-c", "user.name=test", "-c", "user.email=test@example.com")
        for step in (("init",), ("add", "."), ("commit", "-m", "test")):
            output(*git, *step)
        requirement = f"git+{project.as_uri()}"
    install = ("install", "--no-deps", "--no-build-isolation", "--no-index", "--target", site)
    output(sys.executable, "-m", "pip", *install, requirement)
    shutil.rmtree(project)

    there = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert str(site) in output(sys.executable, "-c", "import nextstate; print(nextstate)", **there)
    script, rows = site / "bin" / "nextstate", ("--games", "mix-paint", "--limit", 2)
    assert "paint" in output(script, "run", "openai:any", *rows, "--show-prompt", **there)
    assert "100.0%" in output(script, "run", "oracle", *rows, "--out", "run", **there)
    output(script, "report", "run", "--out", "report.html", **there)
    assert "mix-paint" in (tmp_path / "report.html").read_text(encoding="utf-8")
