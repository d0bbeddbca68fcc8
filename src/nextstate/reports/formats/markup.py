"""Reports as Markdown and as LaTeX."""

import re
from collections.abc import Iterable, Iterator

from nextstate.util.display.table import (
    Block,
    Cell,
    Heading,
    Table,
    cell_text,
    flat_text,
    one_line,
    without_repeats,
)

# Besides emphasis, tags, links and lists: the maths and the bare addresses that GitHub knows.
_MARKDOWN_SPECIAL = re.compile(
    r"[\\`*\[\]<>|&#~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]|(?<=\d)[.)](?= )"
)
_LATEX_SPECIAL = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # Or `\\` takes them for its own.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\textquotedbl{}",
        "\N{EN DASH}": "--",
    }
)
_EXCERPT_SIGNS = str.maketrans({"⟦": "[[", "⟧": "]]", "…": "...", "␣": "_"})
_BEYOND_LATEX = re.compile("[^\0-\xff\N{EN DASH}…]")
"""pdfLaTeX stops at a character that its fonts lack, so these are spelt out."""
_PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage[margin=15mm,landscape]{geometry}
\usepackage{booktabs,longtable}
\setlength{\LTcapwidth}{\textwidth}
\begin{document}
"""


def markdown(blocks: Iterable[Block]) -> str:
    """A document in GitHub's Markdown."""
    parts, level = ["# nextstate report"], "##"
    for block in blocks:
        if isinstance(block, Heading):
            parts.append(f"## {_markdown(block.text)}")
            level = "###"
        elif isinstance(block, Table):
            rule = ["---" if n < block.labels else "--:" for n in range(len(block.header))]
            cells = ([_markdown(flat_text(c)) for c in row] for row in without_repeats(block))
            lines = [[*map(_markdown, block.header)], rule, *cells]
            grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
            parts += [f"{level} {_markdown(block.title)}", _markdown(block.caption), grid]
        else:
            parts.append(_markdown(str(block)))
    return "\n\n".join(parts) + "\n"


def latex(blocks: Iterable[Block]) -> str:
    """A whole document, from which a table can be copied into a paper."""
    parts = [_PREAMBLE]
    for block in blocks:
        if isinstance(block, Heading):
            parts.append(f"\\section*{{{_latex(block.text)}}}\n")
        elif isinstance(block, Table):
            parts.append("\n".join(_latex_table(block)) + "\n")
        else:
            parts.append(f"\\noindent {_latex(str(block))}\n")
    return "\n".join([*parts, "\\end{document}\n"])


def _markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", one_line(text).strip())


def _latex(text: str) -> str:
    text = one_line(text).translate(_EXCERPT_SIGNS)
    plain = _BEYOND_LATEX.sub(lambda found: ascii(found[0])[1:-1], text)
    return re.sub("-(?=-)", "-\0", plain).translate(_LATEX_SPECIAL).replace("\0", "{}")


def _latex_table(table: Table) -> Iterator[str]:
    def cell(value: Cell) -> str:
        text, interval = map(_latex, cell_text(value))
        return f"{text} {{\\scriptsize ({interval})}}" if interval else text

    columns = "l" * table.labels + "r" * (len(table.header) - table.labels)
    yield f"\\begin{{longtable}}{{{columns}}}"
    yield f"\\caption*{{\\textbf{{{_latex(table.title)}.}} {_latex(table.caption)}}} \\\\"
    yield "\\toprule"
    yield " & ".join(map(_latex, table.header)) + " \\\\"
    yield "\\midrule"
    for row in without_repeats(table):
        yield " & ".join(map(cell, row)) + " \\\\"
    yield "\\bottomrule"
    yield "\\end{longtable}"
