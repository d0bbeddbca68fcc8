"""The dotted paths of `--columns`."""

from nextstate.data.readers.values.cells import nested_value


def at_path(value: object, path: str) -> object:
    """What a path leads to, or None. A key may itself have dots, and a number indexes a list.

    The path goes on into JSON text.
    """
    value = nested_value(value)
    if isinstance(value, list):
        value = {str(number): item for number, item in enumerate(value)}
    if not isinstance(value, dict):
        return None
    if path in value:
        return value[path]
    for at in (at for at, mark in enumerate(path) if mark == "."):
        if path[:at] in value and (found := at_path(value[path[:at]], path[at + 1 :])) is not None:
            return found
    return None
