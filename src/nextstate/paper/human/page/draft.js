// The state as the person edits it. Values are kept as the text of their boxes, and `contains` is
// worked out from who holds whom, so a move, a removal or a new name is one edit.

/** A value as a box shows it. Text needs quotes only where it would read as something else. */
export function show(value) {
  const bare = typeof value === "string" && !/[\r\n]/.test(value) && read(value) === value;
  return bare ? value : JSON.stringify(value);
}

/** The value in a box, or undefined if it is empty or broken JSON. */
export function read(text) {
  const trimmed = text.trim();
  try {
    const value = JSON.parse(trimmed);
    return value === Infinity || value === -Infinity ? undefined : value;
  } catch {
    if (/^(True|False|None)$/.test(trimmed)) return { True: true, False: false, None: null }[trimmed];
    return /^($|[[{"])/.test(trimmed) ? undefined : trimmed;
  }
}

/** A box for each property; for a table, such as a wire's `connects`, one for each `entry`. */
function fields(values) {
  const field = (key, value, entry) => ({ key, entry, text: show(value), was: show(value) });
  return Object.entries(values).flatMap(([key, value]) => {
    const entries = value && typeof value === "object" && !Array.isArray(value) ? Object.entries(value) : [];
    return entries.length ? entries.map(([entry, inner]) => field(key, inner, entry)) : field(key, value);
  });
}

export const title = (field) => (field.entry === undefined ? field.key : `${field.key}.${field.entry}`);

export const edited = (field) =>
  field.was === null || field.removed ||
  JSON.stringify(read(field.text)) !== JSON.stringify(read(field.was));

export function begin(question) {
  const things = question.objects.map((object) => ({
    uuid: object.uuid,
    name: object.name,
    type: object.type,
    fields: fields(object.properties),
    holder: null,
    names: question.children ? null : fields({ contains: object.contains })[0],
    was: { name: object.name, holder: null },
  }));
  question.children?.forEach((held, position) => {
    for (const child of held) things[child].holder = things[child].was.holder = things[position].uuid;
  });
  const free = Math.max(question.next_uuid, ...things.map((thing) => thing.uuid + 1));
  return { question: question.question, things, progress: fields(question.progress), free };
}

export const holderOf = (draft, thing) => draft.things.find((other) => other.uuid === thing.holder);
export const contents = (draft, uuid) => draft.things.filter((thing) => thing.holder === uuid);
export const gone = (draft, thing) =>
  Boolean(thing && (thing.removed || gone(draft, holderOf(draft, thing))));
export const within = (draft, thing, outer) =>
  Boolean(thing && (thing === outer || within(draft, holderOf(draft, thing), outer)));
export const nextUuid = (draft) => draft.free + draft.things.filter((thing) => !thing.was).length;

const withId = (name, uuid) => name.replace(/ \(ID: \d+\)$/, ` (ID: ${uuid})`);

/** Add an object, like `model` if there is one. */
export function create(draft, model) {
  const uuid = nextUuid(draft);
  const kept = model ? model.fields.filter((f) => !f.removed) : fields({ isContainer: false, isMoveable: true });
  const thing = {
    uuid,
    name: withId(model?.name ?? "new object (ID: 0)", uuid),
    type: model?.type ?? "",
    fields: kept.map((field) => ({ ...field, was: null })),
    holder: model?.holder ?? null,
    names: draft.things[0]?.names ? fields({ contains: [] })[0] : null,
    was: null,
  };
  draft.things.push(thing);
  return thing;
}

/** Take back a new object. Those made after it move down, so that no uuid is skipped. */
export function discard(draft, thing) {
  draft.things.splice(draft.things.indexOf(thing), 1);
  for (const other of draft.things) {
    if (other.holder === thing.uuid) other.holder = thing.holder;
    if (other.holder > thing.uuid) other.holder -= 1;
    if (other.uuid > thing.uuid) other.name = withId(other.name, (other.uuid -= 1));
  }
}

function values(list) {
  const found = new Map();
  for (const { key, entry, text } of list.filter((field) => !field.removed)) {
    found.set(key, entry === undefined ? read(text) : { ...found.get(key), [entry]: read(text) });
  }
  return Object.fromEntries(found);
}

export function answer(draft) {
  const alive = draft.things.filter((thing) => !gone(draft, thing));
  const objects = alive.map((thing) => ({
    name: thing.name,
    uuid: thing.uuid,
    type: thing.type,
    properties: values(thing.fields),
    contains: thing.names
      ? read(thing.names.text)
      : alive.filter((other) => other.holder === thing.uuid).map((other) => other.name),
  }));
  return { question: draft.question, objects, progress: values(draft.progress) };
}

/** Why the draft cannot be sent yet, or "". */
export function fault(draft) {
  for (const thing of draft.things.filter((thing) => !gone(draft, thing))) {
    if (!thing.was && !(thing.name && thing.type)) return "A new object needs a name and a type.";
    const keys = new Set();
    for (const field of [...thing.fields.filter((f) => !f.removed), ...(thing.names ? [thing.names] : [])]) {
      const key = title(field);
      if (field.was === null && (!key || keys.has(key))) return `${thing.name}: each property needs a name of its own.`;
      if (read(field.text) === undefined) return `${thing.name}: ${key} is empty, or is broken JSON.`;
      keys.add(key);
    }
  }
  return typeof values(draft.progress).score === "number" ? "" : "The score must be a number.";
}

/** Each edit, in words. */
export function changes(draft) {
  const change = (field) =>
    field.removed ? `no ${title(field)}` : `${title(field)} ${field.was ?? "absent"} → ${field.text}`;
  const found = draft.things.flatMap((thing) => {
    const place = holderOf(draft, thing)?.name ?? "nothing";
    if (gone(draft, thing)) return thing.was ? [`${thing.was.name} is removed`] : [];
    if (!thing.was) return [`${thing.name} is new, in ${place}`];
    return [
      ...(thing.name === thing.was.name ? [] : [`${thing.was.name} is now ${thing.name}`]),
      ...(thing.holder === thing.was.holder ? [] : [`${thing.name} is now in ${place}`]),
      ...[...thing.fields, ...(thing.names ? [thing.names] : [])]
        .filter(edited)
        .map((field) => `${thing.name}: ${change(field)}`),
    ];
  });
  return [...found, ...draft.progress.filter(edited).map(change)];
}
