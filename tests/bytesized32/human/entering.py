"""Enters true states through the test page's own controls.

`python -m tests.bytesized32.human.entering DATA` counts the verdicts for every row and task.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import UNSET, to_builtins
from playwright.sync_api import expect, sync_playwright

from nextstate import load_rows
from nextstate.core.formats.objects.tree import ImpossibleState, children
from nextstate.evaluate.one_step.stored import StoredRun
from tests.samples import truth_of

NO_PAUSE = "{ const later = setTimeout; window.setTimeout = (act) => later(act); }"

_FIND = """([uuid, label]) => {
  const labelled = (root, text) =>
    [...root.querySelectorAll("[aria-label]")].find((node) => node.ariaLabel === text);
  if (uuid === null) return labelled(document, label) ??
    [...document.querySelectorAll("button")].find((node) => node.textContent === label);
  const card = labelled(document, `Name of uuid ${uuid}`).closest(".card");
  return labelled(card, label.replace("@", () => card.querySelector("input").value));
}"""
_OPTION = """(uuid) => uuid === null ? "" :
  document.querySelector(`[aria-label="Name of uuid ${uuid}"]`).id.match(/\\d+/)[0]"""
_BY_EVENTS = f"""async ([steps, count]) => {{
  const until = async (met) => {{
    while (!met()) {{
      if (document.querySelector("#error").textContent) throw Error(error.textContent);
      await new Promise((resolve) => {{
        const watch = new MutationObserver(() => resolve(watch.disconnect()));
        watch.observe(document.body, {{ subtree: true, childList: true, attributes: true }});
      }});
    }}
  }};
  const shown = () => document.querySelector("#count").textContent.startsWith(count);
  const set = (node, value, kind) => ((node.value = value), node.dispatchEvent(new Event(kind)));
  await until(shown);
  // Layout is half of the work, and only the focus needs it.
  document.body.hidden = !steps.some(([verb]) => verb === "add");
  for (const [verb, uuid, label, ...texts] of steps) {{
    const node = ({_FIND})([uuid, label]);
    if (!node || node.disabled) throw Error(`${{count}}: no control "${{label}}" in ${{uuid}}`);
    if (verb === "type") set(node, texts[0], "input");
    else if (verb === "choose") set(node, ({_OPTION})(texts[0]), "change");
    else node.click();
    if (verb !== "add") continue;
    set(document.activeElement, texts[0], "input");
    set(document.activeElement.nextSibling, texts[1], "input");
  }}
  await until(() => !document.querySelector("#submit").disabled);
  document.querySelector("#submit").click();
  await until(() => !shown());
}}"""


@contextmanager
def chromium():
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=next(found, None),
            args=[
                "--disable-background-networking",
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            ],
        )


@contextmanager
def sitting(folder, data, *flags, name="ada"):
    """Runs the real command, and gives the process and the page's address."""
    command = [sys.executable, "-m", "nextstate", "human", "test", name, "--out", name]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--data", data, *flags], cwd=folder, **pipes) as process:
        try:
            invitation = next(line for line in process.stderr if "http" in line)
            yield process, re.search(r"http://127\.0\.0\.1:\S+", invitation)[0]
        finally:
            process.kill()


def typed(value):
    """What a person types for a value: plain words go without quotes."""
    plain = isinstance(value, str) and re.fullmatch(r"[A-Za-z_<]([^\r\n]*\S)?", value)
    if plain and value.lower() not in ("true", "false", "null", "none"):
        return value
    return json.dumps(value)


def holders(state):
    """The uuid of each held object's holder, or None if the objects form no tree."""
    with suppress(ImpossibleState):
        pairs = zip(state.objects, children(state.objects), strict=True)
        return {state.objects[child].uuid: item.uuid for item, held in pairs for child in held}


def property_steps(card, old, new, table=""):
    owner, prefix = (f"@ {table}", f"@ {table}.") if table else ("@", "@ ")
    for key in old | new:
        was, now, label = old.get(key, UNSET), new.get(key, UNSET), prefix + typed(key)
        if repr(was) == repr(now):
            continue
        is_table = isinstance(was, dict) and not table
        if is_table and isinstance(now, dict):
            yield from property_steps(card, was, now, typed(key))
        elif isinstance(was, bool) and isinstance(now, bool):
            yield "click", card, label
        elif UNSET not in (was, now) and not (is_table or isinstance(was, bool)):
            yield "type", card, label, typed(now)
        else:
            if was is not UNSET:
                yield "click", card, f"Remove {label}"
            if now is not UNSET:
                kind = "an entry" if table else "a property"
                yield "add", card, f"Add {kind} to {owner}", typed(key), typed(now)


