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
    if (unpacked.size === KEPT) unpacked.delete([...unpacked.keys()].find((kept) => kept !== "index"));
    const text = atob(byId(`data-${name}`).textContent);
    const bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    unpacked.set(name, new Response(stream).json());
  }
  return unpacked.get(name);
}

// A fold whose text is made when it is first opened.
function fold(title, text) {
  const details = make("details", "", make("summary", "", title));
  const fill = async () => details.append(make("pre", "", await text()));
  details.addEventListener("toggle", fill, { once: true });
  return details;
}
