// Text from runs reaches the page only through `make`, as text nodes.
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter((child) => child || child === ""));
  return tag === "pre" ? focusable(element) : element;
}

// Whatever can scroll must be reachable by keyboard.
const focusable = (element) => Object.assign(element, { tabIndex: 0 });

const byId = (id) => document.getElementById(id);
const counted = (number) => number.toLocaleString("en");

const KEPT = 40;
const unpacked = new Map();

// A piece of the report's data, unpacked when first asked for. The latest few are kept.
function data(name) {
  if (!unpacked.has(name)) {
    if (unpacked.size === KEPT) unpacked.delete([...unpacked.keys()].find((kept) => kept !== "index" && kept !== "states"));
    const text = atob(byId(`data-${name}`).textContent);
    const bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    unpacked.set(name, new Response(stream).json());
  }
  return unpacked.get(name);
}

// An excerpt, as `core/excerpts.py` writes one, with what differs in elements of this tag.
const marked = (text, tag = "mark") => text.split(/⟦(.*?)⟧/s).map((part, n) => (n % 2 ? make(tag, "", part) : part));

// A fold that is filled when it is first opened. Its text is fetched at once, as printing cannot wait.
function fold(title, text) {
  const details = make("details", "", make("summary", "", title));
  let fetched = null;
  const fill = () => {
    if (details.open && fetched !== null && !details.querySelector("pre")) details.append(make("pre", "", fetched));
  };
  details.addEventListener("toggle", fill);
  Promise.resolve(text()).then((value) => ((fetched = value), fill()));
  return details;
}

function openFoldsForPrint() {
  let opened = [];
  const printing = (on) => {
    if (on) opened.push(...document.querySelectorAll("details:not([open])"));
    for (const details of opened) {
      details.open = on;
      details.dispatchEvent(new Event("toggle"));
    }
    if (!on) opened = [];
  };
  addEventListener("beforeprint", () => printing(true));
  addEventListener("afterprint", () => printing(false));
  matchMedia("print").addEventListener("change", ({ matches }) => printing(matches));
}
