"""The ways in which people and their tools save the same JSON records."""

import json


def _lines(records, end="\n"):
    return "".join(json.dumps(record, ensure_ascii=False) + end for record in records)


SAVED_AS = {
    "bom": lambda records: _lines(records).encode("utf-8-sig"),
    "crlf": lambda records: _lines(records, "\r\n").encode(),
    "blank lines": lambda records: ("\n" + _lines(records, "\n \n\n")).encode(),
    "no last newline": lambda records: _lines(records).strip().encode(),
    "utf-16": lambda records: _lines(records, "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda records: _lines(records).encode("utf-16-be"),
    "one array": lambda records: json.dumps(records).encode(),
    "one indented array in utf-16": lambda records: json.dumps(records, indent=2).encode("utf-16"),
}


def save(path, records, form=None):
    path.write_bytes(SAVED_AS[form](records) if form else _lines(records).encode())
    return path
