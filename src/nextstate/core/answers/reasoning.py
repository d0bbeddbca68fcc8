"""Telling a model's marked reasoning from its answer."""

import re
from collections.abc import Iterator

from nextstate.core.answers.literals import read_value

_TOPIC = "think|thought|reason(?:ing)?(?![a-z])|analysis|reflection|scratchpad|inner_"
# A tag of any name that speaks of thinking, or one of the marks of a model with channels.
_MARK = re.compile(
    rf"""(?=[<\[◁a])(?:
      (?P<opens> (?:<\|start\|>assistant)?<\|channel\|>analysis(?:<\|message\|>)?
        | <\|channel>thought | <unused94>thought | \Aanalysis(?-i:(?=[A-Z])(?<=s)) )
    | (?P<closes> (?:<\|start\|>assistant)?<\|channel\|>final(?:.{{0,40}}?<\|message\|>)?
        | <channel\|> | <unused95> | assistantfinal )
    | (?P<ends> <\|end\|> )
    | [<\[◁][|\uff5c]?(?P<name> /?[\w:▁-]{{0,24}}?(?P<topic>{_TOPIC})[\w:▁-]{{0,24}}+ )
        (?:\ \w{{1,24}}="[^"<>\n]{{0,80}}"){{0,4}}[|\uff5c]?[>\]▷]
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_CLOSING = re.compile(r"/|(?<![a-z])(?:end|stop|suffix)", re.IGNORECASE)
_EDGE_TOKENS = re.compile(r"\A(?:<\|\w{1,40}\|>\s*+)++|(?:<\|\w{1,40}\|>\s*+){1,4}\Z")


def split_reasoning(text: str) -> tuple[str, str]:
    """(answer, reasoning). A text that marks no reasoning is returned as it is.

    All before a closing mark that nothing opened is reasoning. If the reasoning never ends, there
    is no answer. Marks inside the strings of an object are not marks.
    """
    parts: list[str] = []
    kept: list[int] = []  # Which of the parts lie outside the reasoning.
    position, opened, first = 0, "", 0
    for mark in _marks(text):
        topic = (mark["topic"] or "think").lower()[:6].replace("though", "think")
        if mark["opens"] or (mark["name"] and not _CLOSING.search(mark["name"])):
            # "[Analysis]" is a heading, which nothing need close.
            if opened or (mark[0][0] == "[" and topic != "think" and not mark[0].isupper()):
                continue
            kept.append(len(parts))
            opened = topic
            if not parts and not text[: mark.start()].strip():
                first = mark.end()
        elif opened and topic in (opened, "think"):
            opened = ""
        elif opened or mark["ends"]:
            continue
        else:
            kept.clear()
        parts.append(text[position : mark.start()].strip())
        position = mark.end()
    if not parts:
        return text, ""
    if opened:
        return "", text[first:].strip()
    answer = "\n".join(filter(None, [*(parts[index] for index in kept), text[position:].strip()]))
    for index in kept:
        parts[index] = ""
    return _EDGE_TOKENS.sub("", answer).strip(), "\n".join(filter(None, parts))


def _marks(text: str) -> Iterator[re.Match[str]]:
    """The marks, but for those inside a readable object or quoted in backticks."""
    position = readable_until = 0
    for mark in _MARK.finditer(text):
        start, end = mark.span()
        while (opening := text.find("{", position, start)) >= 0:
            value, position = read_value(text, opening)
            if value is not None:
                readable_until = position
        position = max(position, start)
        quoted = text[start - 1 : start] == "`" == text[end : end + 1] != text[end + 1 : end + 2]
        if start >= readable_until and not quoted:
            yield mark
