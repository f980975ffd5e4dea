// The only way that elements are made. A string child is always text, never markup.

export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child != null && child !== false) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

// A template tag for addresses: path`v1/models/${name}` escapes `name`.
export function path(texts, ...names) {
  const escaped = names.map((name) => {
    if (/^\.{0,2}$|\//.test(name)) throw new Error(`“${name}” cannot be the name of anything.`);
    return encodeURIComponent(name).replaceAll("%40", "@");
  });
  return String.raw(texts, ...escaped);
}

export function blobAddress(blob, signal) {
  const address = URL.createObjectURL(blob);
  signal.addEventListener("abort", () => URL.revokeObjectURL(address));
  return address;
}

export function save(blob, filename, signal) {
  h("a", { href: blobAddress(blob, signal), download: filename }).click();
}
