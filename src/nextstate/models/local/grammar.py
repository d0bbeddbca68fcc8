"""What a reply may say: a thought, if the model has them, and then JSON that fits the schema."""

import json
from functools import lru_cache
from itertools import groupby
from typing import Any

from llguidance import LLMatcher, LLTokenizer

from nextstate.models.local.chat import Thought
from nextstate.util.errors import NextstateError

# One style, that of `json.dumps`: free whitespace lets small models pad for ever, and
# a fixed one makes most punctuation certain.
_JSON_STYLE: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


@lru_cache(maxsize=16)
def matcher_for(vocabulary: LLTokenizer, schema: str, thought: Thought | None) -> LLMatcher:
    """A matcher at the start of a reply. It is shared, so move only copies of it."""
    if thought is None:
        grammar = LLMatcher.grammar_from_json_schema(schema, _JSON_STYLE)
    else:
        answer = json.dumps(json.loads(schema) | {"x-guidance": _JSON_STYLE})
        rules = f"{_before_answer(vocabulary, thought)}\nanswer: %json {answer}"
        grammar = LLMatcher.grammar_from_lark(rules)
    matcher = LLMatcher(vocabulary, grammar, log_level=0)
    if matcher.is_error():
        cause = matcher.get_error().partition("\n")[0]
        raise NextstateError(f"The answer's JSON Schema can't be enforced: {cause}")
    return matcher


def _before_answer(vocabulary: LLTokenizer, thought: Thought) -> str:
    opening, closing = (_symbols(vocabulary, mark) for mark in thought)
    start = f"GAP? (({opening} | {_literal(thought.opening)}) rest GAP?)?"
    # A mark that is a control token may also be spelt out in ordinary ones.
    return "\n".join(
        [
            f"start: {start if thought.opening else 'rest GAP?'} answer",
            "rest: spelt" + (f" | TEXT {closing}" if closing.startswith("<[") else ""),
            f"spelt[lazy]: TEXT {_literal(thought.closing)}",
            "TEXT: /(?s:.*)/",
            r"GAP: /[ \n]{1,4}/",
        ]
    )


def _symbols(vocabulary: LLTokenizer, mark: str) -> str:
    """A mark in the grammar's notation, where control tokens go by their numbers."""
    tokens = vocabulary.tokenize_str(mark, parse_special=True)
    return " ".join(
        " ".join(f"<[{token}]>" for token in run)
        if special
        else _literal(vocabulary.decode_str(list(run)))
        for special, run in groupby(tokens, vocabulary.is_special_token)
    )


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
