"""Whatever a name or an answer holds stays text. The HTML report's case is in test_page.py."""

import csv
import io
import re
from xml.etree import ElementTree

import pytest

from tests.reports.planted import ODD_TEXTS, odd_run
from tests.reports.reading import markdown_tables, markdown_tokens


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    return odd_run(tmp_path_factory.mktemp("odd"))


def spelt_out(text):
    return text.replace("\x1b", "\\x1b").replace("\x07", "\\x07").replace("\n", "\\n")


def test_in_markdown(written, odd):
    text = written("md", odd)
    inline = [child for token in markdown_tokens(text) for child in token.children or ()]
    assert {child.type for child in inline} == {"text"}
    assert not re.search(r"(?<!\\)[$<@]|(?<!\\)://", text)  # GitHub's maths and bare links.
    games = {line[0] for line in markdown_tables(text)["Accuracy by game"][1:]}
    assert games == set(map(spelt_out, ODD_TEXTS))


def test_in_latex(written, odd):
    text = written("tex", odd)
    body = text.partition("\\begin{document}")[2]
    commands = set(re.findall(r"\\([A-Za-z]+|.)", body))
    assert {c for c in commands if c.isalpha() and not c.startswith("text")} <= {
        "begin", "end", "caption", "toprule", "midrule", "bottomrule", "scriptsize", "section",
        "noindent",
    }  # fmt: skip
    plain = re.sub(r"\\.", "", body)
    assert not re.search("[$%#^_~\x1b]|^\\[", plain, re.MULTILINE)
    assert text.isascii()
    assert plain.count("{") == plain.count("}")
    assert r"\textbackslash{}input\{notes\}" in text


@pytest.mark.parametrize("delimiter", ",;\t")
def test_in_a_spreadsheet(written, odd, delimiter):
    text = written("csv", odd)
    cells = {cell for line in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in line}
    assert not [cell for cell in cells if cell.strip(' "').startswith(tuple("=+-@"))]
    assert "'=SUM(1,2)" in text


def test_in_charts(written, odd):
    picture = ElementTree.fromstring(written("svg", odd))
    assert not [node for node in picture.iter() if node.tag.endswith(("script", "img", "}a"))]
    texts = "\n".join(picture.itertext())
    assert r"$\frac{1$ \input{notes} 5% & ^^41" in texts
    assert "<img src=x onerror=alert(1)>" in texts


def test_in_the_terminal(cli, odd, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    report = cli("report", odd, "--details").out
    compared = cli("compare", odd / "0", odd / "right", "--flips", 99).out
    for text in report, compared:
        assert not re.search("[\x1b\x07]", text)
        assert all(spelt_out(name) in text for name in ODD_TEXTS)
