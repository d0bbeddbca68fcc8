// Two replies side by side, with the words that differ marked and long stretches of the rest folded.
const MOST_EDITS = 1500;
const CONTEXT_WORDS = 25;
const MOST_PLACES = 30;
const LONGEST_PART = 1200;
// White space as Python splits at it, since that is what a verdict ignores.
const WORD = /([\p{White_Space}\x1c-\x1f]*)([^\p{White_Space}\x1c-\x1f]+)/gu;
const INVISIBLE = /(?![\n\t\r])[\p{Cc}\p{Cf}]/gu;

// For each of two lists of words, which are outside a longest run that both hold in order (Myers).
// Past MOST_EDITS, all that is left before the words that both end with counts as different.
function unshared(a, b) {
  const only = [a, b].map((words) => words.map(() => true));
  let endA = a.length, endB = b.length;
  while (endA && endB && a[endA - 1] === b[endB - 1]) only[0][--endA] = only[1][--endB] = false;
  const extended = (from, x, y) => {
    const start = x;
    while (x < endA && y < endB && a[x] === b[y]) x++, y++;
    return { from, x, y, length: x - start };
  };
  let paths = [extended(null, 0, 0)], best = paths[0];
  while (paths.length <= MOST_EDITS && (best.x < endA || best.y < endB)) {
    paths = Array.from({ length: paths.length + 1 }, (_, k) => {
      const [left, above] = [paths[k - 1], paths[k]];
      const [drops, adds] = [left && left.x < endA, above && above.y < endB];
      if (drops && (!adds || left.x >= above.x)) return extended(left, left.x + 1, left.y);
      return adds ? extended(above, above.x, above.y + 1) : null;
    });
    for (const path of paths) if (path && path.x + path.y > best.x + best.y) best = path;
  }
  for (let path = best; path; path = path.from) {
    for (let n = 1; n <= path.length; n++) only[0][path.x - n] = only[1][path.y - n] = false;
  }
  return only;
}

// A button that gives way to the text that it stands for.
function gap(label, content) {
  const button = make("button", "gap", `… ${label} …`);
  button.addEventListener("click", () => {
    button.closest("pre").focus({ preventScroll: true });
    button.replaceWith(...content());
  });
  return button;
}

// The words as runs that the other reply shares, each followed by one that it lacks. `places` are
// where either reply has such a run, as a count of the shared words before it.
function runsOf(words, only, places) {
  const runs = [{ shared: [], own: [] }];
  let shared = 0;
  words.forEach((word, n) => {
    if (only[n]) return runs.at(-1).own.push(word);
    if (places.has(shared++)) runs.push({ shared: [], own: [] });
    runs.at(-1).shared.push(word);
  });
  if (places.has(shared)) runs.push({ shared: [], own: [] });
  return runs;
}

function sharedNodes(words, first, last) {
  const [head, tail] = [first ? 0 : CONTEXT_WORDS, last ? 0 : CONTEXT_WORDS];
  const text = words.join("");
  const start = words.slice(0, head).join("").slice(0, 12 * head);
  const ending = tail ? words.slice(-tail).join("").slice(-12 * tail) : "";
  const middle = text.slice(start.length, text.length - ending.length);
  if (middle.length < 12 * CONTEXT_WORDS) return [text];
  return [start, first ? "" : " ", gap(`${counted(middle.length)} equal characters`, () => [middle]), ending];
}

function ownNodes(words, tag) {
  const [, space, text] = words.join("").match(/^(\p{White_Space}*)(.*)$/su);
  const spelt = text.replace(INVISIBLE, (found) => `\\u${found.codePointAt(0).toString(16).padStart(4, "0")}`);
  const rest = spelt.slice(LONGEST_PART);
  const more = rest && gap(`${counted(rest.length)} more characters`, () => [rest]);
  return [text ? space : " ", make(tag, "", spelt.slice(0, LONGEST_PART), more || null)];
}

// A run in which each true word holds one of the `open` words is no mistake.
function wordsMarked(truth, said, open) {
  const found = [truth, said].map((text) => [...text.matchAll(WORD)]);
  const only = unshared(...found.map((words) => words.map((word) => word[2])));
  const places = new Set();
  for (const flags of only) {
    let shared = 0;
    for (const own of flags) own ? places.add(shared) : shared++;
  }
  const both = found.map((words, side) => runsOf(words.map((word, n) => word[n ? 0 : 2]), only[side], places));
  const isOpen = ([own, other]) => own.length && own.length === other.length && own.every((word) => open.some((part) => word.includes(part)));
  return ["del", "ins"].map((tag, side) => {
    const runs = both[side];
    const nodes = runs.map(({ shared, own }, n) => {
      const last = n === runs.length - 1;
      return [...sharedNodes(shared, !n, last), ...(last ? [] : ownNodes(own, isOpen(both.map((each) => each[n].own)) ? "u" : tag))];
    });
    const later = runs.length > MOST_PLACES + 5 ? nodes.splice(MOST_PLACES) : [];
    if (later.length) nodes.push([" ", gap(`${counted(later.length - 1)} more differences`, () => later.flat())]);
    return found[side].length ? nodes.flat() : [];
  });
}

// A reply that comes in pieces, each of which may be wrong or open.
const pieceNodes = (pieces, tag) =>
  (pieces || []).filter(([text]) => text).map(([text, mark]) => (mark ? make(mark === "open" ? "u" : tag, "", text) : text));

function replySides({ true: truth, said, marked: excerpts, alike, pieces, open = [] }) {
  if (pieces) [truth, said] = pieces;
  const differ = said !== null && said !== truth;
  const bodies = pieces ? [pieceNodes(truth, "del"), pieceNodes(said, "ins")]
    : excerpts ? [marked(truth, "del"), marked(said, "ins")]
    : differ ? wordsMarked(truth, said, open)
    : [truth, said].map((text) => (text?.trim() ? [text.trim()] : []));
  const side = (title, nodes) =>
    make("div", "", make("h4", "", title), make("pre", "", ...(nodes.length ? nodes : [make("em", "", "(empty)")])));
  return make("div", `sides replies${differ && !pieces ? " differ" : ""}`,
    side("True reply", bodies[0]),
    said !== null && side("Predicted reply", bodies[1]),
    alike && make("p", "caption alike", "The first difference is hard to see: ",
      make("code", "", ...marked(alike[1], "mark")), " should be ", make("code", "", ...marked(alike[0], "mark")), "."));
}
