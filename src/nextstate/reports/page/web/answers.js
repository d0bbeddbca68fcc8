// The breakdowns of one condition, and the browser of answers.
const PAGE = 10;
const MOST_PAIRS = 10_000_000;
const percent = (share) => `${(share > 0 && share < 1 ? Math.min(Math.max(100 * share, 0.1), 99.9) : 100 * share).toFixed(1)}%`;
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
    disagree: (i) => columns.paper[i] !== null && strict(i) !== paper(i),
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

// For each of two lists of words, the places of those outside a longest run that both hold in order.
function unshared(a, b) {
  let start = 0, endA = a.length, endB = b.length;
  while (start < endA && start < endB && a[start] === b[start]) start++;
  while (start < endA && start < endB && a[endA - 1] === b[endB - 1]) endA--, endB--;
  const between = (end) => new Set(Array.from({ length: end - start }, (_, n) => start + n));
  const [onlyA, onlyB] = [between(endA), between(endB)];
  const rows = onlyA.size, columns = onlyB.size, width = columns + 1;
  if (rows * columns > MOST_PAIRS) return [onlyA, onlyB];
  const longest = new Uint16Array((rows + 1) * width);
  for (let i = rows - 1; i >= 0; i--) {
    for (let j = columns - 1, at = i * width + j; j >= 0; j--, at--) {
      longest[at] = a[start + i] === b[start + j] ? longest[at + width + 1] + 1 : Math.max(longest[at + width], longest[at + 1]);
    }
  }
  for (let i = 0, j = 0; i < rows && j < columns; ) {
    if (a[start + i] === b[start + j]) onlyA.delete(start + i++), onlyB.delete(start + j++);
    else if (longest[(i + 1) * width + j] >= longest[i * width + j + 1]) i++;
    else j++;
  }
  return [onlyA, onlyB];
}

function replySides(truth, said) {
  const words = (text) => text.match(/\S+/g) ?? [];
  const marks = said === null ? [new Set()] : unshared(words(truth), words(said));
  const side = (title, text, tag, marked) => {
    const body = make("pre", "", !words(text).length && make("em", "", "(empty)"));
    let open = null;
    for (const [n, [, space, word]] of [...text.trim().matchAll(/(\s*)(\S+)/g)].entries()) {
      if (!marked.has(n)) (open = null), body.append(space + word);
      else if (open) open.append(space + word);
      else body.append(space, (open = make(tag, "", word)));
    }
    body.normalize();
    return make("div", "", make("h4", "", title), body);
  };
  return make("div", "sides replies",
    side("True reply", truth, "del", marks[0]),
    said !== null && side("Predicted reply", said, "ins", marks[1]));
}

async function answerCard(index, i, filters) {
  const { columns } = index;
  const chunk = await data(`answers-${Math.floor(i / index.chunk)}`);
  const [state, id, action, changes, more, reason, response, step] = chunk[i % index.chunk];
  const outcome = index.outcomes[columns.outcome[i]];
  const condition = filters.condition.querySelector(`[value="${columns.condition[i]}"]`);
  const badge = (right, text) => make("span", `badge ${right ? "good" : "bad"}`, text);
  const facts = [step?.world ?? index.games[columns.game[i]], `row ${id}`, columns.dynamic[i] ? "dynamic" : "static"];
  if (step) facts.push(`episode ${step.episode}`);
  if (step?.earned) facts.push(`reward ${step.earned[0]}`, step.earned[1] ? "done" : "not done");
  if (!filters.condition.value) facts.push(condition.textContent);
  const given = async () => {
    const { lines, states } = await data("states");
    return states[state].map((line) => lines[line]).join("\n");
  };
  return make("article", "card answer",
    make("header", "",
      make("h3", "", condition.dataset.task === "tick" && make("small", "", "the tick after "), action),
      badge(outcome === "right", `${step ? "" : "strict: "}${OUTCOME_WORDS[outcome] ?? outcome}`),
      step?.replies && make("span", "badge", `word F1 ${percent(step.f1)}`),
      !step && badge(columns.paper[i], `paper: ${columns.paper[i] ? "right" : "wrong"}`)),
    make("p", "caption", facts.join(" · ")),
    reason && make("p", "reason", `No prediction: ${reason}.`),
    step?.replies ? replySides(...step.replies) : changes.length
      ? changeTable(changes, more)
      : make("p", "quiet", reason ? "Nothing should change." : "Nothing should change, and nothing was changed."),
    fold("Raw answer", () => response || "(empty)"),
    fold(step?.replies ? "The episode so far" : "The state given", given));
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
    for (const note of document.querySelectorAll("[data-left-out]")) {
      note.hidden = !["", note.dataset.leftOut].includes(filters.condition.value);
    }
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
    // A sample may lack a name, which must then match nothing.
    if (!names[name].includes(link[name])) filters[name].append(new Option(link[name], names[name].push(link[name]) - 1));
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
