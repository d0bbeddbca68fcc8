import json
import resource
import signal
import subprocess
import sys
import time

import pytest

import nextstate
from nextstate.evaluate.one_step.stored import StoredRun
from nextstate.evaluate.runs.folder import open_folder
from nextstate.util.errors import NextstateError
from tests.models.stub import Stub, error
from tests.samples import rows_file

NOTHING = '{"modified": [], "removed": [], "score": {}}'


@pytest.fixture
def rows(tmp_path):
    return rows_file(tmp_path)


class Counting:
    def __init__(self):
        self.settings = {}
        self.calls = 0

    def predict(self, query):
        self.calls += 1
        return query.state


def start(*arguments, **options):
    command = [sys.executable, "-m", "nextstate", "run", *map(str, arguments), "--json"]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def test_a_finished_run_asks_nothing_again(rows, tmp_path):
    simulator = Counting()
    first = nextstate.run(simulator, data=rows, out=tmp_path / "run")
    assert nextstate.run(simulator, data=rows, out=tmp_path / "run") == first
    assert simulator.calls == 16


@pytest.mark.parametrize(("cut", "asked_again"), [(1, 0), (2, 1), (150, 1)])
def test_a_torn_last_line_loses_no_other_answer(rows, tmp_path, cut, asked_again):
    whole = nextstate.run(Counting(), data=rows, out=tmp_path / "run")
    answers = tmp_path / "run" / "answers.jsonl"
    lines = answers.read_bytes().splitlines(keepends=True)
    answers.write_bytes(b"".join(lines[:10])[:-cut])
    simulator = Counting()
    assert nextstate.run(simulator, data=rows, out=tmp_path / "run") == whole
    assert simulator.calls == 6 + asked_again
    assert answers.read_bytes() == b"".join(lines)


@pytest.mark.parametrize("line_end", [b"\r", b"\r\n", b"\n\n"])
def test_answers_saved_again_by_an_editor_resume_whole(rows, tmp_path, line_end):
    whole = nextstate.run(Counting(), data=rows, out=tmp_path / "run")
    answers = tmp_path / "run" / "answers.jsonl"
    lines = answers.read_bytes().splitlines()[:10]
    answers.write_bytes(b"\xef\xbb\xbf" + b"".join(line + line_end for line in lines))
    simulator = Counting()
    assert nextstate.run(simulator, data=rows, out=tmp_path / "run") == whole
    assert simulator.calls == 6
    assert StoredRun(tmp_path / "run").summary() == whole


def test_damage_in_the_middle_is_named_and_nothing_is_cut(rows, tmp_path):
    nextstate.run("copy", data=rows, out=tmp_path / "run")
    answers = tmp_path / "run" / "answers.jsonl"
    lines = answers.read_bytes().splitlines(keepends=True)
    answers.write_bytes(damaged := b"".join([*lines[:2], b'{"game": \n', *lines[3:]]))
    with pytest.raises(NextstateError, match=r"answers\.jsonl, line 3"):
        nextstate.run("copy", data=rows, out=tmp_path / "run")
    assert answers.read_bytes() == damaged


def test_a_full_disk_stops_the_run_and_the_same_command_finishes_it(rows, tmp_path, cli):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    flags = ("oracle", "--data", rows, "--answer", "state", "--out", tmp_path / "run")
    process = start(*flags, preexec_fn=small_disk)
    out, err = process.communicate()
    assert process.returncode == 3
    assert "Cannot write" in err and "Traceback" not in err
    kept = (tmp_path / "run" / "answers.jsonl").read_bytes()
    assert 0 < kept.count(b"\n") == 16 - json.loads(out)["conditions"][0]["failed"] < 16
    (figures,) = cli("run", *flags, "--json").json["conditions"]
    assert (figures["failed"], figures["strict"]["dynamic"]["correct"]) == (0, 13)
    assert (tmp_path / "run" / "answers.jsonl").read_bytes().startswith(kept)


