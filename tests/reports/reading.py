"""Reading reports back, as their readers' programs would."""

import csv
import io

from markdown_it import MarkdownIt


def markdown_tokens(text):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)


def markdown_tables(text):
    """Each table's lines of cell texts, by its heading. The first line is the header."""
    tables, title, inside = {}, None, None
    for token in markdown_tokens(text):
        if token.type == "table_open":
            tables[title] = []
        elif token.type == "tr_open":
            tables[title].append([])
        elif token.type == "inline":
            words = "".join(child.content for child in token.children)
            if inside == "heading_open":
                title = words
            elif inside in ("th_open", "td_open"):
                tables[title][-1].append(words)
        inside = token.type
    return tables


def bare(lines):
    """A table's body without the intervals."""
    return [[cell.partition(" (")[0] for cell in line] for line in lines[1:]]


def csv_lines(text):
    return list(csv.DictReader(io.StringIO(text)))
