// Draws a question and sends its answer. Text from the data only ever goes into text nodes.
import * as edit from "./draft.js";

const INSTRUCTIONS = {
  action: "Edit the objects to how they are just after this action. Leave out whatever the tick would do.",
  tick: "The action has already taken effect. Edit the objects to how they are after one tick.",
  full: "Edit the objects and the progress to how they are after this action, one tick and the scoring.",
};
const $ = (id) => document.getElementById(id);
let question, draft;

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
  const fit = () => (input.style.width = `${Math.max(input.value.length || placeholder.length, 2) + 2}ch`);
  input.oninput = () => (keep(input.value), fit(), refresh());
  fit();
  return input;
}

function chip(field, id, owner, remove) {
  const node = make("span", { className: "chip" });
  const label = `${owner} ${edit.title(field) || "value"}`;
  const mark = () => {
    node.classList.toggle("edited", Boolean(edit.edited(field)));
    node.classList.toggle("removed", Boolean(field.removed));
    node.classList.toggle("broken", edit.read(field.text) === undefined);
  };
  const setText = (text) => ((field.text = text), mark());
  let control;
  if (["true", "false"].includes(field.was ?? field.text)) {
    control = make("button", { id, className: "switch", role: "switch", ariaLabel: label }, field.text);
    control.ariaChecked = field.text;
    control.onclick = () => (setText(String(field.text !== "true")), draw(id));
  } else {
    control = box(id, field.text, label, setText, "value");
    if (typeof edit.read(field.text) !== "number") control.setAttribute("list", "names");
  }
  const key = field.was === null && field.entry === undefined
    ? box(`${id}-key`, field.key, `${owner} property name`, (text) => (field.key = text.trim()), "property")
    : make("label", { htmlFor: id }, edit.title(field));
  node.append(key, control);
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
  select.append(...places.map((other) => new Option(other.name, other.uuid)));
  select.value = thing.holder ?? "";
  select.classList.toggle("edited", Boolean(thing.was) && thing.holder !== thing.was.holder);
  select.onchange = () => ((thing.holder = select.value === "" ? null : Number(select.value)), draw(id));
  return make("label", { className: "quiet" }, "in ", select);
}

function card(thing) {
  const id = `thing${thing.uuid}`;
  const gone = edit.gone(draft, thing);
  const name = box(`${id}-name`, thing.name, `Name of uuid ${thing.uuid}`, (text) => (thing.name = text.trim()));
  name.className = "name";
  const type = thing.was
    ? make("span", { className: "quiet" }, thing.type)
    : box(`${id}-type`, thing.type, `Type of uuid ${thing.uuid}`, (text) => (thing.type = text.trim()), "type");
  const tools = make("span", { className: "tools" },
    !gone && !thing.names && holderChoice(thing, `${id}-holder`),
    !gone && button(`${id}-copy`, "Copy", `Copy ${thing.name}`, () => `thing${edit.create(draft, thing).uuid}-name`),
    (!gone || thing.removed) &&
      button(`${id}-remove`, gone ? "Restore" : "Remove", `${gone ? "Restore" : "Remove"} ${thing.name}`, () => {
        if (thing.was) thing.removed = !thing.removed;
        else edit.discard(draft, thing);
      }),
  );
  const chips = thing.fields.map((field, position) =>
    chip(field, `${id}-${position}`, thing.name, () => {
      if (field.was === null) thing.fields.splice(position, 1);
      else field.removed = !field.removed;
    }),
  );
  const more = button(`${id}-add`, "+", `Add a property to ${thing.name}`, () =>
    `${id}-${thing.fields.push({ key: "", text: "", was: null }) - 1}-key`);
  const held = thing.names && chip(thing.names, `${id}-contains`, thing.name);
  const own = make("div", { className: `card${gone ? " gone" : thing.was ? "" : " new"}` },
    make("div", { className: "head" }, name, type, tools),
    !gone && make("div", { className: "chips" }, ...chips, more, held),
  );
  const inner = edit.contents(draft, thing.uuid).map(card);
  return make("div", {}, own, inner.length && make("div", { className: "inside" }, ...inner));
}

function draw(focus) {
  $("objects").replaceChildren(...edit.contents(draft, null).map(card));
  $("progress").replaceChildren(...draft.progress.map((f) => chip(f, `progress-${f.key}`, "progress")));
  $("uuid").textContent = edit.nextUuid(draft);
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
  $("submit").disabled = Boolean(fault);
  $("reset").disabled = !changes.length;
  sessionStorage.setItem("draft", JSON.stringify(draft));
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
  $("test").hidden = $("stop").hidden = !asking;
  $("notice").hidden = asking;
  Object.assign($("bar"), { max: page.total, value: page.answered });
  $("count").textContent = asking ? `Question ${page.answered + 1} of ${page.total}` : page.name;
  if (!asking) {
    const done = page.status === "done";
    $("notice-title").textContent = done ? "All done. Thank you!" : "Stopped for now";
    $("notice-text").textContent = `Answers saved: ${page.answered} of ${page.total}. ` +
      (done ? "Your result is in the terminal." : "Run the same command to go on.");
    return;
  }
  if (page.game !== question?.game) drawRules(page);
  question = page;
  const kept = JSON.parse(sessionStorage.getItem("draft"));
  draft = kept?.question === page.question ? kept : edit.begin(page);
  $("game").textContent = page.game;
  $("goal").textContent = page.goal;
  $("action").textContent = page.task === "tick" ? "Time passes" : `> ${page.action}`;
  $("instruction").textContent = `${INSTRUCTIONS[page.task]} It may be that nothing changes.`;
  $("progress").hidden = page.task !== "full";
  draw();
  scrollTo(0, 0);
}

async function request(name, body) {
  $("submit").disabled = true;
  let reply;
  try {
    reply = await (await fetch(name, body && { method: "POST", body: JSON.stringify(body) })).json();
  } catch {
    reply = { error: "nextstate has stopped. Earlier answers are saved; run the same command to go on." };
  }
  if (!reply.error) return present(reply);
  if (draft) refresh();
  $(draft ? "error" : "notice-text").textContent = reply.error;
}

$("create").onclick = () => draw(`thing${edit.create(draft).uuid}-name`);
$("reset").onclick = () => ((draft = edit.begin(question)), draw());
// An answer is final, so the second half of a double click must not answer the next question.
$("submit").onclick = (click) => click.detail < 2 && request("answer", edit.answer(draft));
$("stop").onclick = () => request("stop", {});
request("question");