def steps(row, task):
    """A verb, the uuid of a card, a control's label and what to enter. `@` is the card's name."""
    given, truth = row.acted if task == "tick" else row.before, truth_of(row, task)
    old, true = ({item.uuid: item for item in state.objects} for state in (given, truth))
    free = max([given.next_uuid, *(uuid + 1 for uuid in old)])
    made = sorted(true.keys() - old.keys())
    card = {uuid: str(uuid) for uuid in old} | {u: str(free + n) for n, u in enumerate(made)}
    was_in, now_in = holders(given), holders(truth)
    yield from [("click", None, "New object")] * len(made)
    if by_hand := None in (was_in, now_in):
        yield from [("click", None, "Edit “contains” by hand")] * (was_in is not None)
    else:
        moved = [uuid for uuid in true if was_in.get(uuid) != now_in.get(uuid)]
        if len(moved) > 1:  # Nothing can go into what it still holds.
            yield from (("choose", card[uuid], "@ is in", None) for uuid in moved)
        yield from (("choose", card[u], "@ is in", card.get(now_in.get(u))) for u in moved)
    for uuid in old.keys() - true.keys():
        if by_hand or was_in.get(uuid) in (None, *true):
            yield "click", card[uuid], "Remove @"
    for uuid, item in true.items():
        was = old[uuid].properties if uuid in old else {"isContainer": False, "isMoveable": True}
        yield from property_steps(card[uuid], was, item.properties)
        if by_hand:
            yield "type", card[uuid], "@ contains", typed(item.contains)
    if task == "full":
        before, after = to_builtins(given.progress), to_builtins(truth.progress)
        for verb, _, label, *text in property_steps(None, before, after):
            yield verb, None, label.replace("@", "progress"), *text
    for uuid, item in true.items():
        for part in ("name", "type"):
            if getattr(item, part) != getattr(old.get(uuid), part, None):
                label = f"{part.title()} of uuid {card[uuid]}"
                yield "type", card[uuid], label, typed(getattr(item, part))
        if card[uuid] != str(uuid):
            yield "type", card[uuid], f"Number of uuid {card[uuid]}", str(uuid)


def by_events(page, row, task, number):
    """Answers by events raised inside the page, which is fast."""
    page.evaluate(_BY_EVENTS, [list(map(list, steps(row, task))), f"Question {number} of"])


def by_hand(page, row, task, number):
    """Answers with real clicks and keys."""
    expect(page.locator("#count")).to_contain_text(f"Question {number} of")
    for verb, uuid, label, *texts in steps(row, task):
        node = page.evaluate_handle(_FIND, [uuid, label]).as_element()
        if verb == "choose":
            node.select_option(page.evaluate(_OPTION, texts[0]))
            continue
        node.click()
        for position, text in enumerate(texts):
            page.keyboard.press("Tab" if position else "ControlOrMeta+a")
            page.keyboard.type(text)
    page.click("#submit")


def wrong_answers(page, folder, data, task, *flags, enter=by_events):
    """Enters the truth for every row of some data. Gives the count, and the rows judged wrong."""
    rows = load_rows(data, task=task)
    page.add_init_script(NO_PAUSE)
    with sitting(folder, data, "--task", task, "--limit", str(len(rows)), *flags) as (process, url):
        page.goto(url)
        for number, row in enumerate(rows, 1):
            enter(page, row, task, number)
        assert process.wait(60) == 0
    records = list(StoredRun(Path(folder, "ada")).records())
    assert len(records) == len(rows)
    return len(rows), [(r.game, r.state_id, r.errors) for r in records if not r.strict]


if __name__ == "__main__":
    with chromium() as browser:
        for task in sys.argv[2:] or ("action", "tick", "full"):
            with tempfile.TemporaryDirectory() as folder, browser.new_page() as page:
                data = str(path.resolve()) if (path := Path(sys.argv[1])).exists() else sys.argv[1]
                total, wrong = wrong_answers(page, folder, data, task)
            print(f"{task}: {total - len(wrong)} of {total} right", *wrong, sep="\n", flush=True)
