// The breakdowns of one condition, and the browser of answers.
const PAGE = 10;
const OUTCOME_WORDS = { cut_off: "cut off", too_long: "prompt too long" };
const FATE_WORDS = { right: "right", wrong: "wrong value", unaltered: "left unaltered", undue: "not due" };

function showBreakdown() {
  const template = byId(`breakdown-${byId("shown").value}`);
  const content = template.content.cloneNode(true);
  const figure = template.dataset.figure;
  if (figure) content.prepend(byId(figure).content.cloneNode(true));
  byId("breakdown").replaceChildren(content);
}

function matching(index, filters) {
  const { columns, outcomes } = index;
  const chosen = (name) => (filters[name].value === "" ? null : Number(filters[name].value));
  const tests = ["condition", "game", "verb", "dynamic"]
    .map((name) => [columns[name], chosen(name)])
    .filter(([, value]) => value !== null)
    .map(([column, value]) => (i) => column[i] === value);
  const key = chosen("key");
  if (key !== null) tests.push((i) => columns.keys[i].some((code) => code >> 1 === key));
  const strict = (i) => outcomes[columns.outcome[i]] === "right";
  const paper = (i) => columns.paper[i] === 1;
  const right = document.body.dataset.verdict === "strict" ? strict : paper;
  const verdicts = {
    right,
    wrong: (i) => !right(i),
    key: (i) => columns.keys[i].some((code) => code & 1 && (key === null || code >> 1 === key)),
    disagree: (i) => strict(i) !== paper(i),
  };
  const verdict = filters.verdict.value;
  if (verdict) tests.push(verdicts[verdict] ?? ((i) => outcomes[columns.outcome[i]] === verdict));
  return [...columns.game.keys()].filter((i) => tests.every((test) => test(i)));
}

function changeTable(changes, more) {
  const line = ([name, key, fate, truth, predicted]) =>
    make("tr", `is-${fate}`,
      make("th", "", name && make("span", "object", name), " ", make("code", "", key)),
      make("td", "true", truth),
      make("td", "predicted", predicted, FATE_WORDS[fate] && make("em", "", FATE_WORDS[fate])));
  const titles = ["", "True change", "Predicted change"].map((title) => make("th", "", title));
  return make("table", "changes",
    more > 0 && make("caption", "", `and ${counted(more)} more`),
    make("thead", "", make("tr", "", ...titles)),
    make("tbody", "", ...changes.map(line)));
}

async function answerCard(index, i, filters) {
  const { columns } = index;
  const chunk = await data(`answers-${Math.floor(i / index.chunk)}`);
  const [id, action, changes, more, reason, response, state] = chunk[i % index.chunk];
  const outcome = index.outcomes[columns.outcome[i]];
  const condition = filters.condition.querySelector(`[value="${columns.condition[i]}"]`);
  const badge = (right, text) => make("span", `badge ${right ? "good" : "bad"}`, text);
  const facts = [index.games[columns.game[i]], `row ${id}`, columns.dynamic[i] ? "dynamic" : "static"];
  if (!filters.condition.value) facts.push(condition.textContent);
  const given = async () => {
    const { lines, states } = await data("states");
    return states[state].map((line) => lines[line]).join("\n");
  };
  return make("article", "card answer",
    make("header", "",
      make("h3", "", condition.dataset.task === "tick" && make("small", "", "the tick after "), action),
      badge(outcome === "right", `strict: ${OUTCOME_WORDS[outcome] ?? outcome}`),
      badge(columns.paper[i], `paper: ${columns.paper[i] ? "right" : "wrong"}`)),
    make("p", "caption", facts.join(" · ")),
    reason && make("p", "reason", `No prediction: ${reason}.`),
    changes.length
      ? changeTable(changes, more)
      : make("p", "quiet", reason ? "Nothing should change." : "Nothing should change, and nothing was changed."),
    fold("Raw answer", () => response || "(empty)"),
    fold("The state given", given));
}

async function startAnswers() {
  showBreakdown();
  const index = await data("index");
  const form = document.querySelector("#answers form");
  const filters = form.elements;
  const names = { game: index.games, verb: index.verbs, key: index.keys };
  for (const [filter, values] of Object.entries(names)) {
    const options = values.map((name, number) => new Option(name, number));
    for (const option of options.sort((a, b) => a.text.localeCompare(b.text))) filters[filter].append(option);
  }
  let found, first, latest = 0;

  async function show(start) {
    const turn = ++latest;
    first = start;
    byId("list").ariaBusy = "true";
    byId("previous").disabled = first === 0;
    byId("next").disabled = first + PAGE >= found.length;
    const shown = found.slice(first, first + PAGE);
    const cards = await Promise.all(shown.map((i) => answerCard(index, i, filters)));
    if (turn !== latest) return;
    byId("list").replaceChildren(...cards);
    byId("count").value = found.length
      ? `${counted(first + 1)}–${counted(first + cards.length)} of ${counted(found.length)}`
      : "No answer matches.";
    byId("list").ariaBusy = "false";
  }

  function filter() {
    found = matching(index, filters);
    show(0);
  }

  form.addEventListener("change", filter);
  byId("previous").addEventListener("click", () => show(first - PAGE));
  byId("next").addEventListener("click", () => show(first + PAGE));
  byId("shown").addEventListener("change", () => {
    showBreakdown();
    filters.condition.value = byId("shown").value;
    filter();
  });
  byId("breakdown").addEventListener("click", ({ target }) => {
    const link = target.closest("a")?.dataset;
    if (!link) return;
    const name = Object.keys(names).find((key) => key in link);
    form.reset();
    filters.condition.value = link.condition ?? byId("shown").value;
    filters[name].value = names[name].indexOf(link[name]);
    filters.verdict.value = name === "key" ? "key" : "wrong";
    filter();
  });
  // The mistakes are what a reader came for, so they are shown first if there are any.
  filters.verdict.value = "wrong";
  if (!matching(index, filters).length) filters.verdict.value = "";
  filter();
}

if (byId("answers")) startAnswers();
