// One episode of a rollout or a plan, a step at a time.
const TRUTH = { games: "the real game", world: "the real world", log: "the log" };
const MOST_TURNS = 50;

function progressText({ score, gameOver, gameWon }, setting) {
  if (setting !== "games") return `Reward ${score}${gameOver ? ", done" : ""}`;
  return `Score ${score}${gameWon ? ", won" : gameOver ? ", game over" : ""}`;
}

function side(title, lines, empty, progress, setting) {
  return make("div", "",
    make("h4", "", title),
    lines.length ? make("ul", "", ...lines.map((line) => make("li", "", ...marked(line)))) : make("p", "quiet", empty),
    progress && make("p", "caption", progressText(progress, setting)));
}

const isExact = (step) => !step.wrong && !step.fault;

// The real state before a step. Edits count characters as Python does.
function stateBefore(steps, at) {
  let characters = [];
  for (const { before } of steps.slice(0, at + 1)) {
    if (typeof before === "string") characters = [...before];
    else for (const [start, end, text] of before) characters.splice(start, end - start, ...text);
  }
  return characters.join("");
}

function episodeBefore(steps, at) {
  const start = steps.findLastIndex((step, i) => i <= at && (!i || step.restarted));
  const turns = steps.slice(start, at).map((step) => `\n> ${step.command}\n${step.observation}`);
  const left = turns.length - MOST_TURNS;
  const opening = left > 0 ? `[Earlier steps left out: ${counted(left)}]` : steps[start].opening;
  return [opening, ...turns.slice(-MOST_TURNS)].join("\n").trim();
}

// What a step started from. After a wrong step, the simulator went on from its own prediction.
function startView(steps, at, setting) {
  const [step, last] = [steps[at], steps[at - 1]];
  const hasState = step.before !== undefined;
  const title = hasState ? `The state before this step, in ${TRUTH[setting]}` : `The episode so far, in ${TRUTH[setting]}`;
  const text = make("pre", "", (hasState ? stateBefore(steps, at) : episodeBefore(steps, at)) || "(empty)");
  const drifted = last?.wrong && !step.restarted && !step.planned;
  return make("div", "before",
    make("h4", "", title),
    text,
    !hasState && steps[0].opening === undefined && make("p", "caption", "This folder holds no states."),
    drifted && side("The simulator started from its own prediction, in which", last.errors));
}

function stepView(steps, at, setting) {
  const step = steps[at];
  const verdict = step.fault ?? (step.wrong ? `${counted(step.wrong)} wrong` : "exact");
  const reply = step.replies ? replySides(step.replies) : step.observation && focusable(make("p", "observation", step.observation));
  const states = () => make("div", "sides outcome",
    side(`In ${TRUTH[setting]}`, step.changes ?? [], "Nothing changes.", step.progress, setting),
    side("In the simulator's world", step.errors ?? [], `The same as ${TRUTH[setting]}.`, step.imagined, setting));
  const outcome = step.judge === "reply" ? [reply, step.errors && pathList(step.errors)]
    : step.replies && !step.judge ? [reply, make("p", "caption", progressText(step.progress, setting))]
    : [reply, states()];
  return [
    make("header", "",
      make("h3", "", make("small", "", `Step ${at + 1} `), step.command),
      step.planned && make("span", "badge", "new plan"),
      step.restarted && make("span", "badge", "started again"),
      make("span", `badge ${isExact(step) ? "good" : "bad"}`, verdict)),
    ...outcome,
    startView(steps, at, setting),
    step.response && fold("Raw answer", () => step.response),
  ].filter(Boolean);
}

// Gives the elements, and the function that opens a step. `ask` is told which one a reader wants.
function episodeView(episode, setting, ask) {
  const about = [
    make("p", "caption", episode.task_text),
    episode.explanation && make("p", episode.outcome === "won" ? "explanation" : "explanation reason", ...marked(episode.explanation)),
  ].filter(Boolean);
  if (!episode.steps.length) return [about, () => {}];
  const detail = make("div", "step");
  const buttons = episode.steps.map((step, i) => {
    const button = make("button", isExact(step) ? "good" : "bad", make("small", "", `${i + 1}`), step.command);
    button.addEventListener("click", () => ask(i + 1));
    button.addEventListener("keydown", (event) => {
      const next = buttons[i + { ArrowDown: 1, ArrowUp: -1 }[event.key]];
      if (!next) return;
      event.preventDefault();
      next.focus();
      next.click();
    });
    return button;
  });
  function open(number) {
    const chosen = buttons[number - 1] ? number - 1 : (episode.first_error ?? 1) - 1;
    buttons.forEach((button, i) => (button.ariaCurrent = i === chosen ? "step" : null));
    detail.replaceChildren(...stepView(episode.steps, chosen, setting));
    if (episode.steps[chosen].before === undefined) detail.querySelector(".before pre").scrollTop = 1e9;
  }
  return [[...about, make("div", "player", make("div", "steps", ...buttons), detail)], open];
}

function startViewer(viewer, _, viewers) {
  const select = viewer.querySelector("select");
  const options = [...select.options];
  const { kind } = viewer.closest("section").dataset;
  const { run, setting } = viewer.dataset;
  const runs = [...viewers].map((each) => each.dataset.run);
  const usual = select.selectedOptions[0];
  const ask = (step) => go(`${kind}s`, { run, episode: select.value, step });
  const note = viewer.querySelector(".notes");
  let shown, open;
  watch(["run", "episode", "step"], async (view) => {
    const meant = runs[placeOf(view.get("run"), runs)];
    const named = meant === run;
    const option = named && options.find(({ value }) => value === view.get("episode"));
    const stray = view.has("run") && !meant && viewer.closest("section") === sectionShown();
    viewer.classList.toggle("named", named || stray);
    note.hidden = !(stray || (named && !option));
    if (shown && view.has("run") && !named) return;
    const chosen = option || usual;
    chosen.selected = true;
    const episode = await data(chosen.dataset.packed);
    if (!chosen.selected) return;
    if (shown !== chosen) {
      let parts;
      [parts, open] = episodeView(episode, setting, ask);
      viewer.querySelector(".episode").replaceChildren(...parts);
      shown = chosen;
    }
    open(option ? Number(addressed().get("step")) : 0);
    const current = viewer.querySelector("[aria-current]");
    const list = current?.parentElement;
    const top = current && current.offsetTop - list.scrollTop;
    if (top < 0 || top > list?.clientHeight - current?.offsetHeight) list.scrollTop = current.offsetTop - 3 * current.offsetHeight;
  });
  select.addEventListener("change", () => ask(null));
}
