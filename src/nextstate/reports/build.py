"""Making a report: in the terminal, or in a file whose suffix names the format."""

from collections.abc import Sequence
from pathlib import Path

from nextstate.reports.figures.ranking import Ranking
from nextstate.reports.figures.results import Report, gather
from nextstate.reports.figures.sources import EVERYTHING, FoundRun, Selection
from nextstate.reports.formats.markup import latex, markdown
from nextstate.reports.formats.spreadsheet import spreadsheet
from nextstate.reports.tables.outline import outline
from nextstate.util.errors import NextstateError
from nextstate.util.files import write_bytes

FORMATS = (".html", ".md", ".csv", ".tex", ".svg", ".pdf", ".png")


def write_report(
    sources: Sequence[FoundRun],
    out: Path,
    verdict: str = "strict",
    selection: Selection = EVERYTHING,
    ranked: list[Ranking] | None = None,
) -> Report:
    """Write the report of some runs, all or nothing."""
    suffix = out.suffix.lower()
    if suffix not in FORMATS:
        raise NextstateError(
            f"Cannot tell the format of {out}. End its name with one of: {', '.join(FORMATS)}."
        )
    if suffix == ".html":
        from nextstate.reports.page.html import page

        report, text = page(sources, verdict, selection, ranked)
    else:
        report = gather(sources, verdict, selection, ranked=ranked)
        if suffix in (".svg", ".pdf", ".png"):
            from nextstate.reports.formats.charts import charts

            write_bytes(out, charts(report, suffix[1:]))
            return report
        if suffix == ".csv":
            text = spreadsheet(report)
        else:
            text = (markdown if suffix == ".md" else latex)(outline(report))
    write_bytes(out, text.encode("utf-8", "replace"))
    return report
