// The state as the person edits it. Values are kept as the text of their boxes, and `contains` is
// worked out from who holds whom, so a move, a removal or a new name is one edit.

/** A value as a box shows it. Text needs quotes only where it would read as something else. */
export function show(value) {
  const bare = typeof value === "string" && !/[\r\n]/.test(value) && read(value) === value && !flaw({ text: value });
  return bare ? value : JSON.stringify(value);
}

const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const plainDigits = (text) => text.trim().normalize("NFKC").replace("\u2212", "-");

/** The value in a box, or undefined if it is empty or broken JSON. `3.`, `.5` and `04` are numbers. */
export function read(text) {
  const trimmed = text.trim();
  if (NUMBER.test(plainDigits(text))) {
    const number = Number(plainDigits(text));
    return Number.isFinite(number) ? number : undefined;
  }
  try {
    let finite = true;
    const value = JSON.parse(trimmed, (_, part) => ((finite &&= part !== Infinity && part !== -Infinity), part));
    return finite ? value : undefined;
  } catch {
    if (trimmed === "None") return null;
    if (/^(true|false|null)$/i.test(trimmed)) return JSON.parse(trimmed.toLowerCase());
    return /^($|[[{"])/.test(trimmed) ? undefined : trimmed;
  }
}

/** What is wrong with the text in a box, or "". `1,500` could be either of two numbers. */
export function flaw({ text, was }) {
  const value = read(text);
  if (value === undefined) return "is empty, or is broken JSON.";
  if (typeof value !== "string" || text.trim().startsWith('"')) return "";
  const numeric = typeof read(was ?? "") === "number" ? /^[-+.,\d]/ : /^[-+]?\d*,\d[\d,.]*$/;
  return numeric.test(plainDigits(text)) ? "is not a number. Write one like 1500 or 1.5, or put text in quotes." : "";
}

/** A name, a type or a key is always text. Quotes give it line breaks, or spaces at its ends. */
const word = (text) => (typeof read(text) === "string" ? read(text) : text);
const spell = (text) => (text && word(text) === text && !/^\s|\s$|[\r\n]/.test(text) ? text : JSON.stringify(text));

/** A box for each property. A table, such as a wire's `connects`, has one for each of its `entries`. */
function fields(values, tables = true) {
  return Object.entries(values).map(([key, value]) => {
    const table = tables && value && typeof value === "object" && !Array.isArray(value);
    return { key: spell(key), text: show(value), was: show(value), entries: table ? fields(value, false) : null };
  });
}

const kept = (list) => list.filter((field) => !field.removed);
const copies = (list) => kept(list).map((f) => ({ ...f, was: null, entries: f.entries && copies(f.entries) }));
const values = (list) =>
  Object.fromEntries(kept(list).map((f) => [word(f.key), f.entries ? values(f.entries) : read(f.text)]));
const boxes = (thing) => [...thing.fields, ...(thing.names ? [thing.names] : [])];

export const edited = (field) =>
  field.was === null || field.removed ||
  JSON.stringify(read(field.text)) !== JSON.stringify(read(field.was));

/** A thing's `id` is the page's own and never changes. Its uuid is text, as it may exceed 2 ** 53. */
export function begin(question) {
  const things = question.objects.map((object, id) => ({
    id,
    uuid: object.uuid,
    name: spell(object.name),
    type: spell(object.type),
    fields: fields(object.properties),
    holder: null,
    names: question.children ? null : fields({ contains: object.contains })[0],
    was: { name: spell(object.name), type: spell(object.type), holder: null },
  }));
  question.children?.forEach((held, id) => {
    for (const child of held) things[child].holder = things[child].was.holder = id;
  });
  const progress = fields(question.progress);
  return { question: question.question, things, progress, free: question.next_uuid, tree: Boolean(question.children) };
}

export const holderOf = (draft, thing) => draft.things.find((other) => other.id === thing.holder);
export const contents = (draft, id) => draft.things.filter((thing) => thing.holder === id);
export const gone = (draft, thing) =>
  Boolean(thing && (thing.removed || gone(draft, holderOf(draft, thing))));
export const within = (draft, thing, outer) =>
  Boolean(thing && (thing === outer || within(draft, holderOf(draft, thing), outer)));
const alive = (draft) => draft.things.filter((thing) => !gone(draft, thing));
const made = (draft) => draft.things.filter((thing) => !thing.was);
const freeUuid = (draft, position) => String(BigInt(draft.free) + BigInt(position));
export const nextUuid = (draft) => freeUuid(draft, made(draft).length);

const withId = (name, uuid) => name.replace(/ \(ID: \d+\)$/, ` (ID: ${uuid})`);
const held = (things, thing) => things.filter((other) => other.holder === thing.id).map((other) => word(other.name));

/** Add an object, like `model` if there is one. */
export function create(draft, model) {
  const uuid = nextUuid(draft);
  const thing = {
    id: (draft.things.at(-1)?.id ?? -1) + 1,
    uuid,
    name: withId(model?.name ?? "new object (ID: 0)", uuid),
    type: model?.type ?? "",
    fields: copies(model?.fields ?? fields({ isContainer: false, isMoveable: true })),
    holder: model?.holder ?? null,
    names: draft.tree ? null : fields({ contains: [] })[0],
    was: null,
  };
  draft.things.push(thing);
  return thing;
}

/** Remove an object with its contents. New objects among those take its place, so that none is lost. */
export function remove(draft, thing) {
  for (const other of made(draft)) {
    if (within(draft, other, thing) && holderOf(draft, other).was) other.holder = thing.holder;
  }
  thing.removed = true;
}

/** Take back a new object. Those made after it move down, so that no uuid is skipped. */
export function discard(draft, thing) {
  draft.things.splice(draft.things.indexOf(thing), 1);
  for (const other of contents(draft, thing.id)) other.holder = thing.holder;
  made(draft).forEach((other, position) => {
    if (other.id > thing.id && other.uuid === freeUuid(draft, position + 1))
      other.name = withId(other.name, (other.uuid = freeUuid(draft, position)));
  });
}

/** Give each object its `contains` as a list of names, which can say what no tree can. */
export function flatten(draft) {
  const left = alive(draft);
  const before = draft.things.flatMap((thing) => thing.was ?? []);
  for (const thing of draft.things)
    thing.names = { key: "contains", text: show(held(left, thing)), was: show(held(before, thing)) };
  for (const thing of draft.things) Object.assign(thing, { holder: null, removed: !left.includes(thing) });
  for (const was of before) was.holder = null;
  draft.tree = false;
}

export function answer(draft) {
  const left = alive(draft);
  const objects = left.map((thing) => ({
    name: word(thing.name),
    uuid: thing.uuid,
    type: word(thing.type),
    properties: values(thing.fields),
    contains: thing.names ? read(thing.names.text) : held(left, thing),
  }));
  return { question: draft.question, objects, progress: values(draft.progress) };
}

function faults(list, owner) {
  const keys = kept(list).map((field) => word(field.key));
  return kept(list).flatMap((field, position) => {
    if (!field.key || keys.indexOf(keys[position]) < position) return `${owner}: each property needs a name of its own.`;
    if (field.entries) return faults(field.entries, `${owner} ${field.key}`);
    return flaw(field) ? `${owner}: ${field.key} ${flaw(field)}` : [];
  });
}

/** Why the draft cannot be sent yet, or "". */
export function fault(draft) {
  const uuids = new Set();
  for (const { name, type, uuid, fields, names } of alive(draft)) {
    if (!name || !type) return "Each object needs a name and a type.";
    if (!/^(0|-?[1-9]\d*)$/.test(uuid) || uuids.has(uuid)) return `${name}: its uuid must be a whole number of its own.`;
    const [first] = [...faults(fields, name), ...faults(names ? [names] : [], name)];
    if (first) return first;
    uuids.add(uuid);
  }
  return typeof values(draft.progress).score === "number" ? "" : "The score must be a number.";
}

function edits(list, prefix = "") {
  return list.flatMap((field) => {
    const key = prefix + field.key;
    if (field.removed) return `no ${key}`;
    if (field.entries) return edits(field.entries, `${key}.`);
    if (!edited(field)) return [];
    return `${key} ${field.was ?? "absent"} → ${flaw(field) ? field.text : show(read(field.text))}`;
  });
}

/** Each edit, in words. */
export function changes(draft) {
  const found = draft.things.flatMap((thing) => {
    const place = holderOf(draft, thing)?.name ?? "nothing";
    if (gone(draft, thing)) return [`${thing.was.name} is removed`];
    if (!thing.was) return [`${thing.name} is new${draft.tree ? `, in ${place}` : ""}`];
    return [
      ...(thing.name === thing.was.name ? [] : [`${thing.was.name} is now ${thing.name}`]),
      ...(thing.type === thing.was.type ? [] : [`${thing.name} is now of type ${thing.type}`]),
      ...(thing.holder === thing.was.holder ? [] : [`${thing.name} is now in ${place}`]),
      ...edits(boxes(thing)).map((change) => `${thing.name}: ${change}`),
    ];
  });
  return [...found, ...edits(draft.progress)];
}
