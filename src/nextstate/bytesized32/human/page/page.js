// Draws a question and sends its answer. Text from the data only ever goes into text nodes.
import * as edit from "./draft.js";

const INSTRUCTIONS = {
  action: "Edit the objects to how they are just after this action. Leave out whatever the tick would do.",
  tick: "The action has already taken effect. Edit the objects to how they are after one tick.",
  full: "Edit the objects and the progress to how they are after this action, one tick and the scoring.",
};
// An answer is final, so an untouched question takes none until a late second click has passed.
const PAUSE_MS = 2000;
// Letters this close together are one name, as in the browser's own lists.
const TYPING_MS = 1000;
const DRAFT = "nextstate draft ";
const $ = (id) => document.getElementById(id);
let question, draft, sending, pause;
let typed = {};
let placeInObjects = 0;
// The draft that the run folder has, as JSON, and the request that is putting one there.
let saved, saving = Promise.resolve();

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
  const input = make("input", { id, value, ariaLabel, placeholder, spellcheck: false });
  for (const name of ["autocomplete", "autocapitalize", "autocorrect"]) input.setAttribute(name, "off");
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
    node.classList.toggle("broken", Boolean(edit.flaw(field)));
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

/** The option that the letters typed so far begin. A letter on its own, or repeated, goes to its next one. */
function typedOption(select, { key, timeStamp }) {
  const options = [...select.options];
  const starting = (text, list) => list.find((option) => option.text.toLowerCase().startsWith(text));
  const letter = key.toLowerCase();
  const longer = typed.id === select.id && typed.text + letter;
  const goesOn = longer && (starting(longer, options) || (timeStamp - typed.timeStamp < TYPING_MS && typed.text !== letter));
  typed = { id: select.id, text: goesOn ? longer : letter, timeStamp };
  return starting(typed.text, [...options.slice(select.selectedIndex + (goesOn ? 0 : 1)), ...options]);
}

function holderChoice(thing, id) {
  const places = draft.things.filter((other) => !edit.within(draft, other, thing) && !edit.gone(draft, other));
  const select = make("select", { id, ariaLabel: `${thing.name} is in` }, new Option("nothing", ""));
  select.append(...places.map((other) => new Option(other.name, other.id)));
  select.value = thing.holder ?? "";
  select.classList.toggle("edited", Boolean(thing.was) && thing.holder !== thing.was.holder);
  select.onchange = () => ((thing.holder = select.value === "" ? null : Number(select.value)), draw(id));
  select.onpointerdown = () => (typed = {});
  // Each choice moves the card, and the browser would forget what was typed in its old list.
  select.onkeydown = (event) => {
    if (event.key === "Shift" || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key.length > 1) return void (typed = {});
    if (event.key === " " && typed.id !== id) return;
    event.preventDefault();
    const option = typedOption(select, event);
    if (!option) return;
    option.selected = true;
    select.onchange();
  };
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
        if (thing.removed) return void (thing.removed = false);
        if (thing.was) return edit.remove(draft, thing);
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
  saving = saving.then(save);
}

/** The browser's own copy is of no use to the next sitting, which has another address. */
async function save() {
  const body = JSON.stringify(draft);
  if (body === saved) return;
  const reply = await fetch("draft", { method: "POST", body }).catch(() => null);
  if (reply?.ok) saved = body;
}

function unsentNote() {
  if (!draft || !edit.changes(draft).length) return "";
  return `Your edits to the open question ${saved === JSON.stringify(draft) ? "are kept" : "could not be kept"}. `;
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
      (done ? "Your result is in the terminal." : `${unsentNote()}Run the same command to go on.`);
    return $("notice-title").focus();
  }
  if (page.game !== question?.game) drawRules(page);
  question = page;
  const start = page.draft ? { ...page.draft, question: page.question } : edit.begin(page);
  [draft, saved, typed] = [kept ?? start, JSON.stringify(start), {}];
  pause = setTimeout(() => ((pause = null), refresh()), PAUSE_MS);
  $("game").textContent = page.game;
  $("goal").textContent = page.goal;
  $("action").textContent = page.task === "tick" ? "Time passes" : `> ${page.action}`;
  $("instruction").textContent = `${INSTRUCTIONS[page.task]} It may be that nothing changes.`;
  $("progress").hidden = page.task !== "full";
  draw("action");
  placeInObjects = 0;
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
$("stop").onclick = () => saving.then(() => request("stop", {}));
$("to-rules").onclick = (click) => {
  click.preventDefault();
  if ($("aside").getBoundingClientRect().top > innerHeight / 2) placeInObjects = scrollY;
  $("aside").scrollIntoView();
  $("to-objects").focus({ preventScroll: true });
};
$("to-objects").onclick = (click) => {
  click.preventDefault();
  scrollTo(0, placeInObjects);
  $("action").focus({ preventScroll: true });
};
history.scrollRestoration = "manual";
request("question");
