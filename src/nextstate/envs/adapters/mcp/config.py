"""The file that says how to start a server."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from nextstate.util.errors import NextstateError
from nextstate.util.files import read_json
from nextstate.util.files.reading import convert_strictly

CONFIG_FORMAT = 1
FOLDER = "{dir}"

_Text = Annotated[str, Meta(min_length=1)]
_Seconds = Annotated[float, Meta(gt=0, le=86_400)]


class Config(Struct, frozen=True):
    """`timeout` is for each call. The values of `env` may be secrets."""

    command: _Text
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: _Text = "."
    state_tool: _Text | None = None
    hide_state_tool: bool = False
    disposable: bool = False
    name: _Text | None = None
    timeout: _Seconds = 60
    start_timeout: _Seconds = 60
    format: int = CONFIG_FORMAT

    def __repr__(self) -> str:
        return f"Config({self.command!r})"

    @property
    def uses_folder(self) -> bool:
        return any(FOLDER in text for text in (*self.args, *self.env.values(), self.cwd))


def read_config(path: Path) -> Config:
    """`cwd` is the file's folder by default, and a relative one is taken from there."""
    fields = read_json(path, dict[str, Any])
    if "mcpServers" in fields:
        raise NextstateError(f"{path} lists servers. Keep only the object of one in `mcpServers`.")
    config = convert_strictly(path, fields, Config, CONFIG_FORMAT)
    if config.cwd.startswith(FOLDER):
        return config
    cwd = path.absolute().parent / Path(config.cwd).expanduser()
    if FOLDER not in config.cwd and not cwd.is_dir():
        raise NextstateError(f"{path}: the `cwd` {cwd} is no folder.")
    return msgspec.structs.replace(config, cwd=str(cwd))