@pytest.mark.slow
def test_ctrl_c_keeps_the_requests_in_flight(rows, tmp_path, cli):
    with Stub(lambda _: NOTHING, latency=0.4) as stub:
        flags = ("openai:any", "--base-url", stub.url, "--data", rows, "--out", tmp_path / "run")
        process = start(*flags, "--concurrency", 2, "--no-cache")
        while len(stub.requests) < 3 and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()
        assert process.returncode == 3
        assert "Interrupted" in err and "Traceback" not in err
        assert 16 - json.loads(out)["conditions"][0]["failed"] == len(stub.requests) < 16
        assert cli("run", *flags, "--concurrency", 16, "--no-cache").status == 0
        assert len(stub.requests) == 16


def test_rows_without_an_answer_are_in_no_figure_and_are_asked_again(rows, cli):
    broken = True

    def fault(request):
        return error(400) if broken and "Action: xyzzy" in request.prompt else None

    with Stub(lambda _: NOTHING, fault=fault) as stub:
        command = (
            "run",
            "openai:any",
            "--base-url",
            stub.url,
            "--data",
            rows,
            "--concurrency",
            1,
            "--json",
        )
        first = cli(*command)
        (figures,) = first.json["conditions"]
        assert (first.status, figures["rows"], figures["failed"]) == (3, 16, 1)
        assert figures["strict"]["static"]["n"] == 2
        broken, before = False, len(stub.requests)
        assert cli(*command).json["conditions"][0]["strict"]["static"]["correct"] == 3
        assert len(stub.requests) == before + 1


def test_two_processes_cannot_write_one_folder(rows, tmp_path):
    with open_folder(tmp_path / "run", "run", {}, {}):
        process = start("copy", "--data", rows, "--out", tmp_path / "run")
        assert "Another process is writing" in process.communicate()[1]
        assert process.returncode == 2


@pytest.mark.parametrize(
    ("other", "named"),
    [
        (("oracle",), 'simulator was "copy" and is now "oracle"'),
        (("copy", "--limit", 3), "limit was unset and is now 3"),
        (("copy", "--task", "tick"), '["tick/diff/builtin"]'),
    ],
)
def test_other_settings_are_refused_by_name(rows, cli, other, named):
    assert cli("run", "copy", "--data", rows, "--out", "run").status == 0
    refusal = cli("run", *other, "--data", rows, "--out", "run")
    assert refusal.status == 2
    assert named in refusal.err


def test_a_folder_of_other_files_is_left_alone(rows, cli, tmp_path):
    refusal = cli("run", "copy", "--data", rows, "--out", tmp_path)
    assert refusal.status == 2
    assert "holds other files" in refusal.err
    assert list(tmp_path.iterdir()) == [rows]


def test_a_newer_format_is_refused(rows, cli, tmp_path):
    cli("run", "copy", "--data", rows, "--out", "run")
    (tmp_path / "run" / "manifest.json").write_text('{"format": 99}')
    assert "needs a newer nextstate" in cli("score", "run").err


def test_a_run_holds_its_prompts_and_is_judged_again_without_model_or_data(rows, cli, tmp_path):
    with Stub(lambda _: NOTHING) as stub:
        flags = ("--base-url", stub.url, "--data", rows, "--rules", "builtin,none", "--out", "run")
        first = cli("run", "openai:any", *flags, "--json").json
    rows.unlink()
    stored = StoredRun(tmp_path / "run")
    assert sorted(map(stored.prompt, stored.records())) == sorted(stub.prompts)
    answers = tmp_path / "run" / "answers.jsonl"
    answers.write_text(answers.read_text().replace('"outcome":"wrong"', '"outcome":"right"'))
    assert cli("score", "run", "--json").json == first | {"changed": 0}


def test_data_frame_libraries_read_the_answers(rows, tmp_path):
    import pandas

    nextstate.run("copy", data=rows, out=tmp_path / "run")
    frame = pandas.read_json(tmp_path / "run" / "answers.jsonl", lines=True)
    assert frame.groupby("dynamic").strict.mean().to_dict() == {False: 1.0, True: 0.0}
