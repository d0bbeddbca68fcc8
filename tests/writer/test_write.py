"""The repair loop, against a server that gives scripted programs."""

import json
import re
from pathlib import Path

import pytest

import nextstate
from nextstate.models.base import Reply
from nextstate.util.errors import Unreadable
from nextstate.writer.trial import program_in
from tests.models.stub import Stub, completion, error

pytestmark = pytest.mark.usefixtures("sandbox")

EXAMPLES = Path(__file__).parents[2] / "examples/programs"
COPY = "def step(state, action):\n    return state\n"
HALF = "def step(state, action):\n    return {'n': state['n'] + (action == 'up')}\n"
EXACT = HALF.replace("(action == 'up')", "{'up': 1, 'down': -1, 'wait': 0}[action]")
BROKEN = "def step(state, action):\n    return state['m']\n"


def write_log(name="log.jsonl", numbers=range(1000, 1020), worlds=("counter",)):
    rows = [
        {"world": world, "state": {"n": n}, "action": action, "next_state": {"n": n + change}}
        for world in worlds
        for n in numbers
        for action, change in (("up", 1), ("down", -1), ("wait", 0))
    ]
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows * 2))


def scripted(*programs, **options):
    """Gives the program of the attempt that a prompt asks for."""

    def reply(prompt):
        number = int((re.findall(r"This is attempt (\d+)", prompt) or [1])[-1])
        return f"Here it is.\n```python\n{programs[min(number, len(programs)) - 1]}```\nDone."

    return Stub(reply, **options)


@pytest.fixture
def write(cli):
    write_log()

    def run(stub, *flags, out="sim.py", data="log.jsonl"):
        model = "openai:any", "--base-url", stub.url, "--price", "1,10"
        return cli("write", *model, "--data", data, "--out", out, "--json", *flags)

    return run


def rounds(folder="sim.run"):
    return [json.loads(line) for line in Path(folder, "rounds.jsonl").read_text().splitlines()]


def test_it_repairs_goes_back_from_worse_programs_and_stops_when_exact(write):
    with scripted(HALF, BROKEN, "def step(:\n", EXACT, COPY) as stub:
        ended = write(stub)
        assert write(stub).json == ended.json
    assert (ended.status, ended.json["rounds"], ended.json["accuracy"]) == (0, 4, 1)
    assert Path("sim.py").read_text() == EXACT
    first, second, third, fourth = stub.prompts
    assert "Your" not in first
    assert re.search(r"action = 'down'\n.*\nWrong in your result \(15 like this\): /n is", second)
    assert (HALF in third, BROKEN in third, "made it worse" in third) == (True, False, True)
    assert HALF in fourth and re.search(r"line 1: SyntaxError.*, in 'def step\(:'", fourth)
    assert [(r["prompt"], r["program"]) for r in rounds()][:2] == [(first, HALF), (second, BROKEN)]
    curve = [each["strict"]["dynamic"]["accuracy"] for each in ended.json["by_round"]]
    assert curve == [0.5, 0.5, 0.5, 1]
    costs = [r["reply"]["usage"]["cost"] for r in rounds()]
    assert ended.json["usage"]["cost"] == pytest.approx(sum(costs)) and min(costs) > 0


def test_a_program_that_knows_every_training_row_by_heart_gets_no_held_out_change(write):
    """The log has each row twice, and the model learns all that it is shown."""
    shown = {}

    def by_heart(prompt):
        found = re.findall(r"state = \{'n': (\d+)\}\naction = '(\w+)'\n.*?\(\{'n': (\d+)", prompt)
        shown.update({(int(n), action): int(after) for n, action, after in found})
        return f"def step(s, a):\n    return {{'n': {shown}.get((s['n'], a), s['n'])}}"

    with Stub(by_heart) as stub:
        summary = write(stub, "--rounds", 40).json
    (program,) = summary["programs"]
    assert program["training"] == {"dynamic": [30, 30], "static": [15, 15]}
    assert program["held_out"] == {"dynamic": [10, 0], "static": [5, 5]}
    assert summary["accuracy"] == pytest.approx(1 / 3)


