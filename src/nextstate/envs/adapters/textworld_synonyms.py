"""Other ways to say TextWorld's commands, for where there is no interpreter to read them."""

import re

_REWRITES = [
    (r"(?:(?:go|walk|run) )?(?:n|north)", "go north"),
    (r"(?:(?:go|walk|run) )?(?:e|east)", "go east"),
    (r"(?:(?:go|walk|run) )?(?:s|south)", "go south"),
    (r"(?:(?:go|walk|run) )?(?:w|west)", "go west"),
    (r"i|inv|take inventory", "inventory"),
    (r"l", "look"),
    (r"(?:x|watch|describe|check|read|l at|look at|l|look) (.+)", r"examine \1"),
    (r"(?:take|carry|hold|get|remove) (.+) (?:from|off) (.+)", r"take \1 from \2"),
    (r"(?:carry|hold|get|pick up) (?!.* from )(.+)", r"take \1"),
    (r"pick (?!.* from )(.+) up", r"take \1"),
    (r"(?:put|insert|drop|throw|discard) (.+) (?:in|inside|into) (.+)", r"insert \1 into \2"),
    (r"(?:put|drop|throw|discard) (.+) (?:on|onto) (.+)", r"put \1 on \2"),
    (r"(?:throw|discard|put down) (.+)", r"drop \1"),
    (r"put (.+) down", r"drop \1"),
    (r"(?:open|unwrap|uncover) (.+) with (.+)", r"unlock \1 with \2"),
    (r"(?:unwrap|uncover) (.+)", r"open \1"),
    (r"(?:close|shut|cover)(?: up)? (.+)", r"close \1"),
    (r"cook (.+) (?:in|on|using) (.+)", r"cook \1 with \2"),
    (r"(slice|dice|chop) (.+) using (.+)", r"\1 \2 with \3"),
]


def usual_wording(text: str) -> str:
    """A command in lower case, with the verb and the preposition of the game's rules."""
    text = " ".join(text.lower().split()).removesuffix(".")
    for pattern, usual in _REWRITES:
        if found := re.fullmatch(pattern, text):
            return found.expand(usual)
    return text
