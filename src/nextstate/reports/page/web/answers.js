// The breakdowns of one condition, and the browser of answers.
const FILTERS = ["condition", "game", "verb", "key", "fate", "dynamic", "verdict", "q", "states", "row"];

function showBreakdown(view) {
  const menu = byId("shown");
  menu.value = view.get("shown") ?? view.get("condition");
  menu.selectedIndex = Math.max(0, menu.selectedIndex);
  if (byId("breakdown").dataset.shown === menu.value) return;
  const template = byId(`breakdown-${(byId("breakdown").dataset.shown = menu.value)}`);
  const content = template.content.cloneNode(true);
  const figure = template.dataset.figure;
  if (figure) content.firstElementChild.after(byId(figure).content.cloneNode(true));
  byId("breakdown").replaceChildren(content);
}

const strictlyRight = ({ columns, outcomes }, i) => outcomes[columns.outcome[i]] === "right";
const isRight = (index, i) => (document.body.dataset.verdict === "strict" ? strictlyRight(index, i) : index.columns.paper[i] === 1);

function matching(index, wanted) {
  const { columns, outcomes, fates } = index;
  const numbers = { condition: Number, dynamic: Number, game: (name) => index.games.indexOf(name), verb: (name) => index.verbs.indexOf(name) };
  const tests = Object.entries(numbers)
    .filter(([name]) => wanted[name])
    .map(([name, number]) => [columns[name], number(wanted[name])])
    .map(([column, value]) => (i) => column[i] === value);
  if (wanted.key || wanted.fate) {
    const key = index.keys.indexOf(wanted.key);
    const fits = fates.map((fate) => ({ "": true, due: fate !== "undue", missed: fate !== "right" })[wanted.fate] ?? fate === wanted.fate);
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
async function searched(index, found, { q, states, row }) {
  if (!q && !row) return found;
  const sought = q.toLowerCase();
  const holds = (text) => typeof text === "string" && text.toLowerCase().includes(sought);
  const given = q && states && (await data("states"));
  const lines = given && given.lines.map(holds);
  const kept = [];
  for (const i of found) {
    const [state, id, action, changes, , reason, response, step] = (await chunkOf(index, i))[i % index.chunk];
    const texts = [step?.world ?? index.games[index.columns.game[i]], `row ${id}`, action, reason, response, step?.episode, step?.replies];
    const named = changes.map(([name, key, , truth, predicted]) => [name, key, truth, predicted]);
    if (row && row !== id) continue;
    if ([texts, named].flat(2).some(holds) || (given && given.states[state].some((line) => lines[line]))) kept.push(i);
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

  async function find(view) {
    const index = await ready;
    const wanted = Object.fromEntries(FILTERS.map((name) => [name, view.get(name) ?? ""]));
    wanted.condition = view.get("condition") ?? byId("shown").value;
    // The mistakes are what a reader came for, so they are shown first if there are any.
    const first = { condition: wanted.condition, verdict: "wrong" };
    if (!view.has("verdict") && matching(index, first).length) wanted.verdict = "wrong";
    for (const name of FILTERS) {
      if (fields[name].options) choose(fields[name], wanted[name]);
      else if (name === "states") fields.states.checked = Boolean(wanted.states);
      else if (fields[name].value !== wanted[name]) fields[name].value = wanted[name];
    }
    byId("one-row").hidden = !wanted.row;
    byId("one-row").lastElementChild.href = link("answers", { row: null });
    for (const note of document.querySelectorAll("[data-left-out]")) note.hidden = !["", note.dataset.leftOut].includes(wanted.condition);
    return searched(index, matching(index, wanted), wanted);
  }

  function filter({ target }) {
    const chosen = { ...Object.fromEntries(FILTERS.map((name) => [name, fields[name].value || null])), page: null, row: null };
    const always = { condition: fields.condition.value, verdict: fields.verdict.value, shown: byId("shown").value };
    const to = link("answers", { ...chosen, ...always, states: fields.states.checked ? 1 : null });
    // A search is one step for the Back button, however many keys it took.
    if (target === fields.q && addressed().has("q")) location.replace(to);
    else location.hash = to;
  }

  let typing;
  fields.q.addEventListener("input", (event) => (clearTimeout(typing), (typing = setTimeout(filter, 250, event))));
  form.addEventListener("change", (event) => event.target !== fields.q && filter(event));
  form.addEventListener("submit", (event) => event.preventDefault());
  byId("shown").addEventListener("change", ({ target }) => go("failures", { shown: target.value, condition: target.value, page: null, row: null }));
  watch(["shown", "condition"], showBreakdown);
  pagedList(byId("answers"), ["page", ...FILTERS], find, (i) => answerCard(i), "No answer matches.");
}
