"""Printing the figures of a one-step run, and what a run costs."""

from typing import TYPE_CHECKING

from msgspec import structs

from nextstate.cli.output import print_json, print_table, print_text
from nextstate.errors import Stopped
from nextstate.models.base import Estimate, Usage
from nextstate.terminal import tell

if TYPE_CHECKING:
    from nextstate.evaluate.one_step.summary import Accuracy, Figures, Summary

_APART = {
    "unreadable": "unreadable",
    "refused": "refused",
    "cut_off": "cut off at the token limit",
    "too_long": "with a prompt too long for the model",
}


def print_summary(summary: "Summary", as_json: bool) -> None:
    """Print the figures; then raise `Stopped` if the run left rows unanswered."""
    for warning in summary.warnings:
        (tell if as_json else print_text)(f"Warning: {warning}")
    if as_json:
        print_json(summary)
    else:
        _print_tables(summary)
    stop_if_unfinished(summary)


def stop_if_unfinished(summary: "Summary") -> None:
    """Raise `Stopped`, with the reason, if the run left rows unanswered."""
    left = sum(figures.failed for figures in summary.conditions)
    if summary.stopped and left:
        raise Stopped(f"{summary.stopped} Rows unanswered: {left:,}. The same command resumes.")


def print_estimate(what: str, estimate: Estimate, prompt: str | None, as_json: bool) -> None:
    """The result of a dry run, after the prompt if one is to be shown."""
    if as_json:
        print_json(structs.asdict(estimate) | ({"prompt": prompt} if prompt else {}))
        return
    if prompt:
        print_text(f"{prompt}\n\n{'-' * 40}")
    print_text(f"{what}: {estimate.prompts:,}.")
    print_text(f"Requests, without repeats and cached replies: {estimate.requests:,}.")
    print_text(f"Estimated. {spending(estimate.usage)}")
    if estimate.usage.cached_tokens and (most := estimate.cost_without_prefix_cache):
        print_text(f"If the provider's prefix cache misses: ${most:,.4f}.")
    print_text(f"Input tokens without the savings: {estimate.input_tokens_without_savings:,}.")


def spending(usage: Usage) -> str:
    """Tokens and cost, in a sentence."""
    cost = "unknown (give --price)" if usage.cost is None else f"${usage.cost:,.4f}"
    return (
        f"Tokens: {usage.input_tokens:,} in ({usage.cached_tokens:,} cached), "
        f"{usage.output_tokens:,} out. Cost: {cost}."
    )


def _print_tables(summary: "Summary") -> None:
    header = ("condition", "rows", "n", "strict", "copy", "paper", "copy")
    lines = []
    for figures in summary.conditions:
        splits = figures.strict, figures.copy.strict, figures.paper, figures.copy.paper
        lines.append((_label(figures), "dynamic", *_cells([split.dynamic for split in splits])))
        lines.append(("", "static", *_cells([split.static for split in splits])))
    print_table(f"{summary.conditions[0].simulator} on {summary.data}", header, lines, labels=2)
    print_text(
        "Shares of rows. Dynamic rows are those where something changes; copy predicts no change."
    )
    for figures in summary.conditions:
        apart = [f"{n:,} {words}" for key, words in _APART.items() if (n := getattr(figures, key))]
        if apart:
            print_text(f"{_label(figures)}: among the wrong answers, {', '.join(apart)}.")
        if figures.failed:
            print_text(f"{_label(figures)}: {figures.failed:,} unanswered rows are in no figure.")
    usage = sum((figures.usage for figures in summary.conditions), Usage())
    if usage.input_tokens:
        print_text(spending(usage))
    if summary.maybe_billed:
        print_text(
            f"Replies that never came may have cost up to ${summary.maybe_billed:,.4f} more."
        )
    if summary.reused:
        since = f", the oldest bought on {summary.reused_since}" if summary.reused_since else ""
        print_text(f"Answers reused, from the cache or an equal prompt: {summary.reused:,}{since}.")
    if summary.changed is not None:
        print_text(f"Verdicts changed from the stored ones: {summary.changed:,}.")
    if summary.answered_by:
        print_text(f"The server named its model: {summary.answered_by}")
    if summary.folder:
        print_text(f"Run folder: {summary.folder}")


def _label(figures: "Figures") -> str:
    return f"{figures.task}/{figures.answer}/{figures.rules}"


def _cells(cells: list["Accuracy"]) -> list[str]:
    strict, copy_strict, paper, copy_paper = cells
    if not strict.n:
        return ["0", "-", "-", "-", "-"]
    return [
        f"{strict.n:,}",
        f"{strict.correct:,} = {strict.accuracy:.1%}",
        f"{copy_strict.accuracy:.1%}",
        f"{paper.correct:,} = {paper.accuracy:.1%}",
        f"{copy_paper.accuracy:.1%}",
    ]
