// The breakdowns of one condition, and the browser of answers.
const FILTERS = ["condition", "game", "verb", "key", "fate", "reply", "open", "dynamic", "verdict", "q", "states", "row"];
const NO_FILTERS = Object.fromEntries([...FILTERS, "page"].map((name) => [name, null]));

function showBreakdown(view) {
  const menu = byId("shown");
  const place = placeOf(view.get("condition") || view.get("shown"), [...menu.options].map(({ value }) => value));
  menu.selectedIndex = Math.max(0, place);
  if (byId("breakdown").dataset.shown === menu.value) return;
  byId("breakdown").dataset.shown = menu.value;
  const template = byId(`breakdown-${menu.selectedIndex}`);
  const content = template.content.cloneNode(true);
  const figure = template.dataset.figure;
  if (figure) content.firstElementChild.after(byId(figure).content.cloneNode(true));
  byId("breakdown").replaceChildren(content);
}

const strictlyRight = ({ columns, outcomes }, i) => outcomes[columns.outcome[i]] === "right";
const isRight = (index, i) => index.columns.right[i] === 1;

function matching(index, wanted) {
  const { columns, outcomes, fates } = index;
  const among = (names) => (name) => names.indexOf(name);
  const numbers = { condition: among(index.conditions), dynamic: Number, open: Number, reply: among(index.classes), game: among(index.games), verb: among(index.verbs) };
  const tests = Object.entries(numbers)
    .filter(([name]) => wanted[name])
    .map(([name, number]) => [columns[name], number(wanted[name])])
    .map(([column, value]) => (i) => column[i] === value);
  if (wanted.key || wanted.fate) {
    const key = index.keys.indexOf(wanted.key);
    const groups = (fate) => ({ "": true, due: fate !== "undue", missed: fate !== "undue" && fate !== "right", error: fate !== "right" });
    const fits = fates.map((fate) => fate === wanted.fate || groups(fate)[wanted.fate] === true);
    tests.push((i) => columns.keys[i].some((code) => fits[code % fates.length] && (!wanted.key || Math.floor(code / fates.length) === key)));
  }
  const verdicts = new Map([
    ["right", (i) => isRight(index, i)],
    ["wrong", (i) => !isRight(index, i)],
    ["mistaken", (i) => outcomes[columns.outcome[i]] === "wrong"],
    ["disagree", (i) => columns.paper[i] !== null && strictlyRight(index, i) !== (columns.paper[i] === 1)],
  ]);
  if (wanted.verdict) tests.push(verdicts.get(wanted.verdict) ?? ((i) => outcomes[columns.outcome[i]] === wanted.verdict));
  return [...columns.game.keys()].filter((i) => tests.every((test) => test(i)));
}

// Of some answers, those with a row's id or with some text. Only this unpacks them all.
async function searched(index, found, { q, states, row, game }) {
  const words = q.trim().split(/\s+/).map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  if (!words[0] && !row) return found;
  const sought = new RegExp(words.join("\\s+"), "i");
  const holds = (text) => typeof text === "string" && sought.test(text);
  const given = words[0] && states && (await data("states"));
  const lines = given && given.lines.map(holds);
  const kept = [];
  for (const i of found) {
    const [state, id, action, changes, , reason, response, step] = (await chunkOf(index, i))[i % index.chunk];
    const world = step?.world ?? index.games[index.columns.game[i]];
    if (row && (row !== id || (game && game !== world))) continue;
    const worded = changes.flatMap(([name, key, , truth, predicted]) => [name, key, truth, predicted]);
    const pieces = step?.replies?.pieces?.map((own) => (own || []).map(([text]) => text).join("")) ?? [];
    const excerpts = [...worded, ...pieces, ...(step?.paths ?? []), step?.replies?.true, step?.replies?.said].map((text) => text?.replace(/[⟦⟧]/g, ""));
    const texts = [world, `row ${id}`, action, reason, response, step?.episode, ...excerpts];
    if (texts.some(holds) || (given && given.states[state].some((line) => lines[line]))) kept.push(i);
  }
  return kept;
}

function startAnswers() {
  const form = document.querySelector("#answers form");
  const fields = form.elements;
  const ready = data("index").then((index) => {
    for (const [name, values] of Object.entries({ game: index.games, verb: index.verbs, key: index.keys })) {
      for (const value of values.toSorted((a, b) => a.localeCompare(b))) fields[name].append(new Option(value, value));
    }
    return index;
  });
  // The box may be ahead of the address, so it is set only when something else changes that.
  let typing, sent = "";

  async function find(view) {
    const wanted = Object.fromEntries(FILTERS.map((name) => [name, view.get(name) ?? ""]));
    if (wanted.q !== sent) clearTimeout(typing), (fields.q.value = sent = wanted.q);
    const index = await ready;
    const named = view.get("condition") ?? byId("shown").value;
    wanted.condition = index.conditions[placeOf(named, index.conditions)] ?? named;
    // The mistakes are what a reader came for, so they are shown first if there are any.
    const first = { condition: wanted.condition, verdict: "wrong" };
    if (!view.has("verdict") && matching(index, first).length) wanted.verdict = "wrong";
    choose(fields.condition, wanted.condition, `${named} (not in this report)`);
    for (const name of ["game", "verb", "key", "fate", "reply", "open", "dynamic", "verdict"]) choose(fields[name], wanted[name]);
    fields.states.checked = Boolean(wanted.states);
    byId("one-row").hidden = !wanted.row;
    byId("one-row").lastElementChild.href = link("answers", { row: null, game: null });
    for (const note of document.querySelectorAll("[data-left-out]")) note.hidden = !["", note.dataset.leftOut].includes(wanted.condition);
    // A row's world may be one that the index pools with others.
    const pooled = wanted.row && !index.games.includes(wanted.game);
    return searched(index, matching(index, pooled ? { ...wanted, game: "" } : wanted), wanted);
  }

  function none(view) {
    if (fields.condition.querySelector(".unknown")) return "This link is to a run that is not in this report.";
    return view.has("row") ? "This page does not hold that row." : "No answer matches.";
  }

  // What was chosen for one simulator seldom means anything for another.
  function change(section, condition) {
    clearTimeout(typing);
    fields.q.value = sent = "";
    go(section, { ...NO_FILTERS, shown: null, condition });
  }

  function filter({ target }) {
    if (target === fields.condition && target.value) return change("answers", target.value);
    clearTimeout(typing);
    sent = fields.q.value;
    const chosen = Object.fromEntries(FILTERS.map((name) => [name, fields[name].value || null]));
    const always = { condition: fields.condition.value, verdict: fields.verdict.value };
    const others = { shown: always.condition ? null : byId("shown").value, states: fields.states.checked ? 1 : null, page: null, row: null };
    // A search is one step for the Back button, however many keys it took.
    go("answers", { ...chosen, ...always, ...others }, target === fields.q && addressed().has("q"));
  }

  fields.q.addEventListener("input", (event) => (clearTimeout(typing), (typing = setTimeout(filter, 250, event))));
  form.addEventListener("change", (event) => (event.target !== fields.q || fields.q.value !== sent) && filter(event));
  form.addEventListener("submit", (event) => event.preventDefault());
  byId("shown").addEventListener("change", ({ target }) => change("failures", target.value));
  watch(["shown", "condition"], showBreakdown);
  pagedList(byId("answers"), ["page", ...FILTERS], find, (i) => answerCard(i), none);
}
