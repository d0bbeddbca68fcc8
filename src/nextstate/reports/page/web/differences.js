// The rows on which two simulators of a ranking differ, side by side.
function startDifferences() {
  const section = byId("differences");
  const fields = section.querySelector("form").elements;
  const names = ["ranking", "a", "b", "right"];
  const rankings = [...fields.ranking.options];
  let sides, lacking;

  // The ranking that has both simulators of the address, and if several have, the one that it names.
  function rankingOf(view) {
    const has = (option) => ["a", "b"].every((name) => !view.has(name) || placeOf(view.get(name), JSON.parse(option.dataset.conditions)) >= 0);
    const fitting = rankings.filter(has);
    return fitting.find((option) => option.dataset.name === view.get("ranking")) ?? fitting[0];
  }

  async function find(view) {
    const ranking = rankingOf(view);
    lacking = !ranking;
    (ranking ?? rankings[0]).selected = true;
    const [{ simulators, conditions, rows, differing }, index] = await Promise.all([data(`ranking-${fields.ranking.value}`), data("index")]);
    const own = conditions.map((number) => index.conditions[number]);
    const [a, b] = ["a", "b"].map((name, usual) => {
      fields[name].replaceChildren(...simulators.map((text, n) => new Option(text, own[n])));
      return (fields[name].selectedIndex = ranking && view.has(name) ? placeOf(view.get(name), own) : usual);
    });
    fields.right.value = ["a", "b"].includes(view.get("right")) ? view.get("right") : "";
    sides = [a, b].map((n) => simulators[n]);
    const right = (i) => isRight(index, i);
    const pairs = rows.map((row) => [row[a], row[b]]).filter(([i, j]) => i !== null && j !== null && right(i) !== right(j));
    const all = differing[[a, b].sort((x, y) => x - y).join()] ?? 0;
    const note = section.querySelector(".notes");
    note.hidden = lacking || pairs.length === all;
    note.textContent = `This page holds a seeded sample: ${counted(pairs.length)} of these ${counted(all)} rows.`;
    return lacking ? [] : pairs.filter(([i]) => fields.right.value !== (right(i) ? "b" : "a"));
  }

  const card = async (pair) =>
    make("div", "sides pair", ...(await Promise.all(pair.map((i, n) => answerCard(i, sides[n])))));
  const none = () => (lacking ? "This link is to runs that are not ranked together in this report." : "No row differs.");
  pagedList(section, ["pairs", ...names], find, card, none);
  fields.ranking.form.addEventListener("change", ({ target }) => {
    const { name, conditions } = fields.ranking.selectedOptions[0].dataset;
    const [a, b] = target === fields.ranking ? JSON.parse(conditions) : [fields.a.value, fields.b.value];
    go("differences", { ranking: name, a, b, pairs: null, right: target === fields.right ? target.value : null });
  });
}
