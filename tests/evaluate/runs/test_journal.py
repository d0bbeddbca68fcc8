import pytest

from nextstate.evaluate.runs.journal import Journal, read_journal
from nextstate.util.errors import NextstateError

LINE = '{"name":"café"}\n'


@pytest.mark.parametrize("text", [LINE.strip(), LINE, LINE * 3])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["UTF-16-LE", "UTF-16-BE", "UTF-32-LE", "UTF-32-BE"])
def test_a_journal_in_a_wide_encoding_is_refused_and_left_as_it_is(tmp_path, encoding, mark, text):
    path, content = tmp_path / "journal.jsonl", (mark + text).encode(encoding)
    path.write_bytes(content)
    for use in (lambda: list(read_journal(path, dict)), lambda: Journal(path)):
        with pytest.raises(NextstateError, match=r"saved again as UTF-16.*Save it as UTF-8"):
            use()
    assert path.read_bytes() == content


@pytest.mark.parametrize("whole", [0, 2])
@pytest.mark.parametrize("torn", [b"{", b"{\0\0\0", b"\0" * 9000, LINE.encode()[:13]], ids=len)
def test_a_torn_end_is_dropped_and_the_journal_goes_on(tmp_path, whole, torn):
    path = tmp_path / "journal.jsonl"
    path.write_bytes(LINE.encode() * whole + torn)
    with Journal(path) as journal:
        journal.append({"name": "café"})
    assert path.read_bytes() == LINE.encode() * (whole + 1)
