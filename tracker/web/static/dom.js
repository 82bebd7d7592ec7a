// Helpers for the page. Names are only ever set as text, never as markup.

export const $ = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// A live region is read aloud at each change, so the same text is not set again.
export function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

const contents = new WeakMap();

// Rebuilds a part only when what it shows has changed, so that neither a click nor the focus is lost.
export function refresh(element, content, build) {
  const key = JSON.stringify(content);
  if (contents.get(element) !== key) element.replaceChildren(...build(content));
  contents.set(element, key);
}
