"""JSON Patch (RFC 6902): the patch between two values, and applying one that a model wrote."""

from collections.abc import Iterator

from nextstate.core.json_values import check_levels, decode, encode, plain_copy, step_into
from nextstate.core.schemas import record
from nextstate.util.errors import Unreadable

_POINTER = {"type": "string", "pattern": "^(/.*)?$"}
OPERATION = {
    "anyOf": [
        record(op={"enum": ["replace", "add"]}, path=_POINTER, value={}),
        record(op={"const": "remove"}, path=_POINTER),
    ]
}
"""What constrained decoding allows. The other three operations can say nothing more."""

_SPARE = 100_000
"""A patch may copy four times the state, and this many bytes more."""


def identical(left: object, right: object) -> bool:
    """A quick test that is never true of different values. `==` alone takes 1 for true."""
    if left is right:
        return True
    if type(left) is not type(right) or left != right:
        return False
    return type(left) not in (dict, list) or encode(left) == encode(right)


def changed_span(before: list[object], after: list[object]) -> tuple[int, int, int]:
    """Where two lists begin to differ, and where that ends in each."""
    start, old_end, new_end = 0, len(before), len(after)
    if old_end != new_end:
        if identical(before[:new_end], after[:old_end]):  # The usual case: items join at the end.
            return min(old_end, new_end), old_end, new_end
        while start < min(old_end, new_end) and identical(before[start], after[start]):
            start += 1
        while start < min(old_end, new_end) and identical(before[old_end - 1], after[new_end - 1]):
            old_end, new_end = old_end - 1, new_end - 1
    return start, old_end, new_end


def make_patch(before: object, after: object, path: str = "") -> Iterator[dict[str, object]]:
    """Operations that lead exactly from one value to the other, and always the same ones."""
    if type(before) is dict and type(after) is dict:
        for key in before | after:
            if key not in after:
                yield {"op": "remove", "path": step_into(path, key)}
            elif key not in before:
                yield {"op": "add", "path": step_into(path, key), "value": after[key]}
            elif not identical(before[key], after[key]):
                yield from make_patch(before[key], after[key], step_into(path, key))
    elif type(before) is list and type(after) is list:
        start, old_end, new_end = changed_span(before, after)
        middle = min(old_end, new_end)
        for index in range(start, middle):
            if not identical(before[index], after[index]):
                yield from make_patch(before[index], after[index], f"{path}/{index}")
        for index in reversed(range(middle, old_end)):
            yield {"op": "remove", "path": f"{path}/{index}"}
        for index in range(middle, new_end):
            yield {"op": "add", "path": f"{path}/{index}", "value": after[index]}
    else:
        yield {"op": "replace", "path": path, "value": after}


def apply(value: object, patch: object) -> object:
    """A patched copy. Raises `Unreadable` if an operation is malformed or does not apply."""
    if not isinstance(patch, list | tuple):
        raise Unreadable('"patch" is not a list')
    if not patch:
        return value
    import jsonpatch

    # Under a key, the whole value is replaced or removed as any part is.
    holder = {"": decode(text := encode(value))}
    budget = 4 * len(text) + _SPARE
    for number, operation in enumerate(plain_copy(patch, spare=2), 1):
        try:
            if not isinstance(operation, dict):
                raise TypeError("it is not an object")
            if operation.get("op") not in ("move", "copy"):
                operation.pop("from", None)  # A member that the operation lacks is ignored.
            for key in operation.keys() & {"path", "from"}:
                if not isinstance(operation[key], str) or operation[key][:1] not in ("", "/"):
                    raise ValueError(f'its "{key}" does not start with /')
                operation[key] = f"/{operation[key]}"
            if operation.get("op") == "copy":  # Each can double the size.
                budget -= len(encode(jsonpatch.JsonPointer(operation["from"]).resolve(holder)))
                if budget < 0:
                    raise ValueError("the patch copies too much")
            jsonpatch.apply_patch(holder, [operation], in_place=True)
        except Exception as error:  # The library passes on whatever indexing raises.
            written = encode(operation).decode()
            cause = f": {error}" if type(error) in (TypeError, ValueError) else ""
            raise Unreadable(
                f"operation {number} of the patch does not apply, {written:.120}{cause:.80}"
            ) from None
    try:
        check_levels(encode(holder), spare=1)
        return holder[""]
    except (KeyError, RecursionError):
        raise Unreadable("the patch leaves no state, or one nested too deeply") from None
