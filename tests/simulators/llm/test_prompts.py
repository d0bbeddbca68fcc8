import sys

import jinja2
import pytest
from msgspec import structs

import nextstate
from nextstate import Row, Rules
from nextstate.bytesized32.data.examples import builtin_examples
from nextstate.bytesized32.data.rules import load_game_rules
from nextstate.core.formats.registry import get_format
from nextstate.core.tasks import ANSWER_FORMS, TASKS
from nextstate.evaluate.verdicts import judge
from nextstate.simulators.llm import isolation, sandbox
from nextstate.simulators.llm.prompts import Prompter
from nextstate.simulators.llm.templating import Templates
from nextstate.util.errors import NextstateError
from tests.models.stub import Stub
from tests.samples import looking, mixing, played, right_answer

FORMS = [(task, answer) for task in TASKS for answer in ANSWER_FORMS]
RULES = Rules("first block\n\nlast block", "{{ 7 * 7 }} verbs", "one point")


@pytest.mark.parametrize(("task", "answer"), FORMS)
def test_prompts_go_from_general_to_particular_with_every_rule(task, answer):
    one = Prompter().prompt(mixing().query(task, answer, RULES))
    other = Prompter().prompt(played("boil-water")[0].query(task, answer))
    shared, game, row = one.parts
    assert other.parts[0] == shared
    assert "JSON" in shared
    assert all(text in game for text in structs.astuple(RULES))
    assert "Rules" not in other.text
    assert mixing().before.task_text in row


@pytest.mark.parametrize(("task", "answer"), FORMS)
def test_the_worked_examples_are_right_and_show_a_change(task, answer):
    prompt = Prompter().prompt(looking().query(task, answer))
    examples = list(map(Row.of, builtin_examples()[task]))
    assert len(examples) == (2 if task == "full" else 1)
    for row in examples:
        text = right_answer(row, task, answer)
        assert text in prompt.text
        assert row.dynamic(task)
        assert judge(row, text, task, answer).strict


def test_each_task_is_given_its_inputs_and_never_its_answer():
    row = mixing()
    shown = {task: Prompter().prompt(row.query(task)).parts[-1] for task in TASKS}
    assert [row.action in shown[task] for task in TASKS] == [True, True, False, True]
    assert ["black paint (ID: 8)" in shown[task] for task in TASKS] == [False, False, True, True]
    assert ["gameWon" in shown[task] for task in TASKS] == [True, False, False, True]
    assert not any('"gameWon": true' in text for text in shown.values())
    assert row.query("score").after.progress == row.before.progress != row.after.progress


def test_the_authors_rules_and_examples_arrive_whole(shared):
    folder = shared / "bytesized32-sp"
    prompter = Prompter(examples=folder / "data/examples.json")
    for source in ("human", "llm"):
        rules = load_game_rules(source, ["mix-paint"], {}, folder)["mix-paint"]
        text = prompter.prompt(mixing().query("full", "diff", rules)).text
        assert all(part and part in text for part in structs.astuple(rules))
        assert "put plate (ID: 5) in dirty cup (ID: 4)" in text


def test_a_template_replaces_the_wording_and_changes_the_identity(tmp_path):
    path = tmp_path / "mine.jinja"
    path.write_bytes("\ufeffJSON {{ task }}\r\n{{ cache_point }}{{ row.action }}".encode())
    assert Prompter(path).prompt(looking().query("full")).parts == ("JSON full\n", "look")
    assert Prompter(path).identity() != Prompter().identity()


@pytest.mark.parametrize("fault", ["{% if %}", "{{ row.truth }}", "{{ task.__class__.__mro__ }}"])
def test_a_faulty_template_is_reported_with_its_line(tmp_path, fault):
    path = tmp_path / "mine.jinja"
    path.write_text(f"Fine.\n{fault}")
    with pytest.raises(NextstateError, match=r"mine\.jinja, line 2"):
        Prompter(path).prompt(looking().query("full"))


def rendered(tmp_path, source):
    path = tmp_path / "mine.jinja"
    path.write_text(f"Fine.\n{source}")
    return Prompter(path).prompt(looking().query("full")).text


OFTEN = "{% for _ in range(99999) %}"
DOUBLING = (
    "{%% set n = namespace(v=%s) %%}{%% for _ in range(99) %%}{%% set n.v = %s %%}{%% endfor %%}"
)


@pytest.mark.parametrize(
    "source",
    [
        OFTEN * 3 + "{% endfor %}" * 3,
        "{% set all = range(99999) %}" + "{% for _ in all %}" * 3 + "{% endfor %}" * 3,
        "{% macro f(n) %}{% if n and f(n - 1) ~ f(n - 1) %}{% endif %}{% endmacro %}{{ f(60) }}",
    ],
)
def test_a_template_that_never_ends_is_stopped(tmp_path, monkeypatch, source):
    monkeypatch.setattr(sandbox, "MAX_SECONDS", 0.05)
    with pytest.raises(NextstateError, match=r"mine\.jinja, line 2: .*does not end"):
        rendered(tmp_path, source)


