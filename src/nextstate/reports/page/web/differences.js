// The rows on which two simulators of a ranking differ, side by side.
function startDifferences() {
  const section = byId("differences");
  const fields = section.querySelector("form").elements;
  const names = ["ranking", "a", "b", "right"];
  let sides;

  async function find(view) {
    fields.ranking.value = view.get("ranking") ?? "";
    fields.ranking.selectedIndex = Math.max(0, fields.ranking.selectedIndex);
    const [{ simulators, rows, differing }, index] = await Promise.all([data(`ranking-${fields.ranking.value}`), data("index")]);
    const [a, b] = ["a", "b"].map((name, usual) => {
      fields[name].replaceChildren(...simulators.map((text, n) => new Option(text, n)));
      return (fields[name].selectedIndex = simulators[parseInt(view.get(name))] ? parseInt(view.get(name)) : usual);
    });
    fields.right.value = ["a", "b"].includes(view.get("right")) ? view.get("right") : "";
    sides = [a, b].map((n) => simulators[n]);
    const right = (i) => isRight(index, i);
    const pairs = rows.map((row) => [row[a], row[b]]).filter(([i, j]) => i !== null && j !== null && right(i) !== right(j));
    const all = differing[[a, b].sort((x, y) => x - y).join()] ?? 0;
    const note = section.querySelector(".notes");
    note.hidden = pairs.length === all;
    note.textContent = `This page holds a seeded sample: ${counted(pairs.length)} of these ${counted(all)} rows.`;
    return pairs.filter(([i]) => fields.right.value !== (right(i) ? "b" : "a"));
  }

  const card = async (pair) =>
    make("div", "sides pair", ...(await Promise.all(pair.map((i, n) => answerCard(i, sides[n])))));
  pagedList(section, ["pairs", ...names], find, card, "No row differs.");
  fields.ranking.form.addEventListener("change", ({ target }) => {
    const anew = target.name === "ranking" ? { a: null, b: null } : {};
    go("differences", { ...anew, pairs: null, [target.name]: target.value });
  });
}
