"""What public functions return, as text, as HTML and as a data frame."""

import html
import io
from collections.abc import Iterable
from typing import Any, Self

from msgspec import Struct, to_builtins

from nextstate.util.display.table import Block, Table, flat_text, without_repeats
from nextstate.util.errors import require_extra
from nextstate.util.files import to_json


class Result(Struct, frozen=True, dict=True):
    """Its attributes are the keys of the command's `--json`, and it prints as the command does."""

    def blocks(self) -> Iterable[Block]:
        """What to show."""
        shown: list[Block] = vars(self).get("shown", [])
        return shown

    def shown_as(self, blocks: Iterable[Block]) -> Self:
        """For a result whose look depends on more than its attributes."""
        vars(self)["shown"] = list(blocks)
        return self

    def unfinished(self) -> str | None:
        """Why work is left that the same call resumes, if any is."""
        return None

    def passed(self) -> bool:
        """False if a check found differences."""
        return True

    def to_json(self) -> str:
        """The document of `--json`."""
        return to_json(self).decode()

    def __repr__(self) -> str:
        from nextstate.util.display.console import print_blocks

        print_blocks(self._all_blocks(), text := io.StringIO())
        return text.getvalue().rstrip()

    def _repr_html_(self) -> str:
        return "\n".join(map(_html, self._all_blocks()))

    def _all_blocks(self) -> list[Block]:
        blocks = list(self.blocks())
        if unfinished := self.unfinished():
            blocks.append(unfinished)
        return blocks or [self.to_json()]


def _html(block: Block) -> str:
    def tag(name: str, text: str) -> str:
        return f"<{name}>{html.escape(text)}</{name}>"

    if not isinstance(block, Table):
        return tag("p", block) if isinstance(block, str) else tag(block.tag, block.text)
    lines = [
        "".join(tag("th", name) for name in block.header),
        *("".join(tag("td", flat_text(cell)) for cell in row) for row in without_repeats(block)),
    ]
    rows = "".join(f"<tr>{line}</tr>" for line in lines)
    return f"{tag('h4', block.title)}{tag('p', block.caption)}<table>{rows}</table>"


def data_frame(records: Iterable[Struct | dict[str, object]]) -> Any:
    """A line a record. The fields of a nested one become columns such as `usage.cost`."""
    require_extra("pandas", "to_pandas", "pandas")
    import pandas  # type: ignore[import-untyped]

    return pandas.json_normalize(to_builtins(list(records)))
