// One answer, beside the truth.
const MOST_PAIRS = 10_000_000;
const percent = (share) => `${(share > 0 && share < 1 ? Math.min(Math.max(100 * share, 0.1), 99.9) : 100 * share).toFixed(1)}%`;
const OUTCOME_WORDS = { cut_off: "cut off", too_long: "prompt too long" };
const FATE_WORDS = { right: "right", wrong: "wrong value", unaltered: "left unaltered", undue: "not due" };

function changeTable(changes, more) {
  const line = ([name, key, fate, truth, predicted]) =>
    make("tr", `is-${fate}`,
      make("th", "", name && make("span", "object", name), " ", make("code", "", key)),
      make("td", "true", truth),
      make("td", "predicted", predicted, FATE_WORDS[fate] && make("em", "", FATE_WORDS[fate])));
  const titles = ["What", "True change", "Predicted change"].map((title) => make("th", "", title));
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

const chunkOf = (index, i) => data(`answers-${Math.floor(i / index.chunk)}`);

async function answerCard(i, whose) {
  const index = await data("index");
  const { columns } = index;
  const [state, id, action, changes, more, reason, response, step] = (await chunkOf(index, i))[i % index.chunk];
  const outcome = index.outcomes[columns.outcome[i]];
  const condition = byId("shown").querySelector(`[value="${columns.condition[i]}"]`);
  const badge = (right, text) => make("span", `badge ${right ? "good" : "bad"}`, text);
  const game = index.games[columns.game[i]];
  const own = make("a", "", `row ${id}`);
  own.href = `#answers?${new URLSearchParams({ condition: columns.condition[i], game, verdict: "", row: id })}`;
  const facts = [step?.world ?? game, own, columns.dynamic[i] ? "dynamic" : "static"];
  if (step) facts.push(`episode ${step.episode}`);
  if (step?.earned) facts.push(`reward ${step.earned[0]}`, step.earned[1] ? "done" : "not done");
  if (!whose && addressed().get("condition") === "") facts.push(condition.textContent);
  const given = async () => {
    const { lines, states } = await data("states");
    return states[state].map((line) => lines[line]).join("\n");
  };
  return make("article", "card answer",
    whose && make("p", "whose", whose),
    make("header", "",
      make("h3", "", condition.dataset.task === "tick" && make("small", "", "the tick after "), action),
      badge(outcome === "right", `${step ? "" : "strict: "}${OUTCOME_WORDS[outcome] ?? outcome}`),
      step?.replies && make("span", "badge", `word F1 ${percent(step.f1)}`),
      !step && badge(columns.paper[i], `paper: ${columns.paper[i] ? "right" : "wrong"}`)),
    make("p", "caption", ...facts.flatMap((fact) => [" · ", fact]).slice(1)),
    reason && make("p", "reason", `No prediction: ${reason}.`),
    step?.replies ? replySides(...step.replies) : changes.length
      ? changeTable(changes, more)
      : make("p", "quiet", reason ? "Nothing should change." : "Nothing should change, and nothing was changed."),
    fold("Raw answer", () => response || "(empty)"),
    fold(step?.replies ? "The episode so far" : "The state given", given));
}
