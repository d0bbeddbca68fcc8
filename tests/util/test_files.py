import bz2
import gzip
import json
import lzma
import os
import signal
import subprocess
import sys
import threading
import time
import zipfile

import msgspec
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextstate.util.errors import NextstateError
from nextstate.util.files import (
    read_json,
    read_records,
    read_text,
    reading,
    replacing,
    to_json,
    write_bytes,
)

RECORDS = [{"name": "café", "n": 1}, {"name": "a\u2028b", "n": 2}, {"name": "], {", "n": 3}]
LINES = [json.dumps(record, ensure_ascii=False) for record in RECORDS]
CLEAN = "\n".join(LINES) + "\n"

SAVED_AS = {
    "clean": CLEAN.encode(),
    "no last line end": CLEAN.rstrip().encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "joined by cat": b"".join(f"{line}\n".encode("utf-8-sig") for line in LINES),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "CR": CLEAN.replace("\n", "\r").encode(),
    "blank lines": ("\n \n" + CLEAN.replace("\n", " \n\n")).encode(),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "UTF-16 in the other order": CLEAN.encode("utf-16-le"),
    "UTF-32": CLEAN.encode("utf-32"),
    "UTF-32 without a mark": CLEAN.encode("utf-32-be"),
    "UTF-32 in the other order": CLEAN.encode("utf-32-le"),
    "an array": json.dumps(RECORDS).encode(),
    "an indented array": json.dumps(RECORDS, indent=2).encode(),
    "indented by jq": "\n".join(json.dumps(record, indent=2) for record in RECORDS).encode(),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip files joined": b"".join(gzip.compress(f"{line}\n".encode()) for line in LINES),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "records.jsonl"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def limit_records(monkeypatch, size):
    monkeypatch.setattr(reading, "MAX_RECORD", size)


def records(path):
    return [record for _, record in read_records(path, dict)]


@pytest.mark.parametrize("form", SAVED_AS)
def test_records_read_the_same_however_they_were_saved(saved, form):
    assert records(saved(SAVED_AS[form])) == RECORDS


def test_line_numbers_are_those_of_an_editor(saved):
    assert [line for line, _ in read_records(saved("\n{}\r\n\r\n{}\n"), dict)] == [2, 4]
    assert [line for line, _ in read_records(saved('[\n{\n"a": 1\n},\n{}]'), dict)] == [2, 5]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("wrap", ["[{}]", "{}"])
def test_a_file_longer_than_the_buffer_loses_nothing(saved, wrap, encoding):
    many = [{"n": n, "text": "😀" * (n * 37 % 3000), "flag": True} for n in range(700)]
    between = "\r\n" if wrap == "{}" else ",\r\n"
    text = wrap.format(between.join(json.dumps(one, ensure_ascii=False) for one in many))
    assert list(read_records(saved(text.encode(encoding)), dict)) == list(enumerate(many, 1))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{}\n{"a": \n', "line 2: .*truncated"),
        ("{}\n\n[1]\n", "line 3: Expected `object`"),
        ('[\n{},\n{"a" 1}]', "line 3: JSON is malformed"),
        ("[\n{},\n{}", "line 3: .*cut short"),
        ('{}\n{"a": "café"}\n'.encode("cp1252"), "line 2: .*save the file as UTF-8"),
        ('{"a":' * 100_000 + "1" + "}" * 100_000, "line 1: .*nested too deeply"),
        ("[" * 100_000, "line 1: .*nested too deeply"),
        (gzip.compress(CLEAN.encode())[:-10], "damaged or cut short"),
        (gzip.compress(CLEAN.encode())[:10] + b"\xff" * 20, "damaged or cut short"),
        (lzma.compress(CLEAN.encode())[:-10], "damaged or cut short"),
        (b"PK\x03\x04 and no more", "damaged or cut short"),
        (CLEAN.encode("utf-16")[:-1], "line 3: .*not valid UTF-16"),
        (b"PAR1\x15\x00\xff", "is not text"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_bad_file_is_refused_with_its_cause_and_place(saved, content, message):
    with pytest.raises(NextstateError, match=f"records.jsonl.*{message}"):
        records(saved(content))


@pytest.mark.parametrize("read", [records, read_text])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("", "\r\n"), ("", "\r"), ("[", ",\n")])
def test_bytes_that_are_no_text_are_refused_with_their_line(saved, read, encoding, start, end):
    text = start + (LINES[0] + end) * 50_000 + '{"name": "\ud83d"}' + end
    with pytest.raises(NextstateError, match=r"line 50001: .*save the file as UTF-8"):
        read(saved(text.encode(encoding, "surrogatepass")))


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(NextstateError, match=r"Cannot read .*gone: No such file"):
        records(tmp_path / "gone")
    with pytest.raises(NextstateError, match="Is a directory"):
        read_text(tmp_path)


@pytest.mark.parametrize("wrap", ["{}\n", "[{}]"])
def test_a_record_past_the_limit_is_refused(saved, monkeypatch, wrap):
    limit_records(monkeypatch, 2**20)
    with pytest.raises(NextstateError, match=r"line 1: .*limit of 1 MB"):
        records(saved(wrap.format(json.dumps({"text": "x" * 2**22}))))


def test_a_document_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(reading, "MAX_DOCUMENT", 2**20)
    with pytest.raises(NextstateError, match="limit of 1 MB"):
        read_text(saved(gzip.compress(b" " * 2**21)))


def test_a_zip_is_read_past_what_macos_adds_but_two_files_are_ambiguous(tmp_path):
    path = tmp_path / "rows.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("__MACOSX/._rows.jsonl", b"\0\5\26")
        archive.writestr("folder/rows.jsonl", CLEAN)
    assert records(path) == RECORDS
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("more.jsonl", CLEAN)
    with pytest.raises(NextstateError, match="holds 2"):
        records(path)


def test_an_excel_workbook_is_refused_as_such(tmp_path):
    with zipfile.ZipFile(tmp_path / "log.xlsx", "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    with pytest.raises(NextstateError, match=r"is an Excel workbook\. Save it as JSON Lines"):
        records(tmp_path / "log.xlsx")


def test_whole_documents_are_read_clean_and_fail_with_a_line(saved):
    assert read_text(saved("a\r\nb\r\n".encode("utf-8-sig"))) == "a\nb\n"
    assert read_json(saved('{"é": 1}'.encode("utf-16")), dict[str, int]) == {"é": 1}
    with pytest.raises(NextstateError, match="line 3"):
        read_json(saved('{\n"é": 1,\n"b": oops}'), dict)


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz", "a.jsonl.xz", "a.zip", "A.JSONL.GZ"])
def test_what_is_written_reads_back_and_is_the_same_each_time(tmp_path, name):
    first, second = tmp_path / "new" / "folder" / name, tmp_path / name
    for path in (first, second):
        write_bytes(path, CLEAN.encode())
    assert records(first) == RECORDS
    assert first.read_bytes() == second.read_bytes()
    assert (first.read_bytes() == CLEAN.encode()) == (name == "a.jsonl")


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(OSError(28, "No space left"), NextstateError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_write_keeps_the_old_file_and_leaves_nothing(saved, tmp_path, fault, raised):
    path = saved("old")
    with pytest.raises(raised), replacing(path) as file:
        file.write(b"new")
        raise fault
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_writing_keeps_a_link_and_the_permissions(saved, tmp_path):
    path, link = saved("old"), tmp_path / "link"
    path.chmod(0o600)
    link.symlink_to(path)
    write_bytes(link, b"new")
    assert link.is_symlink()
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_long_name_can_be_written(tmp_path):
    path = tmp_path / ("語" * 84)
    write_bytes(path, b"text")
    assert path.read_bytes() == b"text"


def test_places_that_cannot_be_written_are_refused(saved, tmp_path):
    with pytest.raises(NextstateError, match="it is a folder"):
        write_bytes(tmp_path, b"")
    with pytest.raises(NextstateError, match=r"records\.jsonl is not a folder"):
        write_bytes(saved("") / "inside", b"")
    with pytest.raises(NextstateError, match="too long"):
        write_bytes(tmp_path / ("x" * 300), b"")


def test_a_pipe_is_written_and_read_as_a_stream(tmp_path):
    pipe = tmp_path / "pipe.gz"
    os.mkfifo(pipe)
    writer = threading.Thread(target=write_bytes, args=(pipe, CLEAN.encode()), daemon=True)
    writer.start()
    assert records(pipe) == RECORDS
    writer.join()
    assert pipe.is_fifo()


@given(st.text('"\\\n\0\x1b\u2028é語😀'))
def test_json_keeps_any_text(text):
    assert json.loads(to_json({"text": text})) == {"text": text}


def test_json_survives_half_a_surrogate_pair():
    assert json.loads(to_json(["cut \ud83d", "é"])) == ["cut ?", "é"]


WRITER = """
import os, sys
from pathlib import Path
from nextstate.util.files import replacing
with replacing(Path(sys.argv[1])), replacing(Path(sys.argv[1] + ".gz")):
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def writer(tmp_path):
    command = [sys.executable, "-c", WRITER, tmp_path / "out"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert len(list(tmp_path.glob(".*.partial"))) == 2
        yield process


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_a_command_and_leaves_nothing(tmp_path, number):
    command = [sys.executable, "-m", "nextstate", "data", "crawl", "--variants", "999"]
    with subprocess.Popen([*command, "--workers", "1", "--out", tmp_path / "rows.jsonl"]) as crawl:
        while crawl.poll() is None and not any(tmp_path.iterdir()):
            time.sleep(0.05)
        crawl.send_signal(number)
        assert crawl.wait() == 3
    assert list(tmp_path.iterdir()) == []


def test_a_write_is_not_hindered_by_another_writer_alive_or_killed(writer, tmp_path):
    write_bytes(tmp_path / "out", b"first")
    writer.kill()
    writer.wait()
    assert (tmp_path / "out").read_bytes() == b"first"
    write_bytes(tmp_path / "out", b"second")
    assert [path.read_bytes() for path in tmp_path.glob("[!.]*")] == [b"second"]


@pytest.mark.parametrize("name", ["a.jsonl", "a.gz", "a.xz", "a.zip"])
def test_a_write_that_fails_only_on_closing_leaves_nothing(tmp_path, name):
    program = (
        "import resource, sys, pathlib; from nextstate.util.files import write_bytes;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (8, 8));"
        "write_bytes(pathlib.Path(sys.argv[1]), b'small enough to wait in a buffer')"
    )
    done = subprocess.run([sys.executable, "-c", program, tmp_path / name], capture_output=True)
    assert done.stderr.decode().endswith(f"{name}: File too large.\n")
    assert list(tmp_path.iterdir()) == []


class Named(msgspec.Struct):
    name: str


@pytest.mark.parametrize("indent", [0, 2])
@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "values"])
@pytest.mark.parametrize("huge", [False, True])
def test_a_table_from_pandas_is_refused_with_its_layout_and_the_fix(
    saved, monkeypatch, orient, indent, huge
):
    table = pandas.DataFrame(RECORDS * (40_000 if huge else 1))
    limit_records(monkeypatch, 2**12)
    with pytest.raises(NextstateError, match=r'table of pandas.*orient="records", lines=True'):
        list(read_records(saved(table.to_json(orient=orient, indent=indent)), Named))


@pytest.mark.parametrize(
    ("write", "kind"),
    [
        (lambda table, path: table.to_csv(path), "CSV"),
        (lambda table, path: table.to_csv(path, sep="\t", encoding="utf-16"), "CSV"),
        (lambda table, path: table[:1].to_csv(path, sep=";"), "CSV"),
        (pandas.DataFrame.to_parquet, "Parquet"),
        (pandas.DataFrame.to_feather, "Arrow"),
        (pandas.DataFrame.to_pickle, "pickle"),
    ],
)
def test_other_formats_are_named_with_the_fix(tmp_path, write, kind):
    write(pandas.DataFrame(RECORDS), tmp_path / "table")
    with pytest.raises(NextstateError, match=f'{kind}.*orient="records", lines=True'):
        records(tmp_path / "table")