def test_rows_that_differ_only_in_their_task_all_count(write):
    rows = [
        {"state": n, "action": "up", "next_state": n + goal, "task": str(goal)}
        for n in range(0, 80, 10)
        for goal in (1, 2)
    ]
    Path("log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    programs = "def step(s, a): return s + 1\n", "def step(s, a, task): return s + int(task)\n"
    with scripted(*programs) as stub:
        curve = [each["strict"]["dynamic"] for each in write(stub).json["by_round"]]
    assert [(each["n"], each["correct"]) for each in curve] == [(4, 2), (4, 4)]


def test_a_report_names_the_worlds_that_have_had_no_round(write, cli):
    write_log(worlds=("a", "b"))
    with scripted(EXACT) as stub:
        write(stub, out="sims")
    Path("sims/rounds.jsonl").write_text(json.dumps(min(rounds("sims"), key=str)))
    assert "are in no figure: b" in " ".join(cli("report", "sims").out.split())


def test_more_rounds_go_on_and_the_best_is_kept_not_the_last(write):
    with scripted(HALF, COPY, EXACT) as stub:
        assert write(stub, "--rounds", 2).json["accuracy"] == pytest.approx(2 / 3)
        assert Path("sim.py").read_text() == HALF
        assert write(stub, "--rounds", 3, "--no-cache").json["accuracy"] == 1
    assert len(stub.requests) == 3


def test_a_cap_stops_it_with_the_best_program_saved_and_it_resumes(write):
    with scripted(HALF, COPY, COPY, EXACT) as stub:
        capped = write(stub, "--max-tokens", 50, "--max-cost", 0.003)
        assert (capped.status, Path("sim.py").read_text()) == (3, HALF)
        assert 0 < capped.json["usage"]["cost"] <= 0.003
        assert write(stub, "--max-tokens", 50).json["rounds"] == len(stub.requests) == 4


def test_a_reply_that_was_paid_for_but_never_tried_is_not_bought_again(write):
    with scripted(HALF, EXACT) as stub:
        whole = write(stub, "--no-cache").json
        Path("sim.run/rounds.jsonl").write_text(json.dumps(rounds()[0]) + "\n")
        Path("sim.py").write_text(HALF)
        assert write(stub, "--no-cache").json == whole
    assert len(stub.requests) == 2


def test_a_dry_run_sends_and_writes_nothing(write):
    with scripted(EXACT) as stub:
        planned = write(stub, "--show-prompt", "--rounds", 4).json
        assert (planned["requests"], stub.requests, list(Path().glob("sim*"))) == (4, [], [])
        write(stub)
    assert (stub.prompts, planned["usage"]["cost"] > 0) == ([planned["prompt"]], True)


def test_with_rules_alone_no_row_is_ever_shown_and_only_crashes_are_mended(write):
    Path("rules.txt").write_text("Up adds one to n.")
    with scripted(BROKEN.replace("'m'", "state['n']"), HALF, EXACT) as stub:
        assert "give it --rules" in write(stub, "--shots", 0).err
        summary = write(stub, "--shots", 0, "--rules", "rules.txt").json
    assert (summary["rounds"], "no rows" in summary["seen"]) == (2, True)
    assert all("Up adds one" in p and not re.search(r"10[012]\d", p) for p in stub.prompts)
    assert "line 2: KeyError\n" in stub.prompts[1]


def test_several_games_get_a_folder_that_program_takes(write, cli):
    exact = (EXAMPLES / "boil-water.py").read_text()
    games = "--games", "boil-water,sunburn"
    with Stub(lambda prompt: f"```py\n{exact if 'boilingPoint' in prompt else COPY}```") as stub:
        assert "Give --out a folder" in write(stub, *games, data="builtin").err
        summary = write(stub, *games, "--rounds", 2, data="builtin", out="sims").json
    assert [(p["game"], p["rounds"]) for p in summary["programs"]] == [
        ("boil-water", 1),
        ("sunburn", 2),
    ]
    ran = cli("run", "program:sims", *games, "--json")
    by_game = ran.json["conditions"][0]["strict"]["dynamic"]["by_game"]
    assert (by_game["boil-water"], by_game["sunburn"][1]) == ([32, 32], 0)
    assert "trained on the inputs of" in ran.err
    alone = cli("run", "program:sims/boil-water.py", "--games", "boil-water", "--task", "full,tick")
    assert alone.out.count("trained on the inputs of") == 2


def test_a_worlds_name_cannot_lead_out_of_the_folder(write, cli):
    write_log(worlds=("../up", "a/b"))
    with scripted(EXACT) as stub:
        assert write(stub, out="sims").status == 0
    assert sorted(map(str, Path().rglob("*.py"))) == ["sims/..%2Fup.py", "sims/a%2Fb.py"]
    assert cli("run", "program:sims", "--data", "log.jsonl").status == 0


def test_excluded_rows_are_never_used_and_a_run_warns_of_any_others(write, cli):
    write_log("test.jsonl", range(1010, 1030))
    with scripted(HALF, EXACT) as stub:
        write(stub, "--exclude", "test.jsonl")
        assert not re.search(r"state = \{'n': 101", "".join(stub.prompts))
        write(stub, out="leaky.py")
    assert "trained on" not in cli("run", "program:sim.py", "--data", "test.jsonl").out
    assert "trained on" in cli("run", "program:leaky.py", "--data", "test.jsonl").out


def test_no_file_of_the_users_is_overwritten(write):
    with scripted(HALF, EXACT) as stub:
        Path("mine.py").write_text("# mine")
        assert (write(stub, out="mine.py").status, stub.requests) == (2, [])
        write(stub, "--rounds", 1)
        Path("sim.py").write_text(HALF + "# edited")
        assert "was edited" in write(stub).err
    assert (Path("mine.py").read_text(), len(stub.requests)) == ("# mine", 1)
    assert Path("sim.py").read_text().endswith("# edited")


def test_without_a_program_every_row_is_wrong(write):
    with Stub(lambda prompt: "I would rather not.") as stub:
        ended = write(stub, "--rounds", 2)
    assert (ended.status, ended.json["accuracy"], Path("sim.py").exists()) == (1, 0, False)
    assert "No program for counter: the reply holds no function" in ended.err


@pytest.mark.slow
def test_an_endless_program_is_given_up_and_the_model_is_told(write, monkeypatch):
    monkeypatch.setattr("nextstate.writer.trial.MOST_ENDLESS", 2)
    with scripted("def step(state, action):\n    while True: pass\n", EXACT) as stub:
        assert write(stub).json["accuracy"] == 1
    assert "near line 2: it used up its fuel" in stub.prompts[1]


def test_a_prompt_that_is_too_long_is_not_followed_by_longer_ones(write):
    refusal = error(400, "This model's maximum context length is 9.", "context_length_exceeded")
    with scripted(EXACT, fault=lambda request: refusal) as stub:
        ended = write(stub)
    assert (ended.status, ended.json["rounds"], "--shots" in ended.err) == (1, 1, True)


def with_context(size):
    refusal = error(400, "This model's maximum context length is 9.", "context_length_exceeded")
    return lambda request: refusal if len(request.prompt) > size else None


@pytest.mark.parametrize(
    ("padding", "examples", "mistakes", "shows_program"),
    [(100, 2, 1, True), (240, 0, 1, True), (5000, 4, 0, False)],
)
def test_a_repair_prompt_that_is_too_long_is_shortened_in_the_same_round(
    write, padding, examples, mistakes, shows_program
):
    long = HALF + "#" * padding + "\n"
    with scripted(long, EXACT) as stub:
        stub.fault = with_context(len(write(stub, "--show-prompt").json["prompt"]))
        ended = write(stub, "--rounds", 2)
        asked = len(stub.requests)
        assert (write(stub, "--rounds", 2).json, len(stub.requests)) == (ended.json, asked)
    assert (ended.status, ended.json["accuracy"], ended.json["warnings"]) == (0, 1, [])
    repair = rounds()[1]["prompt"]
    assert (repair.count("\naction = "), repair.count("Wrong in")) == (
        examples + mistakes,
        mistakes,
    )
    assert (long in repair) == shows_program


def test_the_first_prompt_loses_examples_only_if_their_number_was_not_given(write):
    with scripted(EXACT) as stub:
        stub.fault = with_context(len(write(stub, "--show-prompt").json["prompt"]) - 1)
        assert write(stub).json["accuracy"] == 1
        assert write(stub, "--shots", 8, out="eight.py").status == 1
    assert rounds()[0]["prompt"].count("\naction = ") == 4


def test_a_prompt_that_leaves_its_reply_no_room_is_shortened(write):
    """Prompt and reply share the context, as with a local model."""
    with scripted(HALF, EXACT) as stub:
        context = len(write(stub, "--show-prompt").json["prompt"]) + 330

        def cut(request):
            if context - len(request.prompt) < 130:
                return completion(request, "```python\ndef step(", "length")
            return None

        stub.fault = cut
        assert write(stub, "--rounds", 5).json["accuracy"] == 1
    assert rounds()[1]["reply"]["ending"] == "cut_off"


def test_a_run_that_ended_at_a_long_repair_prompt_goes_on(write):
    with scripted(HALF, EXACT) as stub:
        write(stub, "--rounds", 1)
        [first] = rounds()
        refused = {"game": "counter", "round": 2, "prompt": first["prompt"] + HALF * 9}
        refused |= {"reply": {"text": "", "ending": "too_long"}, "fault": "too long"}
        Path("sim.run/rounds.jsonl").write_text(f"{json.dumps(first)}\n{json.dumps(refused)}\n")
        ended = write(stub).json
    assert (ended["accuracy"], ended["warnings"], len(stub.requests)) == (1, [], 2)
    assert "could not be used" not in stub.prompts[1]


USES_CHANGE = "def step(state, action):\n    return {'n': state['n'] + change(action)}\n"
CHANGE = "def change(action):\n    return {'up': 1, 'down': -1}.get(action, 0)\n"
NO_CHANGE = "def change(action):\n    return 0\n"
USAGE = (
    "import json\nstate = {'n': 1}\njson.dump(state, open('s', 'w'))\nprint(step(state, 'up'))\n"
)
BY_TABLE = "def step(state, action):\n    return {'n': state['n'] + MOVES.get(action, int)()}\n"


@pytest.mark.parametrize(
    "blocks",
    [
        [CHANGE, USES_CHANGE],
        [USES_CHANGE, CHANGE],
        ["pip install nothing\n", "import json\n" + USES_CHANGE, CHANGE + USAGE],
        ["import numpy\n" + CHANGE + COPY + "assert step(0, 0) == 1\n", USES_CHANGE],
        [NO_CHANGE, CHANGE + USES_CHANGE],
        [NO_CHANGE + USES_CHANGE, CHANGE],
        ["from __future__ import annotations\n" + USES_CHANGE, CHANGE],
        ["T = {'up': 1}\nT['down'] = -1\n", "change = lambda a: T.get(a, 0)\n", USES_CHANGE],
        [
            "from functools import cache\n@cache\n" + CHANGE,
            "from functools import cache\n" + USES_CHANGE,
        ],
        [
            "MOVES = {'up': up, 'down': down}\n" + BY_TABLE,
            "def up(): return 1\ndef down(): return -1\nMOVES = {}\n",
        ],
        [
            "MOVES = {}\ndef move(f):\n    MOVES[f.__name__] = f\n" + BY_TABLE,
            "@move\ndef up(): return 1\n@move\ndef down(): return -1\n",
        ],
        [
            "MOVES = {}\ndef move(f):\n    MOVES[f.__name__] = f\n",
            "@move\ndef up(): return 1\n@move\ndef down(): return -1\n",
            BY_TABLE,
        ],
        [
            "MOVES = {}\n" + BY_TABLE,
            "def move(f):\n    MOVES[f.__name__] = f\n",
            "@move\ndef up(): return 1\n@move\ndef down(): return -1\n",
        ],
    ],
    ids=range(13),
)
def test_helpers_in_other_blocks_join_the_program_and_drafts_and_examples_do_not(write, blocks):
    with Stub(lambda prompt: "And:\n".join(f"```python\n{code}```\n" for code in blocks)) as stub:
        assert write(stub, "--rounds", 1).json["accuracy"] == 1


def test_a_folder_stands_for_its_training_part(write, cli):
    rows = [
        {"episode": n, "state": {"n": n}, "action": "up", "next_state": {"n": n + 1}}
        for n in range(1000, 1080, 2)
    ]
    Path("log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    parts = cli("data", "split", "log.jsonl", "--out", "parts", "--json").json
    with scripted(EXACT) as stub:
        [program] = write(stub, data="parts").json["programs"]
    used = program["training"]["dynamic"][0] + program["held_out"]["dynamic"][0]
    assert used == parts["train"] > parts["test"]
    judged = cli("run", "program:sim.py", "--data", "parts", "--json")
    assert "Warning" not in judged.out + judged.err
    assert "Warning" in "".join(cli("run", "program:sim.py", "--data", "parts/train.jsonl")[1:3])


def test_a_folders_examples_are_of_its_training_part(cli):
    for part, first in [("train", 1000), ("test", 2000)]:
        rows = [
            {"state": {"n": n}, "action": "up", "next_state": {"n": n + 1}}
            for n in range(first, first + 10, 2)
        ]
        Path("parts").mkdir(exist_ok=True)
        Path(f"parts/{part}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    Path("parts/train.bak").write_text("Not a log.")
    cli("data", "export", "parts", "--examples", "parts", "--out", "pairs.jsonl")
    prompt = json.loads(Path("pairs.jsonl").read_text().splitlines()[0])["prompt"]
    assert (len(re.findall(r"100[02468]", prompt)), len(re.findall(r"200\d", prompt))) == (3, 1)


def test_a_program_that_was_cut_off_is_none_and_the_user_is_told(write):
    def cut(request):
        return completion(request, f"```python\n{HALF}", "length")

    with scripted(EXACT, fault=cut) as stub:
        ended = write(stub, "--rounds", 2, "--max-tokens", 100)
    assert (ended.status, "--max-tokens" in ended.err) == (1, True)


def test_the_report_shows_accuracy_against_rounds_and_dollars(write, cli):
    with scripted(HALF, EXACT) as stub:
        cost = write(stub).json["usage"]["cost"]
    assert re.search(rf"2 +100\.0 \(69.100\) .*\${cost:.4f}", cli("report", "sim.run").out)
    for suffix, words in {
        "html": "Accuracy against dollars",
        "svg": "dollars",
        "md": "held out, dynamic",
        "csv": "rounds,openai:any,log.jsonl,,,,,,dynamic,1,right,10,5,",
    }.items():
        nextstate.report("sim.run", out=f"report.{suffix}")
        assert words in Path(f"report.{suffix}").read_text("utf-8")


@pytest.mark.parametrize(
    "text",
    [
        "@",
        "```\n@```",
        "```python\n@",
        f"```python\n{COPY}```\nNo, rather:\n```python\n@```\nUse it so:\n```\nstep(1, 2)\n```",
        f"<think>\n```python\n{COPY}```\n</think>\n```python\n@```",
        f"<think>\n```python\n{COPY}```</think>\n```python\n@```",
        "<think>Hm.</think>```python\n@```",
        "Here: ```python\n@``` and that is all.",
        '```python title="sim.py"\n@```',
        "In one ```python block:\n~~~ python\n@~~~",
        "<think>Use ```python\n or not</think>\n```python\n@```",
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_the_last_program_outside_the_reasoning_is_taken(text, ending):
    program = "import re\n\ndef step(state, action):\n    return state\n# last\n"
    assert program_in(Reply(text.replace("@", program).replace("\n", ending))) == program


def test_code_is_never_taken_for_a_mark_of_reasoning():
    program = "def step(state, stop_reason):\n    return state[stop_reason], '<think>```'\n"
    assert program_in(Reply(f"```python\n{program}```")) == program
    with pytest.raises(Unreadable):
        program_in(Reply(f"<think>\n```python\n{COPY}```\n"))


def test_a_warning_about_the_log_is_kept_with_the_run(write):
    rows = map(json.loads, Path("log.jsonl").read_text().splitlines())
    Path("odd.jsonl").write_text("".join(json.dumps(row | {"r": 0}) + "\n" for row in rows))
    with scripted(EXACT) as stub:
        ended = write(stub, data="odd.jsonl")
    assert "columns that are not read: r" in ended.json["warnings"][0]
