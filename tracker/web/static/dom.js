// Helpers for the page. Names are only ever set as text, never as markup.

export const $ = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export async function ask(path, query = {}, options = {}) {
  const here = location.origin + location.pathname; // without any login that the address holds
  const response = await fetch(new URL(`api/${path}?${new URLSearchParams(query)}`, here), options);
  const answer = await response.json();
  if (answer.error) throw new Error(answer.error);
  return answer;
}

// Calls `work` again and again, but not while the page is out of sight.
export async function every(milliseconds, work) {
  for (;;) {
    if (!document.hidden) await work().catch(console.warn);
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
  }
}
