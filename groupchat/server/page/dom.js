// Whatever comes from a person or a model enters the page as a text node, or through markdown.js.
export const $ = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

// The second click of a double click does nothing, since another button may have moved under the pointer.
// A button that is at work is not `disabled`, which would take the focus from it.
export function onPress(target, action) {
  target.onclick = async (event) => {
    if (event.detail > 1 || target.ariaDisabled === "true") return;
    const together = [...(target.closest(".actions")?.querySelectorAll("button") ?? [target])];
    for (const one of together) one.ariaDisabled = "true";
    try {
      await action();
    } finally {
      for (const one of together) one.ariaDisabled = null;
    }
  };
  return target;
}

export function button(label, action, className = "") {
  return onPress(element("button", { type: "button", className }, label), action);
}

// A screen reader would repeat a live region that is given the same text again.
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

const drawn = new WeakMap();

// Draws each item, which has a `key`. One that has not changed keeps its node, and so its focus, selection and input.
export function drawList(parent, items, draw) {
  const before = drawn.get(parent) ?? new Map();
  const after = new Map();
  const focused = document.activeElement;
  let refocus;
  for (const item of items) {
    const data = JSON.stringify(item);
    const old = before.get(item.key);
    const node = old?.data === data ? old.node : draw(item);
    if (old?.node.open) node.open = true;
    if (old?.node.contains(focused)) refocus = old.node === node ? focused : node.querySelector(focused.tagName);
    after.set(item.key, { data, node });
  }
  for (const [key, { node }] of before) if (after.get(key)?.node !== node) node.remove();
  let next = parent.firstChild;
  for (const { node } of after.values()) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  drawn.set(parent, after);
  if (refocus !== document.activeElement) refocus?.focus({ preventScroll: true });
}

// On a touch screen, the message box would bring up the keyboard.
export function focusConversation() {
  $(matchMedia("(pointer: coarse)").matches ? "scroller" : "text").focus({ preventScroll: true });
}

export function when(time) {
  return new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}

export function inWords(name) {
  return name.replaceAll("_", " ");
}

export function inBytes(size) {
  return size < 2 ** 20 ? `${Math.ceil(size / 2 ** 10)} KB` : `${+(size / 2 ** 20).toFixed(1)} MB`;
}
