// One episode of a rollout or a plan, a step at a time.
const TRUTH = { games: "the real game", world: "the real world", log: "the log" };

function progressText({ score, gameOver, gameWon }, setting) {
  if (setting !== "games") return `Reward ${score}${gameOver ? ", done" : ""}`;
  return `Score ${score}${gameWon ? ", won" : gameOver ? ", game over" : ""}`;
}

function side(title, lines, empty, progress, setting) {
  return make("div", "",
    make("h4", "", title),
    lines.length ? make("ul", "", ...lines.map((line) => make("li", "", line))) : make("p", "quiet", empty),
    progress && make("p", "caption", progressText(progress, setting)));
}

const isExact = (step) => !step.wrong && !step.fault;

function stepView(step, number, setting) {
  const verdict = step.fault ?? (step.wrong ? `${counted(step.wrong)} wrong` : "exact");
  return [
    make("header", "",
      make("h3", "", make("small", "", `Step ${number} `), step.command),
      step.planned && make("span", "badge", "new plan"),
      step.restarted && make("span", "badge", "started again"),
      make("span", `badge ${isExact(step) ? "good" : "bad"}`, verdict)),
    focusable(make("p", "observation", step.observation)),
    make("div", "sides",
      side(`In ${TRUTH[setting]}`, step.changes ?? [], "Nothing changes.", step.progress, setting),
      side("In the simulator's world", step.errors ?? [], `The same as ${TRUTH[setting]}.`, step.imagined, setting)),
    step.response && fold("Raw answer", () => step.response),
  ].filter(Boolean);
}

// Gives the elements, and the function that opens a step. `ask` is told which one a reader wants.
function episodeView(episode, setting, ask) {
  const about = [
    make("p", "caption", episode.task_text),
    episode.explanation && make("p", episode.outcome === "won" ? "explanation" : "explanation reason", episode.explanation),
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
    detail.replaceChildren(...stepView(episode.steps[chosen], chosen + 1, setting));
  }
  return [[...about, make("div", "player", make("div", "steps", ...buttons), detail)], open];
}

function startViewer(viewer) {
  const select = viewer.querySelector("select");
  const { id } = viewer.closest("section");
  const [usual, stepName] = [select.value, `${id}-step`];
  let shown, open;
  watch([id, stepName], async (view) => {
    select.value = view.get(id);
    const name = (select.value ||= usual);
    const episode = await data(name);
    if (name !== select.value) return;
    const fresh = shown !== name;
    if (fresh) {
      let parts;
      [parts, open] = episodeView(episode, viewer.dataset.setting, (step) => go(id, { [id]: name, [stepName]: step }));
      viewer.querySelector(".episode").replaceChildren(...parts);
      shown = name;
    }
    open(Number(addressed().get(stepName)));
    const current = fresh && viewer.querySelector("[aria-current]");
    if (current) current.parentElement.scrollTop = current.offsetTop - 3 * current.offsetHeight;
  });
  select.addEventListener("change", () => go(id, { [id]: select.value, [stepName]: null }));
}
