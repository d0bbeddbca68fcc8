"""The HTML report: one file that needs no network."""

import base64
import hashlib
from collections.abc import Sequence
from importlib import metadata, resources
from pathlib import Path

import jinja2
import msgspec

from nextstate.core.tools.verdict import REPLY_CLASSES
from nextstate.evaluate.episodes.stored import StoredEpisodes
from nextstate.evaluate.transfer.stored import CallRecord, TransferFolder
from nextstate.reports.figures.conditions import ConditionResult
from nextstate.reports.figures.ranking import Ranking, rank_sources
from nextstate.reports.figures.results import Report, gather
from nextstate.reports.figures.sources import FoundRun, Selection, check_runs
from nextstate.reports.figures.transfer import FalseSuccess, TransferSummary
from nextstate.reports.page import plots
from nextstate.reports.page.links import Names, answers_link, links
from nextstate.reports.page.packer import Packer
from nextstate.reports.tables import accuracy, details, ranking, replies, transfer
from nextstate.reports.tables.outline import notes, opening, rollout_tables
from nextstate.util.display import table
from nextstate.util.display.table import Share
from nextstate.util.files import to_json
from nextstate.util.parallel import rare_collection

_SCRIPTS = ("shared", "address", "replies", "card", "answers", "differences", "episodes", "start")
_MOST_FOLLOWED = 200


@rare_collection()
def page(
    sources: Sequence[FoundRun], verdict: str, selection: Selection, ranked: list[Ranking] | None
) -> tuple[Report, str]:
    """The figures of some runs, and their page."""
    if ranked is None:
        check_runs(sources, verdict, selection)
        ranked = rank_sources(sources, verdict, selection)
    packer = Packer(ranked, verdict)
    report = gather(sources, verdict, selection, listener=packer.add, ranked=ranked)
    rollouts, plans = (
        packer.add_episodes(kind, [StoredEpisodes(Path(result.folder)) for result in results])
        for kind, results in (("rollout", report.rollouts), ("plan", report.plans))
    )
    names = Names(report)
    blobs = packer.finish(report, names)
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    text = _template(report, names).render(
        report=report,
        names=names,
        simulators=list(dict.fromkeys(run.simulator for run in report.runs)),
        opening=opening(report),
        notes=notes(report),
        conditions=_conditions(report),
        differing={
            n: names.differences(each, ranking.about(each))
            for n, each in enumerate(ranked)
            if each.kind == "run" and each.disputed
        },
        figures=list(details.change_charts(report)),
        prompts=packer.prompts,
        rollouts=rollouts,
        plans=plans,
        blobs=blobs,
        left_out=packer.left_out,
        words=_filter_words(report),
        style=_asset("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=metadata.version("nextstate"),
    )
    return report, text


def _conditions(report: Report) -> list[tuple[int, ConditionResult]]:
    """Each with its position. The page opens on the first, which should have mistakes to show."""
    ordered = sorted(
        accuracy.answered(report),
        key=lambda r: (r.simulator in ("copy", "oracle"), r.flawless),
    )
    return [(report.conditions.index(result), result) for result in ordered]


def _filter_words(report: Report) -> dict[str, str]:
    """What each filter of the answers chooses. There are no parts to choose in text."""
    results = accuracy.answered(report)
    parts = (r.breakdown.part.split(" or ") for r in results if r.breakdown)
    found = {
        "game": [result.domain.world_noun for result in results],
        "verb": ["tool" if result.reply else result.domain.action_noun for result in results],
        "key": [word for words in parts for word in words if word],
    }
    if not found["key"] and any(
        (r.breakdown and r.breakdown.by_changes) or r.task == "score" for r in results
    ):
        found["key"] = ["change"]
    return {name: " or ".join(sorted(set(words))) for name, words in found.items()}


def _asset(name: str) -> str:
    return (resources.files(__package__) / "web" / name).read_text("utf-8")


def _template(report: Report, names: Names) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "details": details,
        "rollout_tables": rollout_tables,
        "ranks": ranking,
        "transfers": transfer,
        "false_successes": _false_successes,
        "links": links,
        "reply_classes": REPLY_CLASSES,
        "answers_link": answers_link,
        "plots": plots,
        "references": {table.BASELINE, accuracy.MOST_COMMON, replies.COMMONEST}
        | {result.domain.published_label for result in report.conditions if result.comparable},
    }
    environment.tests["estimate"] = lambda cell: isinstance(cell, Share)
    environment.filters |= {
        "condition_name": names.condition,
        "cell_text": table.cell_text,
        "one_line": table.one_line,
        "percent": table.percent,
        "without_repeats": table.without_repeats,
        "interval_columns": _interval_columns,
        "indented": lambda value: msgspec.json.format(to_json(value), indent=2).decode(),
    }
    return environment.get_template("report.html")


def _interval_columns(shown: table.Table) -> set[int]:
    return {n for row in shown.rows for n, cell in enumerate(row) if isinstance(cell, Share)}


def _false_successes(summary: TransferSummary) -> list[tuple[FalseSuccess, list[CallRecord]]]:
    """The first of them, each with all its calls."""
    episodes = TransferFolder(Path(str(summary.folder))).episodes()
    calls = {each.key[:3]: each.calls for each in episodes if each.side == "simulated"}
    shown = summary.first_wrong_replies[:_MOST_FOLLOWED]
    return [(each, calls[each.agent, each.variant, each.repeat]) for each in shown]
