"""Choosing, rendering and saving the template of each state format."""

import traceback
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import jinja2

from nextstate.core.prompting import Wording
from nextstate.migrations import released_template_hash
from nextstate.simulators.llm.sandbox import BoundedTemplate
from nextstate.util.errors import NextstateError
from nextstate.util.files import digest, read_text, write_bytes

TEMPLATE_FILE = "prompt.jinja"
"""In a run folder. If a run's formats have several, the others are `prompt.NAME.jinja`."""
COMPACT = "compact"
"""The `--template` without instructions or worked examples, for a model that is trained on it."""

_OURS = Path(__file__).with_name("templates")
_CACHE_POINT = "\0cache point\0"


class Template:
    """A Jinja file, run in the sandbox. Its errors name the file and the line."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.source = read_text(path)
        try:
            self._template = BoundedTemplate(self.source)
        except (jinja2.TemplateSyntaxError, RecursionError) as error:
            raise NextstateError(f"{path}, line {getattr(error, 'lineno', 1)}: {error}.") from None

    def render(self, **variables: object) -> tuple[str, ...]:
        """The text, cut at each cache point."""
        try:
            text = self._template.render(**variables, cache_point=_CACHE_POINT)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            line = next((f.lineno for f in reversed(frames) if f.filename == "<template>"), None)
            place = f"{self._path}, line {line}" if line else self._path
            raise NextstateError(f"{place}: {str(error) or type(error).__name__}.") from None
        parts = tuple(part for part in text.split(_CACHE_POINT) if part)
        if not parts:
            raise NextstateError(f"{self._path} gives an empty prompt.")
        return parts


_our_template = cache(Template)


class Templates:
    """What `--template` chose: one file for every format, or else one of ours for each."""

    def __init__(self, choice: str | Path | None) -> None:
        path = Path(choice or "").expanduser()
        self.compact = str(choice) == COMPACT and not path.is_file()
        self._given = Template(path) if choice and not self.compact else None
        self._by_name: dict[str, Template] = {}

    @classmethod
    def of_run(cls, folder: Path) -> "Templates":
        """Those that `save` left in a run folder."""
        saved = cls(folder / TEMPLATE_FILE)
        for path in folder.glob("prompt.*.jinja"):
            saved._by_name[path.name.split(".")[1]] = Template(path)
        return saved

    def get(self, wording: Wording) -> Template:
        """The template for a format with this wording."""
        name = wording.template
        if name not in self._by_name:
            folder = _OURS / COMPACT if self.compact else _OURS
            self._by_name[name] = self._given or _our_template(folder / f"{name}.jinja")
        return self._by_name[name]

    def hash(self, wordings: Sequence[Wording], with_methods: bool) -> str:
        """What a manifest holds. `with_methods` is true under --reason or --shots."""
        if self._given:
            return digest(self._given.source)
        hashes = {
            released_template_hash(digest([self.get(wording).source, wording]), with_methods)
            for wording in wordings
        }
        return hashes.pop() if len(hashes) == 1 else digest(sorted(hashes))

    def save(self, folder: Path, wordings: Sequence[Wording]) -> None:
        """Copy the templates of some formats into a run folder."""
        first = self.get(wordings[0])
        write_bytes(folder / TEMPLATE_FILE, first.source.encode())
        for wording in wordings:
            template = self.get(wording)
            if template is not first:
                write_bytes(folder / f"prompt.{wording.template}.jinja", template.source.encode())
