"""The training part of a folder that `data split` wrote."""

from pathlib import Path

from nextstate.data.source import Data
from nextstate.util.errors import NextstateError

_TRAIN_SPLITS = ("train.jsonl", "train.zip", "data/train.jsonl", "data/train.zip")


def training_part(data: Data) -> Data:
    """What to train on. Elsewhere a folder stands for its test part, which must stay unseen."""
    if not isinstance(data, str | Path) or data in ("builtin", "official"):
        return data
    folder = Path(data).expanduser()
    if not folder.is_dir():
        return data
    if file := training_file(folder):
        return file
    raise NextstateError(
        f"{folder} has no training part: none of {', '.join(_TRAIN_SPLITS)} is in it. Name the "
        "file to train on."
    )


def training_file(folder: Path) -> Path | None:
    """The file that `data split` wrote, or else one such as `train.csv`."""
    patterns = *_TRAIN_SPLITS, "train.*", "data/train.*"
    files = (path for pattern in patterns for path in sorted(folder.glob(pattern)))
    return next(filter(Path.is_file, files), None)
