// What the page shows is in its address, as #SECTION?NAME=VALUE, so that every view is a link.
const addressed = () => new URLSearchParams(location.hash.replace(/^[^?]*/, ""));
const sectionShown = () => byId(location.hash.slice(1).split("?")[0]);

// The present address with some values changed. A null takes one out.
function link(section, changes = {}) {
  const view = addressed();
  for (const [name, value] of Object.entries(changes)) value === null ? view.delete(name) : view.set(name, value);
  return `#${section}${view.size ? `?${view}` : ""}`;
}

// The address that a menu, a button or a search last asked for. The reader stays where they are.
let asked;

function go(section, changes, replace = false) {
  asked = link(section, changes);
  replace ? location.replace(asked) : (location.hash = asked);
}

// Which of some runs' names is meant. What follows the `~` counts only if the rest is ambiguous.
function placeOf(name, names) {
  const stem = (text) => text.replace(/(\.[0-9a-f]{6}(\.[^~]*)?)~.*/s, "$1");
  const alike = names.filter((other) => stem(other) === stem(name ?? ""));
  return names.indexOf(alike.length === 1 ? alike[0] : name);
}

const watchers = [];

// Calls `draw` now, and whenever the value of one of these names changes.
function watch(names, draw) {
  let seen;
  watchers.push(() => {
    const view = addressed();
    const values = JSON.stringify(names.map((name) => view.get(name)));
    if (values !== seen) return (seen = values), draw(view);
  });
}

// Keeps a menu on a value from the address, even one that it lacks, which then matches nothing.
function choose(select, value, text = value) {
  select.querySelector(".unknown")?.remove();
  if (![...select.options].some((option) => option.value === value)) {
    select.append(Object.assign(new Option(text, value), { className: "unknown" }));
  }
  select.value = value;
}

// The row or the step that the address names, if it is in the section shown.
function partShown() {
  const section = sectionShown();
  if (section?.id === "answers") return addressed().has("row") ? byId("one-row") : null;
  const viewer = section?.dataset.kind && document.querySelector(`[data-kind="${section.dataset.kind}"] .viewer.named`);
  return (addressed().has("step") && viewer?.querySelector?.(".step")) || viewer || null;
}

function arrive() {
  const part = partShown();
  (part ?? sectionShown())?.scrollIntoView();
  (part?.closest("section") ?? sectionShown())?.focus({ preventScroll: true });
}

function followAddress() {
  let clicked = false;
  const redraw = async (scroll) => {
    for (const a of document.querySelectorAll("nav a")) a.hash = link(a.hash.slice(1).split("?")[0]);
    await Promise.all(watchers.map((each) => each()));
    if (scroll()) arrive();
  };
  addEventListener("click", ({ target }) => {
    const hash = target.closest("a")?.hash;
    if (hash === location.hash) arrive();
    else clicked = Boolean(hash);
  });
  addEventListener("hashchange", ({ oldURL }) => {
    const moved = new URL(oldURL).hash.split("?")[0] !== location.hash.split("?")[0];
    const [followed, own] = [clicked, asked === location.hash];
    redraw(() => followed || (!own && (moved || partShown())));
    if (clicked) asked = undefined;
    clicked = false;
  });
  // The browser would put a reloaded page back where it was before the lists were drawn.
  if (location.hash) history.scrollRestoration = "manual";
  redraw(() => true).then(() => (history.scrollRestoration = "auto"));
}

// A list of ten at a time. `names` are those of its filters in the address, and of its page first.
function pagedList(section, names, find, card, none) {
  const PAGE = 10;
  const [list, count] = [".list", "output"].map((part) => section.querySelector(part));
  const [previous, next] = section.querySelectorAll(".pager button");
  let page, latest = 0, filters, found;
  watch(names, async (view) => {
    const turn = ++latest;
    list.ariaBusy = "true";
    const now = JSON.stringify(names.slice(1).map((name) => view.get(name)));
    if (now !== filters) (filters = now), (found = find(view));
    const items = await found;
    const last = Math.max(1, Math.ceil(items.length / PAGE));
    const shown = Math.min(last, Math.max(1, parseInt(view.get(names[0])) || 1));
    const first = PAGE * (shown - 1);
    const cards = await Promise.all(items.slice(first, first + PAGE).map(card));
    if (turn !== latest) return;
    page = shown;
    list.replaceChildren(...cards);
    previous.disabled = page === 1;
    next.disabled = page === last;
    count.value = items.length ? `${counted(first + 1)}–${counted(first + cards.length)} of ${counted(items.length)}` : none(view);
    list.ariaBusy = "false";
  });
  for (const [button, by] of [[previous, -1], [next, 1]]) {
    button.addEventListener("click", () => {
      go(section.id, { [names[0]]: page + by });
      if (list.getBoundingClientRect().top < 0) section.scrollIntoView();
    });
  }
}
