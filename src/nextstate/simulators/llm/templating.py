"""Choosing, rendering and saving the template of each state format."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from nextstate.core.state_format import Wording
from nextstate.migrations import is_released_template, released_template_hash
from nextstate.simulators.llm.isolation import IsolatedTemplate
from nextstate.simulators.llm.sandbox import Template
from nextstate.util.files import digest, read_text, write_bytes

TEMPLATE_FILE = "prompt.jinja"
"""In a run folder. If a run's formats have several, the others are `prompt.NAME.jinja`."""
COMPACT = "compact"
"""The `--template` without instructions or worked examples, for a model that is trained on it."""

_OURS = Path(__file__).with_name("templates")


@cache
def _our_template(path: Path) -> Template:
    return Template(path, read_text(path), trusted=True)


def _saved_template(path: Path) -> Template | IsolatedTemplate:
    """A run folder may come from anyone, so its template is trusted only if it is ours."""
    source = read_text(path)
    if is_released_template(digest(source)) or source in map(read_text, _OURS.rglob("*.jinja")):
        return Template(path, source)
    return IsolatedTemplate(path, source)


class Templates:
    """What `--template` chose: one file for every format, or else one of ours for each."""

    def __init__(self, choice: str | Path | None) -> None:
        path = Path(choice or "").expanduser()
        self.compact = str(choice) == COMPACT and not path.is_file()
        self._given: Template | IsolatedTemplate | None = None
        if choice and not self.compact:
            self._given = Template(path, read_text(path))
        self._by_name: dict[str, Template | IsolatedTemplate] = {}

    @classmethod
    def of_run(cls, folder: Path) -> "Templates":
        """Those that `save` left in a run folder."""
        saved = cls(None)
        saved._given = _saved_template(folder / TEMPLATE_FILE)
        for path in folder.glob("prompt.*.jinja"):
            saved._by_name[path.name.split(".")[1]] = _saved_template(path)
        return saved

    def get(self, wording: Wording) -> Template | IsolatedTemplate:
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