@pytest.mark.parametrize(
    "source",
    [
        "{{ 'x' * 10**12 }}",
        "{{ 9 ** (9 ** 9) }}",
        "{{ 'x' | center(1000000000000) }}",
        "{{ task.ljust(10**12) }}",
        OFTEN + "{{ row.objects }}{% endfor %}",
        "{% set unused %}" + OFTEN + "{{ row.objects }}{% endfor %}{% endset %}",
        DOUBLING % ("'x'", "n.v ~ n.v"),
        DOUBLING % ("'x'", "n.v + n.v"),
        DOUBLING % ("'x'", "[n.v, n.v] | join"),
        DOUBLING % ("'x'", "n.v.replace('x', 'xxxx')"),
    ],
)
def test_a_template_that_would_fill_the_memory_is_stopped(tmp_path, source):
    with pytest.raises(NextstateError, match=r"mine\.jinja.*longer than the limit"):
        rendered(tmp_path, source)


@pytest.mark.parametrize(
    "source",
    [
        "{% for c in task if c != 'u' %}{{ loop.index ~ c * loop.length }}{% else %}no{% endfor %}",
        "{% for x in [[[]], []] recursive %}({{ loop(x) }}){% endfor %}",
        "{{ task | map('upper') | join('-') | center(11) }} {{ '%05d' % 2 ** 7 }} {{ 1 ** 10**9 }}",
        "{% autoescape true %}{{ '<' ~ task ~ ('<b>' | safe) }}{% endautoescape %}",
        "{% macro m() %}[{{ caller() }}]{% endmacro %}{% call m() %}{{ task }}{% endcall %}",
        "{% filter indent(2) %}a\n{{ '{}'.format(10**9) }}{{ gone | default(1) }}{% endfilter %}",
    ],
)
def test_the_limits_change_no_ordinary_text(tmp_path, source):
    plain = jinja2.Template(f"Fine.\n{source}", trim_blocks=True)
    assert rendered(tmp_path, source) == plain.render(task="full")


def saved_with(folder, source):
    (folder / "prompt.jinja").write_text(source, encoding="utf-8")
    return Prompter.of_run(folder)


def test_a_run_folders_own_template_gives_its_prompts_and_its_errors(tmp_path):
    prompter = saved_with(tmp_path, "{{ rules.scoring }}\n{{ cache_point }}é {{ row.action }}")
    assert prompter.prompt(looking().query(rules=RULES)).parts == ("one point\n", "é look")
    with pytest.raises(NextstateError, match=r"prompt\.jinja, line 1"):
        prompter.prompt(looking().query())


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has both limits.")
@pytest.mark.parametrize(
    "source",
    [
        "{{ '%2000000000d' % 1 }}",
        "{{ ('x' * 50000).replace('x', 'y' * 50000) }}",
        "{% set n = namespace(a=[1], b=[1]) %}{% for _ in range(60) %}"
        "{% set n.a = [n.a, n.a] %}{% set n.b = [n.b, n.b] %}{% endfor %}{{ n.a == n.b }}",
    ],
)
def test_one_step_of_a_run_folders_template_is_bounded_too(tmp_path, monkeypatch, source):
    monkeypatch.setattr(isolation, "HARD_SECONDS", 0.5)
    prompter = saved_with(tmp_path, source)
    for _ in range(2):
        with pytest.raises(NextstateError, match=r"MemoryError|too much time or memory"):
            prompter.prompt(looking().query())


def test_a_log_of_several_formats_keeps_the_template_of_each(tmp_path):
    steps = {"text": {"observation": "A hall.", "next_observation": "A door."}}
    steps["json"] = {"state": {"n": 1}, "next_state": {"n": 2}}
    log = [{"world": name, "action": "go", **step} for name, step in steps.items()]
    with Stub(lambda _: "{}") as stub:
        nextstate.run("openai:m", data=log, base_url=stub.url, out=tmp_path / "run")
    rows, prompter = nextstate.load_rows(log), Prompter.of_run(tmp_path / "run")
    assert {row.shape for row in rows} == set(steps)
    assert {prompter.prompt(row.query()).text for row in rows} == set(stub.prompts)


@pytest.mark.parametrize("shape", ["objects", "facts", "json", "text"])
def test_the_compact_template_keeps_its_released_hash(shape):
    wording = get_format(shape).wording
    assert Templates("compact").hash([wording], with_methods=True) == "1f1ece855c0c24ca"
