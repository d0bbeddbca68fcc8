// Draws a question and sends its answer. Text from the data only ever goes into text nodes.
import * as edit from "./draft.js";

const INSTRUCTIONS = {
  action: "Edit the objects to how they are just after this action. Leave out whatever the tick would do.",
  tick: "The action has already taken effect. Edit the objects to how they are after one tick.",
  full: "Edit the objects and the progress to how they are after this action, one tick and the scoring.",
};
// An answer is final, so an untouched question takes none until a late second click has passed.
const PAUSE_MS = 2000;
const DRAFT = "nextstate draft ";
const $ = (id) => document.getElementById(id);
let question, draft, sending, pause;

/** A browser may refuse storage, or run out of it. The test works without. */
function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function make(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

/** A button whose edit changes the layout. It may return the id of what to focus next. */
function button(id, label, ariaLabel, act) {
  return make("button", { id, ariaLabel, title: ariaLabel, onclick: () => draw(act() || id) }, label);
}

function box(id, value, ariaLabel, keep, placeholder = "") {
  const input = make("input", { id, value, ariaLabel, placeholder, spellcheck: false, autocomplete: "off" });
  const fit = () => (input.style.width = `${Math.max(input.value.length || placeholder.length, 2) + 2.5}ch`);
  input.oninput = () => (keep(input.value), fit(), refresh());
  fit();
  return input;
}

/** A chip for each property or entry in `list`, and a button that adds one. */
function chips(list, id, owner, table) {
  const all = list.map((field, position) =>
    chip(field, `${id}-${position}`, table ? `${owner}.` : `${owner} `, () => {
      if (field.was !== null) return void (field.removed = !field.removed);
      list.splice(position, 1);
      return `${id}-add`;
    }),
  );
  const add = () => `${id}-${list.push({ key: "", text: "", was: null }) - 1}-key`;
  return [...all, button(`${id}-add`, "+", `Add ${table ? "an entry" : "a property"} to ${owner}`, add)];
}

function chip(field, id, prefix, remove) {
  const node = make("span", { className: field.entries ? "chip table" : "chip" });
  const label = prefix + (field.key || "value");
  const mark = () => {
    node.classList.toggle("edited", Boolean(edit.edited(field)));
    node.classList.toggle("removed", Boolean(field.removed));
    node.classList.toggle("broken", edit.read(field.text) === undefined);
  };
  const setText = (text) => ((field.text = text), mark());
  node.append(field.was === null
    ? box(`${id}-key`, field.key, `${prefix}property name`, (text) => (field.key = text.trim()), "name")
    : make("label", { htmlFor: id }, field.key));
  if (field.was === null && prefix.endsWith(".")) node.firstChild.setAttribute("list", "names");
  if (field.entries) {
    if (!field.removed) node.append(...chips(field.entries, id, label, true));
  } else if (["true", "false"].includes(field.was ?? field.text)) {
    const onclick = () => (setText(String(field.text !== "true")), draw(id));
    const role = { role: "switch", ariaLabel: label, ariaChecked: field.text };
    node.append(make("button", { id, className: "switch", disabled: field.removed, onclick, ...role }, field.text));
  } else {
    node.append(Object.assign(box(id, field.text, label, setText, "value"), { disabled: field.removed }));
    if (typeof edit.read(field.text) !== "number") node.lastChild.setAttribute("list", "names");
  }
  if (remove) {
    const word = field.removed ? "Restore" : "Remove";
    node.append(button(`${id}-drop`, field.removed ? "↺" : "×", `${word} ${label}`, remove));
    node.lastChild.className = "drop";
  }
  mark();
  return node;
}

function holderChoice(thing, id) {
  const places = draft.things.filter((other) => !edit.within(draft, other, thing));
  const select = make("select", { id, ariaLabel: `${thing.name} is in` }, new Option("nothing", ""));
  select.append(...places.map((other) => new Option(other.name, other.id)));
  select.value = thing.holder ?? "";
  select.classList.toggle("edited", Boolean(thing.was) && thing.holder !== thing.was.holder);
  select.onchange = () => ((thing.holder = select.value === "" ? null : Number(select.value)), draw(id));
  return make("label", { className: "quiet" }, "in ", select);
}

function card(thing) {
  const id = `thing${thing.id}`;
  const gone = edit.gone(draft, thing);
  const part = (key, label) => Object.assign(
    box(`${id}-${key}`, thing[key], `${label} of uuid ${thing.uuid}`, (text) => (thing[key] = text.trim()), key),
    { className: key, disabled: gone },
  );
  const name = part("name", "Name");
  name.addEventListener("input", () => {
    for (const option of $("objects").querySelectorAll(`option[value="${thing.id}"]`)) option.text = thing.name;
  });
  const uuid = !thing.was && make("label", { className: "quiet" }, "uuid ", part("uuid", "Number"));
  const tools = make("span", { className: "tools" },
    !gone && draft.tree && holderChoice(thing, `${id}-holder`),
    !gone && button(`${id}-copy`, "Copy", `Copy ${thing.name}`, () => `thing${edit.create(draft, thing).id}-name`),
    (!gone || thing.removed) &&
      button(`${id}-remove`, gone ? "Restore" : "Remove", `${gone ? "Restore" : "Remove"} ${thing.name}`, () => {
        if (thing.was) return void (thing.removed = !thing.removed);
        edit.discard(draft, thing);
        return "create";
      }),
  );
  const held = thing.names && chip(thing.names, `${id}-contains`, `${thing.name} `);
  const own = make("div", { className: `card${gone ? " gone" : thing.was ? "" : " new"}` },
    make("div", { className: "head" }, name, part("type", "Type"), uuid, tools),
    !gone && make("div", { className: "chips" }, ...chips(thing.fields, id, thing.name), held),
  );
  const inner = edit.contents(draft, thing.id).map(card);
  return make("div", {}, own, inner.length && make("div", { className: "inside" }, ...inner));
}

function draw(focus) {
  $("objects").replaceChildren(...edit.contents(draft, null).map(card));
  $("progress").replaceChildren(...draft.progress.map((f) => chip(f, `progress-${f.key}`, "progress ")));
  $("uuid").textContent = edit.nextUuid(draft);
  $("flatten").hidden = !draft.tree;
  refresh();
  $(focus)?.focus();
}

function refresh() {
  const changes = edit.changes(draft);
  const fault = edit.fault(draft);
  $("names").replaceChildren(...draft.things.map((thing) => new Option(thing.name)));
  $("changes").replaceChildren(...changes.map((change) => make("li", {}, change)));
  $("error").textContent = fault;
  $("submit").textContent = changes.length ? "Submit" : "Nothing changes";
  $("submit").disabled = Boolean(fault || sending || (pause && !changes.length));
  $("reset").disabled = !changes.length && draft.tree === Boolean(question.children);
  stored((store) => store.setItem(DRAFT + draft.question, JSON.stringify(draft)));
}

function drawRules({ rules, task }) {
  const parts = [
    ["Actions", rules?.actions, task !== "tick"],
    ["Objects", rules?.objects, true],
    ["Scoring", rules?.scoring, task === "full"],
  ];
  const sections = parts.filter(([, text]) => text).map(([title, text, open]) =>
    make("details", { open }, make("summary", {}, title), ...text.split("\n").map((line) => make("p", {}, line))));
  $("rules").replaceChildren(...(rules ? sections : ["This test is taken without rules."]));
}

function present(page) {
  const asking = page.status === "asking";
  // A question's id is random, and is never used for another question or in another sitting.
  const kept = stored((store) => {
    for (const key of Object.keys(store)) if (key.startsWith(DRAFT) && key !== DRAFT + page.question) store.removeItem(key);
    return JSON.parse(store.getItem(DRAFT + page.question));
  });
  clearTimeout(pause);
  $("test").hidden = $("stop").hidden = !asking;
  $("notice").hidden = asking;
  Object.assign($("bar"), { max: page.total, value: page.answered });
  $("count").textContent = asking ? `Question ${page.answered + 1} of ${page.total}` : page.name;
  if (!asking) {
    const done = page.status === "done";
    $("notice-title").textContent = done ? "All done. Thank you!" : "Stopped for now";
    $("notice-text").textContent = `Answers saved: ${page.answered} of ${page.total}. ` +
      (done ? "Your result is in the terminal." : "Run the same command to go on.");
    return $("notice-title").focus();
  }
  if (page.game !== question?.game) drawRules(page);
  question = page;
  draft = kept ?? edit.begin(page);
  pause = setTimeout(() => ((pause = null), refresh()), PAUSE_MS);
  $("game").textContent = page.game;
  $("goal").textContent = page.goal;
  $("action").textContent = page.task === "tick" ? "Time passes" : `> ${page.action}`;
  $("instruction").textContent = `${INSTRUCTIONS[page.task]} It may be that nothing changes.`;
  $("progress").hidden = page.task !== "full";
  draw("action");
  for (const pane of [window, $("aside")]) pane.scrollTo(0, 0);
}

async function request(name, body) {
  const focused = document.activeElement;
  sending = $("submit").disabled = true;
  let reply;
  try {
    reply = await (await fetch(name, body && { method: "POST", body: JSON.stringify(body) })).json();
  } catch {
    reply = { error: "nextstate has stopped. Earlier answers are saved; run the same command to go on." };
  }
  sending = false;
  if (!reply.error) return present(reply);
  clearTimeout(pause); // Its end would wipe the message.
  pause = null;
  if (draft) refresh();
  focused?.focus();
  $(draft ? "error" : "notice-text").textContent = reply.error;
}

$("create").onclick = () => draw(`thing${edit.create(draft).id}-name`);
$("flatten").onclick = () => (edit.flatten(draft), draw("create"));
$("reset").onclick = () => ((draft = edit.begin(question)), draw("action"));
$("submit").onclick = (click) => click.detail < 2 && request("answer", edit.answer(draft));
onkeydown = (key) => {
  if (key.key !== "Enter" || !(key.ctrlKey || key.metaKey) || $("test").hidden) return;
  key.preventDefault();
  if (!key.repeat) $("submit").click();
};
$("stop").onclick = () => request("stop", {});
history.scrollRestoration = "manual";
request("question");
