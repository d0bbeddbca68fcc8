// One answer, beside the truth.
const percent = (share) => `${(share > 0 && share < 1 ? Math.min(Math.max(100 * share, 0.1), 99.9) : 100 * share).toFixed(1)}%`;
const OUTCOME_WORDS = { cut_off: "cut off", too_long: "prompt too long" };
const FATE_WORDS = { right: "right", wrong: "wrong value", unaltered: "left unaltered", undue: "not due" };
const OPEN_EXPLAINED = " stands for what no simulator could know. It needs only the right type.";
const ONLY_STRICT = "Right under strict. The authors' scorer takes only bare JSON with every key, compares numbers exactly, and drops the objects that a diff creates.";

function changeTable(changes, more) {
  const line = ([name, key, fate, truth, predicted]) =>
    make("tr", `is-${fate}`,
      make("th", "", name && make("span", "object", ...marked(name)), " ", make("code", "", ...marked(key))),
      make("td", "true", ...marked(truth)),
      make("td", "predicted", ...marked(predicted), FATE_WORDS[fate] && make("em", "", FATE_WORDS[fate])));
  const titles = ["What", "True change", "Predicted change"].map((title) => make("th", "", title));
  return make("table", "changes",
    more ? make("caption", "", more) : null,
    make("thead", "", make("tr", "", ...titles)),
    make("tbody", "", ...changes.map(line)));
}

const pathList = (lines) => make("ul", "paths", ...lines.map((line) => make("li", "", ...marked(line))));

// A tool's two replies, and the paths at which they differ.
function replyView({ replies, paths, open }) {
  const named = replies.open?.length ? [" Here: ", make("span", "open", replies.open.join(" "))] : [];
  return [
    replySides(replies),
    paths.length ? pathList(paths) : null,
    open && make("p", "caption", make("span", "open", "An open value"), OPEN_EXPLAINED, ...named),
  ];
}

const chunkOf = (index, i) => data(`answers-${Math.floor(i / index.chunk)}`);

async function answerCard(i, whose) {
  const index = await data("index");
  const { columns } = index;
  const [state, id, action, changes, more, reason, response, step] = (await chunkOf(index, i))[i % index.chunk];
  const outcome = index.outcomes[columns.outcome[i]];
  const condition = [...byId("shown").options].find(({ value }) => value === index.conditions[columns.condition[i]]);
  const badge = (right, text) => make("span", `badge ${right ? "good" : "bad"}`, text);
  const game = step?.world ?? index.games[columns.game[i]];
  const own = make("a", "", `row ${id}`);
  own.href = `#answers?${new URLSearchParams({ condition: condition.value, game, verdict: "", row: id })}`;
  const facts = [game, own];
  if (columns.dynamic[i] !== null) facts.push(columns.dynamic[i] ? "dynamic" : "static");
  const reply = index.classes[columns.reply[i]];
  if (reply) facts.push(step.open ? "open reply" : "known reply");
  const hasState = reply ? step.state : !step?.replies;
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
      reply && badge(reply === "right", `reply: ${reply.replace("_", " ")}`),
      (!reply || hasState || reason) && badge(outcome === "right", `${!step ? "strict: " : reply && hasState ? "state: " : ""}${OUTCOME_WORDS[outcome] ?? outcome}`),
      !reply && step?.replies && make("span", "badge", `word F1 ${percent(step.f1)}`),
      !step && badge(columns.paper[i], `paper: ${columns.paper[i] ? "right" : "wrong"}`)),
    make("p", "caption", ...facts.flatMap((fact) => [" · ", fact]).slice(1)),
    reason && make("p", "reason", `No prediction: ${reason}.`),
    outcome === "right" && columns.paper[i] === 0 && make("p", "quiet", ONLY_STRICT),
    ...(reply ? replyView(step) : [step?.replies && replySides(step.replies)]),
    hasState && (changes.length
      ? changeTable(changes, more)
      : make("p", "quiet", reason ? "Nothing should change." : "Nothing should change, and nothing was changed.")),
    fold("Raw answer", () => response || "(empty)"),
    fold(step?.replies && !step.earned ? "The episode so far" : "The state given", given));
}
